//! Free-standing templates.

use flatplane_chart::Text;
use serde_json::{Value, json};

fn render(source: &str, data: Value) -> Result<String, String> {
    Text::parse("budget", source).and_then(|text| text.render(&data)).map_err(|error| error.to_string())
}

#[test]
fn whole_numbers_are_integers() {
    let data = json!({"a": 10_000_000, "b": 2.0, "c": 0.5});
    assert_eq!(render("{{ .a }} {{ eq .b 2 }} {{ .c }}", data).unwrap(), "10000000 true 0.5");
}

#[test]
fn has_helms_functions() {
    let source = r#"{{ define "n" }}{{ .name | upper }}{{ end }}{{ tpl .t . }} {{ toYaml .list }}"#;
    let data = json!({"name": "f", "t": "{{ include `n` . }}{{ .absent }}", "list": ["yes", 1]});
    assert_eq!(render(source, data).unwrap(), "F - \"yes\"\n- 1");
    assert_eq!(
        render("\n{{ required `set a` .a }}", json!({})).unwrap_err(),
        "budget:2: error calling required: set a"
    );
    assert!(render("{{ uuidv4 }}", json!({})).unwrap_err().contains("error calling uuidv4: it reads randomness"));
}

#[test]
fn data_that_was_quoted_stays_text() {
    let data = json!({"a": "<no value>[1]"});
    assert_eq!(render("{{ .absent }}{{ toYaml . }}", data).unwrap(), "a: <no value>[1]");
    assert!(render("{{ toYaml . }}", json!({"a": "\u{7f}"})).unwrap_err().contains("control character"));
}
