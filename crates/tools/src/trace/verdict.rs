//! The deepest reason why a root is not ready.

use flatplane_object::condition::Status;

use super::{
    Node, Relation,
    state::{Health, Remark},
};
use crate::terminal::{Terminal, Tone};

/// A Kubernetes condition of one of these types is bad news when it holds.
const BAD_NEWS: [&str; 3] = ["Failed", "ReplicaFailure", "Stalled"];

/// What is at fault, and the way up from it to the root.
struct Fault<'a> {
    node: &'a Node,
    health: Health,
    above: Vec<&'a Node>,
}

/// A line that says whether `root` is ready, then the reason, then the failures and delays on the way down to it.
pub(super) fn verdict(root: &Node, terminal: Terminal) -> String {
    let health = root.state().health;
    let (headline, tone) = match health {
        Health::Ready if root.failure().is_some() => ("is ready, but not synced:", Tone::Notice),
        Health::Ready => ("is ready.", Tone::Good),
        Health::Silent => ("has no Ready condition.", Tone::Plain),
        Health::Deleting => ("is being deleted:", Tone::Strong),
        _ => ("is not ready:", Tone::Strong),
    };
    let mut text = terminal.wrap(0, tone, format!("{} {headline}", root.title()));
    let mut lines = Vec::new();
    let mut way = vec![root];
    if health > Health::Silent {
        let fault = deepest(root, health);
        lines.push((fault.node, reason(&fault)));
        way = [fault.node].into_iter().chain(fault.above).collect();
    }
    for node in way {
        for remark in node.failure().into_iter().chain(node.delays()) {
            if !lines.iter().any(|(known, said)| known.id == node.id && *said == remark) {
                lines.push((node, remark));
            }
        }
    }
    for (position, (node, remark)) in lines.into_iter().enumerate() {
        let tone = if position == 0 && health > Health::Silent { Tone::Bad } else { Tone::Notice };
        let subject = if std::ptr::eq(node, root) && position == 0 { String::new() } else { node.title() + ": " };
        for (number, line) in format!("{subject}{remark}").lines().filter(|line| !line.is_empty()).enumerate() {
            text += &terminal.wrap(if number == 0 { 2 } else { 4 }, tone, line);
        }
    }
    text
}

/// Of equally deep faults, the one that explains the most, and of those the first.
fn deepest(node: &Node, health: Health) -> Fault<'_> {
    let suspects = node.children.iter().map(|child| (child, child.state().health));
    let suspects = suspects.filter(|(child, its)| is_suspect(node, health, child, *its));
    let faults = suspects.rev().map(|(child, its)| deepest(child, its));
    match faults.max_by_key(|fault| (fault.above.len(), fault.health)) {
        Some(mut fault) => {
            fault.above.push(node);
            fault
        }
        None => Fault { node, health, above: Vec::new() },
    }
}

/// Whether `child` may be why `parent` is not ready, or not gone.
fn is_suspect(parent: &Node, parents: Health, child: &Node, childs: Health) -> bool {
    // These follow their parent, and it does not wait for them.
    let follows = [Relation::ConnectionSecret, Relation::InactiveRevision, Relation::Trigger].contains(&child.relation);
    if follows || child.is_repeat {
        return false;
    }
    if parents == Health::Deleting {
        return childs == Health::Deleting;
    }
    match (childs, calls_unready(parent, child)) {
        (Health::Ready, _) => false,
        (Health::Silent, said) => said == Some(true),
        // A function may call a child ready whatever its conditions are. After a failure, the list may be old.
        (_, Some(false)) => parents == Health::Failing,
        _ => true,
    }
}

/// Whether `composite`'s list of unready keys has `child`, if the list tells. It names three keys at most.
fn calls_unready(composite: &Node, child: &Node) -> Option<bool> {
    let ready = composite.found.object()?.condition("Ready")?;
    let (list, key) = (ready.message.strip_prefix("Unready resources: ")?, child.key()?);
    let is_named = list.split(", ").any(|named| named == key || named.strip_prefix("and ") == Some(key));
    (is_named || !list.ends_with(" more")).then_some(is_named)
}

fn reason(fault: &Fault<'_>) -> Remark {
    let own = fault.node.state().remark;
    match fault.health {
        Health::Silent => {
            let mut conditions = fault.node.found.object().into_iter().flat_map(|object| object.conditions());
            let bad = conditions.find(|it| {
                it.status == if BAD_NEWS.contains(&it.r#type.as_str()) { Status::True } else { Status::False }
            });
            bad.map(Remark::from)
                .filter(|remark| *remark != Remark::default())
                .unwrap_or_else(|| Remark::new("", "its composite says that it is not ready, and it gives no reason"))
        }
        Health::Unready | Health::Deleting => match fault.node.delays().next() {
            Some(delay) => delay,
            None if own == Remark::default() => Remark::new("", "its controller has not said that it is ready"),
            None => own,
        },
        _ => own,
    }
}
