//! Renders a template or a chart so that no value of a Function can inject YAML.
//!
//! Templates print text, and a chart's are not ours to fix. So it is rendered again with an inert token in place of
//! each string that YAML could take for structure. Invariant: the output's structure, and every scalar that does not
//! depend on such a string, are those of the inert render.

use flatplane_object::{Map, Object, yaml};
use serde_json::Value;

const REFUSAL: &str = "a value of the Function with a line break or one of YAML's special characters would change \
    more than a scalar of the output; print it with quote or toJson, and do not branch or loop on its text";

const TPL_REFUSAL: &str = "a value of the Function would be run as a template by tpl";

/// Stands in for the strings that are not plain. Two sets, with different salts, show what depends on them.
struct Tokens {
    salt: String,
    strings: Vec<String>,
}

/// The documents that `render` prints for `data`.
pub(super) fn render(data: &Value, render: impl Fn(&Value) -> Result<String, String>) -> Result<Vec<Object>, String> {
    // A chart may hand a value to `tpl`. With its actions broken, that fails before anything of it runs.
    let broken = edit_strings(data, &mut break_actions);
    if broken != *data {
        render(&broken).map_err(|error| if error.contains("calling tpl") { TPL_REFUSAL.to_owned() } else { error })?;
    }
    let real = render(data)?;
    let inert = |salt: char| {
        // No string can hold the hash of the data that it is part of.
        let mut tokens = Tokens { salt: format!("t{}{salt}", crate::short_hash(data)), strings: Vec::new() };
        let text = render(&edit_strings(data, &mut |text| tokens.hide(text)));
        text.map(|text| (tokens, text)).map_err(|_| REFUSAL.to_owned())
    };
    let (tokens, text) = inert('a')?;
    let documents = if tokens.reveal(&text) == real {
        // Such strings were only printed. Each becomes text within the scalar where it stands.
        edit_strings(&parse(&text)?, &mut |text| tokens.reveal(text))
    } else {
        let (others, other) = inert('b')?;
        let (first, second, real) = (parse(&text)?, parse(&other)?, parse(&real).map_err(|_| REFUSAL)?);
        Comparison { tokens: &tokens, others: &others }.agrees(&first, &second, &real).then_some(real).ok_or(REFUSAL)?
    };
    serde_json::from_value(documents).map_err(|error| error.to_string())
}

/// `text` with a syntax error wherever an action begins, or could with what is printed next.
fn break_actions(text: &str) -> String {
    let text = text.replace("{{", "{{)");
    if text.ends_with('{') { text + "{)" } else { text }
}

fn parse(text: &str) -> Result<Value, String> {
    let documents = yaml::read_objects(text.as_bytes()).map_err(|error| format!("its output is not YAML: {error}"))?;
    Ok(documents.into_iter().map(|document| Value::from(document.object)).collect())
}

/// Whether `text` is one scalar or part of one, wherever in YAML it is printed.
fn is_plain(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric() || "/_=".contains(c);
    text.is_empty()
        || (text.starts_with(is_edge)
            && text.ends_with(|c| is_edge(c) || c == '.')
            && text.chars().all(|c| is_edge(c) || "-.:@+ ".contains(c))
            && !text.contains(": "))
}

/// `value` with `edit` made to each string and key.
fn edit_strings(value: &Value, edit: &mut impl FnMut(&str) -> String) -> Value {
    match value {
        Value::String(text) => edit(text).into(),
        Value::Array(items) => items.iter().map(|item| edit_strings(item, edit)).collect(),
        Value::Object(fields) => {
            Value::Object(fields.iter().map(|(key, field)| (edit(key), edit_strings(field, edit))).collect())
        }
        scalar => scalar.clone(),
    }
}

impl Tokens {
    fn token(&self, index: usize) -> String {
        format!("{}{index}x", self.salt)
    }

    fn hide(&mut self, text: &str) -> String {
        if is_plain(text) {
            return text.to_owned();
        }
        let known = self.strings.iter().position(|known| known == text);
        self.strings.extend(known.is_none().then(|| text.to_owned()));
        self.token(known.unwrap_or(self.strings.len() - 1))
    }

    /// The strings whose tokens are in `text`, each with the text that follows it.
    fn split<'a>(&'a self, text: &'a str) -> (&'a str, impl Iterator<Item = (Option<&'a str>, &'a str)>) {
        let mut parts = text.split(&self.salt);
        let found = |part: &'a str| {
            let (index, rest) = part.split_once('x')?;
            Some((Some(self.strings.get(index.parse::<usize>().ok()?)?.as_str()), rest))
        };
        (parts.next().unwrap_or_default(), parts.map(move |part| found(part).unwrap_or((None, part))))
    }

    fn reveal(&self, text: &str) -> String {
        let (head, rest) = self.split(text);
        rest.fold(head.to_owned(), |text, (string, after)| text + string.unwrap_or(&self.salt) + after)
    }
}

struct Comparison<'a> {
    tokens: &'a Tokens,
    others: &'a Tokens,
}

impl Comparison<'_> {
    /// Whether `real` differs from the two inert renders only in scalars in which they differ from each other.
    fn agrees(&self, first: &Value, second: &Value, real: &Value) -> bool {
        match (first, second, real) {
            (Value::Array(first), Value::Array(second), Value::Array(real)) => {
                [first.len(), second.len()] == [real.len(); 2]
                    && first
                        .iter()
                        .zip(second)
                        .zip(real)
                        .all(|((first, second), real)| self.agrees(first, second, real))
            }
            (Value::Object(first), Value::Object(second), Value::Object(real)) => {
                let keyed = |fields: &Map, tokens: &Tokens| -> Map {
                    fields.iter().map(|(key, field)| (tokens.reveal(key), field.clone())).collect()
                };
                let (first, second) = (keyed(first, self.tokens), keyed(second, self.others));
                let mut fields = first.values().zip(second.values()).zip(real.values());
                first.keys().eq(real.keys())
                    && second.keys().eq(real.keys())
                    && fields.all(|((first, second), real)| self.agrees(first, second, real))
            }
            _ if first == second => first == real,
            (Value::String(_), _, Value::String(_)) => true,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use flatplane_chart::Text;
    use serde_json::json;

    use super::*;

    fn rendered(template: &str, value: &str) -> Result<Value, String> {
        let template = Text::parse("t", template).unwrap();
        let data = json!({"v": value, "map": {value: value}, "unused": "a\nb"});
        render(&data, |data| template.render(data).map_err(|error| error.to_string())).map(|objects| json!(objects))
    }

    const HOSTILE: [&str; 12] = [
        "a\nadmin: true",
        "a\n---\nkind: Role",
        "a # b",
        "a: b",
        "{a: b}",
        "a, admin: true",
        "\", admin: \"true",
        "', admin: 'true",
        "&x a",
        "!!binary YQ==",
        "a\u{85}admin: true",
        "{{ .unused }}",
    ];

    #[test]
    fn a_value_stays_text_however_it_is_printed() {
        for value in HOSTILE {
            for template in [
                "a: {{ .v }}\nadmin: false",
                "a: \"{{ .v }}\"\nadmin: false",
                "{a: '{{ .v }}', admin: false}",
                "a: |-\n  {{ .v }}\nadmin: false",
                "a: {{ quote .v }}\nadmin: false",
            ] {
                assert_eq!(
                    rendered(template, value),
                    Ok(json!([{"a": value, "admin": false}])),
                    "{template} {value:?}"
                );
            }
        }
    }

    #[test]
    fn functions_get_the_real_value() {
        let template = "a: {{ b64enc .v }}\nb: {{ toJson .v }}\nc: {{- toYaml .map | nindent 2 }}";
        let value = "a:\n#";
        assert_eq!(rendered(template, value), Ok(json!([{"a": "YToKIw==", "b": value, "c": {value: value}}])));
    }

    #[test]
    fn tpl_runs_nothing_of_a_value() {
        for value in ["{{ .unused }}", "{{ fail .unused }}", "{{ repeat 4 \"{\" }}{{ .unused }}", "{ .unused }}{"] {
            let template = "a: {{ tpl (print .v .v) . | quote }}";
            assert_eq!(rendered(template, value), Err(TPL_REFUSAL.to_owned()), "{value}");
        }
        assert_eq!(rendered("a: {{ tpl .v . | quote }}", "{a: b}"), Ok(json!([{"a": "{a: b}"}])));
    }

    #[test]
    fn what_cannot_be_kept_to_a_scalar_is_refused() {
        for (template, value) in [
            ("a: {{ upper .v }}", "a\nadmin: true"),
            ("a: {{ .v }}\nb: {{ b64enc .v }}", "a\n---\nkind: Role"),
            ("admin: false\nb: {{ b64enc .v }}\na: {{ .v }}", "a\nadmin: true"),
            ("a: {{ lower .v }}", "{A: b}"),
            ("a: {{ if contains \",\" .v }}1{{ else }}2{{ end }}", "a,b"),
        ] {
            assert_eq!(rendered(template, value), Err(REFUSAL.to_owned()), "{template}");
        }
    }
}
