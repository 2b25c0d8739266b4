//! What a dry engine would write, owner by owner.

use std::{collections::BTreeMap, fmt, sync::Arc};

use flatplane_object::Id;
use flatplane_plan::{Basis, Change, Deadline, Redactor, Verb, skip::Part};
use parking_lot::Mutex;
use prometheus_client::{collector::Collector, encoding::DescriptorEncoder, registry::Registry};

use crate::{
    Failure, Run,
    metrics::{gauges, of_controller},
};

/// The latest [`Outlook`] of each owner. Cheap to clone, and several engines may share one.
#[derive(Clone, Debug, Default)]
pub struct Forecast(Arc<Mutex<BTreeMap<Subject, Outlook>>>);

/// Whose writes they are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    /// The controller's name.
    pub controller: String,
    /// `None` for work that belongs to no object.
    pub owner: Option<Id>,
}

/// What one run would have done. What its writes would lead to in later runs is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outlook {
    /// The writes, the gravest first.
    pub changes: Vec<Change>,
    /// Why there may be others.
    pub doubts: Vec<String>,
}

/// An [`Outlook`] in the making.
#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) outlook: Outlook,
    /// Knows the Secrets that the run has read or would write.
    pub(crate) redactor: Redactor,
}

impl Draft {
    pub(crate) fn finish(mut self) -> Outlook {
        self.outlook.changes.iter_mut().for_each(|change| change.redact(&self.redactor));
        self.outlook.doubts.iter_mut().for_each(|doubt| *doubt = self.redactor.redact(doubt));
        self.outlook.changes.sort_by(|a, b| (a.verb, &a.target).cmp(&(b.verb, &b.target)));
        self.outlook
    }
}

impl Outlook {
    /// Whether something could not be planned or decided.
    pub fn is_undecided(&self) -> bool {
        !self.doubts.is_empty() || self.changes.iter().any(|change| change.basis == Basis::Unsure)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.owner {
            Some(owner) => owner.fmt(f),
            None => write!(f, "The {}", self.controller),
        }
    }
}

impl Forecast {
    /// An empty one, whose figures `registry` serves.
    pub fn new(registry: &mut Registry) -> Self {
        let forecast = Self::default();
        registry.register_collector(Box::new(forecast.clone()));
        forecast
    }

    /// Every owner that has been planned.
    pub fn outlooks(&self) -> BTreeMap<Subject, Outlook> {
        self.0.lock().clone()
    }

    /// Looks at the owners that have been planned, while no other is added.
    pub(crate) fn inspect<T>(&self, look: impl FnOnce(&BTreeMap<Subject, Outlook>) -> T) -> T {
        look(&self.0.lock())
    }

    /// Takes down a run that has ended. A stale plan says nothing, and is made again at once.
    pub(crate) fn conclude(
        &self,
        subject: Subject,
        draft: Draft,
        result: &Result<(), Failure>,
        deadline: Option<Deadline>,
    ) {
        let mut outlook = draft.outlook;
        match result {
            Err(Failure::Conflict) => return,
            Err(Failure::Error(error)) => {
                // That would only report the error, which may be one of the dry run's own rights.
                outlook.changes.retain(|it| it.part != Part::Status || Some(&it.target) != subject.owner.as_ref());
                outlook.doubts.push(error.clone());
            }
            Ok(()) if deadline == Some(Deadline::Backoff) && outlook.doubts.is_empty() => {
                outlook.doubts.push("it is not settled, and would be tried again".to_owned());
            }
            Ok(()) => {}
        }
        let outlook = Draft { outlook, ..draft }.finish();
        let earlier = self.0.lock().insert(subject, outlook.clone()).unwrap_or_default();
        tell(&earlier, &outlook);
    }

    /// Adds to what the set-up would do.
    pub(crate) fn amend_set_up(&self, news: Outlook) {
        let subject = Subject { controller: "set-up".to_owned(), owner: None };
        let mut outlooks = self.0.lock();
        let outlook = outlooks.entry(subject).or_default();
        let earlier = outlook.clone();
        outlook.changes.extend(news.changes.into_iter().filter(|change| !earlier.changes.contains(change)));
        outlook.doubts.extend(news.doubts);
        tell(&earlier, outlook);
    }

    /// Drops one of a controller's owners, or all of them.
    pub(crate) fn forget(&self, controller: &str, owner: Option<&Id>) {
        let mut outlooks = self.0.lock();
        match owner {
            Some(owner) => {
                drop(outlooks.remove(&Subject { controller: controller.into(), owner: Some(owner.clone()) }))
            }
            None => outlooks.retain(|subject, _| subject.controller != controller),
        }
    }
}

/// Logs what is new. Only paths are compared, since a value such as the time differs in every run.
fn tell(earlier: &Outlook, now: &Outlook) {
    let gist = |change: &Change| (change.to_string(), change.fields.iter().map(|it| it.path.clone()).collect());
    let known: Vec<(String, Vec<String>)> = earlier.changes.iter().map(gist).collect();
    for change in now.changes.iter().filter(|change| !known.contains(&gist(change))) {
        let fields: Vec<String> = change.fields.iter().take(20).map(ToString::to_string).collect();
        tracing::info!(diff = fields.join("; "), "would {change}");
    }
    for doubt in now.doubts.iter().filter(|doubt| !earlier.doubts.contains(doubt)) {
        tracing::info!("undecided: {doubt}");
    }
    if *now == Outlook::default() && earlier != now {
        tracing::info!("would write nothing any more");
    }
}

impl Collector for Forecast {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (mut planned, mut undecided, mut writes) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (subject, outlook) in self.0.lock().iter() {
            let labels = of_controller(&subject.controller);
            *planned.entry(labels.clone()).or_default() += 1;
            *undecided.entry(labels.clone()).or_default() += usize::from(outlook.is_undecided());
            for verb in Verb::ALL {
                let labels = [labels.clone(), vec![("verb", verb.name().to_owned())]].concat();
                *writes.entry(labels).or_default() += outlook.changes.iter().filter(|it| it.verb == verb).count();
            }
        }
        gauges(&mut encoder, "flatplane_dry_run_planned", "The owners that have been planned.", planned)?;
        gauges(&mut encoder, "flatplane_dry_run_undecided", "Those whose writes are not all known.", undecided)?;
        gauges(&mut encoder, "flatplane_dry_run_writes", "The writes that would be made now.", writes)
    }
}

impl Run {
    /// Whether writes are only noted. A controller must then do nothing else that leaves a trace, and must not
    /// remember a write as made.
    pub fn is_dry(&self) -> bool {
        self.engine.is_dry()
    }

    /// Whether this run has noted a write in place of making it.
    pub fn has_foreseen(&self) -> bool {
        !self.record.lock().draft.outlook.changes.is_empty()
    }

    /// In a dry run, says why the plan may not be the one that would be executed.
    pub fn leave_undecided(&self, why: impl ToString) {
        if self.is_dry() {
            self.record.lock().draft.outlook.doubts.push(why.to_string());
        }
    }
}
