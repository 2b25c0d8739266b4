//! YAML as `gopkg.in/yaml.v3` reads and prints it, which is what a template's `fromYaml` and `toYaml` do.
//!
//! Unlike Kubernetes' YAML it has no JSON in the middle: `yes` is text, a date is a time, and keys keep their types.

mod load;
mod print;

use jiff::civil::DateTime;
pub use load::parse;
pub use print::to_string;

/// A Go value, as far as the library tells them apart.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// `nil`.
    Null,
    /// A `bool`.
    Bool(bool),
    /// An `int`, or a `uint64` if it is too large for one.
    Int(i128),
    /// A `float64`.
    Float(f64),
    /// A `string`, which need not be UTF-8.
    Text(Vec<u8>),
    /// A `time.Time`: what a clock shows, and its zone in seconds east of UTC.
    Time(DateTime, i32),
    /// A slice.
    List(Vec<Node>),
    /// A map. Its keys are scalars, and are sorted when it is printed.
    Map(Vec<(Node, Node)>),
    /// A struct, whose fields are printed in order. Reading never makes one.
    Struct(Vec<(Node, Node)>),
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_prints_as_go_does() {
        for line in include_str!("../cases/v3.jsonl").lines().skip(1) {
            let (text, expected): (String, Option<String>) = serde_json::from_str(line).unwrap();
            assert_eq!(parse(&text).ok().and_then(|node| to_string(&node, usize::MAX)), expected, "{text:?}");
        }
    }

    #[test]
    fn stops_at_the_limits() {
        let levels = (1..12).map(|level| format!("- &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
        let bomb = format!("- &a0 x\n{}", levels.collect::<String>());
        assert!(parse(&bomb).unwrap_err().message.contains("aliases expand"));
        assert!(parse(&"- ".repeat(200)).unwrap_err().message.contains("nest deeper"));
        assert_eq!(to_string(&"a\n".repeat(100).as_str().into(), 300), None);
    }
}
