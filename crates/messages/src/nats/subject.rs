//! NATS subjects: which may be used, and which a pattern covers.

use crate::Use;

/// Says what is wrong with a subject.
pub(crate) fn check(subject: &str, purpose: Use) -> Result<(), &'static str> {
    let tokens = || subject.split('.');
    if subject.len() > 255 || subject.chars().any(|it| it.is_whitespace() || it.is_control()) {
        Err("must be at most 255 bytes, with no space or control character")
    } else if tokens().any(str::is_empty) {
        Err("must be words with one dot between each two")
    } else if is_reserved(subject) {
        Err("is of the kind that NATS keeps for itself")
    } else if purpose == Use::Publish && tokens().any(|token| matches!(token, "*" | ">")) {
        Err("has a wildcard, so nothing can be published to it")
    } else if tokens().rev().skip(1).any(|token| token == ">") {
        Err("may have > only as its last word")
    } else {
        Ok(())
    }
}

/// The server's own API and clients' replies. A message there acts with our rights: it can delete a stream.
pub(super) fn is_reserved(subject: &str) -> bool {
    subject.starts_with('$') || subject.starts_with("_INBOX.")
}

/// Whether everything that matches `subject` matches `pattern`.
pub(crate) fn covers(pattern: &str, subject: &str) -> bool {
    let (mut pattern, mut subject) = (pattern.split('.'), subject.split('.'));
    loop {
        match (pattern.next(), subject.next()) {
            (None, None) | (Some(">"), Some(_)) => return true,
            (Some(wanted), Some(found)) if wanted == found || (wanted == "*" && found != ">") => {}
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_only_what_it_wholly_matches() {
        for (pattern, subject) in [("a", "a"), ("a.*", "a.b"), ("a.*", "a.*"), ("a.>", "a.*.c"), (">", "a.>")] {
            assert!(covers(pattern, subject), "{pattern} {subject}");
        }
        for (pattern, subject) in [("a", "a.b"), ("a.>", "a"), ("a.b", "a.*"), ("a.*", "a.>"), ("a.*", "a.b.c")] {
            assert!(!covers(pattern, subject), "{pattern} {subject}");
        }
    }
}
