//! Functions whose calls take turns, so that a slow one holds up only those who use it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_function::{Error, Function, Request, Response};
use flatplane_remote::Client;
use tokio::{
    runtime::Handle,
    sync::Semaphore,
    task::spawn_blocking,
    time::{Instant, sleep},
};

use super::{Settings, pulse::Pulse};

/// How much earlier than we a function may think that its time is up.
const CLOCK_SLACK: Duration = Duration::from_millis(100);

/// A function at an endpoint. Reconciles that wait for it give up their places, so it has a limit of its own: else
/// the slower it got, the more calls it would get.
#[derive(Clone)]
pub(super) struct Remote {
    client: Client,
    calls: Arc<Semaphore>,
    pub(super) pulse: Arc<Pulse>,
    /// How long a call is repeated while nothing answers.
    pub(super) patience: Duration,
    /// The step's, of which the function is told.
    pub(super) deadline: Option<Instant>,
}

impl Remote {
    pub(super) fn new(client: Client, settings: &Settings) -> Self {
        let (most, longest) = (settings.concurrency, settings.step_timeout.unwrap_or(settings.timeout));
        let calls = Arc::new(Semaphore::new(most));
        let turns = calls.clone();
        let busy_for = move || if turns.available_permits() < most { longest } else { Duration::ZERO };
        let pulse = Arc::new(Pulse::new(client.clone(), busy_for));
        Self { client, calls, pulse, patience: Duration::ZERO, deadline: None }
    }
}

#[async_trait]
impl Function for Remote {
    async fn run(&self, request: &Request) -> Result<Response, Error> {
        let _turn = self.calls.acquire().await;
        let answer = self.client.run_patiently(request, self.patience, self.deadline).await;
        // Both sides give up at the deadline, each in its own words. Those of the caller's timer are always the same.
        if answer.is_err() && self.deadline.is_some_and(|deadline| Instant::now() + CLOCK_SLACK >= deadline) {
            sleep(2 * CLOCK_SLACK).await;
        }
        answer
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
