//! Keeping one Deployment's process running.

use std::{collections::BTreeSet, future::pending, sync::Arc, time::Duration};

use flatplane_container::{Container, Spec};
use flatplane_engine::Change;
use flatplane_object::{Id, Labels};
use flatplane_plan::Redactor;
use futures::FutureExt;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{machine::Machine, routes::Backend, template::Port, token::Account, volumes::Volumes};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A process that has run for this long starts its back-off anew.
const FORGIVEN: Duration = Duration::from_secs(60);
/// A provider with no webhooks listens on nothing that we know of. It is taken to work once it has run for this long.
const SETTLED: Duration = Duration::from_secs(5);
/// How long a function may take to listen before that is said.
const OVERDUE: Duration = Duration::from_secs(30);
/// Ctrl-C does not wait out a Pod's grace period.
const LAST_GRACE: Duration = Duration::from_secs(3);
const WITHOUT_A_RUNTIME: &str =
    "Or use a cluster with nodes, or start a function yourself and annotate it flatplane.dev/endpoint";

/// All that a start needs. As in a Pod, a newer one takes effect at the next start.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub(crate) spec: Spec,
    pub(crate) labels: Labels,
    pub(crate) ports: Vec<Port>,
    pub(crate) account: Option<Account>,
    pub(crate) grace: Duration,
    /// What to keep out of messages.
    pub(crate) secrets: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Starting,
    Available,
    /// It stays through further attempts, until one works.
    Failing(String),
}

/// A process that is started again whenever it ends. Dropping this stops it.
pub(crate) struct Pod {
    recipe: watch::Sender<Recipe>,
    state: watch::Receiver<State>,
    _stop: DropGuard,
}

struct Keeper {
    machine: Arc<Machine>,
    deployment: Id,
    volumes: Arc<Volumes>,
    recipe: watch::Receiver<Recipe>,
    state: watch::Sender<State>,
    stop: CancellationToken,
}

impl Pod {
    /// Starts once it has the Deployment's `turn`, which the Pod before holds until its process is gone.
    pub(crate) fn start(
        machine: &Arc<Machine>,
        deployment: Id,
        turn: Arc<tokio::sync::Mutex<()>>,
        volumes: Arc<Volumes>,
        recipe: Recipe,
    ) -> Self {
        let (recipe, state, stop) =
            (watch::Sender::new(recipe), watch::Sender::new(State::Starting), machine.stop.child_token());
        let pod = Self { recipe: recipe.clone(), state: state.subscribe(), _stop: stop.clone().drop_guard() };
        let keeper = Keeper { machine: machine.clone(), deployment, volumes, recipe: recipe.subscribe(), state, stop };
        machine.tasks.spawn(async move {
            let _turn = turn.lock().await;
            keeper.keep().await;
        });
        pod
    }

    pub(crate) fn update(&self, mut recipe: Recipe) {
        // A process sees each value that a volume has while it runs, and may print any of them as it ends.
        recipe.secrets.extend(self.recipe.borrow().secrets.iter().cloned());
        self.recipe.send_replace(recipe);
    }

    /// How it is doing, and what ends when that changes.
    pub(crate) fn state(&self) -> (State, Change) {
        let mut receiver = self.state.clone();
        let state = receiver.borrow_and_update().clone();
        let changed = async move {
            if receiver.changed().await.is_err() {
                pending().await
            }
        };
        (state, changed.boxed().shared())
    }
}

impl Keeper {
    async fn keep(&self) {
        let mut pause = FIRST_PAUSE;
        while !self.stop.is_cancelled() {
            let (recipe, began) = (self.recipe.borrow().clone(), Instant::now());
            let Some(why) = self.attempt(&recipe).await else { return };
            let mut redactor = Redactor::default();
            self.recipe.borrow().secrets.iter().for_each(|secret| redactor.hide(secret.as_bytes()));
            self.set(State::Failing(redactor.redact(&why)));
            if began.elapsed() > FORGIVEN {
                pause = FIRST_PAUSE;
            }
            self.stop.run_until_cancelled(sleep(pause)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Runs the process once. Returns why it ended, unless it was told to.
    async fn attempt(&self, recipe: &Recipe) -> Option<String> {
        let mut container = match self.stop.run_until_cancelled(self.launch(recipe)).await? {
            Ok(container) => container,
            Err(why) => return Some(why),
        };
        // As with a Pod that has no readiness probe. A provider may need its own conversion webhook in order to start.
        let ports =
            recipe.ports.iter().filter_map(|port| Some((port.clone(), container.address(port.container_port)?)));
        let namespace = self.deployment.namespace.as_deref().unwrap_or_default().to_owned();
        let backend = Backend { namespace, labels: recipe.labels.clone(), ports: ports.collect() };
        self.machine.routes.set(&self.deployment, Some(backend));

        let named = |name: &str| recipe.ports.iter().find(|port| port.name == name).map(|port| port.container_port);
        let listening = container.listening(named("grpc").or(named("webhook")).unwrap_or_default());
        let attend = async {
            self.await_service(listening, named("grpc")).await;
            self.set(State::Available);
            match &recipe.account {
                Some(account) => account.keep_fresh(&self.machine.settings.kubernetes, &self.volumes).await,
                None => pending().await,
            }
        };
        let exit = tokio::select! {
            exit = container.exited() => Some(exit.to_string()),
            () = self.stop.cancelled() => None,
            never = attend => match never {},
        };
        self.machine.routes.set(&self.deployment, None);
        tokio::select! {
            () = container.stop(recipe.grace) => {}
            () = self.machine.stop.cancelled().then(|()| sleep(LAST_GRACE)) => {}
        }
        exit
    }

    async fn launch(&self, recipe: &Recipe) -> Result<Container, String> {
        let settings = &self.machine.settings;
        let runtime = self.machine.runtime().await.map_err(|error| format!("{error}. {WITHOUT_A_RUNTIME}"))?;
        if let Some(account) = &recipe.account {
            account.issue(&settings.kubernetes, &self.volumes).await?;
        }
        let log = settings.logs.join(format!("{}.log", self.deployment.name));
        runtime.start(&recipe.spec, &log).await.map_err(|error| error.to_string())
    }

    /// A function must listen on its port `grpc`. For anything else it is enough to stay up.
    async fn await_service(&self, listening: impl Future<Output = ()>, grpc: Option<u16>) {
        let patience = async {
            let Some(port) = grpc else { return sleep(SETTLED).await };
            sleep(OVERDUE).await;
            self.set(State::Failing(format!("it runs, but does not listen on its port grpc, {port}")));
            pending().await
        };
        tokio::select! {
            () = listening => {}
            () = patience => {}
        }
    }

    fn set(&self, state: State) {
        // Whoever started `up` is looking at its terminal. Attempts that go on failing are not repeated there.
        if let State::Failing(why) = &state
            && !matches!(*self.state.borrow(), State::Failing(_))
        {
            tracing::warn!("{} is unavailable: {why}", self.deployment);
        }
        self.state.send_if_modified(|current| std::mem::replace(current, state.clone()) != state);
    }
}
