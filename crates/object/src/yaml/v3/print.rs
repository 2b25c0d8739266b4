//! Prints a value byte for byte as yaml.v3's `Marshal` does, even where the result does not read back the same.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::civil::DateTime;

use super::Node;
use crate::{
    gofmt,
    yaml::{
        order::{self, Library},
        scalar,
        style::{self, Style, is_break, is_printable},
    },
};

const INDENT: usize = 4;

/// A key of more bytes than this is written after a `?`, on a line of its own.
const MAX_SIMPLE_KEY: usize = 128;

const BINARY_TAG: &str = "!!binary";
const BINARY_LINE: usize = 70;

/// The value as one document, with no `---`. None if that takes more than about `limit` bytes: indentation can make
/// a text far larger than its value.
pub fn to_string(node: &Node, limit: usize) -> Option<String> {
    let mut printer = Printer { text: String::new(), limit, column: 0, after_space: true, in_margin: true };
    printer.node(node, None)?;
    printer.margin(0)?;
    Some(printer.text)
}

struct Printer {
    text: String,
    limit: usize,
    column: usize,
    after_space: bool,
    /// Whether the line has nothing but indentation and the marks `-`, `?` and `:`.
    in_margin: bool,
}

impl Printer {
    /// `indent` is the column of the node's own lines. The root has none.
    fn node(&mut self, node: &Node, indent: Option<usize>) -> Option<()> {
        let column = indent.unwrap_or_default();
        match node {
            Node::Null => self.word("null"),
            Node::Bool(flag) => self.word(&flag.to_string()),
            Node::Int(number) => self.word(&number.to_string()),
            Node::Float(number) => self.word(&float(*number)),
            Node::Time(local, offset) => self.word(&rfc3339(*local, *offset)),
            Node::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) => self.string(text, choose(text), indent.unwrap_or(INDENT))?,
                Err(_) => {
                    let text = binary(bytes);
                    self.word(BINARY_TAG);
                    let style = if text.contains('\n') { Style::Literal } else { Style::Plain };
                    self.string(&text, style, indent.unwrap_or(INDENT))?;
                }
            },
            Node::List(items) if items.is_empty() => self.word("[]"),
            Node::Map(entries) | Node::Struct(entries) if entries.is_empty() => self.word("{}"),
            Node::List(items) => {
                for item in items {
                    self.mark("-", column)?;
                    self.node(item, Some(column + 2))?;
                }
            }
            Node::Map(entries) => {
                for (key, value) in order::sort(entries.iter(), |a, b| is_before(&a.0, &b.0)) {
                    self.entry(key, value, column)?;
                }
            }
            Node::Struct(fields) => fields.iter().try_for_each(|(key, value)| self.entry(key, value, column))?,
        }
        Some(())
    }

    fn entry(&mut self, key: &Node, value: &Node, column: usize) -> Option<()> {
        let inner = Some((column / INDENT + 1) * INDENT);
        if is_simple(key) {
            self.margin(column)?;
            self.node(key, inner)?;
            self.write(":");
        } else {
            self.mark("?", column)?;
            self.node(key, inner)?;
            self.mark(":", column)?;
        }
        self.node(value, inner)
    }

    fn string(&mut self, text: &str, style: Style, indent: usize) -> Option<()> {
        match style {
            Style::Plain => self.word(text),
            Style::SingleQuoted => {
                self.word("'");
                self.lines(&text.replace('\'', "''"), indent, false)?;
                self.write("'");
            }
            Style::DoubleQuoted => {
                // Go means to escape a byte order mark, but looks for one at the start of the text each time.
                let escape_all = text.starts_with('\u{feff}');
                self.word("\"");
                for c in text.chars() {
                    if escape_all || !is_printable(c) || is_break(c) || c == '"' || c == '\\' {
                        self.write(&style::escape(c));
                    } else {
                        self.write(c.encode_utf8(&mut [0; 4]));
                    }
                }
                self.write("\"");
            }
            Style::Literal => {
                // The hint says 4 even inside a list, where the text is indented by 2.
                self.word(if text.starts_with(|c| c == ' ' || is_break(c)) { "|4" } else { "|" });
                match text.strip_suffix(is_break) {
                    None => self.write("-"),
                    Some(rest) if rest.is_empty() || rest.ends_with(is_break) => self.write("+"),
                    Some(_) => {}
                }
                self.after_space = true;
                self.lines(text, indent, true)?;
            }
        }
        Some(())
    }

    /// Writes text as it is, indenting each line that follows a break and is not empty.
    fn lines(&mut self, text: &str, indent: usize, mut after_break: bool) -> Option<()> {
        for c in text.chars() {
            if after_break && !is_break(c) {
                self.margin(indent)?;
            }
            after_break = is_break(c);
            self.text.push(c);
            self.in_margin = after_break;
            self.column = if after_break { 0 } else { self.column + 1 };
        }
        Some(())
    }

    fn mark(&mut self, mark: &str, column: usize) -> Option<()> {
        self.margin(column)?;
        self.write(mark);
        self.in_margin = true;
        Some(())
    }

    /// Moves to `column`, on a new line unless this one is still in its margin.
    fn margin(&mut self, column: usize) -> Option<()> {
        if !self.in_margin || self.column > column || self.column == column && !self.after_space {
            self.text.push('\n');
            self.column = 0;
        }
        self.text.extend(std::iter::repeat_n(' ', column - self.column));
        (self.column, self.after_space, self.in_margin) = (column, true, true);
        (self.text.len() <= self.limit).then_some(())
    }

    fn word(&mut self, text: &str) {
        if !self.after_space {
            self.write(" ");
        }
        self.write(text);
    }

    /// Beyond the margin the column is only ever compared with zero, so bytes will do for characters.
    fn write(&mut self, text: &str) {
        self.text.push_str(text);
        (self.column, self.after_space, self.in_margin) = (self.column + text.len(), false, false);
    }
}

/// The choice is version 2's, except that a tab does not keep a text from being a literal block.
fn choose(text: &str) -> Style {
    let is_signed_octal = || matches!(super::load::plain(text), Node::Int(_));
    match text.contains('\n') {
        true if text.contains('\t') => style::choose(&text.replace('\t', "t")),
        false if text.starts_with('0') && is_signed_octal() => Style::DoubleQuoted,
        _ => style::choose(text),
    }
}

fn is_simple(key: &Node) -> bool {
    let Node::Text(bytes) = key else { return true };
    match str::from_utf8(bytes) {
        Ok(text) => text.len() <= MAX_SIMPLE_KEY && !text.contains(is_break),
        Err(_) => !binary(bytes).contains('\n'),
    }
}

/// Numbers and booleans go by value, and other kinds in the order of Go's `reflect.Kind`.
fn is_before(a: &Node, b: &Node) -> bool {
    let rank = |key: &Node| match *key {
        Node::Bool(flag) => (0, f64::from(u8::from(flag)), 0),
        Node::Int(number) => (0, number as f64, 1),
        Node::Float(number) => (0, number, 2),
        Node::Null => (1, 0.0, 0),
        Node::Text(_) => (2, 0.0, 0),
        _ => (3, 0.0, 0),
    };
    match (a, b) {
        (Node::Text(a), Node::Text(b)) => order::is_before(&gofmt::to_utf8(a), &gofmt::to_utf8(b), Library::V3),
        (Node::Int(a), Node::Int(b)) => a < b,
        _ => rank(a) < rank(b),
    }
}

fn float(number: f64) -> String {
    match number {
        f64::INFINITY => ".inf".into(),
        f64::NEG_INFINITY => "-.inf".into(),
        _ if number.is_nan() => ".nan".into(),
        _ => scalar::shortest(number),
    }
}

fn rfc3339(local: DateTime, offset: i32) -> String {
    let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.unsigned_abs() / 60);
    if offset == 0 { format!("{local}Z") } else { format!("{local}{sign}{:02}:{:02}", minutes / 60, minutes % 60) }
}

fn binary(bytes: &[u8]) -> String {
    let text = BASE64_STANDARD.encode(bytes);
    if text.len() < BINARY_LINE {
        return text;
    }
    text.as_bytes().chunks(BINARY_LINE).flat_map(|line| line.iter().copied().chain(*b"\n")).map(char::from).collect()
}
