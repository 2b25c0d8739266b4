//! Go's time layouts, such as `2006-01-02`, and writing a time by one.

use super::{MONTHS, Time, WEEKDAYS};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pad {
    None,
    Zero,
    Space,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Year,
    ShortYear,
    Month(Pad),
    MonthName {
        short: bool,
    },
    Weekday {
        short: bool,
    },
    Day(Pad),
    YearDay(Pad),
    Hour,
    Hour12(Pad),
    Minute(Pad),
    Second(Pad),
    /// The words for before and after noon.
    Noon([&'static str; 2]),
    ZoneName,
    /// The element's own text gives the shape, and a leading `Z` if UTC is written so.
    Offset,
    /// The element's own text gives the separator and the number of digits.
    Fraction {
        trim: bool,
    },
}

/// Where one is the start of another, the longer is first.
const ELEMENTS: [(&str, Field); 33] = [
    ("January", Field::MonthName { short: false }),
    ("Jan", Field::MonthName { short: true }),
    ("Monday", Field::Weekday { short: false }),
    ("Mon", Field::Weekday { short: true }),
    ("MST", Field::ZoneName),
    ("01", Field::Month(Pad::Zero)),
    ("02", Field::Day(Pad::Zero)),
    ("03", Field::Hour12(Pad::Zero)),
    ("04", Field::Minute(Pad::Zero)),
    ("05", Field::Second(Pad::Zero)),
    ("06", Field::ShortYear),
    ("002", Field::YearDay(Pad::Zero)),
    ("15", Field::Hour),
    ("1", Field::Month(Pad::None)),
    ("2006", Field::Year),
    ("2", Field::Day(Pad::None)),
    ("_2", Field::Day(Pad::Space)),
    ("__2", Field::YearDay(Pad::Space)),
    ("3", Field::Hour12(Pad::None)),
    ("4", Field::Minute(Pad::None)),
    ("5", Field::Second(Pad::None)),
    ("PM", Field::Noon(["AM", "PM"])),
    ("pm", Field::Noon(["am", "pm"])),
    ("-070000", Field::Offset),
    ("-07:00:00", Field::Offset),
    ("-0700", Field::Offset),
    ("-07:00", Field::Offset),
    ("-07", Field::Offset),
    ("Z070000", Field::Offset),
    ("Z07:00:00", Field::Offset),
    ("Z0700", Field::Offset),
    ("Z07:00", Field::Offset),
    ("Z07", Field::Offset),
];

/// A field with its text in the layout.
pub(super) type Element<'a> = (Field, &'a [u8]);

/// Takes literal text, and the element after it, off the front of `layout`.
pub(super) fn next<'a>(layout: &mut &'a [u8]) -> (&'a [u8], Option<Element<'a>>) {
    for start in 0..layout.len() {
        let (literal, rest) = layout.split_at(start);
        if let Some((field, length)) = element(rest) {
            let (text, rest) = rest.split_at(length);
            *layout = rest;
            return (literal, Some((field, text)));
        }
    }
    (std::mem::take(layout), None)
}

fn element(text: &[u8]) -> Option<(Field, usize)> {
    if let [b'.' | b',', digit @ (b'0' | b'9'), ..] = text {
        let length = 1 + text.iter().skip(1).take_while(|byte| *byte == digit).count();
        let fraction = (Field::Fraction { trim: *digit == b'9' }, length);
        return (!text.get(length).is_some_and(u8::is_ascii_digit)).then_some(fraction);
    }
    let (name, field) = ELEMENTS.into_iter().find(|(name, _)| text.starts_with(name.as_bytes()))?;
    let starts_a_word = matches!(name, "Jan" | "Mon") && text.get(3).is_some_and(u8::is_ascii_lowercase);
    (!starts_a_word && !text.starts_with(b"_2006")).then_some((field, name.len()))
}

pub(super) fn shorten(name: &str, short: bool) -> &str {
    name.get(..3).filter(|_| short).unwrap_or(name)
}

impl Time {
    pub(crate) fn format(&self, mut layout: &[u8]) -> Vec<u8> {
        let (civil, mut out) = (self.civil(), Vec::new());
        let name = |names: &[&str], at: i64, short| shorten(names.get(at as usize).unwrap_or(&""), short).to_owned();
        loop {
            let (literal, element) = next(&mut layout);
            out.extend(literal);
            let Some((field, text)) = element else { return out };
            let written = match field {
                Field::Year => number(civil.year, Pad::Zero, 4),
                Field::ShortYear => number(civil.year.abs() % 100, Pad::Zero, 2),
                Field::Month(pad) => number(civil.month, pad, 2),
                Field::MonthName { short } => name(&MONTHS, civil.month - 1, short),
                Field::Weekday { short } => name(&WEEKDAYS, civil.weekday(), short),
                Field::Day(pad) => number(civil.day, pad, 2),
                Field::YearDay(pad) => number(civil.year_day(), pad, 3),
                Field::Hour => number(civil.hour, Pad::Zero, 2),
                Field::Hour12(pad) => number((civil.hour + 11) % 12 + 1, pad, 2),
                Field::Minute(pad) => number(civil.minute, pad, 2),
                Field::Second(pad) => number(civil.second, pad, 2),
                Field::Noon(words) => name(&words, civil.hour / 12, false),
                Field::ZoneName if self.zone.abbreviation().is_empty() => offset(self.zone.offset(), b"-0700"),
                Field::ZoneName => self.zone.abbreviation().to_owned(),
                Field::Offset => offset(self.zone.offset(), text),
                Field::Fraction { trim } => fraction(self.nanos, text, trim),
            };
            out.extend(written.bytes());
        }
    }
}

fn number(number: i64, pad: Pad, width: usize) -> String {
    match pad {
        Pad::None => number.to_string(),
        Pad::Zero => format!("{number:0width$}", width = width + usize::from(number < 0)),
        Pad::Space => format!("{number:width$}"),
    }
}

fn offset(seconds: i64, shape: &[u8]) -> String {
    if seconds == 0 && shape.starts_with(b"Z") {
        return "Z".to_owned();
    }
    let (sign, size) = if seconds <= -60 { ('-', -seconds) } else { ('+', seconds) };
    let count = shape.iter().filter(|byte| byte.is_ascii_digit()).count() / 2;
    let parts = [size / 3600, size / 60 % 60, size % 60].into_iter().take(count);
    let parts: Vec<_> = parts.map(|part| number(part, Pad::Zero, 2)).collect();
    format!("{sign}{}", parts.join(if shape.contains(&b':') { ":" } else { "" }))
}

fn fraction(nanos: i64, shape: &[u8], trim: bool) -> String {
    let separator = if shape.starts_with(b",") { ',' } else { '.' };
    let mut text = format!("{separator}{nanos:09}");
    text.truncate(shape.len());
    if trim { text.trim_end_matches('0').trim_end_matches(separator).to_owned() } else { text }
}
