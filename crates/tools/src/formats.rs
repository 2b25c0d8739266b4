//! The forms of text that Kubernetes knows by name, and the patterns that schemas bring.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv4Addr},
    sync::LazyLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, FixedOffset, NaiveDate};
use flatplane_object::{duration, goregexp::Pattern};
use parking_lot::Mutex;
use regex::Regex;

const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const WORD: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?";
const MOST_PATTERNS: usize = 1024;

/// A pattern in Go's syntax. One that was compiled lately is not compiled again.
pub(crate) fn regex(pattern: &str) -> Result<Regex, String> {
    static COMPILED: LazyLock<Mutex<HashMap<String, Result<Regex, String>>>> = LazyLock::new(Mutex::default);
    let mut compiled = COMPILED.lock();
    if compiled.len() > MOST_PATTERNS {
        compiled.clear();
    }
    let compile = || Pattern::parse(pattern).and_then(|it| it.compile()).map_err(|error| error.to_string());
    compiled.entry(pattern.to_owned()).or_insert_with(compile).clone()
}

fn is_whole(pattern: &str, text: &str) -> bool {
    regex(&format!("^(?:{pattern})$")).is_ok_and(|regex| regex.is_match(text))
}

/// Whether `text` has a schema's `format`. Like the API server, this takes anything for a format that it does not know.
pub(crate) fn fits(format: &str, text: &str) -> bool {
    let is = |pattern: &str| is_whole(pattern, text);
    let uuid = |version: &str, variant: &str| {
        let x = "[0-9a-f]";
        is(&format!("(?i){x}{{8}}-?{x}{{4}}-?{version}{x}{{3}}-?{variant}{x}{{3}}-?{x}{{12}}"))
    };
    let byte = r"\s*(0|[1-9]\d?|1\d\d|2[0-4]\d|25[0-5])\s*";
    match format.replace('-', "").as_str() {
        "bsonobjectid" => is("[0-9a-fA-F]{24}"),
        "byte" => bytes(text).is_some_and(|bytes| !bytes.is_empty()),
        "cidr" => cidr(text).is_some(),
        "creditcard" => is_card(text),
        "date" => date(text).is_some(),
        "datetime" => time(text).is_some(),
        "duration" => nanoseconds(text).is_some(),
        "email" => {
            let atoms = r"[^\s@<>()\[\],;:\\.]+(\.[^\s@<>()\[\],;:\\.]+)*";
            is(&format!(r#"\s*({atoms}|"[^"]+")@{atoms}\s*|[^<>]*<{atoms}@{atoms}>\s*"#))
        }
        "hexcolor" => is("#?([0-9a-fA-F]{3}|[0-9a-fA-F]{6})"),
        "hostname" => is_hostname(text),
        "ipv4" => text.contains('.') && (text.parse::<IpAddr>().is_ok() || is_padded_ipv4(text)),
        "ipv6" => text.contains(':') && text.parse::<IpAddr>().is_ok(),
        "isbn" => is_isbn(text, 10) || is_isbn(text, 13),
        "isbn10" => is_isbn(text, 10),
        "isbn13" => is_isbn(text, 13),
        "mac" => [(2, ":", "5|7|19"), (2, "-", "5|7|19"), (4, r"\.", "2|3|9")].iter().any(|(digits, mark, counts)| {
            let group = format!("[0-9a-fA-F]{{{digits}}}");
            counts.split('|').any(|count| is(&format!("{group}({mark}{group}){{{count}}}")))
        }),
        "rgbcolor" => is(&format!(r"rgb\({byte},{byte},{byte}\)")),
        "ssn" => is(r"\d{3}[- ]\d{2}[- ]\d{4}"),
        "uri" => Url::parse(text).is_some(),
        "uuid" => uuid("[0-9a-f]", "[0-9a-f]"),
        "uuid3" => uuid("3", "[0-9a-f]"),
        "uuid4" => uuid("4", "[89ab]"),
        "uuid5" => uuid("5", "[89ab]"),
        _ => true,
    }
}

pub(crate) fn is_label(text: &str) -> bool {
    text.len() <= 63 && is_whole(LABEL, text)
}

pub(crate) fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_whole(LABEL, part))
}

/// Whether it can be the key of a label.
pub(crate) fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_subdomain) && !name.is_empty() && is_label_value(name)
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_whole(WORD, text))
}

pub(crate) fn bytes(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).ok()
}

pub(crate) fn date(text: &str) -> Option<DateTime<FixedOffset>> {
    let day = text.parse::<NaiveDate>().ok().filter(|_| text.len() == 10)?;
    Some(day.and_hms_opt(0, 0, 0)?.and_utc().fixed_offset())
}

pub(crate) fn time(text: &str) -> Option<DateTime<FixedOffset>> {
    DateTime::parse_from_rfc3339(text).ok().filter(|_| !text.contains(' '))
}

/// A duration as Go writes it, or with units such as `3 days`.
pub(crate) fn nanoseconds(text: &str) -> Option<i64> {
    const SECOND: i64 = 1_000_000_000;
    const UNITS: [(&[&str], &str, i64); 8] = [
        (&["ns"], "nano", 1),
        (&["us", "µs"], "micro", 1_000),
        (&["ms"], "milli", 1_000_000),
        (&["s"], "sec", SECOND),
        (&["m"], "min", 60 * SECOND),
        (&["h", "hr"], "hour", 3_600 * SECOND),
        (&["d"], "day", 86_400 * SECOND),
        (&["w", "wk"], "week", 604_800 * SECOND),
    ];
    duration::parse_nanos(text).ok().or_else(|| {
        let terms = regex(r"(\d+)\s*([A-Za-zµ]+)").ok()?;
        let terms = terms.captures_iter(text).filter_map(|term| {
            let (_, [count, unit]) = term.extract();
            let unit = unit.to_lowercase();
            let (.., size) = UNITS.iter().find(|(short, long, _)| short.contains(&&*unit) || unit.starts_with(long))?;
            Some(count.parse::<i64>().ok()?.saturating_mul(*size))
        });
        terms.reduce(i64::saturating_add)
    })
}

/// An address and the length of its prefix.
pub(crate) fn cidr(text: &str) -> Option<(IpAddr, u8)> {
    let (address, length) = text.split_once('/').filter(|(_, length)| !length.starts_with('+'))?;
    let (address, length) = (address.parse::<IpAddr>().ok()?, length.parse().ok()?);
    (length <= if address.is_ipv4() { 32 } else { 128 }).then_some((address, length))
}

/// The API server still takes zeros before a number.
fn is_padded_ipv4(text: &str) -> bool {
    let parts: Option<Vec<String>> = text.split('.').map(|part| Some(part.parse::<u8>().ok()?.to_string())).collect();
    !text.contains('+') && parts.is_some_and(|parts| parts.join(".").parse::<Ipv4Addr>().is_ok())
}

fn is_hostname(text: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || "$+<=>^`|~".contains(c);
    let is_part = |part: &str| {
        (1..=63).contains(&part.len())
            && part.split('-').all(|piece| piece.chars().all(is_letter))
            && !part.starts_with('-')
    };
    text.len() <= 255
        && match text.rsplit_once('.') {
            Some((rest, last)) => {
                rest.split('.').all(|part| is_part(part) && !part.ends_with('-'))
                    && (2..=63).contains(&last.len())
                    && last.chars().all(char::is_alphabetic)
            }
            // A lone name may have a hyphen only as its second character.
            None => is_part(text) && !text.chars().skip(2).any(|c| c == '-'),
        }
}

fn is_isbn(text: &str, length: usize) -> bool {
    let text = text.replace([' ', '-'], "");
    let digits = text.chars().map(|c| c.to_digit(10).unwrap_or(10));
    match length {
        10 => is_whole(r"\d{9}[\dX]", &text) && digits.zip(1..).map(|(digit, at)| digit * at).sum::<u32>() % 11 == 0,
        _ => is_whole(r"\d{13}", &text) && digits.zip([1, 3].repeat(7)).map(|(a, b)| a * b).sum::<u32>() % 10 == 0,
    }
}

fn is_card(text: &str) -> bool {
    const ISSUERS: &str =
        r"4\d{12}(\d{3})?|5[1-5]\d{14}|6(011|5\d\d)\d{12}|3[47]\d{13}|3(0[0-5]|[68]\d)\d{11}|(2131|1800|35\d{3})\d{11}";
    let text = text.replace(|c: char| !c.is_ascii_digit(), "");
    let weighted = text.chars().rev().filter_map(|c| c.to_digit(10)).zip([1, 2].into_iter().cycle());
    is_whole(ISSUERS, &text) && weighted.map(|(digit, by)| digit * by / 10 + digit * by % 10).sum::<u32>() % 10 == 0
}

/// An absolute URL or an absolute path, in the parts that Go gives it. Nothing is normalised but the scheme.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Url {
    pub(crate) scheme: String,
    /// With the brackets of an IPv6 address.
    pub(crate) host: String,
    pub(crate) port: String,
    pub(crate) path: String,
    pub(crate) query: String,
}

impl Url {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        const PARTS: &str = r"^(?:([A-Za-z][A-Za-z0-9+.-]*):(?://([^/?#]*))?)?([^?#]*)(?:\?([^#]*))?(?:#.*)?$";
        const AUTHORITY: &str = r"^(?:[^ ]*@)?(\[[^\] ]*\]|[^ :\[\\^`{|}]*)(?::(\d*))?$";
        let part = |parts: &regex::Captures<'_>, at| parts.get(at).map_or("", |part| part.as_str()).to_owned();
        let parts = regex(PARTS).ok()?.captures(text).filter(|_| !text.contains(|c: char| c.is_ascii_control()))?;
        let [scheme, authority, path, query] = [1, 2, 3, 4].map(|at| part(&parts, at));
        let authority = regex(AUTHORITY).ok()?.captures(&authority)?;
        let is_rooted = path.starts_with('/');
        let is_valid = if is_rooted { is_whole("([^%]|%[0-9a-fA-F]{2})*", &path) } else { !scheme.is_empty() };
        is_valid.then(|| Self {
            scheme: scheme.to_ascii_lowercase(),
            host: part(&authority, 1),
            port: part(&authority, 2),
            path: if is_rooted { path } else { String::new() },
            query,
        })
    }
}
