//! A Reader that remembers its answers, to tell whether they still hold after a call that may have taken minutes.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use flatplane_engine::Run;
use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{ReadError, Reader};
use futures::future::try_join_all;
use parking_lot::Mutex;

pub(super) struct Snapshot<'a> {
    run: &'a Run,
    /// The first answer to each question.
    answers: Mutex<BTreeMap<Question, Vec<Arc<Object>>>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Question {
    Get(Id),
    List(Selector),
}

impl<'a> Snapshot<'a> {
    pub(super) fn new(run: &'a Run, owner: &Arc<Object>) -> Self {
        Self { run, answers: Mutex::new([(Question::Get(owner.id()), vec![owner.clone()])].into()) }
    }

    /// Every Secret that has been read.
    pub(super) fn secrets(&self) -> Vec<Arc<Object>> {
        self.answers.lock().values().flatten().filter(|object| object.kind() == Kind::secret()).cloned().collect()
    }

    /// Every Secret that has been asked for by name, whether it exists or not.
    pub(super) fn named_secrets(&self) -> Vec<Id> {
        let named = |question: &Question| match question {
            Question::Get(id) if id.kind == Kind::secret() => Some(id.clone()),
            _ => None,
        };
        self.answers.lock().keys().filter_map(named).collect()
    }

    /// An object that has come, changed or gone since, by the API server's word.
    pub(super) async fn changed(&self) -> Result<Option<Id>, ReadError> {
        let answers = self.answers.lock().clone();
        let changes = answers.iter().map(async |(question, then)| {
            let now = match question {
                Question::Get(id) => Vec::from_iter(self.run.get_live(id).await?),
                Question::List(selector) => self.run.list_live(selector).await?,
            };
            Ok::<_, ReadError>(missing(then, &now).or_else(|| missing(&now, then)))
        });
        Ok(try_join_all(changes.collect::<Vec<_>>()).await?.into_iter().flatten().next())
    }
}

/// One of `these` that is not among `those` at the same version.
fn missing(these: &[Arc<Object>], those: &[Arc<Object>]) -> Option<Id> {
    let is_same = |a: &Object, b: &Object| (a.uid(), a.resource_version()) == (b.uid(), b.resource_version());
    these.iter().find(|this| !those.iter().any(|that| is_same(this, that))).map(|this| this.id())
}

#[async_trait]
impl Reader for Snapshot<'_> {
    async fn get(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        let found = self.run.get(id).await?;
        self.answers.lock().entry(Question::Get(id.clone())).or_insert_with(|| Vec::from_iter(found.clone()));
        Ok(found)
    }

    async fn list(&self, selector: &Selector) -> Result<Vec<Arc<Object>>, ReadError> {
        let found = self.run.list(selector).await?;
        self.answers.lock().entry(Question::List(selector.clone())).or_insert_with(|| found.clone());
        Ok(found)
    }

    async fn is_namespaced(&self, kind: &Kind) -> Result<Option<bool>, ReadError> {
        self.run.is_namespaced(kind).await
    }

    async fn openapi(&self, kind: &Kind) -> Result<Option<Arc<Object>>, ReadError> {
        self.run.openapi(kind).await
    }
}
