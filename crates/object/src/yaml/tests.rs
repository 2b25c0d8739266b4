//! The reader and the printer against Go's answers to our cases, and what Go has no answer for: lines, errors, limits.

use serde_json::{Value, json};

use super::*;

/// The `[input, answer]` lines of a file, after the one that says who answered. A null answer is an error.
fn cases(file: &str) -> impl Iterator<Item = (Value, Value)> {
    file.lines().skip(1).map(|line| serde_json::from_str(line).unwrap())
}

fn objects(bytes: impl AsRef<[u8]>) -> Result<Value, Error> {
    Ok(read_objects(bytes.as_ref())?.into_iter().map(|document| Value::from(document.object)).collect())
}

fn places(text: &str) -> Vec<String> {
    let documents = read_objects(text.as_bytes()).unwrap();
    documents.iter().map(|found| format!("{} {}", found.line, found.object.kind().name())).collect()
}

#[test]
fn prints_what_go_prints() {
    for (value, answer) in cases(include_str!("cases/print.jsonl")) {
        assert_eq!(json!(go_can_print(&value).then(|| to_string(&value))), answer, "{value}");
    }
}

#[test]
fn prints_readable_yaml_where_go_fails() {
    for value in [json!("a\u{7f}b\u{ffff}"), json!({"k".repeat(2000): 1}), json!({"a\u{85}b": 1})] {
        assert!(!go_can_print(&value));
        assert_eq!(parse(&to_string(&value)), Ok(value));
    }
}

#[test]
fn prints_every_key_when_their_order_has_cycles() {
    let keys = (0..300).flat_map(|number| [format!("a{number}"), format!("a{number}b")]);
    let value: Value = keys.map(|key| (key, 0)).collect();
    assert_eq!(parse(&to_string(&value)), Ok(value));
}

#[test]
fn reads_what_kubectl_reads() {
    for (text, answer) in cases(include_str!("cases/read.jsonl")) {
        let read = objects(text.as_str().unwrap());
        assert_eq!(read.clone().unwrap_or_default(), answer, "{text}: {read:?}");
    }
}

#[test]
fn parses_exactly_one_document() {
    assert_eq!(parse("# nothing"), Ok(Value::Null));
    assert_eq!(parse("--- [on, 010]\n---\n"), Ok(json!([true, 8])));
    assert_eq!(parse("a: |\n  no final break é"), Ok(json!({"a": "no final break é"})));
    assert_eq!(parse("a: |\n  x\nb: 1"), Ok(json!({"a": "x\n", "b": 1})));
    assert_eq!(parse("a: 1\n---\nb: 2\n").unwrap_err().line, 3);
}

#[test]
fn reads_every_encoding_alike() {
    let text = "a: é😀\r\n---\r\nb: |\r\n  x\r\n";
    let expected = Ok(json!([{"a": "é😀"}, {"b": "x\n"}]));
    for text in [text.to_owned(), format!("\u{feff}{text}")] {
        assert_eq!(objects(&text), expected);
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(objects(text.encode_utf16().flat_map(unit).collect::<Vec<_>>()), expected);
        }
    }
}

#[test]
fn finds_the_line_of_each_object() {
    assert_eq!(places("# c\n\nkind: A\n---\n---\n# c\nkind: B\n"), ["3 A", "7 B"]);
    assert_eq!(places("---\nkind: List\nitems:\n- kind: A\n\n- kind: B\n"), ["4 A", "6 B"]);
    assert_eq!(places("\n{\"kind\": \"A\"}\n{\"kind\": \"BList\", \"items\": [\n{},\n{}]}"), ["2 A", "4 B", "5 B"]);
    assert_eq!(places("{\"kind\":\n\"A\"}\n---\nkind: B\n"), ["1 A", "4 B"]);
}

#[test]
fn opens_only_lists() {
    assert_eq!(places("kind: List\nitems:\n- kind: List\n  items: [{kind: A}]\n- kind: List\n"), ["3 A"]);
    assert_eq!(places("kind: AllowList\nspec: {}\n---\nkind: Cart\nitems: [1]\n"), ["1 AllowList", "4 Cart"]);
    let typed = objects("{apiVersion: v1, kind: PodList, items: [{spec: {}}]}");
    assert_eq!(typed, Ok(json!([{"apiVersion": "v1", "kind": "Pod", "spec": {}}])));
}

#[test]
fn errors_say_where_and_what_but_quote_no_value() {
    let cases: &[(&[u8], &str)] = &[
        (b"a: 1\n---\nb:\n\tc: hunter2\n", "4:2: indent with spaces"),
        (b"a: !!int hunter2\n", "1:4: this value is not a valid !!int"),
        (b"a: 'hunter2\nb: 1\n", "1:4: close this quote"),
        (b"a:\n  b: [hunter2,\nc: 1\n", "3:1: a [ or { above is still open"),
        (b"a:\n  b: [\nx, .nan]\n", "3:4: JSON has no infinity"),
        (b"a: {{ hunter2 }}\n", "1:5: a key cannot be a list or a map"),
        (b"a: [hunter2:, b]\n", "1:12: Kubernetes reads this colon as text"),
        (b"a: &a [*a]\n", "1:8: this alias is inside its own anchor"),
        (b"a: 1\n--- b: 2\n", "2:4: only a comment can follow"),
        (b"a: 1\n...\nb: 2\n", "3:1: a second document"),
        (b"a: 1\n---\n- hunter2\n", "3:1: expected an object, found a list"),
        (b"kind: List\nitems:\n- hunter2\n", "3:1: expected an object, found a single value"),
        (b"a: 1\nb: caf\xe9\n", "2:7: this is not UTF-8"),
        (b"\xff\xfea\0:", "1:2: this is not valid UTF-16"),
        (b"a: b\x1b\n", "1:5: remove the character U+001B"),
        (b"a: 'b\xe2\x80\xa8  c'\n", "1:6: remove the character U+2028"),
        (b"a:\xc2\xa01\nb: 2\n", "2:2: mapping values are not allowed in this context; is a no-break space"),
        (b"```yaml\na: 1\n```\n", "1:1: remove the Markdown fence"),
        (b"{}\n{}\n{}\n{\"a\" \"hunter2\"}", "4:6: "),
    ];
    for (text, expected) in cases {
        let error = objects(text).unwrap_err().to_string();
        assert!(error.starts_with(expected) && !error.contains("hunter2"), "{error} is not {expected}");
    }
}

#[test]
fn refuses_deep_nesting() {
    let nested = |open: &str, close: &str, depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
    assert!(objects(nested("{\"a\":", "}", MAX_DEPTH)).is_ok());
    let half = nested("[", "]", MAX_DEPTH / 2);
    let through_alias = format!("a: &a {half}\nb: {}", half.replace('1', "*a"));
    let just_over = nested("{\"a\":", "}", MAX_DEPTH + 1);
    for text in
        [just_over, nested("{\"a\":", "}", 50_000), nested("[", "]", 50_000), "- ".repeat(50_000), through_alias]
    {
        let error = objects(text).unwrap_err();
        assert!(error.message.contains("limit of 128 levels"), "{error}");
    }
}

#[test]
fn refuses_alias_bombs() {
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9));
    let laughs = format!("l0: &l0 ha\n{}", (1..30).map(level).collect::<String>());
    // Each of these documents is within the limit, but the file is not.
    let spread = format!("a: &a {}\nb: [{}]\n---\n", "x".repeat(10_000), "*a, ".repeat(1000)).repeat(4);
    for text in [laughs, spread] {
        let error = objects(text).unwrap_err();
        assert!(error.message.contains("limit of 32 MiB"), "{error}");
    }
}

#[test]
fn stops_rewriting_at_its_limit() {
    let text = format!("a:\n{}b: \"{}\"\n", " ".repeat(10_000), "x\n".repeat(10_000));
    assert!(objects(text).unwrap_err().message.contains("indent the lines"));
}
