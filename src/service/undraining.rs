use super::Source;
use crate::model::Request;
use crate::proxmox::{UNDRAIN, with_drained_guests};

impl Source {
    /// The cluster keeps no record of a drain, so the way back comes from the journal.
    pub(super) async fn with_history(&self, request: &Request) -> Request {
        match request.operation == UNDRAIN.id {
            true => with_drained_guests(request, &self.history().await),
            false => request.clone(),
        }
    }
}
