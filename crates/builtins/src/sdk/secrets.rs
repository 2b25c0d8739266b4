//! Keeps secret values out of messages. A template or a program can put one anywhere, in any form.

use std::{cmp::Reverse, collections::BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_function::Request;
use flatplane_object::gofmt;
use serde_json::Value;

/// A shorter value is replaced only where it is a whole word: it would otherwise turn up inside ordinary ones.
const MIN_SUBSTRING: usize = 6;

/// How many bytes may be searched for secrets, counting a message once for each.
const MAX_SEARCH: usize = 32 << 20;

/// The secret values that a request holds, in the spellings that a template meets them in, longest first.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn of(request: &Request) -> Self {
        Self::with(request, [])
    }

    /// Those of the request, and `more`.
    pub(crate) fn with<'a>(request: &Request, more: impl IntoIterator<Item = &'a str>) -> Self {
        let mut values = Values::default();
        more.into_iter().for_each(|value| values.add(value.as_bytes()));
        let states = [&*request.observed, &request.desired];
        let resources = states.into_iter().flat_map(|state| state.composite.iter().chain(state.resources.values()));
        let details = resources.clone().map(|resource| &resource.connection_details);
        details.chain(request.credentials.values()).flat_map(|data| data.0.values()).for_each(|it| values.add(it));

        let found = request.required_resources.values().chain(request.extra_resources.values()).flatten();
        let objects = resources.map(|resource| &resource.object).chain(found).map(|object| object.as_value());
        objects.chain(request.context.iter().flat_map(|context| context.values())).for_each(|it| values.search(it));

        let mut values = Vec::from_iter(values.0);
        values.sort_by_key(|value| Reverse(value.len()));
        Self(values)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `message` with each of the values replaced.
    pub(crate) fn redact(&self, mut message: String) -> String {
        if message.len().saturating_mul(self.0.len()) > MAX_SEARCH {
            return format!("a message of {} bytes, which may hold secrets", message.len());
        }
        for value in &self.0 {
            let (mut redacted, mut end) = (String::new(), 0);
            for (start, _) in message.match_indices(value.as_str()) {
                let (before, after) = (message.split_at(start).0, message.split_at(start + value.len()).1);
                let in_word = before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
                if value.len() >= MIN_SUBSTRING || !in_word {
                    redacted.extend([before.split_at(end).1, "***"]);
                    end = start + value.len();
                }
            }
            message = redacted + message.split_at(end).1;
        }
        message
    }
}

/// `text` without its middle if it has more than `limit` characters.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    match text.chars().count().checked_sub(limit / 2).filter(|tail| *tail > limit / 2) {
        Some(tail) => text.chars().take(limit / 2).chain(['…']).chain(text.chars().skip(tail)).collect(),
        None => text.to_owned(),
    }
}

#[derive(Default)]
struct Values(BTreeSet<String>);

impl Values {
    fn add(&mut self, value: &[u8]) {
        let quoted = gofmt::quote(value);
        let escaped = quoted.get(1..quoted.len() - 1).unwrap_or_default().to_owned();
        let as_numbers = value.iter().map(u8::to_string).collect::<Vec<_>>().join(" ");
        let spellings = [gofmt::to_utf8(value).trim().to_owned(), escaped, BASE64_STANDARD.encode(value), as_numbers];
        self.0.extend(spellings.into_iter().filter(|spelling| !spelling.is_empty()));
    }

    /// Finds Secrets at any depth: other objects wrap them, and the context holds copies.
    fn search(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.search(item)),
            Value::Object(fields) if fields.get("kind").is_some_and(|kind| kind == "Secret") => {
                let data = ["data", "stringData"].into_iter().filter_map(|name| fields.get(name)?.as_object());
                for text in data.flat_map(|data| data.values()).filter_map(Value::as_str) {
                    self.add(text.as_bytes());
                    self.add(&BASE64_STANDARD.decode(text).unwrap_or_default());
                }
            }
            Value::Object(fields) => fields.values().for_each(|field| self.search(field)),
            _ => {}
        }
    }
}
