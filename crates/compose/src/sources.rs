//! The condition that shows which digests a composite was made from.

use std::collections::HashSet;

use flatplane_function::Source;
use flatplane_object::{Condition, condition::Status};

/// The condition's type. Only a composite whose pipeline fetched code has it.
pub const SOURCES_RESOLVED: &str = "flatplane.dev/SourcesResolved";
/// How many sources the message names. Each step's own source comes before its dependencies.
const NAMED: usize = 20;

pub(crate) fn condition(sources: &[Source]) -> Option<Condition> {
    let mut seen = HashSet::new();
    let mut lines: Vec<String> =
        sources.iter().map(Source::to_string).filter(|line| seen.insert(line.clone())).collect();
    if lines.len() > NAMED {
        let more = lines.split_off(NAMED).len();
        lines.push(format!("and {more} more"));
    }
    (!lines.is_empty())
        .then(|| Condition::new(SOURCES_RESOLVED, Status::True, "Resolved").with_message(lines.join(", ")))
}
