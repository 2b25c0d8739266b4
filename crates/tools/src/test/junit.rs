//! Verdicts as JUnit XML: a suite for each file.

use std::time::Duration;

use super::{Outcome, Verdict, report};
use crate::terminal::Terminal;

/// The whole document.
pub fn junit(verdicts: &[Verdict]) -> String {
    let mut xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites{}>\n", totals(verdicts));
    for suite in verdicts.chunk_by(|one, other| one.file == other.file) {
        let file = suite.first().map(|verdict| attribute(&verdict.file.to_string_lossy())).unwrap_or_default();
        xml += &format!("  <testsuite name=\"{file}\"{}>\n", totals(suite));
        xml.extend(suite.iter().map(|verdict| case(verdict, &file)));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn totals(verdicts: &[Verdict]) -> String {
    let count = |wanted| verdicts.iter().filter(|verdict| element(verdict) == Some(wanted)).count();
    let time = verdicts.iter().map(|verdict| verdict.time).sum::<Duration>().as_secs_f64();
    format!(
        r#" tests="{}" failures="{}" errors="{}" time="{time:.3}""#,
        verdicts.len(),
        count("failure"),
        count("error")
    )
}

fn element(verdict: &Verdict) -> Option<&'static str> {
    match verdict.outcome {
        Outcome::Passed | Outcome::Updated(_) => None,
        Outcome::Failed(_) => Some("failure"),
        Outcome::Broken(_) => Some("error"),
    }
}

fn case(verdict: &Verdict, file: &str) -> String {
    let (name, time) = (attribute(&verdict.name), verdict.time.as_secs_f64());
    let mut xml = format!("    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" time=\"{time:.3}\">\n");
    if let Some(element) = element(verdict) {
        let reasons = report::reasons(verdict, 0, Terminal::default());
        let message = attribute(reasons.lines().next().unwrap_or_default());
        xml += &format!("      <{element} message=\"{message}\">{}</{element}>\n", text(&reasons));
    }
    if !verdict.notes.is_empty() {
        xml += &format!("      <system-err>{}</system-err>\n", text(&verdict.notes.join("\n")));
    }
    xml + "    </testcase>\n"
}

/// Anybody's text, as text. XML has no way to write most control characters.
fn text(text: &str) -> String {
    let is_unwritable = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(is_unwritable, "\u{fffd}")
}

fn attribute(value: &str) -> String {
    text(value).replace('"', "&quot;").replace('\n', "&#10;").replace('\t', "&#9;")
}
