use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Call;

/// A node has three API workers, so two slow calls leave one for everybody else.
const SLOW_CALLS: usize = 2;
const QUICK_CALLS: usize = 4;

/// How many calls may be in flight to each node.
#[derive(Default)]
pub struct Limits(Mutex<HashMap<(String, bool), Arc<Semaphore>>>);

impl Limits {
    pub async fn wait_turn(&self, call: &Call) -> Option<OwnedSemaphorePermit> {
        let (node, slow) = (call.node()?.to_owned(), call.is_slow());
        let queue = || Arc::new(Semaphore::new(if slow { SLOW_CALLS } else { QUICK_CALLS }));
        let queue = self.0.lock().entry((node, slow)).or_insert_with(queue).clone();
        queue.acquire_owned().await.ok()
    }
}
