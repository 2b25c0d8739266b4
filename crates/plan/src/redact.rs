//! Keeps secret values out of text that others wrote and we repeat.

use std::{cmp::Reverse, collections::BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Kind, Object};
use serde_json::Value;

/// Shorter values, such as `true` or a port, turn up in any text by chance.
const SHORTEST: usize = 6;

/// The secret values that one run has seen.
///
/// Invariant: secret values appear in no log, event or condition. Messages from functions and from the API server can
/// quote them, so all such text passes through [`Self::redact`].
#[derive(Clone, Default)]
pub struct Redactor {
    /// Longest first, so that a value that contains another goes whole.
    values: BTreeSet<(Reverse<usize>, String)>,
}

impl Redactor {
    /// Hides `value`, as it is and in base64.
    pub fn hide(&mut self, value: &[u8]) {
        let text = String::from_utf8_lossy(value);
        if text.trim().len() >= SHORTEST {
            let quoted = Value::from(text.trim()).to_string();
            let escaped = quoted.get(1..quoted.len() - 1).unwrap_or(&quoted);
            let forms = [text.trim().to_owned(), escaped.to_owned(), BASE64_STANDARD.encode(value)];
            self.values.extend(forms.map(|form| (Reverse(form.len()), form)));
        }
    }

    /// Hides the values of `object`, if it is a Secret.
    pub fn hide_secret(&mut self, object: &Object) {
        if object.kind() != Kind::secret() {
            return;
        }
        for field in ["data", "stringData"] {
            for value in object.get(&[field]).and_then(Value::as_object).into_iter().flat_map(|map| map.values()) {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                self.hide(text.as_bytes());
                if let ("data", Ok(decoded)) = (field, BASE64_STANDARD.decode(&text)) {
                    self.hide(&decoded);
                }
            }
        }
    }

    /// Also hides what `other` does.
    pub fn absorb(&mut self, other: Self) {
        self.values.extend(other.values);
    }

    /// `text` without the hidden values.
    pub fn redact(&self, text: &str) -> String {
        self.replace(text, "<redacted>")
    }

    /// `text` with `stand_in` for each hidden value.
    pub fn replace(&self, text: &str, stand_in: &str) -> String {
        self.values.iter().fold(text.to_owned(), |text, (_, value)| text.replace(value, stand_in))
    }

    /// Stops hiding the values that are `public`.
    pub fn reveal(&mut self, public: impl Fn(&str) -> bool) {
        self.values.retain(|(_, value)| !public(value));
    }
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    #[test]
    fn hides_a_secret_in_each_form_and_leaves_the_rest() {
        let mut redactor = Redactor::default();
        redactor.hide_secret(&object! {
            "apiVersion": "v1", "kind": "Secret",
            "data": {"password": "aHVudGVyMjIK", "port": "NTQzMg=="},
            "stringData": {"pin": 12345678, "phrase": "say \"friend\""},
        });
        redactor.hide_secret(&object! {"apiVersion": "v1", "kind": "ConfigMap", "data": {"host": "example"}});
        assert_eq!(
            redactor.redact(r#"hunter22 aHVudGVyMjIK 12345678 "say \"friend\"" example:5432"#),
            r#"<redacted> <redacted> <redacted> "<redacted>" example:5432"#
        );
    }
}
