//! The trees as graphs, for Graphviz and for Mermaid.
//!
//! Invariant: users' text stays text. Nodes are numbered, and all else is inside labels, escaped.

use super::{
    Node, Trace,
    table::{cell, headings},
};
use crate::terminal::Tone;

/// A node, its number and its parent's.
type Numbered<'a> = (&'a Node, usize, Option<usize>);

pub(super) fn dot(trace: &Trace) -> String {
    let mut text = "graph {\n  node [shape=box, penwidth=2];\n".to_owned();
    for (node, number, parent) in numbered(trace) {
        let label: String = label(node).iter().map(|line| dot_text(line) + "\\l").collect();
        let colour = colour(node).map(|colour| format!(", color=\"{colour}\"")).unwrap_or_default();
        text += &format!("  n{number} [label=\"{label}\"{colour}];\n");
        text.extend(parent.map(|parent| format!("  n{parent} -- n{number};\n")));
    }
    text + "}\n"
}

pub(super) fn mermaid(trace: &Trace) -> String {
    let mut text = "flowchart TD\n".to_owned();
    for (node, number, parent) in numbered(trace) {
        let label: Vec<String> = label(node).iter().map(|line| mermaid_text(line)).collect();
        text += &format!("  n{number}[\"{}\"]\n", label.join("<br>"));
        text.extend(colour(node).map(|colour| format!("  style n{number} stroke:{colour},stroke-width:2px\n")));
        text.extend(parent.map(|parent| format!("  n{parent} --> n{number}\n")));
    }
    text
}

fn numbered(trace: &Trace) -> Vec<Numbered<'_>> {
    let mut stack: Vec<(&Node, Option<usize>)> = trace.roots.iter().rev().map(|root| (root, None)).collect();
    let mut all = Vec::new();
    while let Some((node, parent)) = stack.pop() {
        stack.extend(node.children.iter().rev().map(|child| (child, Some(all.len()))));
        all.push((node, all.len(), parent));
    }
    all
}

fn label(node: &Node) -> Vec<String> {
    let (id, state) = (&node.id, node.state());
    let mut lines =
        vec![format!("Name: {}/{}", id.kind.name(), id.name), format!("ApiVersion: {}", id.kind.api_version())];
    lines.extend(id.namespace.iter().map(|namespace| format!("Namespace: {namespace}")));
    let cells = headings(node, true).into_iter().filter_map(|heading| Some((heading, cell(node, heading)?.0)));
    lines.extend(cells.map(|(heading, text)| format!("{heading}: {text}")));
    lines.extend((!state.remark.reason.is_empty()).then(|| format!("Status: {}", state.remark.reason)));
    lines.extend(node.found.object().is_none().then(|| format!("Error: {}", state.remark.message)));
    lines.into_iter().map(|line| line.replace(char::is_control, " ")).collect()
}

fn colour(node: &Node) -> Option<&'static str> {
    match node.state().tone {
        Tone::Good => Some("#2e7d32"),
        Tone::Notice => Some("#f9a825"),
        Tone::Bad => Some("#c62828"),
        Tone::Plain | Tone::Strong | Tone::Faint => None,
    }
}

/// Graphviz reads escapes such as `\N` and entities such as `&lt;` in a quoted label.
fn dot_text(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// Mermaid reads HTML, Markdown, icons and directives in a quoted label. A colon is plain only before a space.
fn mermaid_text(text: &str) -> String {
    let mut escaped = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let is_plain_colon = character == ':' && characters.peek() == Some(&' ');
        if character.is_alphanumeric() || " -./,".contains(character) || is_plain_colon {
            escaped.push(character);
        } else {
            escaped += &format!("#{};", u32::from(character));
        }
    }
    escaped
}
