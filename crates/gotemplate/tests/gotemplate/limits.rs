//! Hostile templates are refused at a named limit, on a small stack.

use std::{rc::Rc, thread};

use flatplane_gotemplate::{
    Limit, Map, Opaque, Value,
    limits::{MAX_CALL_DEPTH, MAX_NESTING, MAX_VALUE_DEPTH},
};

use crate::fixture::{execute, parse, render};

const CYCLE: &str = r#"{{$a := dict}}{{$_ := set $a "a" $a}}{{$b := dict}}{{$_ := set $b "a" $b}}"#;
const DEEP: &str = r#"{{$a := 1}}{{range 30000}}{{$a = list (dict "a" $a)}}{{end}}"#;
const WIDE: &str = "{{$a := list 1}}{{$b := list 1}}{{range 64}}{{$a = list $a $a}}{{$b = list $b $b}}{{end}}";
const MEGABYTE: &str = r#"{{$s := repeat 1000000 "x"}}"#;

/// The output, or else the limit that was reached.
#[expect(clippy::unwrap_used, reason = "this is test code")]
fn on_small_stack(parts: &[&str]) -> Result<String, Option<Limit>> {
    let source = parts.concat();
    let run = move || {
        render(&source).map_err(|error| {
            assert!(error.to_string().len() < 10_000, "the error is too long to read");
            error.limit
        })
    };
    thread::Builder::new().stack_size(128 << 10).spawn(run).unwrap().join().unwrap()
}

#[track_caller]
fn refused(limit: Limit, parts: &[&str]) {
    assert_eq!(on_small_stack(parts), Err(Some(limit)));
}

fn nest(open: &str, middle: &str, close: &str, depth: usize) -> String {
    open.repeat(depth) + middle + &close.repeat(depth)
}

#[test]
fn endless_recursion() {
    refused(Limit::CallDepth, &[r#"{{template "t"}}"#]);
    refused(Limit::CallDepth, &[r#"{{include "t" .}}"#]);
    refused(Limit::CallDepth, &[&nest("{{with 1}}", r#"{{template "t"}}"#, "{{end}}", MAX_NESTING)]);
    refused(Limit::CallDepth, &["{{", &nest("(print ", r#"(include "t" .)"#, ")", MAX_NESTING - 1), "}}"]);
}

#[test]
fn recursion_that_ends_may_go_deep() {
    let source = r#"{{define "a"}}{{if .}}{{include "a" (sub . 1)}}{{else}}done{{end}}{{end}}{{include "a" "#;
    assert_eq!(on_small_stack(&[source, &(MAX_CALL_DEPTH / 4).to_string(), "}}"]).unwrap(), "done");
}

#[test]
fn deep_source() {
    refused(Limit::Nesting, &[&"{{if 1}}".repeat(100_000)]);
    refused(Limit::Nesting, &[&r#"{{block "b" 1}}"#.repeat(MAX_NESTING + 1)]);
    refused(Limit::Nesting, &["{{", &"(".repeat(100_000)]);
    assert_eq!(on_small_stack(&["{{", &nest("(", "1", ")", MAX_NESTING), "}}"]).unwrap(), "1");
    assert_eq!(on_small_stack(&["{{len ", &nest("(", "1", ")", MAX_NESTING), "}}"]), Err(None));
}

#[test]
fn long_source_is_not_deep() {
    assert_eq!(on_small_stack(&["{{if 0}}", &"{{else if 0}}".repeat(20_000), "{{else}}x{{end}}"]).unwrap(), "x");
    assert_eq!(on_small_stack(&["{{1", &"|not".repeat(20_000), "}}"]).unwrap(), "true");
    assert_eq!(on_small_stack(&["{{", &".a".repeat(20_000), "}}"]).unwrap(), "<no value>");
}

#[test]
fn huge_range() {
    refused(Limit::Steps, &["{{range 9223372036854775807}}{{end}}"]);
}

#[test]
fn repeated_work_on_a_big_value() {
    refused(Limit::Steps, &[MEGABYTE, "{{range 100000}}{{if eq $s $s}}{{end}}{{end}}"]);
    refused(Limit::Steps, &["{{$l := until 100000}}{{range 100000}}{{if empty $l}}{{end}}{{end}}"]);
}

#[test]
fn values_that_contain_themselves() {
    for action in ["{{$a}}", "{{toJson $a}}", "{{deepEqual $a $b}}", "{{html $a}}"] {
        refused(Limit::ValueDepth, &[CYCLE, action]);
    }
    assert_eq!(on_small_stack(&[CYCLE, "{{len $a.a.a}}"]).unwrap(), "1");
}

#[test]
fn deep_values() {
    refused(Limit::ValueDepth, &[DEEP, "{{$a}}"]);
    assert_eq!(on_small_stack(&[DEEP, "{{len $a}}"]).unwrap(), "1");
}

#[test]
fn the_deepest_value_can_be_walked_wherever_the_stack_stands() {
    let value = format!(r#"{{{{$a := 1}}}}{{{{range {MAX_VALUE_DEPTH}}}}}{{{{$a = dict "a" $a}}}}{{{{end}}}}"#);
    let walks = r#"{{$_ := list (print .a) (toJson .a) (deepEqual .a (deepCopy .a))}}"#;
    let descend = nest("{{if 1}}", r#"{{template "a" dict "a" .a "n" (sub .n 1)}}"#, "{{end}}", 50);
    let parts = [&value, r#"{{block "a" dict "a" $a "n" 150}}{{if .n}}"#, walks, &descend, "{{end}}{{end}}done"];
    assert_eq!(on_small_stack(&parts).unwrap(), "done");
}

#[test]
fn values_that_are_vast_when_written_out() {
    refused(Limit::Steps, &[WIDE, "{{$a}}"]);
    refused(Limit::Steps, &[WIDE, "{{deepEqual $a $b}}"]);
}

#[test]
fn growth() {
    refused(Limit::String, &[MEGABYTE, "{{range 64}}{{$s = print $s $s}}{{end}}"]);
    refused(Limit::String, &[MEGABYTE, "{{range 64}}{{$s}}{{end}}"]);
    refused(Limit::List, &["{{$l := list 1}}{{range 64}}{{$l = concat $l $l}}{{end}}"]);
    refused(Limit::Allocated, &[MEGABYTE, "{{$l := list}}{{range 1000}}{{$l = list $l (repeat 2 $s)}}{{end}}"]);
    refused(Limit::Allocated, &[MEGABYTE, r#"{{block "a" $s}}{{.}}{{include "a" .}}{{end}}"#]);
}

#[test]
fn formats_that_would_take_quadratic_time() {
    refused(Limit::Steps, &[MEGABYTE, r#"{{printf (repeat 50000 "%.0[1]s") $s}}"#]);
    assert_eq!(on_small_stack(&[r#"{{printf (repeat 200000 "%[%") | len}}"#]).unwrap(), "200000");
}

#[test]
fn a_cycle_does_not_outlive_its_run() {
    #[derive(Debug)]
    struct Witness;
    impl Opaque for Witness {
        fn type_name(&self) -> &'static str {
            "Witness"
        }
    }

    for source in [r#"{{$_ := set . "me" .}}"#, r#"{{$_ := merge . (dict "me" (list .))}}{{fail "stop"}}"#] {
        let witness = Rc::new(Witness);
        execute(&parse(source).unwrap(), Map::any([("witness", Value::Opaque(witness.clone()))]).into());
        assert_eq!(Rc::strong_count(&witness), 1, "{source}");
    }
}
