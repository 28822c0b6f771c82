use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

/// A request that takes longer is left to end by itself, so that a hung node holds up no other.
const PATIENCE: Duration = Duration::from_secs(1);

type Waiting = Mutex<Option<BoxFuture<'static, ()>>>;

/// Runs one request at a time and keeps one waiting. A newer one displaces the waiter,
/// so that a held key cannot flood a node.
pub struct RequestSlot {
    shared: Arc<(Waiting, Notify)>,
    worker: JoinHandle<()>,
}

impl RequestSlot {
    pub fn new() -> Self {
        let shared = Arc::new((Waiting::default(), Notify::new()));
        let theirs = shared.clone();
        let worker = tokio::spawn(async move {
            loop {
                theirs.1.notified().await;
                let work = theirs.0.lock().take();
                if let Some(work) = work {
                    _ = tokio::time::timeout(PATIENCE, tokio::spawn(work)).await;
                }
            }
        });
        Self { shared, worker }
    }

    pub fn submit(&self, work: impl Future<Output = ()> + Send + 'static) {
        *self.shared.0.lock() = Some(Box::pin(work));
        self.shared.1.notify_one();
    }
}

impl Drop for RequestSlot {
    fn drop(&mut self) {
        self.worker.abort();
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::{mpsc, oneshot};

    use super::*;

    #[tokio::test]
    async fn a_newer_request_displaces_the_waiting_one() {
        let (slot, (release, released)) = (RequestSlot::new(), oneshot::channel::<()>());
        let (report, mut reports) = mpsc::unbounded_channel();
        let first = report.clone();
        slot.submit(async move {
            first.send(1).unwrap();
            released.await.unwrap();
        });
        assert_eq!(reports.recv().await, Some(1));
        for number in 2..=9 {
            let report = report.clone();
            slot.submit(async move { report.send(number).unwrap() });
        }
        drop(report);
        release.send(()).unwrap();
        assert_eq!((reports.recv().await, reports.recv().await), (Some(9), None));
    }

    #[tokio::test]
    async fn a_request_that_hangs_lets_the_next_one_run() {
        let (slot, (begin, begun), (end, ended)) = (RequestSlot::new(), oneshot::channel(), oneshot::channel());
        slot.submit(async move {
            begin.send(()).unwrap();
            std::future::pending().await
        });
        begun.await.unwrap();
        slot.submit(async move { end.send(()).unwrap() });
        tokio::time::timeout(Duration::from_secs(60), ended).await.unwrap().unwrap();
    }
}
