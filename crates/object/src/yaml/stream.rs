//! Reads a stream of documents exactly as apimachinery's `YAMLOrJSONDecoder` does.
//!
//! [`read_objects`](super::read_objects) is for files that people wrote, and refuses text that Go would drop without a
//! word. This is for standing in for a Go program, whose result has to be matched whatever it dropped.

use serde_json::Value;

use super::{
    Error, files, load,
    text::{self, Spent},
};

/// The decoder looks this far for the brace that makes a stream JSON.
const SNIFFED_BYTES: usize = 1024;

/// What differs between releases of apimachinery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamRules {
    /// From 0.33, a stream that starts with a brace goes on as YAML if its first or second value is not JSON.
    pub json_falls_back: bool,
}

/// The documents of a text, each with the line that it starts at. An empty one is null. It ends at the first error.
pub struct Stream<'a> {
    text: &'a str,
    rules: StreamRules,
    /// How much of the text has been read, in bytes and in whole lines.
    offset: usize,
    lines: usize,
    /// How many JSON values have been read, while the stream is JSON.
    json_values: Option<usize>,
    spent: Spent,
}

impl<'a> Stream<'a> {
    /// Starts to read `text`.
    pub fn new(text: &'a str, rules: StreamRules) -> Self {
        let start = text.trim_start();
        let is_json = start.starts_with('{') && text.len() - start.len() < SNIFFED_BYTES;
        Self { text, rules, offset: 0, lines: 0, json_values: is_json.then_some(0), spent: Spent::default() }
    }

    fn rest(&self) -> &'a str {
        self.text.get(self.offset..).unwrap_or_default()
    }

    fn skip(&mut self, bytes: usize) {
        self.lines += self.rest().bytes().take(bytes).filter(|byte| *byte == b'\n').count();
        self.offset += bytes;
    }

    fn json(&mut self, count: usize) -> Option<Result<(usize, Value), Error>> {
        let rest = self.rest();
        let blank = rest.split_at(rest.len() - rest.trim_start().len()).0;
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let error = match values.next()? {
            Ok(mut value) => {
                files::normalize_numbers(&mut value);
                let line = self.lines + blank.matches('\n').count() + 1;
                self.json_values = Some(count + 1);
                self.skip(values.byte_offset());
                return Some(Ok((line, value)));
            }
            Err(cause) => files::json_error(rest, &cause).below(self.lines),
        };
        if !self.rules.json_falls_back || count > 1 {
            return Some(Err(error));
        }
        self.json_values = None;
        self.skip(blank.find('\n').map_or(blank.len(), |end| end + 1));
        // The reader that got further was the right one.
        let further = |yaml: Error| if (error.line, error.column) > (yaml.line, yaml.column) { error } else { yaml };
        Some(self.yaml()?.map_err(further))
    }

    fn yaml(&mut self) -> Option<Result<(usize, Value), Error>> {
        let (first_line, mut source) = (self.lines, String::new());
        for line in self.rest().split_inclusive('\n') {
            self.skip(line.len());
            if let Some(after) = line.strip_prefix("---").map(str::trim_start) {
                if !after.is_empty() && !after.starts_with('#') {
                    let number = self.lines + usize::from(!line.ends_with('\n'));
                    return Some(Err(Error::new(number, 4, "only a comment can follow --- on its line")));
                }
                // A separator that comes first is handed to the parser with what follows it.
                if !source.is_empty() {
                    break;
                }
            }
            source.extend([line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line)), "\n"]);
        }
        if source.is_empty() {
            return None;
        }
        let is_content = |line: &str| !line.starts_with("---") && line.trim_start().starts_with(|c| c != '#');
        let line = first_line + source.lines().position(is_content).unwrap_or_default() + 1;
        let value = text::read(&source, &mut self.spent, load::first);
        Some(value.map(|value| (line, value)).map_err(|error| error.below(first_line)))
    }
}

impl Iterator for Stream<'_> {
    type Item = Result<(usize, Value), Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = match self.json_values {
            Some(count) => self.json(count),
            None => self.yaml(),
        }?;
        if next.is_err() {
            self.offset = self.text.len();
        }
        Some(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEWEST: StreamRules = StreamRules { json_falls_back: true };

    #[test]
    fn finds_what_go_finds() {
        for line in include_str!("cases/stream.jsonl").lines().skip(1) {
            let (text, expected): (String, Option<Vec<Value>>) = serde_json::from_str(line).unwrap();
            let values = Stream::new(&text, NEWEST).map(|document| document.ok().map(|(_, value)| value));
            assert_eq!(values.filter(|value| *value != Some(Value::Null)).collect::<Option<_>>(), expected, "{text:?}");
        }
    }

    #[test]
    fn counts_lines_from_the_start_of_the_stream() {
        let lines =
            |text, rules| Vec::from_iter(Stream::new(text, rules).map(|it| it.map(|it| it.0).map_err(|it| it.line)));
        assert_eq!(lines("---\n\n# a\na: 1\n---\nb: 2\n---\nc: 1\nd: e: f\n---\ng: 1", NEWEST), [Ok(4), Ok(6), Err(9)]);
        assert_eq!(lines("\n{}\n---\nb: 2", NEWEST), [Ok(2), Ok(4)]);
        assert_eq!(lines("\n{}\n---\nb: 2", StreamRules { json_falls_back: false }), [Ok(2), Err(3)]);
    }
}
