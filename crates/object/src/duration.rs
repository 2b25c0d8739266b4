//! Durations as Go writes them, such as `1m30s`.

use std::time::Duration;

/// Text that is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid duration {0:?}: write a number and a unit (ns, us, ms, s, m or h), such as 30s or 1h15m")]
pub struct Error(String);

const UNITS: [(&str, u128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Parses what Go's `time.ParseDuration` does, as signed nanoseconds.
pub fn parse_nanos(text: &str) -> Result<i64, Error> {
    let (sign, digits) = match text.strip_prefix('-') {
        Some(digits) => (-1, digits),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    let nanos = magnitude(digits).and_then(|nanos| i128::try_from(nanos).ok());
    nanos.and_then(|nanos| i64::try_from(sign * nanos).ok()).ok_or_else(|| Error(text.to_owned()))
}

/// Parses a duration that is not negative.
pub fn parse(text: &str) -> Result<Duration, Error> {
    u64::try_from(parse_nanos(text)?).map(Duration::from_nanos).map_err(|_| Error(text.to_owned()))
}

fn magnitude(mut text: &str) -> Option<u128> {
    if text == "0" {
        return Some(0);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_u128;
    loop {
        let (number, rest) = text.split_at(text.find(|c| !in_number(c))?);
        let (unit, rest) = rest.split_at(rest.find(in_number).unwrap_or(rest.len()));
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
            return None;
        }
        let fraction = fraction.get(..18).unwrap_or(fraction);
        let value = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<u64>().ok().map(u128::from) };
        let part = value(fraction)? * scale / 10_u128.pow(u32::try_from(fraction.len()).ok()?);
        total = total.checked_add(value(whole)? * scale + part)?;
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_go_durations() {
        for (text, millis) in [("0", 0), ("1m30s", 90_000), ("1.5h", 5_400_000), (".5s", 500), ("+2000µs", 2)] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        assert_eq!(parse_nanos("-1us"), Ok(-1000));
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "5", "s", "1d", "1..2s", "1s2", "-1s", "1 s", "9999999999h"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
