//! Functions whose calls take turns, so that a slow one holds up only those who use it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_function::{Error, Function, Request, Response};
use flatplane_remote::Client;
use tokio::{runtime::Handle, sync::Semaphore, task::spawn_blocking};

/// A function at an endpoint. Reconciles that wait for it give up their places, so it has a limit of its own: else
/// the slower it got, the more calls it would get.
#[derive(Clone)]
pub(super) struct Remote {
    pub(super) client: Client,
    /// How long a call is repeated while nothing answers.
    pub(super) patience: Duration,
    pub(super) calls: Arc<Semaphore>,
}

#[async_trait]
impl Function for Remote {
    async fn run(&self, request: &Request) -> Result<Response, Error> {
        let _turn = self.calls.acquire().await;
        self.client.run_patiently(request, self.patience).await
    }
}

/// A built-in that runs on a thread of its own, away from those that serve watches and renew the lease.
pub(super) struct Blocking {
    pub(super) function: Arc<dyn Function>,
    pub(super) threads: Arc<Semaphore>,
}

#[async_trait]
impl Function for Blocking {
    async fn run(&self, request: &Request) -> Result<Response, Error> {
        let turn = self.threads.clone().acquire_owned().await;
        let (function, request) = (self.function.clone(), request.clone());
        // The turn goes with the thread, which runs on if the caller gives up.
        let call = spawn_blocking(move || {
            let _turn = turn;
            Handle::current().block_on(function.run(&request))
        });
        call.await.unwrap_or_else(|_| Err(Error("the built-in function crashed".to_owned())))
    }
}
