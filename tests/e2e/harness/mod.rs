//! What the tests share: clusters, engines, a client, and ways to wait.

mod common;
mod folder;
mod kube;
mod plane;
mod tracker;
mod webhook;
mod world;

use std::{
    fmt::Debug,
    sync::LazyLock,
    time::{Duration, Instant},
};

use flatplane_object::Object;
use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::{
    common::Common,
    folder::{EXAMPLES_DIR, Folder},
    kube::{Kube, Metrics},
    plane::{Engine, KCL_LIBRARY, Plane, Process, binary, http_get, own_cache, scratch},
    webhook::DownWebhook,
    world::*,
};

/// Long enough for Kubernetes' garbage collector, which learns of a new kind every 30 s.
const PATIENCE: Duration = Duration::from_secs(100);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Runs `future` until the handle is dropped.
pub(crate) fn spawn(future: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(RUNTIME.spawn(future))
}

/// Waits until `check` succeeds, and fails the test with its last error if it never does.
#[track_caller]
pub(crate) fn eventually<T, E: Debug>(mut check: impl FnMut() -> Result<T, E>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match check() {
            Ok(value) => return value,
            Err(last) if Instant::now() > deadline => panic!("gave up waiting; last: {last:?}"),
            Err(_) => std::thread::sleep(Duration::from_millis(25)),
        }
    }
}

/// Waits until what `read` returns satisfies `accept`.
#[track_caller]
pub(crate) fn until<T: Debug>(mut read: impl FnMut() -> T, accept: impl Fn(&T) -> bool) -> T {
    eventually(|| {
        let value = read();
        if accept(&value) { Ok(value) } else { Err(value) }
    })
}

pub(crate) fn yaml(text: &str) -> Object {
    Object::from_value(flatplane_object::yaml::parse(text).unwrap()).unwrap()
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
