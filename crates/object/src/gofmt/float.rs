//! Floats as Go's `strconv` writes and reads them.

/// A double has no more decimal digits than this, before or after the point. Rust's formatter has a limit too.
const EXACT_DIGITS: usize = 1100;
const FRACTION_BITS: u32 = 52;

/// Why text is not a float. The messages are Go's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseFloatError {
    /// It is not a number.
    #[error("invalid syntax")]
    Syntax,
    /// It is too large.
    #[error("value out of range")]
    Range,
}

/// A number that is not negative, as significant digits and the power of ten of the first.
pub(super) struct Decimal {
    digits: String,
    pub(super) exponent: i32,
}

impl Decimal {
    /// The fewest digits that read back as `number`.
    pub(super) fn shortest(number: f64) -> Self {
        let shortest = Self::read(&format!("{number:e}"));
        // Between two that are equally near, Rust's shortest form takes the larger and Go's the even one.
        let even = format!("{number:.*e}", shortest.digits.len() - 1);
        if even.parse() == Ok(number) { Self::read(&even) } else { shortest }
    }

    fn rounded(number: f64, digits: usize) -> Self {
        Self::read(&format!("{number:.*e}", digits.clamp(1, EXACT_DIGITS) - 1))
    }

    fn read(scientific: &str) -> Self {
        let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
        let mut digits = digits.replace('.', "");
        digits.truncate(digits.trim_end_matches('0').len().max(1));
        Self { digits, exponent: exponent.parse().unwrap_or(0) }
    }

    /// The digits with a point after the first, and at least `places` after it.
    pub(super) fn mantissa(&self, places: usize) -> String {
        let (first, rest) = self.digits.split_at_checked(1).unwrap_or_default();
        with_places(first, rest, places)
    }

    /// The number with no exponent.
    pub(super) fn plain(&self) -> String {
        match usize::try_from(self.exponent) {
            Ok(exponent) => match self.digits.split_at_checked(exponent + 1) {
                Some((whole, fraction)) => with_places(whole, fraction, 0),
                None => format!("{:0<1$}", self.digits, exponent + 1),
            },
            Err(_) => format!("0.{}{}", "0".repeat(self.exponent.unsigned_abs() as usize - 1), self.digits),
        }
    }

    fn scientific(&self, places: usize) -> String {
        format!("{}e{:+03}", self.mantissa(places), self.exponent)
    }
}

/// `strconv.FormatFloat(number, 'f', -1, 64)`: the fewest digits that read back as `number`, with no exponent.
pub fn plain_float(number: f64) -> String {
    match number {
        f64::INFINITY => "+Inf".to_owned(),
        f64::NEG_INFINITY => "-Inf".to_owned(),
        _ if number.is_nan() => "NaN".to_owned(),
        _ if number.is_sign_negative() => format!("-{}", Decimal::shortest(-number).plain()),
        _ => Decimal::shortest(number).plain(),
    }
}

/// A finite number that is not negative, under one of the verbs that floats have.
pub(super) fn format(number: f64, verb: char, precision: Option<usize>, sharp: bool) -> String {
    let places = precision.unwrap_or(6);
    let text = match verb {
        'b' => {
            let (mantissa, exponent) = decompose(number);
            return format!("{mantissa}p{exponent:+}");
        }
        'e' | 'E' => Decimal::rounded(number, places + 1).scientific(places),
        'f' | 'F' => {
            format!("{number:.*}", places.min(EXACT_DIGITS)) + &"0".repeat(places.saturating_sub(EXACT_DIGITS))
        }
        'x' | 'X' => hexadecimal(number, precision),
        _ => {
            let decimal = precision.map_or_else(|| Decimal::shortest(number), |most| Decimal::rounded(number, most));
            let plain = -4..i32::try_from(places.max(1)).unwrap_or(i32::MAX);
            if plain.contains(&decimal.exponent) { decimal.plain() } else { decimal.scientific(0) }
        }
    };
    let significant = if matches!(verb, 'v' | 'g' | 'G' | 'x') { places } else { 0 };
    let text = if sharp { with_point(&text, significant) } else { text };
    if verb.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }
}

/// The `#` flag: always a point, and zeros up to this many significant digits.
fn with_point(text: &str, significant: usize) -> String {
    let (digits, exponent) = text.split_at(text.find('p').or_else(|| text.find('e')).unwrap_or(text.len()));
    let present = if digits == "0" { 1 } else { digits.replace('.', "").trim_start_matches('0').len() };
    let point = if digits.contains('.') { "" } else { "." };
    format!("{digits}{point}{}{exponent}", "0".repeat(significant.saturating_sub(present)))
}

fn with_places(whole: &str, fraction: &str, places: usize) -> String {
    let point = if fraction.is_empty() && places == 0 { "" } else { "." };
    format!("{whole}{point}{fraction}{}", "0".repeat(places.saturating_sub(fraction.len())))
}

/// An integer and the power of two that it is multiplied by.
fn decompose(number: f64) -> (u64, i32) {
    let fraction = number.to_bits() & ((1 << FRACTION_BITS) - 1);
    match (number.to_bits() >> FRACTION_BITS) as i32 {
        0 => (fraction, -1074),
        biased => (fraction | 1 << FRACTION_BITS, biased - 1075),
    }
}

fn hexadecimal(number: f64, precision: Option<usize>) -> String {
    let (mut mantissa, mut exponent) = match decompose(number) {
        (0, _) => (0, 0),
        (mantissa, exponent) => (mantissa << (FRACTION_BITS - mantissa.ilog2()), exponent + mantissa.ilog2() as i32),
    };
    if let Some(places @ ..13) = precision {
        let dropped = FRACTION_BITS - 4 * places as u32;
        mantissa = shift_rounding(mantissa, dropped) << dropped;
        if mantissa >> FRACTION_BITS > 1 {
            (mantissa, exponent) = (mantissa >> 1, exponent + 1);
        }
    }
    let digits = format!("{mantissa:014x}");
    let (first, rest) = digits.split_at(1);
    format!("0x{}p{exponent:+03}", with_places(first, rest.trim_end_matches('0'), precision.unwrap_or(0)))
}

/// `value >> bits`, rounded to the nearest and ties to even. `bits` is from 1 to 127.
fn shift_rounding(value: u64, bits: u32) -> u64 {
    let value = u128::from(value);
    ((value + (1 << (bits - 1)) - 1 + (value >> bits & 1)) >> bits) as u64
}

/// `strconv.ParseFloat`: decimal or hexadecimal, with underscores between digits, or `inf`, `infinity` or `nan`.
pub fn parse_float(text: &str) -> Result<f64, ParseFloatError> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let size = match unsigned.as_str() {
        "nan" if text.len() == 3 => f64::NAN,
        "inf" | "infinity" => f64::INFINITY,
        number => match parse_digits(number).ok_or(ParseFloatError::Syntax)? {
            f64::INFINITY => return Err(ParseFloatError::Range),
            size => size,
        },
    };
    Ok(if text.starts_with('-') { -size } else { size })
}

fn parse_digits(text: &str) -> Option<f64> {
    let hex = text.starts_with("0x");
    let digit = |c: char| c.is_ascii_digit() || (hex && c.is_ascii_hexdigit());
    let separates = |(at, _)| {
        let (before, after) = text.split_at(at);
        (before.ends_with(digit) || before == "0x") && after.chars().nth(1).is_some_and(digit)
    };
    if !text.match_indices('_').all(separates) || !text.starts_with(|c| c == '.' || digit(c)) {
        return None;
    }
    let text = text.replace('_', "");
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), parse_hexadecimal)
}

fn parse_hexadecimal(text: &str) -> Option<f64> {
    let (digits, power) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let power_digits = power.strip_prefix(['+', '-']).unwrap_or(power);
    if (whole.is_empty() && fraction.is_empty()) || !power_digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let mut exponent = power.parse::<f64>().ok()?.clamp(-1e15, 1e15) as i64 - 4 * fraction.len() as i64;
    let mut mantissa = 0_u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits past the 60th bit only break ties.
            (mantissa, exponent) = (mantissa | u64::from(digit != 0), exponent + 4);
        }
    }
    if let excess @ 1.. = -1074 - exponent
        && mantissa.checked_ilog2().is_some_and(|top| i64::from(top) + exponent < -1022)
    {
        return Some(f64::from_bits(shift_rounding(mantissa, excess.min(127) as u32)));
    }
    // In two steps, since the power alone may be out of range when the product is not.
    let exponent = exponent.clamp(-2000, 2000) as i32;
    Some(mantissa as f64 * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_go_floats() {
        let cases = [("1_0.5", 10.5), ("-.5E1", -5.0), ("0x1.8p1", 3.0), ("0x3p-1075", 1e-323), ("1e-999", 0.0)];
        for (text, number) in cases {
            assert_eq!(parse_float(text), Ok(number), "{text}");
        }
        for text in ["", "1_", "--1", "+nan", "0x1", "1e", " 1"] {
            assert_eq!(parse_float(text), Err(ParseFloatError::Syntax), "{text}");
        }
        assert_eq!(parse_float("1e999"), Err(ParseFloatError::Range));
    }
}
