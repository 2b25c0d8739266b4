//! A preview for a terminal, a program, or a pull request.

use flatplane_object::Id;
use flatplane_plan::{Basis, Field, Verb};
use serde_json::{Value, json};

use super::{Entry, Preview};
use crate::terminal::{Terminal, Tone};

/// The order in which the verbs are counted.
const VERBS: [&str; 5] = ["delete", "orphan", "restart", "create", "update"];

impl Entry {
    fn verb(&self) -> &'static str {
        if self.change.purpose.starts_with("orphan ") { "orphan" } else { self.change.verb.name() }
    }

    fn heading(&self) -> String {
        let sign = match self.change.verb {
            Verb::Delete => '-',
            Verb::Create => '+',
            Verb::Restart | Verb::Update => '~',
        };
        let doubt = if self.change.basis == Basis::Known { "" } else { " (estimated)" };
        format!("{sign} {} {}{doubt}", self.verb(), self.change.target)
    }

    fn origin(&self) -> String {
        match (&self.owner, &self.key) {
            (None, _) => "from the files".to_owned(),
            (Some(owner), Some(key)) => format!("{key:?} of {owner}"),
            (Some(owner), None) => format!("of {owner}"),
        }
    }
}

impl Preview {
    /// Whether anything would be written, now or when its turn comes.
    pub fn has_changes(&self) -> bool {
        !self.entries.is_empty() || !self.holds.is_empty()
    }

    /// For a terminal or a file.
    pub fn to_text(&self, terminal: Terminal) -> String {
        let mut text = String::new();
        for entry in &self.entries {
            let tone = match entry.change.verb {
                Verb::Delete => Tone::Bad,
                Verb::Create => Tone::Good,
                Verb::Restart | Verb::Update => Tone::Notice,
            };
            text += &terminal.wrap(0, tone, entry.heading());
            text += &terminal.wrap(2, Tone::Faint, entry.origin());
            text.extend(entry.change.fields.iter().map(|field| terminal.wrap(4, tone_of(field), field)));
            text.push('\n');
        }
        for (title, tone, lines) in self.sections().into_iter().filter(|(.., lines)| !lines.is_empty()) {
            text += &terminal.wrap(0, Tone::Strong, title);
            text.extend(lines.iter().map(|line| terminal.wrap(2, tone, line)));
            text.push('\n');
        }
        text + &terminal.wrap(0, Tone::Strong, self.summary())
    }

    /// For a pull request. What users wrote stands only in code blocks.
    pub fn to_markdown(&self) -> String {
        let plain = Terminal::default();
        let mut text = format!("**{}**\n", self.summary());
        let entries = self.entries.iter().flat_map(|entry| {
            // A diff is coloured by the first character of each line.
            let fields = entry.change.fields.iter().map(|field| field.to_string().replacen(' ', "     ", 1));
            [format!("{}  # {}", entry.heading(), entry.origin())].into_iter().chain(fields)
        });
        let entries = entries.map(|line| line.strip_prefix('~').map_or(line.clone(), |rest| format!("!{rest}")));
        let sections = self.sections().map(|(title, _, lines)| (title, "text", lines));
        for (title, language, lines) in [("Changes", "diff", entries.collect())].into_iter().chain(sections) {
            let body: String = lines.iter().map(|line| plain.wrap(0, Tone::Plain, line)).collect();
            let longest = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest.max(2) + 1);
            text.extend((!body.is_empty()).then(|| format!("\n### {title}\n\n{fence}{language}\n{body}{fence}\n")));
        }
        text
    }

    /// For programs.
    pub fn to_json(&self) -> Value {
        let change = |entry: &Entry| {
            let owner = entry.owner.as_ref().map(identity);
            json!({"verb": entry.verb(), "object": identity(&entry.change.target), "owner": owner, "key": entry.key, "basis": entry.change.basis, "fields": entry.change.fields})
        };
        let holds = self.holds.iter();
        let holds = holds.map(|(owner, it)| json!({"owner": identity(owner), "key": it.subject, "reason": it.reason}));
        let errors = self.errors.iter().map(|(owner, message)| json!({"owner": identity(owner), "message": message}));
        json!({
            "summary": VERBS.iter().map(|verb| (*verb, self.count(verb))).collect::<Value>(),
            "changes": self.entries.iter().map(change).collect::<Value>(),
            "waiting": holds.collect::<Value>(),
            "errors": errors.collect::<Value>(),
            "notes": self.notes,
        })
    }

    fn count(&self, verb: &str) -> usize {
        self.entries.iter().filter(|entry| entry.verb() == verb).count()
    }

    fn sections(&self) -> [(&'static str, Tone, Vec<String>); 3] {
        let holds = self.holds.iter().map(|(owner, hold)| format!("{owner}: {}: {}", hold.subject, hold.reason));
        let errors = self.errors.iter().map(|(owner, message)| format!("{owner}: {message}"));
        [
            ("Waiting", Tone::Notice, holds.collect()),
            ("Errors", Tone::Bad, errors.collect()),
            ("Notes", Tone::Plain, self.notes.clone()),
        ]
    }

    fn summary(&self) -> String {
        let verbs = VERBS.map(|verb| (self.count(verb), format!("to {verb}")));
        let others = [(self.holds.len(), "waiting".to_owned()), (self.errors.len(), "failing".to_owned())];
        let counts = verbs.into_iter().chain(others).filter(|(count, _)| *count > 0);
        let counts: Vec<String> = counts.map(|(count, what)| format!("{count} {what}")).collect();
        match (counts.is_empty(), self.owners) {
            (true, _) => "No changes.".to_owned(),
            (_, 1) => format!("Plan: {}. 1 owner is affected.", counts.join(", ")),
            (_, owners) => format!("Plan: {}. {owners} owners are affected.", counts.join(", ")),
        }
    }
}

fn tone_of(field: &Field) -> Tone {
    match (&field.before, &field.after) {
        (None, _) => Tone::Good,
        (_, None) => Tone::Bad,
        _ => Tone::Plain,
    }
}

/// An object's name in JSON.
pub(crate) fn identity(id: &Id) -> Value {
    json!({"apiVersion": id.kind.api_version(), "kind": id.kind.name(), "namespace": id.namespace.as_deref(), "name": &*id.name})
}
