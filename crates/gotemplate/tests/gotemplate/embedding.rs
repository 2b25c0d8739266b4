//! What an embedder sees: positions, state, and what a run read.

use std::{cell::Cell, thread};

use flatplane_gotemplate::{Environment, Function, MissingKey, Options, Stage, Template, Value};
use serde_json::json;

use crate::fixture::{FixedHost, execute, parse, render};

#[test]
fn an_error_points_at_its_cause() {
    for (source, line, column, text) in [
        ("a\r\né: {{ nope }}\r\nb", 2, 7, "é: {{ nope }}"),
        ("a\n {{ if 1 }}\nb\n", 2, 2, " {{ if 1 }}"),
        ("{{ print 1\n2\n", 1, 1, "{{ print 1"),
        ("{{ print $x\n}}", 1, 10, "{{ print $x"),
        ("\n{{ $a := 1 }}{{ $a.b.c }}", 2, 17, "{{ $a := 1 }}{{ $a.b.c }}"),
        ("{{ 1\n | len }}", 2, 4, " | len }}"),
    ] {
        let error = render(source).unwrap_err();
        assert_eq!((error.line, error.column, &*error.source_line), (line, column, text), "{source}");
    }
}

#[test]
fn an_error_in_an_include_points_inside_it() {
    let error = render("{{ include \"a\" . }}{{ define \"a\" }}\n  {{ fail \"why\" }}\n{{ end }}").unwrap_err();
    assert_eq!((error.line, error.column, &*error.message), (2, 6, "error calling fail: why"));
    assert_eq!(error.stage, Stage::Execute { template: "a".into(), at: "fail \"why\"".into() });
}

#[test]
fn an_error_does_not_show_the_data() {
    for source in ["{{ range .a }}{{ end }}", "{{ eq . . }}", "{{ eq . list }}", "{{ .a | call }}", "{{ takeInt .a }}"]
    {
        let error = execute(&parse(source).unwrap(), Value::from_json(&json!({"a": "hunter2"}))).output.unwrap_err();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn a_run_says_whether_it_read_the_clock_or_randomness() {
    for (source, expected) in [
        ("{{ if false }}{{ now }}{{ uuidv4 }}{{ end }}", (false, false)),
        ("{{ now }}", (true, false)),
        ("{{ uuidv4 }}", (false, true)),
        (r#"{{ define "a" }}{{ now }}{{ refuse }}{{ end }}{{ include "a" . }}"#, (true, false)),
    ] {
        let outcome = execute(&parse(source).unwrap(), Value::Nil);
        assert_eq!((outcome.read_clock, outcome.read_randomness), expected, "{source}");
    }
}

#[test]
fn a_table_hides_builtins_and_has_state_of_its_own() {
    static COUNTING: &[Function] = &[Function::new("or", &[], |call, _| {
        let count = call.state::<Cell<i64>>()?;
        Ok(Value::Int(count.replace(count.get() + 1)))
    })];
    let template = Template::parse("t", "{{or}}{{or}}", &Options { functions: &[COUNTING], ..Options::default() });
    let (template, count) = (template.unwrap(), Cell::new(5_i64));
    let outcome = template.execute(Value::Nil, Environment { host: &FixedHost::default(), state: &count });
    assert_eq!((outcome.output.unwrap(), count.get()), (b"56".into(), 7));
    assert!(execute(&template, Value::Nil).output.is_err());
}

#[test]
fn threads_share_a_template() {
    let template = &parse("{{ . }}").unwrap();
    thread::scope(|scope| {
        for number in 0..2 {
            let expected = Ok(number.to_string().into_bytes());
            scope.spawn(move || assert_eq!(execute(template, Value::Int(number)).output, expected));
        }
    });
}

#[test]
fn whole_numbers_in_json_are_integers() {
    let template = parse(r#"{{ range . }}{{ printf "%T " . }}{{ end }}"#).unwrap();
    let output = execute(&template, Value::from_json(&json!([1, 2.0, 2.5, 1e19, u64::MAX]))).output.unwrap();
    assert_eq!(output, b"int64 int64 float64 float64 float64 ");
}

#[test]
fn an_unknown_option_is_refused() {
    assert_eq!(MissingKey::from_option("missingkey=no"), Err("unrecognized option: missingkey=no".into()));
}
