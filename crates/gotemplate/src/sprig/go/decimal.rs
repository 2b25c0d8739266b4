//! shopspring/decimal: exact sums and products of the shortest decimal forms of floats.

use flatplane_object::gofmt::plain_float;
use num_bigint::{BigInt, Sign};

/// The places that a quotient is rounded to.
const DIVISION_PLACES: u32 = 16;

/// `digits` divided by ten to the power of `places`.
pub(crate) struct Decimal {
    digits: BigInt,
    places: u32,
}

impl Decimal {
    /// `None` for an infinity or a NaN.
    pub(crate) fn new(number: f64) -> Option<Self> {
        let text = plain_float(number);
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        Some(Self { digits: [whole, fraction].concat().parse().ok()?, places: fraction.len() as u32 })
    }

    /// About how many digits it takes to work with.
    pub(crate) fn size(&self) -> usize {
        self.digits.bits() as usize / 3 + self.places as usize
    }

    pub(crate) fn to_float(&self) -> f64 {
        format!("{}e-{}", self.digits, self.places).parse().unwrap_or(f64::NAN)
    }

    pub(crate) fn add(self, other: Self) -> Option<Self> {
        let places = self.places.max(other.places);
        Some(Self { digits: self.with_places(places) + other.with_places(places), places })
    }

    pub(crate) fn subtract(self, other: Self) -> Option<Self> {
        self.add(Self { digits: -other.digits, ..other })
    }

    pub(crate) fn multiply(self, other: Self) -> Option<Self> {
        Some(Self { digits: self.digits * other.digits, places: self.places + other.places })
    }

    /// Rounds half away from zero. `None` if the divisor is zero.
    pub(crate) fn divide(self, other: Self) -> Option<Self> {
        let places = self.places.max(other.places);
        let (dividend, divisor) = (self.with_places(places + DIVISION_PLACES), other.with_places(places));
        if divisor.sign() == Sign::NoSign {
            return None;
        }
        let size = (dividend.magnitude() * 2_u8 + divisor.magnitude()) / (divisor.magnitude() * 2_u8);
        Some(Self { digits: BigInt::from_biguint(dividend.sign() * divisor.sign(), size), places: DIVISION_PLACES })
    }

    fn with_places(self, places: u32) -> BigInt {
        self.digits * BigInt::from(10).pow(places - self.places)
    }
}
