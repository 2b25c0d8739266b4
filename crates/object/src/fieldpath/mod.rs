//! Crossplane's field paths, such as `spec.ports[0].name` and `metadata.labels[example.org/tier]`.
//!
//! The rules and the error messages are crossplane-runtime's, odd ones included: compositions depend on both.

mod access;
mod merge;

use std::{fmt, str::FromStr, sync::Arc};

pub use merge::MergeOptions;

use crate::gofmt::quote;

/// The largest index that a write accepts. A write pads its list with nulls up to the index.
pub const MAX_INDEX: usize = 1024;

/// The most segments that a write accepts. JSON values are copied and dropped by recursion.
pub const MAX_DEPTH: usize = 100;

/// A parsed field path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(Vec<Segment>);

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    /// A key of an object. `*` is a wildcard to [`Path::expand`] and a plain key to everything else.
    Field(Arc<str>),
    /// A position in a list.
    Index(usize),
}

/// Why a path could not be parsed, read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The text is not a path.
    #[error("cannot parse path {}: {problem} at position {position}", quote(.text))]
    Syntax {
        /// The whole text.
        text: String,
        /// What is wrong.
        problem: &'static str,
        /// Where, in bytes.
        position: usize,
    },
    /// Nothing is there, though something could be later.
    #[error("{0}")]
    NotFound(String),
    /// A value on the way has the wrong type for the path or for the merge.
    #[error("{0}")]
    Mismatch(String),
    /// An index is above [`MAX_INDEX`].
    #[error("index {0} is greater than max allowed index {MAX_INDEX}")]
    IndexTooLarge(usize),
    /// The path is longer than [`MAX_DEPTH`].
    #[error("path has {0} segments, and at most {MAX_DEPTH} are allowed")]
    TooDeep(usize),
}

impl Path {
    /// Its steps, from the root.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    fn prefix(&self, len: usize) -> Self {
        Self(self.0.iter().take(len).cloned().collect())
    }
}

impl From<Vec<Segment>> for Path {
    fn from(segments: Vec<Segment>) -> Self {
        Self(segments)
    }
}

impl Segment {
    fn field(name: &str) -> Self {
        Self::Field(name.trim_matches(['\'', '"']).into())
    }

    fn bracketed(text: &str) -> Self {
        match text.parse::<u32>() {
            Ok(index) if !text.starts_with('+') => Self::Index(index as usize),
            _ => Self::field(text),
        }
    }

    fn is_wildcard(&self) -> bool {
        matches!(self, Self::Field(name) if &**name == "*")
    }
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let fail = |problem, position| Err(Error::Syntax { text: text.to_owned(), problem, position });
        let mut segments = Vec::new();
        let mut rest = text;
        loop {
            let (name, tail) = rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()));
            if !name.is_empty() {
                segments.push(Segment::field(name));
            }
            let at = text.len() - tail.len();
            let mut after = tail.chars();
            rest = match (after.next(), after.as_str()) {
                (None, _) => return Ok(Self(segments)),
                (Some('.'), after) if at == 0 || after.is_empty() => return fail("unexpected '.'", at),
                (Some('.'), after) if after.starts_with('.') => return fail("unexpected '.'", at + 1),
                (Some('.'), after) if after.starts_with('[') => return fail("unexpected '['", at + 1),
                (Some('.'), after) => after,
                (Some('['), after) => {
                    let Some((inside, after)) = after.split_once(']') else { return fail("unterminated '['", at) };
                    if inside.is_empty() {
                        return fail("unexpected ']'", at + 1);
                    }
                    if let Some(nested) = inside.find('[') {
                        return fail("unexpected '['", at + 1 + nested);
                    }
                    segments.push(Segment::bracketed(inside));
                    after
                }
                (Some(_), _) => return fail("unexpected ']'", at),
            };
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, segment)| match segment {
            Segment::Index(index) => write!(f, "[{index}]"),
            Segment::Field(name) if segment.is_wildcard() || name.contains('.') => write!(f, "[{name}]"),
            Segment::Field(name) if position == 0 => f.write_str(name),
            Segment::Field(name) => write!(f, ".{name}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_what_it_parsed_in_one_spelling() {
        let cases = [
            ("spec.ports[0].name", "spec.ports[0].name"),
            ("labels['example.org/tier']", "labels[example.org/tier]"),
            ("[a][b]c", "a.b.c"),
            ("a.0[+1]['2'][4294967296]", "a.0.+1.2.4294967296"),
            ("a.*", "a[*]"),
            ("", ""),
        ];
        for (text, printed) in cases {
            assert_eq!(text.parse::<Path>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn says_where_the_syntax_is_wrong() {
        for (text, at) in [(".a", 0), ("a.", 1), ("a..b", 2), ("a.[0]", 2), ("a[", 1), ("a[]", 2), ("a[b[c]]", 3)] {
            assert!(matches!(text.parse::<Path>(), Err(Error::Syntax { position, .. }) if position == at), "{text}");
        }
    }
}
