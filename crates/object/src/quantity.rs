//! Kubernetes quantities, such as `500m` and `2Gi`.

use std::str::FromStr;

/// A quantity as the API server reads it: rounded away from zero to nine decimal places, and at most 2⁶³ − 1 if its
/// suffix is binary. Two quantities are equal if their values are, however they were written.
#[derive(Clone, Debug)]
pub struct Quantity {
    /// Never set for zero.
    negative: bool,
    /// ASCII digits with no zero at either end, so that a value has one form. Empty for zero.
    digits: Vec<u8>,
    /// The value is `digits` times ten to this power.
    exponent: i64,
    /// The power of ten that Kubernetes would hold the value in, at most `exponent`. It decides how `to_f64` rounds.
    scale: i64,
}

/// Text that is not a quantity. The messages are Kubernetes' own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is not a number followed by a suffix.
    #[error("quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'")]
    Format,
    /// The number has no digits.
    #[error("unable to parse numeric part of quantity")]
    Number,
    /// The suffix is unknown.
    #[error("unable to parse quantity's suffix")]
    Suffix,
}

const NANO: i64 = -9;
const LARGEST_BINARY: &[u8] = b"9223372036854775807";

#[derive(Clone, Copy)]
enum Suffix {
    PowerOfTen(i64),
    PowerOf1024(i64),
}

impl FromStr for Suffix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let power = text.trim_start_matches(|c| "eEinumkKMGTP".contains(c));
        if !power.strip_prefix(['+', '-']).unwrap_or(power).bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Error::Format);
        }
        let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip((NANO..).step_by(3));
        let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..);
        decimal
            .map(|(name, power)| (name, Self::PowerOfTen(power)))
            .chain(binary.map(|(name, power)| (name, Self::PowerOf1024(power))))
            .find_map(|(name, suffix)| (name == text).then_some(suffix))
            .or_else(|| Some(Self::PowerOfTen(text.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())))
            .ok_or(Error::Suffix)
    }
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.is_empty() {
            return Err(Error::Format);
        }
        let (written_whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let whole = written_whole.trim_start_matches('0');
        let suffix: Suffix = rest.parse()?;

        let (whole_len, fraction_len) = (whole.len().max(1) as i64, fraction.len() as i64);
        let mut digits = [whole.as_bytes(), fraction.as_bytes()].concat();
        // Kubernetes keeps a short number as it was written, and any other in billionths.
        let (exponent, short) = match suffix {
            Suffix::PowerOfTen(power) => {
                (power - fraction_len, whole_len + fraction_len <= 18 && power - fraction_len >= NANO)
            }
            Suffix::PowerOf1024(power) => {
                (0..power).for_each(|_| multiply_add(&mut digits, 1024, 0));
                (-fraction_len, fraction.is_empty() && whole_len + 3 * power <= 14)
            }
        };
        if !short && written_whole.is_empty() && fraction.is_empty() {
            return Err(Error::Number);
        }

        let scale = if short { exponent } else { NANO };
        let mut quantity = Self { negative: text.starts_with('-'), digits, exponent, scale };
        quantity.trim();
        quantity.round_up();
        if matches!(suffix, Suffix::PowerOf1024(_)) {
            quantity.cap();
        }
        Ok(quantity)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        (self.negative, &self.digits, self.exponent) == (other.negative, &other.digits, other.exponent)
    }
}

impl Eq for Quantity {}

impl Quantity {
    /// The value as Kubernetes' `AsApproximateFloat64` gives it, rounding errors included.
    pub fn to_f64(&self) -> f64 {
        let sign = if self.negative { "-" } else { "" };
        let unscaled = format!("{sign}0{}e{}", String::from_utf8_lossy(&self.digits), self.exponent - self.scale);
        let ten_to = |power: i64| format!("1e{power}").parse().unwrap_or(f64::NAN);
        let factor = match self.scale {
            scale @ ..0 => 1.0 / ten_to(-scale),
            scale => ten_to(scale / 32 * 32) * ten_to(scale % 32),
        };
        unscaled.parse().unwrap_or(f64::NAN) * factor
    }

    fn trim(&mut self) {
        while self.digits.pop_if(|digit| *digit == b'0').is_some() {
            self.exponent += 1;
        }
        self.digits.drain(..self.digits.iter().take_while(|digit| **digit == b'0').count());
        if self.digits.is_empty() {
            (self.negative, self.exponent) = (false, 0);
        }
    }

    fn round_up(&mut self) {
        // The last digit is not zero, so cutting any off loses something.
        if let Ok(excess @ 1..) = usize::try_from(NANO - self.exponent) {
            self.digits.truncate(self.digits.len().saturating_sub(excess));
            multiply_add(&mut self.digits, 1, 1);
            self.exponent = NANO;
            self.trim();
        }
    }

    fn cap(&mut self) {
        let whole_digits = self.digits.len() as i64 + self.exponent;
        if (whole_digits, self.digits.as_slice()) > (LARGEST_BINARY.len() as i64, LARGEST_BINARY) {
            (self.digits, self.exponent, self.scale) = (LARGEST_BINARY.to_vec(), 0, 0);
        }
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn multiply_add(digits: &mut Vec<u8>, factor: u32, mut carry: u32) {
    for digit in digits.iter_mut().rev() {
        carry += u32::from(*digit - b'0') * factor;
        *digit = b'0' + (carry % 10) as u8;
        carry /= 10;
    }
    if carry > 0 {
        digits.splice(..0, carry.to_string().into_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quantity(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn compares_by_value() {
        let same = [
            ("0.5", "500m"),
            ("1.5Gi", "1536Mi"),
            ("1Ki", "+01024.0"),
            ("12e6", "12M"),
            ("1E", "1E18"),
            ("-0", "0Gi"),
            ("0.1n", "1n"),
            ("-1e-2000000000", "-1n"),
            ("0.9999999999", "1"),
            ("9Ei", "9223372036854775807"),
        ];
        for (left, right) in same {
            assert_eq!(quantity(left), quantity(right), "{left}");
        }
        for (left, right) in [("1G", "1Gi"), ("1", "-1"), ("1m", "1M"), ("10E", "9223372036854775807")] {
            assert_ne!(quantity(left), quantity(right), "{left}");
        }
    }

    #[test]
    fn converts_to_a_float() {
        for (text, value) in [("250m", 0.25), ("-2Ki", -2048.0), ("1.5Gi", 1_610_612_736.0), ("1e999", f64::INFINITY)] {
            assert_eq!(quantity(text).to_f64(), value, "{text}");
        }
    }

    #[test]
    fn refuses_the_rest() {
        let cases = [("", Error::Format), ("1 Gi", Error::Format), ("1.2.3", Error::Format), ("1K", Error::Suffix)];
        for (text, error) in cases.into_iter().chain([("1e", Error::Suffix), ("Ei", Error::Number)]) {
            assert_eq!(text.parse::<Quantity>(), Err(error), "{text}");
        }
    }
}
