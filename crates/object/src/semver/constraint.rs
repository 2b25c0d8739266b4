//! Constraints on versions, such as `>=1.2, <2 || ^3.x`.

use std::{str::FromStr, sync::LazyLock};

use regex::Regex;

use super::{Error, Version};

/// Alternatives, of which a version must meet one.
#[derive(Clone, Debug)]
pub struct Constraints(Vec<Vec<Comparison>>);

#[derive(Clone, Debug)]
struct Comparison {
    operator: Operator,
    /// With zeros for the numbers that were left open.
    bound: Version,
    open: Open,
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    Less,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// The first number that is missing or a wildcard.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Open {
    Major,
    Minor,
    Patch,
    None,
}

struct Grammar {
    range: Regex,
    comparison: Regex,
    alternative: Regex,
}

static GRAMMAR: LazyLock<Option<Grammar>> = LazyLock::new(|| {
    // Upstream lets `|` into a number by accident, which decides whether some malformed constraints are refused.
    let (number, words, space) = (r"[0-9xX*|]+", r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*", r"[\t\n\f\r ]");
    let version = format!(r"v?({number}(?:\.{number}){{0,2}})(-{words})?(?:\+{words})?");
    let comparison = format!(r"(!=|[<>]=?|=[<>]?|~>?|\^)?{space}*({version})");
    Some(Grammar {
        range: Regex::new(&format!("{space}*(?<low>{version}){space}+-{space}+(?<high>{version}){space}*")).ok()?,
        alternative: Regex::new(&format!(
            "^{space}*{comparison}(?:{space}*(?:{space}|,{space}*){comparison})*{space}*$"
        ))
        .ok()?,
        comparison: Regex::new(&comparison).ok()?,
    })
});

impl FromStr for Constraints {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let improper = |text: &str| Error::Constraint(text.to_owned());
        let grammar = GRAMMAR.as_ref().ok_or_else(|| improper(text))?;
        let alternative = |text: &str| {
            let comparisons = grammar.comparison.captures_iter(text).map(|found| {
                let [operator, whole, numbers, prerelease] =
                    [1, 2, 3, 4].map(|at| found.get(at).map_or("", |m| m.into()));
                Comparison::new(operator, whole, numbers, prerelease)
            });
            grammar.alternative.is_match(text).then(|| comparisons.collect()).flatten().ok_or_else(|| improper(text))
        };
        let text = grammar.range.replace_all(text, ">= $low, <= $high ");
        text.split("||").map(alternative).collect::<Result<_, _>>().map(Self)
    }
}

impl Constraints {
    /// Whether `version` meets them. A prerelease meets only an alternative that names a prerelease.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().any(|all| {
            (version.prerelease.is_empty() || all.iter().any(|comparison| !comparison.bound.prerelease.is_empty()))
                && all.iter().all(|comparison| comparison.allows(version))
        })
    }
}

impl Comparison {
    fn new(operator: &str, whole: &str, numbers: &str, prerelease: &str) -> Option<Self> {
        let operator = match operator {
            "!=" => Operator::NotEqual,
            ">" => Operator::Greater,
            "<" => Operator::Less,
            ">=" | "=>" => Operator::AtLeast,
            "<=" | "=<" => Operator::AtMost,
            "~" | "~>" => Operator::Tilde,
            "^" => Operator::Caret,
            _ => Operator::Equal,
        };
        let given: Vec<_> = numbers.split('.').take_while(|number| !matches!(*number, "x" | "X" | "*")).collect();
        let (open, bound) = match given.as_slice() {
            [] => (Open::Major, format!("0{prerelease}")),
            [major] => (Open::Minor, format!("{major}{prerelease}")),
            [major, minor] => (Open::Patch, format!("{major}.{minor}{prerelease}")),
            _ => (Open::None, whole.to_owned()),
        };
        Some(Self { operator, bound: bound.parse().ok()?, open })
    }

    /// Upstream mostly treats an open major number as the version 0.0.0, so that `<=*` means `<=0.0`.
    fn allows(&self, version: &Version) -> bool {
        let (bound, order) = (&self.bound, version.precedence(&self.bound));
        let by_major = version.major.cmp(&bound.major);
        let by_minor = by_major.then(version.minor.cmp(&bound.minor));
        match (self.operator, self.open) {
            (Operator::Less, _) => order.is_lt(),
            (Operator::AtLeast, _) => order.is_ge(),
            (Operator::Equal, Open::None) => order.is_eq(),
            (Operator::NotEqual, Open::Minor) => by_major.is_ne(),
            (Operator::NotEqual, Open::Patch) => by_minor.is_ne() || version.prerelease != bound.prerelease,
            (Operator::NotEqual, _) => order.is_ne(),
            (Operator::Greater, Open::Minor) => by_major.is_gt(),
            (Operator::Greater, Open::Patch) => by_minor.is_gt(),
            (Operator::Greater, _) => order.is_gt(),
            (Operator::AtMost, Open::None) => order.is_le(),
            (Operator::AtMost, Open::Minor) => by_major.is_le(),
            (Operator::AtMost, _) => by_minor.is_le(),
            _ if order.is_lt() => false,
            (_, Open::Minor) => by_major.is_eq(),
            (Operator::Caret, _) if bound.major > 0 => by_major.is_eq(),
            (Operator::Caret, _) if bound.minor > 0 => by_minor.is_eq(),
            (_, Open::Patch) => by_minor.is_eq(),
            (Operator::Caret, _) => by_minor.is_eq() && version.patch == bound.patch,
            _ => by_minor.is_eq() || (bound.major, bound.minor, bound.patch) == (0, 0, 0),
        }
    }
}
