//! Kubernetes' functions of quantities and semantic versions, which compare by the same names.

use std::cmp::Ordering;

use cel::Value::{self, Bool, Float, Int, String as Text};
use flatplane_object::{quantity::Quantity, semver::Version};

use super::{Answer, Library, values::Special};

/// The billionths in one.
const ONE: i128 = 1_000_000_000;

pub(super) const LIBRARY: Library = Library {
    names: &[
        "add",
        "asApproximateFloat",
        "asInteger",
        "compareTo",
        "isGreaterThan",
        "isInteger",
        "isLessThan",
        "isQuantity",
        "isSemver",
        "major",
        "minor",
        "patch",
        "quantity",
        "semver",
        "sign",
        "sub",
    ],
    call,
};

fn call(name: &str, arguments: &[Value]) -> Answer {
    Some(match (name, arguments) {
        ("isQuantity", [Text(text)]) => Ok(Bool(quantity(text).is_ok())),
        ("quantity", [Text(text)]) => quantity(text),
        ("isSemver", [Text(text)] | [Text(text), Bool(false)]) => Ok(Bool(semver(text).is_ok())),
        ("isSemver", [Text(text), Bool(true)]) => Ok(Bool(semver(&normalised(text)).is_ok())),
        ("semver", [Text(text)] | [Text(text), Bool(false)]) => semver(text),
        ("semver", [Text(text), Bool(true)]) => semver(&normalised(text)),
        ("compareTo", [one, other]) => Ok(Int(compare(one, other)? as i64)),
        ("isGreaterThan", [one, other]) => Ok(Bool(compare(one, other)?.is_gt())),
        ("isLessThan", [one, other]) => Ok(Bool(compare(one, other)?.is_lt())),
        ("major", [it]) => Ok(Int(version(it)?.major.try_into().ok()?)),
        ("minor", [it]) => Ok(Int(version(it)?.minor.try_into().ok()?)),
        ("patch", [it]) => Ok(Int(version(it)?.patch.try_into().ok()?)),
        ("sign", [it]) => Ok(Int(amount(it)?.signum() as i64)),
        ("asApproximateFloat", [it]) => Ok(Float(amount(it)? as f64 / ONE as f64)),
        ("isInteger", [it]) => Ok(Bool(whole(amount(it)?).is_some())),
        ("asInteger", [it]) => whole(amount(it)?).map(Int).ok_or_else(|| "the quantity is not an integer".to_owned()),
        ("add" | "sub", [one, other]) => {
            let other = if let Int(whole) = other { i128::from(*whole) * ONE } else { amount(other)? };
            let sum = if name == "add" { amount(one)?.checked_add(other) } else { amount(one)?.checked_sub(other) };
            Ok(Special::Quantity(sum?).into_value())
        }
        _ => return None,
    })
}

/// It keeps as many digits as a double has.
fn quantity(text: &str) -> Result<Value, String> {
    let number = text.parse::<Quantity>().map_err(|error| error.to_string())?.to_f64();
    let amount = (number.trunc() as i128).saturating_mul(ONE).saturating_add((number.fract() * 1e9).round() as i128);
    Ok(Special::Quantity(amount).into_value())
}

fn amount(value: &Value) -> Option<i128> {
    if let Special::Quantity(amount) = Special::of(value)? { Some(*amount) } else { None }
}

fn whole(amount: i128) -> Option<i64> {
    (amount / ONE).try_into().ok().filter(|_| amount % ONE == 0)
}

fn semver(text: &str) -> Result<Value, String> {
    let is_strict = text.parse::<Version>().is_ok_and(|version| version.to_string() == text);
    let release = text.split('+').next().filter(|_| is_strict).ok_or("the text is not a semantic version")?;
    Ok(Special::Semver(release.to_owned()).into_value())
}

/// Without a `v` and leading zeros, and with all three numbers.
fn normalised(text: &str) -> String {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut numbers: Vec<String> = numbers
        .split('.')
        .map(|part| part.parse::<u64>().map_or_else(|_| part.to_owned(), |it| it.to_string()))
        .collect();
    if rest.is_empty() && numbers.len() < 3 {
        numbers.resize(3, "0".to_owned());
    }
    numbers.join(".") + rest
}

fn version(value: &Value) -> Option<Version> {
    if let Special::Semver(text) = Special::of(value)? { text.parse().ok() } else { None }
}

fn compare(one: &Value, other: &Value) -> Option<Ordering> {
    let amounts = amount(one).zip(amount(other)).map(|(one, other)| one.cmp(&other));
    amounts.or_else(|| Some(version(one)?.precedence(&version(other)?)))
}
