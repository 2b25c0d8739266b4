//! Go's integer parsing, and the float operations whose last bit depends on how they are done.

/// `strconv.ParseInt(text, 10, 64)` with the error ignored: zero for bad syntax, the nearest bound for too much.
pub(crate) fn atoi(text: &[u8]) -> i64 {
    let negative = text.starts_with(b"-");
    let digits = if negative || text.starts_with(b"+") { text.split_at(1).1 } else { text };
    let mut size = 0_u64;
    for byte in digits {
        let Some(digit) = char::from(*byte).to_digit(10) else { return 0 };
        // Go stops at an overflow, and does not see bad syntax after it.
        match size.checked_mul(10).and_then(|size| size.checked_add(digit.into())) {
            Some(larger) => size = larger,
            None => return if negative { i64::MIN } else { i64::MAX },
        }
    }
    if negative { 0_i64.saturating_sub_unsigned(size) } else { 0_i64.saturating_add_unsigned(size) }
}

/// `strconv.ParseInt(text, 0, 64)`: a prefix or a leading zero chooses the base, and underscores may part digits.
pub(crate) fn parse_literal(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (if unsigned.starts_with('0') { 8 } else { 10 }, unsigned),
    };
    if unsigned.starts_with('_') || digits.ends_with('_') || digits.contains("__") {
        return None;
    }
    let sign = if text.starts_with('-') { '-' } else { '+' };
    i64::from_str_radix(&format!("{sign}{}", digits.replace('_', "")), radix).ok()
}

/// `int64(number)` as on amd64, where whatever does not fit becomes the least integer.
pub(crate) fn truncate(number: f64) -> i64 {
    if number < -(i64::MIN as f64) { number as i64 } else { i64::MIN }
}

/// `math.Pow(10, exponent)`, which squares its way up and so rounds more than once.
pub(crate) fn power_of_ten(exponent: i64) -> f64 {
    let size = exponent.unsigned_abs();
    if size >= 400 {
        return if exponent < 0 { 0.0 } else { f64::INFINITY };
    }
    // Powers of five round as powers of ten do, and cannot overflow here.
    let (mut product, mut square) = (1.0, 5.0_f64);
    for bit in 0..9 {
        if size >> bit & 1 == 1 {
            product *= square;
        }
        square *= square;
    }
    (if exponent < 0 { 1.0 / product } else { product }) * 2_f64.powi(exponent as i32)
}
