//! A trace in each format.

use flatplane_object::{Object, object, yaml};
use serde_json::{Value, json};

use super::{Found, Node, Trace, graph, table::table, verdict::verdict};
use crate::terminal::Terminal;

/// How a trace is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A table, and the reason why the root is not ready.
    Default,
    /// The same with whole messages, and each child's key or each package's image.
    Wide,
    /// The objects, as JSON.
    Json,
    /// The objects, as YAML.
    Yaml,
    /// A graph for Graphviz.
    Dot,
    /// A Mermaid flowchart.
    Mermaid,
}

impl Format {
    /// Whether it is for a person, so that more text may follow it.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Default | Self::Wide)
    }
}

impl Trace {
    /// All of it, ending with a line break. With no roots, the text forms are empty.
    pub fn print(&self, format: Format, terminal: Terminal) -> String {
        match format {
            Format::Default | Format::Wide if self.roots.is_empty() => String::new(),
            Format::Default | Format::Wide => {
                let verdicts: String = self.roots.iter().map(|root| verdict(root, terminal)).collect();
                format!("{}\n{verdicts}", table(self, format == Format::Wide, terminal))
            }
            Format::Json => format!("{:#}\n", self.to_json()),
            Format::Yaml => yaml::to_string(&self.to_json()),
            Format::Dot => graph::dot(self),
            Format::Mermaid => graph::mermaid(self),
        }
    }

    /// In the shape that Crossplane's CLI prints.
    fn to_json(&self) -> Value {
        match self.roots.as_slice() {
            [root] if !self.is_list => to_json(root),
            roots => json!({"items": roots.iter().map(to_json).collect::<Value>()}),
        }
    }
}

fn to_json(node: &Node) -> Value {
    let error = |message: &str, reason: &str, code: Option<u16>| {
        let mut status = object! {"status": "Failure", "message": message, "reason": reason};
        status.set_or_remove(&["code"], code);
        object! {"object": Object::new(&node.id), "error": {"ErrStatus": status}}
    };
    let mut fields = match &node.found {
        Found::Object(object) => object! {"object": object},
        Found::Missing(message) => error(message, "NotFound", Some(404)),
        Found::Forbidden(message) => error(message, "Forbidden", Some(403)),
        Found::Failed(message) => error(message, "", None),
    };
    let children = (!node.children.is_empty()).then(|| node.children.iter().map(to_json).collect::<Value>());
    fields.set_or_remove(&["children"], children);
    fields.set_or_remove(&["repeat"], node.is_repeat.then_some(true));
    fields.into()
}
