//! Verdicts as a person reads them. There are no times, so two runs print the same.

use super::{Outcome, Verdict, expect::Detail};
use crate::terminal::{Terminal, Tone};

/// A verdict's lines, under its file's name unless the last of `earlier` is of the same file.
pub fn describe(earlier: &[Verdict], verdict: &Verdict, terminal: Terminal) -> String {
    let mut text = String::new();
    if earlier.last().is_none_or(|last| last.file != verdict.file) {
        text += &terminal.wrap(0, Tone::Strong, verdict.file.display());
    }
    let (tone, word) = match verdict.outcome {
        Outcome::Passed | Outcome::Updated(_) => (Tone::Good, "ok"),
        Outcome::Failed(_) => (Tone::Bad, "FAIL"),
        Outcome::Broken(_) => (Tone::Bad, "ERROR"),
    };
    text += &terminal.wrap(2, tone, format!("{word:5} {}", verdict.name));
    text += &reasons(verdict, 4, terminal);
    let notes = verdict.notes.iter().filter(|note| !verdict.has_passed() || note.starts_with("warning"));
    text.extend(notes.map(|note| terminal.wrap(4, Tone::Faint, note)));
    text
}

/// Why a case has not simply passed.
pub(super) fn reasons(verdict: &Verdict, indent: usize, terminal: Terminal) -> String {
    let detail = |detail: &Detail| match detail {
        Detail::Text(text) => terminal.wrap(indent + 2, Tone::Plain, text),
        Detail::Field(field) => {
            let tone = match (&field.before, &field.after) {
                (Some(_), Some(_)) => Tone::Notice,
                (Some(_), None) => Tone::Bad,
                (None, _) => Tone::Good,
            };
            terminal.wrap(indent + 4, tone, field)
        }
    };
    match &verdict.outcome {
        Outcome::Passed => String::new(),
        Outcome::Updated(file) => terminal.wrap(indent, Tone::Notice, format!("wrote {}", file.display())),
        Outcome::Broken(error) => error.0.lines().map(|line| terminal.wrap(indent, Tone::Plain, line)).collect(),
        Outcome::Failed(misses) => misses
            .iter()
            .flat_map(|miss| {
                [terminal.wrap(indent, Tone::Plain, &miss.title), miss.details.iter().map(detail).collect()]
            })
            .collect(),
    }
}

/// The last line of a run.
pub fn summary(verdicts: &[Verdict], terminal: Terminal) -> String {
    let count = |is: fn(&Outcome) -> bool| verdicts.iter().filter(|verdict| is(&verdict.outcome)).count();
    let failed = count(|outcome| matches!(outcome, Outcome::Failed(_)));
    let broken = count(|outcome| matches!(outcome, Outcome::Broken(_)));
    let updated = count(|outcome| matches!(outcome, Outcome::Updated(_)));
    let mut text = format!("{} passed, {failed} failed", verdicts.len() - failed - broken);
    for (count, what) in [(broken, "could not run"), (updated, "updated")] {
        text.extend((count > 0).then(|| format!(", {count} {what}")));
    }
    format!("\n{}", terminal.wrap(0, if failed + broken == 0 { Tone::Good } else { Tone::Bad }, text))
}
