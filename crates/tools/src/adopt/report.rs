//! What `adopt --check` has found, as text and as JSON.

use std::{collections::BTreeMap, fmt};

use flatplane_controllers::functions::{Finding, StandIn};
use flatplane_engine::{Outlook, Subject};
use flatplane_object::Id;
use flatplane_plan::{Change, Verb, skip::Part};
use serde_json::{Value, json};

use super::{Obstacles, Peer};
use crate::plan::identity;

/// The most fields of one write that are printed. The JSON has all.
const MOST_FIELDS: usize = 40;

/// All that a check has found.
#[derive(Debug, Default)]
pub struct Report {
    /// The engine that runs the cluster now, if its Pod was found.
    pub peer: Option<Peer>,
    /// What Flatplane would refuse to start with.
    pub unsupported: Vec<String>,
    /// What was not looked at, or not planned.
    pub gaps: Vec<String>,
    /// Each owner that was planned.
    pub outlooks: BTreeMap<Subject, Outlook>,
    /// Each Function that was called, by its name.
    pub functions: BTreeMap<String, Finding>,
}

impl Report {
    /// One that begins with these. A release that is newer than ours may keep things in ways that we do not know.
    pub fn new(peer: Option<Peer>, obstacles: Obstacles) -> Self {
        let unchecked = obstacles.unchecked.iter().map(|(what, error)| format!("cannot look for {what}: {error}"));
        let version = peer.as_ref().and_then(|peer| peer.version.as_deref());
        let untested = version.filter(|version| is_newer(version));
        let untested = untested.map(|it| format!("Crossplane {it} is newer than 2.3, which Flatplane behaves as"));
        Self { gaps: unchecked.chain(untested).collect(), unsupported: obstacles.found, peer, ..Self::default() }
    }

    /// Whether a takeover is known to write nothing.
    pub fn is_clean(&self) -> bool {
        self.unsupported.is_empty() && self.gaps.is_empty() && self.eventful().next().is_none()
    }

    /// The same, for programs.
    pub fn to_json(&self) -> Value {
        let write = |change: &Change| {
            let Change { target, part, verb, basis, purpose, fields } = change;
            let subresource = (*part == Part::Status).then_some("status");
            json!({"verb": verb, "object": identity(target), "subresource": subresource, "basis": basis, "purpose": purpose, "fields": fields})
        };
        let owners = self.eventful().map(|(subject, outlook)| {
            let writes: Value = outlook.changes.iter().map(write).collect();
            json!({"owner": subject.owner.as_ref().map(identity), "writes": writes, "undecided": outlook.doubts})
        });
        json!({
            "clean": self.is_clean(),
            "planned": self.planned(),
            "unsupported": self.unsupported,
            "undecided": self.gaps,
            "owners": owners.collect::<Value>(),
            "functions": self.functions,
        })
    }

    fn eventful(&self) -> impl Iterator<Item = (&Subject, &Outlook)> {
        self.outlooks.iter().filter(|(_, outlook)| **outlook != Outlook::default())
    }

    /// How many objects of each kind. Two controllers may have planned the same one.
    fn planned(&self) -> BTreeMap<&str, usize> {
        let owners: std::collections::BTreeSet<&Id> = self.outlooks.keys().filter_map(|it| it.owner.as_ref()).collect();
        owners.into_iter().fold(BTreeMap::new(), |mut counts, owner| {
            *counts.entry(owner.kind.name()).or_default() += 1;
            counts
        })
    }

    fn verdict(&self) -> String {
        if self.is_clean() {
            return "Nothing would be created, changed, deleted or restarted.".to_owned();
        }
        let changes = || self.outlooks.values().flat_map(|outlook| &outlook.changes);
        let writes =
            Verb::ALL.map(|verb| (changes().filter(|it| it.verb == verb).count(), format!("to {}", verb.name())));
        let undecided = self.gaps.len() + self.outlooks.values().filter(|outlook| outlook.is_undecided()).count();
        let others = [(self.unsupported.len(), "unsupported".to_owned()), (undecided, "undecided".to_owned())];
        let counts = writes.into_iter().chain(others).filter(|(count, _)| *count > 0);
        let counts: Vec<String> = counts.map(|(count, what)| format!("{count} {what}")).collect();
        let sequel = changes().next().map_or("", |_| " These writes may lead to others.");
        format!("A takeover is not known to leave everything as it is: {}.{sequel}", counts.join(", "))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.peer {
            Some(Peer { id, is_crossplane, version, .. }) => {
                let version =
                    version.as_ref().filter(|_| *is_crossplane).map(|it| format!(" {it}")).unwrap_or_default();
                let name = if *is_crossplane { "Crossplane" } else { "Flatplane" };
                writeln!(f, "{name}{version} is in {id}. Its settings were used.")?;
            }
            None => {
                writeln!(f, "No Pod or Deployment of Crossplane was found. Only the flags of this command were used.")?
            }
        }
        let planned: Vec<String> = self.planned().iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        writeln!(f, "Planned: {}.", if planned.is_empty() { "nothing".to_owned() } else { planned.join(", ") })?;

        let functions = self.functions.iter().flat_map(|(name, it)| remarks(it).map(move |it| format!("{name}: {it}")));
        section(f, "Functions", functions)?;
        for (subject, outlook) in self.eventful() {
            let doubts = outlook.doubts.iter().map(|doubt| format!("undecided: {doubt}"));
            section(f, subject, outlook.changes.iter().flat_map(lines).chain(doubts))?;
        }
        section(f, "Undecided", self.gaps.iter().cloned())?;
        section(f, "Unsupported", self.unsupported.iter().cloned())?;
        writeln!(f, "\n{}", self.verdict())?;
        writeln!(f, "Not counted: Flatplane's own installation, which is its chart and the group flatplane.dev.")
    }
}

fn section(f: &mut fmt::Formatter<'_>, title: impl fmt::Display, lines: impl Iterator<Item = String>) -> fmt::Result {
    let mut lines = lines.peekable();
    if lines.peek().is_some() {
        writeln!(f, "\n{title}")?;
    }
    // A function's message is its author's text.
    lines.try_for_each(|line| writeln!(f, "  {}", line.replace(char::is_control, " ")))
}

fn lines(change: &Change) -> Vec<String> {
    let fields = change.fields.iter().take(MOST_FIELDS).map(|field| format!("    {field}"));
    let rest = change.fields.len().checked_sub(MOST_FIELDS).filter(|rest| *rest > 0);
    let rest = rest.map(|rest| format!("    and {rest} more fields, which `-o json` shows"));
    [change.to_string()].into_iter().chain(fields).chain(rest).collect()
}

fn remarks(finding: &Finding) -> impl Iterator<Item = String> {
    let (same, calls) = (finding.same, finding.same + finding.different);
    let compared = match &finding.difference {
        None => format!("gave the same answer as the running function in {same} of {calls} calls"),
        Some(first) => {
            format!("DIFFERS from the running function in {} of {calls} calls, as for {first}", calls - same)
        }
    };
    let builtin = match &finding.builtin {
        StandIn::None => None,
        StandIn::Unfit(why) => Some(format!("no built-in can stand in, since {why}")),
        StandIn::Available => Some(format!("stays as it runs; the built-in {compared}")),
        StandIn::Used if calls == 0 => Some("built in, and no running function is there to compare".to_owned()),
        StandIn::Used => Some(format!("built in; it {compared}")),
    };
    let ttl = "returns no TTL, so it is called again only when something in the cluster changes";
    builtin.into_iter().chain((finding.without_ttl > 0).then(|| ttl.to_owned()))
}

fn is_newer(version: &str) -> bool {
    let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
    numbers.next().flatten().zip(numbers.next().flatten()).is_some_and(|release| release > (2, 3))
}
