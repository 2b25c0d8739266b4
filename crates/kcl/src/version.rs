//! Versions as kpm orders them: any number of parts, an optional `v`, and pre-releases before their release.

use std::cmp::Ordering;

/// A version. `1.2`, `v1.2.0` and `1.2.0+build` are equal.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    /// With no zeros at the end.
    numbers: Vec<u64>,
    stage: Stage,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Before(Vec<Part>),
    Released,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Number(u64),
    Text(String),
}

impl Version {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let text = text.split_once('+').map_or(text, |(version, _build)| version);
        let (numbers, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let mut numbers = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<u64>>>()?;
        while numbers.pop_if(|last| *last == 0).is_some() {}
        if rest.is_empty() {
            return Some(Self { numbers, stage: Stage::Released });
        }
        let parts = rest.strip_prefix('-').unwrap_or(rest).split('.').map(|part| {
            let valid = !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-~".contains(c));
            valid.then(|| part.parse().map_or_else(|_| Part::Text(part.to_owned()), Part::Number))
        });
        Some(Self { numbers, stage: Stage::Before(parts.collect::<Option<_>>()?) })
    }
}

/// Whether two texts are one version, or one text.
pub(crate) fn same(left: &str, right: &str) -> bool {
    left == right || Version::parse(left).is_some_and(|left| Some(left) == Version::parse(right))
}

/// The first of the highest versions. What is no version, such as `latest` or a signature's tag, is passed over.
pub(crate) fn latest<T>(candidates: impl IntoIterator<Item = T>, text: impl Fn(&T) -> &str) -> Option<T> {
    let versions = candidates.into_iter().filter_map(|candidate| Some((Version::parse(text(&candidate))?, candidate)));
    versions.max_by(|(left, _), (right, _)| left.cmp(right).then(Ordering::Greater)).map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_the_latest() {
        for (tags, expected) in [
            ("0.9.0 0.10.0 0.2.0", Some("0.10.0")),
            ("1.31 1.31.2 1.4", Some("1.31.2")),
            ("1.0.0 v1.0.0 1.0", Some("1.0.0")),
            ("1.0.0-rc.1 1.0.0 1.0.0-rc.2", Some("1.0.0")),
            ("1.0.0 1.1.0-rc.9 1.1.0-rc.10", Some("1.1.0-rc.10")),
            ("latest sha256-ab.sig v0.1.0 main", Some("v0.1.0")),
            ("latest 1..2", None),
        ] {
            assert_eq!(latest(tags.split(' '), |tag| tag), expected, "{tags}");
        }
    }
}
