//! Prints a value byte for byte as `sigs.k8s.io/yaml` does. Hashes are taken over this text, so its quirks are kept.
//!
//! Go writes the value as JSON, reads that as YAML, and prints the result; some quirks come from the middle step.

use std::borrow::Cow;

use serde_json::{Number, Value};

use super::{
    order,
    scalar::{self, pattern},
    style::{self, Style, is_break, is_printable},
};

/// A line is folded at its first space after this column.
const WIDTH: usize = 80;

/// A key of more bytes than this is written after a `?`, on a line of its own.
const MAX_SIMPLE_KEY: usize = 128;

const NEXT_LINE: char = '\u{85}';

/// The value as one YAML document, with no `---`.
pub fn to_string(value: &Value) -> String {
    let mut printer = Printer::default();
    printer.node(value, Place::Root);
    if printer.column > 0 {
        printer.new_line();
    }
    printer.text
}

/// Whether Go prints this value at all. It fails on a few control characters and on very long keys, for which
/// [`to_string`] writes valid YAML all the same.
pub fn go_can_print(value: &Value) -> bool {
    // Characters that JSON leaves unescaped and YAML refuses, or a document marker after what YAML takes for a break.
    let refused = || pattern!(r"[\x7f-\x84\x86-\x9f\x{fffe}\x{ffff}]|\x85(---|\.\.\.)[ \x85]");
    let is_readable = |text: &str| text.bytes().all(|byte| byte < 0x7f) || !refused().is_match(text);
    // YAML wants a key and its colon on one line, within 1024 characters.
    let is_key = |key: &str| is_readable(key) && !key.contains(NEXT_LINE) && json_length(key) <= 1024;
    match value {
        Value::String(text) => is_readable(text),
        Value::Array(items) => items.iter().all(go_can_print),
        Value::Object(map) => map.iter().all(|(key, value)| is_key(key) && go_can_print(value)),
        _ => true,
    }
}

/// How many characters Go's JSON takes for a string.
fn json_length(text: &str) -> usize {
    let length = |c| match c {
        '"' | '\\' | '\u{8}' | '\u{c}' | '\n' | '\r' | '\t' => 2,
        ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => 6,
        _ => 1,
    };
    2 + text.chars().map(length).sum::<usize>()
}

/// What a node follows, with the column that its parent's entries start in.
#[derive(Clone, Copy)]
enum Place {
    Root,
    /// `key:`
    AfterKey(usize),
    /// `-`, or the `?` or `:` of a long key. A collection starts on the same line.
    AfterMark(usize),
}

#[derive(Default)]
struct Printer {
    text: String,
    /// In characters.
    column: usize,
}

impl Printer {
    fn node(&mut self, value: &Value, place: Place) {
        let inner = match place {
            Place::Root => 0,
            Place::AfterKey(parent) | Place::AfterMark(parent) => parent + 2,
        };
        let mut same_line = matches!(place, Place::AfterMark(_));
        match value {
            Value::Array(items) if !items.is_empty() => {
                let indent = if let Place::AfterKey(parent) = place { parent } else { inner };
                for item in items {
                    self.start_entry(indent, std::mem::take(&mut same_line));
                    self.put('-');
                    self.node(item, Place::AfterMark(indent));
                }
            }
            Value::Object(map) if !map.is_empty() => {
                for (key, value) in order::sorted(map) {
                    self.start_entry(inner, std::mem::take(&mut same_line));
                    self.entry(key, value, inner);
                }
            }
            scalar => {
                if !matches!(place, Place::Root) {
                    self.put(' ');
                }
                match scalar {
                    Value::String(text) => self.string(&fold_next_lines(text), inner.max(2), true),
                    Value::Number(value) => self.write(&number(value)),
                    other => self.write(&other.to_string()),
                }
            }
        }
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) {
        if key.len() <= MAX_SIMPLE_KEY && !key.contains(is_break) {
            self.string(key, indent, false);
            self.put(':');
            self.node(value, Place::AfterKey(indent));
        } else {
            self.write("? ");
            self.string(key, indent + 2, true);
            self.start_line(indent);
            self.put(':');
            self.node(value, Place::AfterMark(indent));
        }
    }

    fn string(&mut self, text: &str, indent: usize, may_fold: bool) {
        match style::choose(text) {
            Style::Plain => self.flowing(text, indent, may_fold),
            Style::SingleQuoted => {
                self.put('\'');
                self.flowing(&text.replace('\'', "''"), indent, may_fold);
                self.put('\'');
            }
            Style::DoubleQuoted => self.double_quoted(text, indent, may_fold),
            Style::Literal => {
                self.put('|');
                if text.starts_with(|c| c == ' ' || is_break(c)) {
                    self.put('2');
                }
                match text.strip_suffix(is_break) {
                    None => self.put('-'),
                    Some(rest) if rest.is_empty() || rest.ends_with(is_break) => self.put('+'),
                    Some(_) => {}
                }
                self.new_line();
                if !text.starts_with(is_break) {
                    self.start_line(indent);
                }
                self.flowing(text, indent, false);
            }
        }
    }

    /// Writes text as it is, indenting its lines. Only a single space between two words can become a fold.
    fn flowing(&mut self, text: &str, indent: usize, may_fold: bool) {
        for (before, c, after) in with_neighbours(text) {
            let is_word = |c: Option<char>| c.is_some_and(|c| c != ' ');
            if c == ' ' && may_fold && self.column > WIDTH && is_word(before) && is_word(after) {
                self.start_line(indent);
            } else if is_break(c) {
                self.text.push(c);
                self.column = 0;
            } else {
                if before.is_some_and(is_break) {
                    self.start_line(indent);
                }
                self.put(c);
            }
        }
    }

    fn double_quoted(&mut self, text: &str, indent: usize, may_fold: bool) {
        // Go means to escape a byte order mark, but looks for one at the start of the text each time.
        let escape_all = text.starts_with('\u{feff}');
        self.put('"');
        for (before, c, after) in with_neighbours(text) {
            if escape_all || !is_printable(c) || is_break(c) || c == '"' || c == '\\' {
                self.write(&style::escape(c));
            } else if c == ' ' && may_fold && self.column > WIDTH && before.is_some_and(|c| c != ' ') && after.is_some()
            {
                self.start_line(indent);
                if after == Some(' ') {
                    self.put('\\');
                }
            } else {
                self.put(c);
            }
        }
        self.put('"');
    }

    fn start_entry(&mut self, indent: usize, same_line: bool) {
        if same_line { self.put(' ') } else { self.start_line(indent) }
    }

    /// Moves to column `indent` of a line that has nothing on it yet.
    fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.new_line();
        }
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
    }

    fn new_line(&mut self) {
        self.text.push('\n');
        self.column = 0;
    }

    fn put(&mut self, c: char) {
        self.text.push(c);
        self.column += 1;
    }

    fn write(&mut self, text: &str) {
        text.chars().for_each(|c| self.put(c));
    }
}

fn with_neighbours(text: &str) -> impl Iterator<Item = (Option<char>, char, Option<char>)> {
    let before = [None].into_iter().chain(text.chars().map(Some));
    let after = text.chars().skip(1).map(Some).chain([None]);
    before.zip(text.chars()).zip(after).map(|((before, c), after)| (before, c, after))
}

/// JSON does not escape U+0085, so reading it as YAML folds that like the end of a line.
fn fold_next_lines(text: &str) -> Cow<'_, str> {
    if !text.contains(NEXT_LINE) {
        return text.into();
    }
    pattern!(r" *\x85[ \x85]*").replace_all(text, |run: &regex::Captures<'_>| {
        match run.get_match().as_str().matches(NEXT_LINE).count() {
            1 => " ".to_owned(),
            count => "\n".repeat(count - 1),
        }
    })
}

/// JSON writes a whole float as an integer, and it stays one if it fits 64 bits.
fn number(value: &Number) -> String {
    let Some(float) = value.as_f64().filter(|_| value.is_f64()) else { return value.to_string() };
    let whole = float.to_string().parse::<i128>().ok().and_then(Number::from_i128);
    whole.map_or_else(|| scalar::shortest(float), |whole| whole.to_string())
}
