//! The types of Go's `time` package, with the methods that a template can call.

use jiff::civil::DateTime;

use super::{
    Answer, INT, STRING,
    go::time::{
        Civil, HOUR, MINUTE, MONTHS, RFC3339_NANO, SECOND, Time, WEEKDAYS, Zone, format_duration, round_duration,
    },
};
use crate::{Args, Call, Failure, Function, Json, Opaque, Type, Value};

pub(super) const TIME: Type = Type::Named("time.Time");
const DURATION: Type = Type::Defined("time.Duration", &Type::Int64);
const LOCATION: Type = Type::Named("*time.Location");

/// A `time.Time` that the date functions accept, from what a clock shows in a zone `offset` seconds east of UTC.
pub fn time(clock: DateTime, offset: i32) -> Value {
    let zone = if offset == 0 { Zone::Utc } else { Zone::Fixed(String::new(), offset.into()) };
    let [month, day, hour, minute, second] =
        [clock.month(), clock.day(), clock.hour(), clock.minute(), clock.second()].map(i64::from);
    let civil = Civil { year: clock.year().into(), month, day, hour, minute, second };
    Value::opaque(Time::from_civil(civil, clock.subsec_nanosecond().into(), zone))
}

pub(super) fn format(call: &mut Call<'_>, time: &Time, layout: &[u8]) -> Answer {
    call.step(4 * layout.len())?;
    Ok(time.format(layout).into())
}

const TIME_METHODS: &[Function] = &[
    Function::new("Format", &[STRING], |call, args| format(call, this(args)?, args.bytes(0))),
    Function::new("Unix", &[], |_, args| unix(args, SECOND)),
    Function::new("UnixMilli", &[], |_, args| unix(args, 1_000_000)),
    Function::new("UnixMicro", &[], |_, args| unix(args, 1_000)),
    Function::new("UnixNano", &[], |_, args| unix(args, 1)),
    Function::new("Year", &[], |_, args| Ok(Value::Int(this(args)?.civil().year))),
    Function::new("Month", &[], |_, args| Ok(Value::opaque(Unit::Month(this(args)?.civil().month)))),
    Function::new("Day", &[], |_, args| Ok(Value::Int(this(args)?.civil().day))),
    Function::new("Hour", &[], |_, args| Ok(Value::Int(this(args)?.civil().hour))),
    Function::new("Minute", &[], |_, args| Ok(Value::Int(this(args)?.civil().minute))),
    Function::new("Second", &[], |_, args| Ok(Value::Int(this(args)?.civil().second))),
    Function::new("Nanosecond", &[], |_, args| Ok(Value::Int(this(args)?.nanos))),
    Function::new("Weekday", &[], |_, args| Ok(Value::opaque(Unit::Weekday(this(args)?.civil().weekday())))),
    Function::new("YearDay", &[], |_, args| Ok(Value::Int(this(args)?.civil().year_day()))),
    Function::new("IsZero", &[], |_, args| Ok((this(args)?.instant() == 0).into())),
    // Only `dateInZone` sees a zone with summer time, and it returns text.
    Function::new("IsDST", &[], |_, _| Ok(false.into())),
    Function::new("Location", &[], |_, args| Ok(Value::opaque(this(args)?.zone.clone()))),
    Function::new("UTC", &[], |_, args| Ok(Value::opaque(this(args)?.in_zone(Zone::Utc)))),
    Function::new("Local", &[], |_, args| Ok(Value::opaque(this(args)?.in_zone(Zone::Local)))),
    Function::new("In", &[LOCATION], |_, args| Ok(Value::opaque(this(args)?.in_zone(args.opaque::<Zone>(0)?.clone())))),
    Function::new("Add", &[DURATION], |_, args| Ok(Value::opaque(this(args)?.add(duration(args))))),
    Function::new("AddDate", &[INT, INT, INT], add_date),
    Function::new("Truncate", &[DURATION], |_, args| Ok(Value::opaque(this(args)?.round(duration(args), false)))),
    Function::new("Round", &[DURATION], |_, args| Ok(Value::opaque(this(args)?.round(duration(args), true)))),
    Function::new("Sub", &[TIME], |_, args| Ok(Value::opaque(Unit::Duration(difference(args)?)))),
    Function::new("Before", &[TIME], |_, args| Ok((difference(args)? < 0).into())),
    Function::new("After", &[TIME], |_, args| Ok((difference(args)? > 0).into())),
    Function::new("Equal", &[TIME], |_, args| Ok((difference(args)? == 0).into())),
    Function::new("Compare", &[TIME], |_, args| Ok(Value::Int(difference(args)?.signum()))),
    Function::new("MarshalText", &[], |_, args| Ok(Value::Bytes(marshal(this(args)?)?.into()))),
    Function::new("MarshalJSON", &[], |_, args| {
        Ok(Value::Bytes([b"\"", &*marshal(this(args)?)?, b"\""].concat().into()))
    }),
];

fn this<'a>(args: &Args<'a>) -> Result<&'a Time, Failure> {
    args.receiver()
}

fn duration(args: &Args<'_>) -> i64 {
    args.get(0).underlying().as_int().unwrap_or(0)
}

fn difference(args: &Args<'_>) -> Result<i64, Failure> {
    Ok(this(args)?.since(args.opaque(0)?))
}

fn unix(args: &Args<'_>, unit: i64) -> Answer {
    let time = this(args)?;
    Ok(Value::Int64(time.seconds.wrapping_mul(SECOND / unit).wrapping_add(time.nanos / unit)))
}

fn add_date(_: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let (time, civil) = (this(args)?, this(args)?.civil());
    let moved = Civil {
        year: civil.year.wrapping_add(args.int(0)),
        month: civil.month.wrapping_add(args.int(1)),
        day: civil.day.wrapping_add(args.int(2)),
        ..civil
    };
    Ok(Value::opaque(Time::from_civil(moved, time.nanos, time.zone.clone())))
}

fn marshal(time: &Time) -> Result<Vec<u8>, Failure> {
    if !(0..=9999).contains(&time.civil().year) || time.zone.offset().abs() >= 24 * 3600 {
        return Err("the time's year or zone is outside the range of RFC 3339".into());
    }
    Ok(time.format(RFC3339_NANO))
}

impl Opaque for Time {
    fn type_name(&self) -> &'static str {
        "time.Time"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let location = if self.zone == Zone::Utc { Value::Nil } else { Value::opaque(self.zone.clone()) };
        let seconds = self.seconds.wrapping_sub(Self::ZERO.seconds);
        vec![("wall", Value::Uint64(self.nanos.unsigned_abs())), ("ext", Value::Int64(seconds)), ("loc", location)]
    }

    fn methods(&self) -> &'static [Function] {
        TIME_METHODS
    }

    fn string(&self) -> Option<String> {
        String::from_utf8(self.text()).ok()
    }

    fn json(&self) -> Json {
        marshal(self).map_or(Json::Unsupported, |text| Json::Value(text.into()))
    }
}

impl Opaque for Zone {
    fn type_name(&self) -> &'static str {
        "*time.Location"
    }

    fn string(&self) -> Option<String> {
        Some(if *self == Self::Local { "Local" } else { self.abbreviation() }.to_owned())
    }
}

/// The named integer types.
#[derive(Debug)]
pub(super) enum Unit {
    Duration(i64),
    Month(i64),
    Weekday(i64),
}

const DURATION_METHODS: &[Function] = &[
    Function::new("Hours", &[], |_, args| fractional(args, HOUR)),
    Function::new("Minutes", &[], |_, args| fractional(args, MINUTE)),
    Function::new("Seconds", &[], |_, args| fractional(args, SECOND)),
    Function::new("Milliseconds", &[], |_, args| Ok(Value::Int64(nanos(args)? / 1_000_000))),
    Function::new("Microseconds", &[], |_, args| Ok(Value::Int64(nanos(args)? / 1_000))),
    Function::new("Nanoseconds", &[], |_, args| Ok(Value::Int64(nanos(args)?))),
    Function::new("Abs", &[], |_, args| Ok(Value::opaque(Unit::Duration(nanos(args)?.saturating_abs())))),
    Function::new("Round", &[DURATION], |_, args| {
        Ok(Value::opaque(Unit::Duration(round_duration(nanos(args)?, duration(args)))))
    }),
    Function::new("Truncate", &[DURATION], |_, args| {
        Ok(Value::opaque(Unit::Duration(nanos(args)? - nanos(args)? % duration(args).max(1))))
    }),
];

fn nanos(args: &Args<'_>) -> Result<i64, Failure> {
    let (Unit::Duration(number) | Unit::Month(number) | Unit::Weekday(number)) = args.receiver()?;
    Ok(*number)
}

fn fractional(args: &Args<'_>, unit: i64) -> Answer {
    let nanos = nanos(args)?;
    Ok(((nanos / unit) as f64 + (nanos % unit) as f64 / unit as f64).into())
}

impl Opaque for Unit {
    fn type_name(&self) -> &'static str {
        match self {
            Self::Duration(_) => "time.Duration",
            Self::Month(_) => "time.Month",
            Self::Weekday(_) => "time.Weekday",
        }
    }

    fn methods(&self) -> &'static [Function] {
        if let Self::Duration(_) = self { DURATION_METHODS } else { &[] }
    }

    fn string(&self) -> Option<String> {
        match *self {
            Self::Duration(nanos) => Some(format_duration(nanos)),
            Self::Month(month) => MONTHS.get(month as usize - 1).map(ToString::to_string),
            Self::Weekday(day) => WEEKDAYS.get(day as usize).map(ToString::to_string),
        }
    }

    fn underlying(&self) -> Option<Value> {
        Some(match *self {
            Self::Duration(nanos) => Value::Int64(nanos),
            Self::Month(number) | Self::Weekday(number) => Value::Int(number),
        })
    }
}
