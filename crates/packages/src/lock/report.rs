//! The Lock's `Resolved` condition. It has a line for each package that cannot be had, which its dependents quote.

use flatplane_object::{Condition, Object, condition::Status};

use super::solver::Problems;

pub(super) const TYPE: &str = "Resolved";

pub(super) fn condition(problems: &Problems) -> Condition {
    if problems.is_empty() {
        return Condition::new(TYPE, Status::True, "DependencyResolutionSucceeded");
    }
    let lines = problems.iter().map(|(source, why)| prefix(source) + &why.replace(['\n', '\r'], " "));
    Condition::new(TYPE, Status::False, "DependencyResolutionFailed").with_message(lines.collect::<Vec<_>>().join("\n"))
}

/// Why `source` cannot be had, if the Lock says.
pub(super) fn reason(lock: &Object, source: &str) -> Option<String> {
    let (message, prefix) = (lock.condition(TYPE)?.message, prefix(source));
    message.lines().find_map(|line| line.strip_prefix(&prefix)).map(str::to_owned)
}

fn prefix(source: &str) -> String {
    format!("{source:?}: ")
}
