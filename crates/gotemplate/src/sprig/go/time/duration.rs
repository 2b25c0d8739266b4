//! Go's `time.Duration`, a count of nanoseconds.

pub(crate) const SECOND: i64 = 1_000_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;

/// `Duration.String`.
pub(crate) fn format_duration(duration: i64) -> String {
    let sign = if duration < 0 { "-" } else { "" };
    let size = duration.unsigned_abs();
    let (hours, minutes) = (size / HOUR as u64, size / MINUTE as u64 % 60);
    let (places, unit) = match size {
        1..1_000 => (0, "ns"),
        1_000..1_000_000 => (3, "µs"),
        1_000_000..1_000_000_000 => (6, "ms"),
        _ => (9, "s"),
    };
    let (rest, scale) = (size % MINUTE as u64, 10_u64.pow(places));
    let fraction = format!(".{:01$}", rest % scale, places as usize);
    let rest = format!("{}{}{unit}", rest / scale, fraction.trim_end_matches('0').trim_end_matches('.'));
    match (hours, minutes) {
        (0, 0) => format!("{sign}{rest}"),
        (0, _) => format!("{sign}{minutes}m{rest}"),
        _ => format!("{sign}{hours}h{minutes}m{rest}"),
    }
}

/// `Duration.Round`: halves go away from zero, and a result out of range is the nearest bound.
pub(crate) fn round_duration(duration: i64, step: i64) -> i64 {
    if step <= 0 {
        return duration;
    }
    let excess = duration % step;
    let down = duration - excess;
    if excess.abs() < step - excess.abs() { down } else { down.saturating_add(step * excess.signum()) }
}
