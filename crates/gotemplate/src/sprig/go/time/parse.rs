//! Reading a time by a Go layout.

use super::{
    Civil, MONTHS, Time, WEEKDAYS, Zone,
    layout::{self, Field, Pad},
};

/// Why text is not a time. Go quotes the text too; this does not, since it may come from a Secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot parse the text from byte {0} as {1:?}")]
    Mismatch(usize, String),
    #[error("extra text from byte {0}")]
    Extra(usize),
    #[error("day out of range")]
    Day,
    #[error("day-of-year is out of range or does not match the date")]
    YearDay,
}

/// Go lets any number of zeros lead the hours in a zone's name, but a time must stay small: the budget cannot see in.
const LONGEST_HOURS: usize = 32;

#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    /// Its month and day are set last.
    civil: Civil,
    month: Option<i64>,
    day: Option<i64>,
    year_day: Option<i64>,
    nanos: i64,
    am: bool,
    pm: bool,
    utc: bool,
    offset: Option<i64>,
    zone_name: String,
}

impl Time {
    /// `time.ParseInLocation` in the local zone.
    pub(crate) fn parse(mut layout: &[u8], text: &[u8]) -> Result<Self, Error> {
        let mut reader = Reader { rest: text, ..Reader::default() };
        let position = |reader: &Reader<'_>| text.len() - reader.rest.len();
        let mismatch = |at, wanted| Error::Mismatch(at, String::from_utf8_lossy(wanted).into_owned());
        loop {
            let (literal, element) = layout::next(&mut layout);
            reader.literal(literal).ok_or_else(|| mismatch(position(&reader), literal))?;
            let at = position(&reader);
            match element {
                Some((field, shape)) => reader.field(field, shape, layout).ok_or_else(|| mismatch(at, shape))?,
                None if reader.rest.is_empty() => return reader.finish(),
                None => return Err(Error::Extra(at)),
            }
        }
    }
}

impl<'a> Reader<'a> {
    /// A run of spaces matches any run of spaces, or the end.
    fn literal(&mut self, literal: &[u8]) -> Option<()> {
        for run in literal.chunk_by(|a, b| (*a, *b) == (b' ', b' ')) {
            let is_space = run.starts_with(b" ");
            (self.eat(run.get(..1)?) || (is_space && self.rest.is_empty())).then_some(())?;
            while is_space && self.eat(b" ") {}
        }
        Some(())
    }

    fn field(&mut self, field: Field, shape: &[u8], mut layout_after: &[u8]) -> Option<()> {
        match field {
            Field::Year => self.civil.year = self.number(Pad::Zero, 4)?,
            Field::ShortYear => {
                self.civil.year = signed(self.take(2)?).map(|year| year + if year >= 69 { 1900 } else { 2000 })?;
            }
            Field::Month(pad) => self.month = Some(self.number(pad, 2).filter(|month| (1..=12).contains(month))?),
            Field::MonthName { short } => self.month = Some(self.name(&MONTHS, short)? + 1),
            Field::Weekday { short } => drop(self.name(&WEEKDAYS, short)?),
            Field::Day(pad) => self.day = Some(self.number(pad, 2)?),
            Field::YearDay(pad) => self.year_day = Some(self.number(pad, 3)?),
            Field::Hour => self.civil.hour = self.number(Pad::None, 2).filter(|hour| *hour < 24)?,
            Field::Hour12(pad) => self.civil.hour = self.number(pad, 2).filter(|hour| *hour <= 12)?,
            Field::Minute(pad) => self.civil.minute = self.number(pad, 2).filter(|minute| *minute < 60)?,
            Field::Second(pad) => {
                self.civil.second = self.number(pad, 2).filter(|second| *second < 60)?;
                // A fraction may follow even if the layout has none.
                if !matches!(layout::next(&mut layout_after), (_, Some((Field::Fraction { .. }, _)))) {
                    self.optional_fraction()?;
                }
            }
            Field::Noon([am, _]) if self.eat(am.as_bytes()) => self.am = true,
            Field::Noon([_, pm]) => self.pm = self.eat(pm.as_bytes()).then_some(true)?,
            Field::ZoneName if self.eat(b"UTC") => self.utc = true,
            Field::ZoneName => self.zone_name = str::from_utf8(self.take(zone_length(self.rest)?)?).ok()?.to_owned(),
            Field::Offset if shape.starts_with(b"Z") && self.eat(b"Z") => self.utc = true,
            // Go uses -1 for "no offset".
            Field::Offset => self.offset = Some(self.zone_offset(shape)?).filter(|offset| *offset != -1),
            Field::Fraction { trim: true } => self.optional_fraction()?,
            Field::Fraction { trim: false } => self.fraction(shape.len() - 1)?,
        }
        Some(())
    }

    fn number(&mut self, pad: Pad, width: usize) -> Option<i64> {
        for _ in (1..width).filter(|_| pad == Pad::Space) {
            self.eat(b" ");
        }
        let length = count_digits(self.rest).min(width);
        signed(self.take(length).filter(|_| pad != Pad::Zero || length == width)?)
    }

    fn name(&mut self, names: &[&str], short: bool) -> Option<i64> {
        let starts = |name: &str| self.rest.get(..name.len()).is_some_and(|s| s.eq_ignore_ascii_case(name.as_bytes()));
        let (at, name) = (0..).zip(names.iter().map(|name| layout::shorten(name, short))).find(|(_, n)| starts(n))?;
        self.take(name.len()).map(|_| at)
    }

    fn zone_offset(&mut self, shape: &[u8]) -> Option<i64> {
        let sign = if self.eat(b"+") { 1 } else { self.eat(b"-").then_some(-1)? };
        let count = shape.iter().filter(|byte| byte.is_ascii_digit()).count() / 2;
        let mut seconds = 0;
        for (unit, most) in [(3600, 24), (60, 60), (1, 60)].into_iter().take(count) {
            (unit == 3600 || !shape.contains(&b':') || self.eat(b":")).then_some(())?;
            seconds += unit * self.number(Pad::Zero, 2).filter(|part| *part <= most)?;
        }
        Some(sign * seconds)
    }

    fn optional_fraction(&mut self) -> Option<()> {
        match self.rest {
            [b'.' | b',', digits @ ..] if count_digits(digits) > 0 => self.fraction(count_digits(digits)),
            _ => Some(()),
        }
    }

    fn fraction(&mut self, length: usize) -> Option<()> {
        (self.eat(b".") || self.eat(b",")).then_some(())?;
        let digits = self.take(length)?.get(..length.min(9))?;
        // Go reads a sign with no digits as zero.
        let number = if matches!(digits, b"+" | b"-") { 0 } else { signed(digits).filter(|number| *number >= 0)? };
        self.nanos = number * 10_i64.pow(9 - digits.len() as u32);
        Some(())
    }

    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    fn finish(self) -> Result<Time, Error> {
        let hour = match self.civil.hour {
            hour @ ..12 if self.pm => hour + 12,
            12 if self.am => 0,
            hour => hour,
        };
        let carried = |month, day| Time::from_civil(Civil { month, day, hour, ..self.civil }, 0, Zone::Utc).civil();
        let civil = match self.year_day {
            Some(day) => carried(1, day),
            None => carried(self.month.unwrap_or(1), self.day.unwrap_or(1)),
        };
        let differs = |given: Option<i64>, found| given.is_some_and(|given| given != found);
        if civil.year != self.civil.year || differs(self.month, civil.month) || differs(self.day, civil.day) {
            return Err(if self.year_day.is_some() { Error::YearDay } else { Error::Day });
        }
        let in_zone = |zone| Time::from_civil(civil, self.nanos, zone);
        Ok(match (self.offset, self.zone_name.as_str()) {
            _ if self.utc => in_zone(Zone::Utc),
            (None | Some(0), "") => in_zone(Zone::Local),
            (Some(offset), name) => in_zone(Zone::Fixed(name.to_owned(), offset)),
            // Go reads the clock as UTC's, even where the name gives an offset.
            (None, name) => {
                let hours = name.strip_prefix("GMT").and_then(|hours| signed(hours.as_bytes())).unwrap_or(0);
                in_zone(Zone::Utc).in_zone(Zone::Fixed(name.to_owned(), hours * 3600))
            }
        })
    }
}

fn count_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

fn signed(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// How much of the start of `text` looks like a zone's abbreviation.
fn zone_length(text: &[u8]) -> Option<usize> {
    let hours = |text: &[u8]| {
        let [b'+' | b'-', rest @ ..] = text else { return None };
        let length = count_digits(rest).min(LONGEST_HOURS);
        (signed(rest.get(..length)?)? <= 23).then_some(length + 1)
    };
    let capitals = text.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    match (text, capitals) {
        _ if text.len() < 3 => None,
        ([b'C', b'h', b'S', b'T', ..] | [b'M', b'e', b'S', b'T', ..], _) => Some(4),
        ([b'G', b'M', b'T', rest @ ..], _) => Some(3 + hours(rest).unwrap_or(0)),
        (_, 3) | ([_, _, _, b'T', ..] | [b'W', b'I', b'T', b'A', ..], 4) | ([_, _, _, _, b'T', ..], 5) => {
            Some(capitals)
        }
        _ => hours(text),
    }
}
