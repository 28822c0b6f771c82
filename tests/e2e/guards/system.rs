use std::fmt::Debug;

use pvedeck::registry::Command;

use super::state::State;
use crate::support::{Lab, Pvedeck};

/// The name of the guest that the operation is aimed at.
pub const SUBJECT: &str = "subject";
/// The name of the stopped guest that borrows its disks.
pub const NEIGHBOUR: &str = "neighbour";

/// A cluster or a host, set up for one case. All but `pvedeck` goes behind the product's back.
pub trait System: Sized + 'static {
    /// What takes too long to start for each case. It serves one case at a time.
    type Host: Send;
    /// The state that the guest is in.
    type Guest: Copy + Debug + PartialEq + Send + Sync;
    /// A way in which another guest names a disk.
    type Loan: Copy + Debug + Send + Sync;

    /// An operation is run on the first guest that suits it in each of these lists.
    const GUESTS: &[&[Self::Guest]];
    /// The first is the plain one.
    const LOANS: &[Self::Loan];
    /// What the user types to mean the guest.
    const GUEST_ID: &str;
    const NEIGHBOUR_ID: &str;

    fn commands() -> Vec<Command>;

    fn host() -> Self::Host;

    fn prepare(host: &Self::Host, guest: Self::Guest, command: &Command) -> Self;

    fn pvedeck(&self, arguments: &str) -> Pvedeck;

    /// The values to try for a field, or for a kind of target, by its name.
    fn values(&self, command: &Command, name: &str) -> Vec<String>;

    /// Puts a guest with the same name and settings in the guest's place, or in the place that is meant for it.
    fn replace_guest(&self);

    /// Starts a stopped guest, and stops any other. It is false where that cannot be done.
    fn switch_power(&self) -> bool;

    /// Gives the guest's disks to the neighbour too.
    fn lend_disks(&self, loan: Self::Loan);

    /// How things stand once the server has finished what it was asked to do.
    fn state(&self) -> State;

    /// The simulated cluster, on which writes can be counted and caught as they arrive.
    fn lab(&self) -> Option<&Lab>;

    fn writes(&self) -> usize {
        self.lab().map_or(0, |lab| lab.writes().len())
    }
}
