//! Widths, escapes and blame, on trees that are made here.

use flatplane_object::{Kind, Object};
use flatplane_tools::{
    terminal::Terminal,
    trace::{Format, Found, Node, Relation, Trace},
};
use serde_json::{Value, json};

use super::verdict;

/// Its name is also its key.
fn node(name: &str, conditions: Value, children: Vec<Node>) -> Node {
    let id = Kind::new("example.org/v1", "Thing").named(name);
    let mut object = Object::new(&id);
    object.set(&["metadata", "annotations", "crossplane.io/composition-resource-name"], name);
    object.set(&["status", "conditions"], conditions);
    Node { id, relation: Relation::Child, found: Found::Object(object), is_repeat: false, children }
}

fn not(r#type: &str, message: &str) -> Value {
    json!({"type": r#type, "status": "False", "reason": "No", "message": message})
}

fn unready(name: &str, message: &str, children: Vec<Node>) -> Node {
    node(name, json!([not("Ready", message)]), children)
}

fn print(root: Node, format: Format, width: Option<usize>) -> String {
    Trace { roots: vec![root], is_list: false }.print(format, Terminal { colour: false, width })
}

#[test]
fn a_table_fits_any_width_and_cuts_no_name() {
    let (name, message) = ("n".repeat(40), format!("start {} end", "größer als ".repeat(20)));
    let tree = unready("root", &message, vec![unready(&name, &"x".repeat(300), vec![])]);
    for (width, format) in (50..=200).flat_map(|width| [(width, Format::Default), (width, Format::Wide)]) {
        let output = print(tree.clone(), format, Some(width));
        assert!(output.lines().all(|line| line.chars().count() <= width && !line.ends_with(' ')), "{width}:\n{output}");
        assert!(output.contains(&format!("└─ Thing/{name}")) && output.contains("end\n"), "{width}:\n{output}");
        assert_eq!(output.contains("start"), format == Format::Wide, "{width}:\n{output}");
    }
}

#[test]
fn users_text_stays_text() {
    let tree = unready("a\"];\n\\N<b>&lt;`#%%fa:fa-x\x1b[2J", "\x1b[2J", vec![]);
    let dot = print(tree.clone(), Format::Dot, None);
    assert!(dot.contains(r#"Name: Thing/a\"]; \\N<b>&amp;lt;`#%%fa:fa-x [2J\l"#), "{dot}");
    let mermaid = print(tree.clone(), Format::Mermaid, None);
    let name = "Thing/a#34;#93;#59; #92;N#60;b#62;#38;lt#59;#96;#35;#37;#37;fa#58;fa-x #91;2J<br>";
    assert!(mermaid.contains(name), "{mermaid}");
    assert!(!print(tree, Format::Default, None).contains('\x1b'));
}

#[test]
fn only_what_the_root_waits_for_is_blamed() {
    let plain = |name| node(name, json!([not("Available", "no replicas")]), vec![]);
    let deep = |name| unready(name, "", vec![unready("deep", "down here", vec![])]);
    let ready = node("a", json!([{"type": "Ready", "status": "True"}]), vec![deep("b")]);
    let failing = node("b", json!([not("Ready", ""), not("Synced", "denied")]), vec![]);
    for (message, children, reason) in [
        ("", vec![unready("a", "", vec![]), deep("b")], "Thing/deep: No: down here"),
        ("", vec![unready("a", "", vec![]), failing], "Thing/b: No: denied"),
        ("own", vec![ready, plain("b")], "No: own"),
        ("Unready resources: x, y, and b", vec![deep("a"), plain("b")], "Thing/b: No: no replicas"),
        ("Unready resources: x, y, z, and 1 more", vec![deep("a")], "Thing/deep: No: down here"),
    ] {
        let output = print(unready("root", message, children), Format::Default, None);
        assert_eq!(verdict(&output), format!("Thing/root is not ready:\n  {reason}\n"));
    }
}
