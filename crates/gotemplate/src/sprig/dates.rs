//! Functions on times and durations.

use std::time::UNIX_EPOCH;

use flatplane_object::duration::parse_nanos;

use super::{
    ANY, Answer, STRING,
    go::{
        number,
        time::{HOUR, MINUTE, SECOND, Time, Zone, format_duration, round_duration},
    },
    or_else,
    time_values::{TIME, format},
};
use crate::{Args, Call, Failure, Function, Value};

const HTML_DATE: &[u8] = b"2006-01-02";

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("now", &[], |call, _| Ok(Value::opaque(now(call)))),
    Function::new("date", &[STRING, ANY], |call, args| date(call, args.bytes(0), args.get(1), "")),
    Function::new("dateInZone", &[STRING, ANY, STRING], |call, args| {
        date(call, args.bytes(0), args.get(1), &args.text(2))
    }),
    Function::new("htmlDate", &[ANY], |call, args| date(call, HTML_DATE, args.get(0), "")),
    Function::new("htmlDateInZone", &[ANY, STRING], |call, args| date(call, HTML_DATE, args.get(0), &args.text(1))),
    Function::new("dateModify", &[STRING, TIME], |call, args| or_else(modify(call, args), args.get(1).clone())),
    Function::new("mustDateModify", &[STRING, TIME], modify),
    Function::new("toDate", &[STRING, STRING], |call, args| or_else(parse(call, args), Value::opaque(Time::ZERO))),
    Function::new("mustToDate", &[STRING, STRING], parse),
    Function::new("unixEpoch", &[TIME], |_, args| Ok(args.opaque::<Time>(0)?.seconds.to_string().into())),
    Function::new("ago", &[ANY], |call, args| {
        let then = time_or_now(call, args.get(0));
        Ok(format_duration(round_duration(now(call).since(&then), SECOND)).into())
    }),
    Function::new("duration", &[ANY], |_, args| {
        // An `int`, such as a literal, counts as zero here and in `durationRound`.
        let seconds = match args.get(0) {
            Value::String(text) => number::atoi(text),
            Value::Int64(seconds) => *seconds,
            _ => 0,
        };
        Ok(format_duration(seconds.wrapping_mul(SECOND)).into())
    }),
    Function::new("durationRound", &[ANY], |call, args| {
        let duration = match args.get(0) {
            Value::String(text) => parse_nanos(&text.text()).unwrap_or(0),
            Value::Int64(nanos) => *nanos,
            other => other.downcast().map_or(0, |then| now(call).since(then)),
        };
        Ok(in_largest_unit(duration.saturating_abs()).into())
    }),
];

pub(super) fn now(call: &mut Call<'_>) -> Time {
    let since = call.now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Time { monotonic: Some(0), ..Time::unix(since.as_secs().cast_signed(), since.subsec_nanos().into()) }
}

/// Sprig takes anything but a time or an integer, even a date in a string, for the present.
fn time_or_now(call: &mut Call<'_>, value: &Value) -> Time {
    match value {
        Value::Int(seconds) | Value::Int64(seconds) => Time::unix(*seconds, 0),
        _ => value.downcast().cloned().unwrap_or_else(|| now(call)),
    }
}

fn date(call: &mut Call<'_>, layout: &[u8], value: &Value, zone: &str) -> Answer {
    let time = time_or_now(call, value);
    call.step(if zone.is_empty() { 0 } else { 200 })?;
    format(call, &time.in_zone(Zone::lookup(zone, time.seconds)), layout)
}

fn modify(_: &mut Call<'_>, args: &Args<'_>) -> Answer {
    Ok(Value::opaque(args.opaque::<Time>(1)?.add(parse_nanos(&args.text(0)).map_err(Failure::new)?)))
}

fn parse(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    call.step(4 * args.bytes(0).len())?;
    let time = Time::parse(args.bytes(0), args.bytes(1));
    Ok(Value::opaque(time.map_err(|error| format!("parsing time as {:?}: {error}", args.text(0)))?))
}

fn in_largest_unit(duration: i64) -> String {
    const DAY: i64 = 24 * HOUR;
    let units = [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    let unit = units.into_iter().find(|(length, _)| duration > *length);
    unit.map_or_else(|| "0s".to_owned(), |(length, name)| format!("{}{name}", duration / length))
}
