//! The Lock's `Resolved` condition. It has a line for each package that cannot be had, which its dependents quote.

use flatplane_object::Object;

const TYPE: &str = "Resolved";

/// Why `source` cannot be had, if the Lock says.
pub(super) fn reason(lock: &Object, source: &str) -> Option<String> {
    let (message, prefix) = (lock.condition(TYPE)?.message, prefix(source));
    message.lines().find_map(|line| line.strip_prefix(&prefix)).map(str::to_owned)
}

fn prefix(source: &str) -> String {
    format!("{source:?}: ")
}
