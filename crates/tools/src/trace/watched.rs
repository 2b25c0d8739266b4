//! A [`Reader`] that keeps each answer until a watch says that it may have changed.
//!
//! The engine's Store watches each kind in all namespaces, and CRDs too, which few people may do. These watches are for
//! one kind in one namespace, and need no right outside it.
//!
//! Invariant: Kubernetes is never polled. A question is registered before it is asked, and a watch that opens drops the
//! answers from before, so no change falls between the two. Only what has failed is tried again by the clock.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{ReadError, Reader};
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};
use tokio_util::task::AbortOnDropHandle;

use super::follow::{News, Scope, follow};

/// When a read that failed for no lasting reason is repeated.
const RETRY: Duration = Duration::from_secs(5);
/// Changes come in bursts, and one load serves for a whole burst.
const SETTLING_TIME: Duration = Duration::from_millis(50);

/// Reads through another reader, and says when to read again.
pub struct Watched<R> {
    reader: R,
    client: kube::Client,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    watches: Mutex<HashMap<Scope, Watch>>,
    changed: Notify,
}

struct Watch {
    answers: HashMap<Question, Kept>,
    /// Why it does not work.
    trouble: Option<String>,
    /// Whether the current load has asked anything of it.
    is_used: bool,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Question {
    Get(Id),
    List(Selector),
}

type Answer = Result<Vec<Arc<Object>>, ReadError>;
/// An answer that arrives after its question was dropped fills a cell that nobody finds again.
type Kept = Arc<OnceCell<Answer>>;

impl<R: Reader> Watched<R> {
    /// `reader` must read live, from the cluster of `client`.
    pub fn new(reader: R, client: kube::Client) -> Self {
        Self { reader, client, shared: Arc::default() }
    }

    /// Why some changes will not be noticed.
    pub fn blind_spots(&self) -> Vec<String> {
        let watches = self.shared.watches.lock();
        // Where nothing could be read either, the tree already says so.
        let has_read = |watch: &&Watch| watch.answers.values().any(|kept| kept.get().is_some_and(Result::is_ok));
        let mut troubles: Vec<String> = watches.values().filter(has_read).filter_map(|it| it.trouble.clone()).collect();
        troubles.sort();
        troubles.dedup();
        troubles
    }

    /// Ends a load: stops the watches that it did not need, and waits until the next may find something else.
    pub async fn changed(&self) {
        let mut has_failed = false;
        self.shared.watches.lock().retain(|_, watch| {
            watch.answers.retain(|_, kept| {
                let may_pass = matches!(kept.get(), Some(Err(error @ ReadError::Failed(_))) if !error.is_forbidden());
                has_failed |= may_pass;
                !may_pass && watch.trouble.is_none()
            });
            std::mem::take(&mut watch.is_used)
        });
        tokio::select! {
            () = self.shared.changed.notified() => tokio::time::sleep(SETTLING_TIME).await,
            () = tokio::time::sleep(RETRY), if has_failed => {}
        }
    }

    async fn ask(&self, scope: Scope, question: Question) -> Answer {
        let kept = {
            let mut watches = self.shared.watches.lock();
            let watch = watches.entry(scope).or_insert_with_key(|scope| self.start(scope));
            watch.is_used = true;
            watch.answers.entry(question.clone()).or_default().clone()
        };
        let read = async || match &question {
            Question::Get(id) => self.reader.get(id).await.map(Vec::from_iter),
            Question::List(selector) => self.reader.list(selector).await,
        };
        kept.get_or_init(read).await.clone()
    }

    fn start(&self, scope: &Scope) -> Watch {
        let (shared, own) = (Arc::downgrade(&self.shared), scope.clone());
        let tell = move |news| shared.upgrade().into_iter().for_each(|shared| shared.hear(&own, &news));
        let task = AbortOnDropHandle::new(tokio::spawn(follow(self.client.clone(), scope.clone(), tell)));
        Watch { answers: HashMap::new(), trouble: None, is_used: false, _task: task }
    }
}

impl Shared {
    fn hear(&self, scope: &Scope, news: &News) {
        let mut watches = self.watches.lock();
        let Some(watch) = watches.get_mut(scope) else { return };
        let before = (watch.answers.len(), watch.trouble.clone());
        match news {
            News::Opened => (watch.answers, watch.trouble) = (HashMap::new(), None),
            News::Changed(name) => {
                watch.answers.retain(|question, _| matches!(question, Question::Get(id) if *id.name != **name));
            }
            // The kind may be gone, or served at another version.
            News::Broken(why) if watch.trouble.as_ref() != Some(why) => {
                (watch.answers, watch.trouble) = (HashMap::new(), Some(why.clone()));
            }
            News::Broken(_) => {}
        }
        if before != (watch.answers.len(), watch.trouble.clone()) {
            self.changed.notify_one();
        }
    }
}

#[async_trait]
impl<R: Reader> Reader for Watched<R> {
    async fn get(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        let scope = Scope { kind: id.kind.clone(), namespace: id.namespace.as_deref().map(str::to_owned) };
        Ok(self.ask(scope, Question::Get(id.clone())).await?.pop())
    }

    async fn list(&self, selector: &Selector) -> Result<Vec<Arc<Object>>, ReadError> {
        let scope = Scope { kind: selector.kind.clone(), namespace: selector.namespace.clone() };
        self.ask(scope, Question::List(selector.clone())).await
    }

    async fn is_namespaced(&self, kind: &Kind) -> Result<Option<bool>, ReadError> {
        self.reader.is_namespaced(kind).await
    }

    async fn openapi(&self, kind: &Kind) -> Result<Option<Arc<Object>>, ReadError> {
        self.reader.openapi(kind).await
    }
}
