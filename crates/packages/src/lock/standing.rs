//! Whether one entry has all that it depends on.

use std::collections::{BTreeMap, VecDeque};

use flatplane_api::lock::{Dependency, Package as Entry};
use flatplane_plan::Write;

use super::{
    entries,
    want::{self, Want},
};

/// How many missing dependencies a message names.
const NAMED: usize = 3;

/// How a revision stands with the Lock.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// What gives the Lock the right entry. It is to be made whether or not there is a problem.
    pub write: Option<Write>,
    /// How many packages the revision depends on, directly or not.
    pub found: i64,
    /// How many of those are in the Lock.
    pub installed: i64,
    /// How many of its own dependencies are malformed, or installed at a version that does not fit.
    pub invalid: i64,
    /// Why the revision must not be established.
    pub problem: Option<String>,
}

/// The entries by source. Of two with one source, the first counts.
pub(super) struct Graph<'a>(BTreeMap<String, &'a Entry>);

/// For each package that is reached, the package that leads to it and the dependency that does.
type Reach<'a> = BTreeMap<String, (String, &'a Dependency)>;

impl<'a> Graph<'a> {
    pub(super) fn new(entries: impl IntoIterator<Item = &'a Entry, IntoIter: DoubleEndedIterator>) -> Self {
        Self(entries.into_iter().rev().map(|entry| (entries::image(entry).source, entry)).collect())
    }

    fn reach(&self, from: &'a Entry) -> Reach<'a> {
        let (mut reach, mut queue) = (Reach::new(), VecDeque::from([from]));
        while let Some(entry) = queue.pop_front() {
            for dependency in &entry.dependencies {
                reach.entry(want::source(dependency)).or_insert_with_key(|source| {
                    queue.extend(self.0.get(source));
                    (entries::image(entry).source, dependency)
                });
            }
        }
        reach
    }

    /// The shortest way in which `entry` depends on itself.
    pub(super) fn cycle(&self, entry: &'a Entry) -> Option<String> {
        let (reach, own) = (self.reach(entry), entries::image(entry).source);
        let mut path = vec![own.as_str()];
        let mut at = &reach.get(&own)?.0;
        while *at != own {
            path.push(at);
            at = &reach.get(at)?.0;
        }
        path.push(&own);
        path.reverse();
        Some(format!("dependency cycle: {}", path.join(" -> ")))
    }

    /// How `entry` stands. `reason` tells why a package cannot be had, where that is known.
    pub(super) fn judge(&self, entry: &'a Entry, reason: impl Fn(&str) -> Option<String>) -> Standing {
        let (mut malformed, mut unfit) = (Vec::new(), Vec::new());
        for dependency in &entry.dependencies {
            match Want::read(entry, dependency) {
                Ok(want) => unfit.extend(self.misfit(&want, &reason)),
                Err(why) => malformed.push(why),
            }
        }
        let reach = self.reach(entry);
        let missing: Vec<_> = reach.iter().filter(|(source, _)| !self.0.contains_key(*source)).collect();
        let count = |n: usize| i64::try_from(n).unwrap_or(i64::MAX);
        let (found, invalid) = (count(reach.len()), count(malformed.len() + unfit.len()));

        let mut problems: Vec<String> = self.cycle(entry).into_iter().chain(malformed).collect();
        if problems.is_empty() && !missing.is_empty() {
            let mut named: Vec<_> = missing.iter().map(|(source, (_, via))| (reason(source), *source, *via)).collect();
            // Those that will not come by themselves matter most.
            named.sort_by_key(|(reason, ..)| reason.is_none());
            let named = named.into_iter().take(NAMED).map(|(reason, source, via)| {
                format!("{source:?} ({}){}", via.constraints, reason.map(|why| format!(": {why}")).unwrap_or_default())
            });
            let more = (missing.len() > NAMED).then(|| format!("and {} more", missing.len() - NAMED));
            problems.push(format!("missing dependencies: {}", named.chain(more).collect::<Vec<_>>().join(", ")));
        }
        if !unfit.is_empty() {
            problems.push(format!("incompatible dependencies: {}", unfit.join("; ")));
        }
        let problem = (!problems.is_empty()).then(|| problems.join("; "));
        Standing { write: None, found, installed: found - count(missing.len()), invalid, problem }
    }

    fn misfit(&self, want: &Want, reason: impl Fn(&str) -> Option<String>) -> Option<String> {
        let installed = self.0.get(&want.source).filter(|installed| !want.allows(&entries::image(installed)))?;
        let (Want { source, text, .. }, version) = (want, &installed.version);
        let why = reason(source).map(|why| format!(": {why}")).unwrap_or_default();
        Some(format!("existing package {source}@{version} is incompatible with constraint {text}{why}"))
    }
}
