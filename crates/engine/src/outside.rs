//! What a run read outside the cluster, such as a tag in a registry, and waiting for it to change.

use std::sync::Arc;

use flatplane_object::Id;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared, select_all},
};
use tokio_util::task::AbortOnDropHandle;

use crate::queue::{Cause, Lane, Queue};

/// Ends when something has changed. Whoever made it looks for the change only while it is awaited.
pub type Change = Shared<BoxFuture<'static, ()>>;

/// By the name of what may change.
#[derive(Default)]
pub(crate) struct Outside(Vec<(String, Change)>);

impl Outside {
    pub(crate) fn add(&mut self, name: &str, change: &Change) {
        if !self.0.iter().any(|(_, known)| known.ptr_eq(change)) {
            self.0.push((name.to_owned(), change.clone()));
        }
    }

    /// Something that is known to have changed since it was read.
    pub(crate) fn changed(&self) -> Option<&str> {
        self.0.iter().find(|(_, change)| change.peek().is_some()).map(|(name, _)| name.as_str())
    }

    /// Wakes `owner` at the first change, unless the handle is dropped before.
    pub(crate) fn wake(self, queue: &Arc<Queue>, owner: &Id) -> Option<AbortOnDropHandle<()>> {
        if self.0.is_empty() {
            return None;
        }
        let (queue, owner) = (Arc::downgrade(queue), owner.clone());
        Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let (name, ..) = select_all(self.0.into_iter().map(|(name, change)| change.map(|()| name))).await;
            queue.upgrade().inspect(|queue| queue.wake(&owner, Cause::Outside(name), Lane::Bulk));
        })))
    }
}
