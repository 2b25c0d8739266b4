//! Pulls under way. Each runs to its end whoever stops waiting, and its failure is shared for a moment.

use std::{collections::HashMap, sync::Arc};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Error, Identity, Result, Tree, pointers::FAILURE_SHARED};

enum Pull {
    Running(Shared<BoxFuture<'static, Result<Tree>>>),
    Failed(Error, Instant),
}

#[derive(Default)]
pub(crate) struct Pulls(Arc<Mutex<HashMap<Identity, Pull>>>);

impl Pulls {
    /// Waits for the pull with this key, which is `pull` if there is none.
    pub(crate) async fn join(
        &self,
        key: Identity,
        pull: impl Future<Output = Result<Tree>> + Send + 'static,
    ) -> Result<Tree> {
        let running = {
            let mut pulls = self.0.lock();
            pulls.retain(|_, pull| match pull {
                // One that ended and is still here was cut short.
                Pull::Running(running) => running.peek().is_none(),
                Pull::Failed(_, at) => at.elapsed() < FAILURE_SHARED,
            });
            match pulls.entry(key.clone()).or_insert_with(|| self.start(key, pull)) {
                Pull::Running(running) => running.clone(),
                Pull::Failed(error, _) => return Err(error.clone()),
            }
        };
        running.await
    }

    fn start(&self, key: Identity, pull: impl Future<Output = Result<Tree>> + Send + 'static) -> Pull {
        let pulls = Arc::clone(&self.0);
        let task = tokio::spawn(async move {
            let result = pull.await;
            match &result {
                Ok(_) => pulls.lock().remove(&key),
                Err(error) => pulls.lock().insert(key, Pull::Failed(error.clone(), Instant::now())),
            };
            result
        });
        Pull::Running(task.map(|ended| ended.unwrap_or(Err(Error::Interrupted))).boxed().shared())
    }
}
