//! Sprig's functions as they were with older versions of the libraries under it, where the result differs.

use flatplane_gotemplate::{Args, Call, Failure, Function, Type, Value};
use flatplane_object::semver::{Constraints, Version};

const ANY: Type = Type::Any;

/// With cast 1.3 and xstrings 1.3.
pub(super) static SPRIG_3_2: &[Function] = &[
    Function::new("camelcase", &[Type::String], |call, args| {
        call.step(args.bytes(0).len() / 4)?;
        Ok(camel_case(&args.text(0)).into())
    }),
    Function::new("int", &[ANY], |_, args| Ok(Value::Int(integer(args.get(0))))),
    Function::new("int64", &[ANY], |_, args| Ok(Value::Int64(integer(args.get(0))))),
    Function::new("add1", &[ANY], |_, args| Ok(Value::Int64(integer(args.get(0)).wrapping_add(1)))),
    Function::variadic("add", &[], ANY, |_, args| Ok(reduce(args, i64::wrapping_add))),
    Function::new("sub", &[ANY, ANY], |_, args| Ok(reduce(args, i64::wrapping_sub))),
    Function::variadic("mul", &[ANY], ANY, |_, args| Ok(reduce(args, i64::wrapping_mul))),
    Function::new("div", &[ANY, ANY], |_, args| divide(args, i64::wrapping_div)),
    Function::new("mod", &[ANY, ANY], |_, args| divide(args, i64::wrapping_rem)),
    Function::variadic("min", &[ANY], ANY, |_, args| Ok(reduce(args, i64::min))),
    MAX,
    MAX.alias("biggest"),
];

const MAX: Function = Function::variadic("max", &[ANY], ANY, |_, args| Ok(reduce(args, i64::max)));

/// With semver before 3.4.
pub(super) static SEMVER_3_3: &[Function] = &[Function::new("semverCompare", &[Type::String, Type::String], compare)];

/// Every letter but a word's first becomes lower case. Of a run of separators, the last is dropped.
fn camel_case(text: &str) -> String {
    let is_separator = |c: char| c == '-' || c == '_' || c.is_whitespace();
    let words = text.trim_start_matches(is_separator);
    let mut camel = text.split_at(text.len() - words.len()).0.to_owned();
    if words.is_empty() {
        // Go writes the last of nothing but separators twice.
        camel.extend(text.chars().next_back());
    }
    let (mut chars, mut starts_word) = (words.chars().peekable(), true);
    while let Some(c) = chars.next() {
        let (upper, lower) = (c.to_uppercase(), c.to_lowercase());
        match (is_separator(c), starts_word) {
            (true, _) => camel.extend(chars.peek().is_none_or(|next| is_separator(*next)).then_some(c)),
            (false, true) => camel.extend(if upper.len() == 1 { upper.last() } else { Some(c) }),
            (false, false) => camel.extend(lower.take(1)),
        }
        starts_word = is_separator(c);
    }
    camel
}

/// Unlike later versions, this makes 0 of the text `1.0` and of a `time.Month`.
fn integer(value: &Value) -> i64 {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Float(number) => crate::sdk::numbers::truncate(*number),
        Value::String(text) => literal(&text.text()).unwrap_or(0),
        other => other.as_int().unwrap_or(0),
    }
}

/// Go's `strconv.ParseInt` with base 0.
fn literal(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if unsigned.split('_').any(str::is_empty) || digits.contains(['+', '-']) {
        return None;
    }
    let magnitude = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    i64::try_from(if text.starts_with('-') { -magnitude } else { magnitude }).ok()
}

fn reduce(args: &Args<'_>, operation: fn(i64, i64) -> i64) -> Value {
    Value::Int64(args.rest(0).iter().map(integer).reduce(operation).unwrap_or(0))
}

fn divide(args: &Args<'_>, operation: fn(i64, i64) -> i64) -> Result<Value, Failure> {
    if integer(args.get(1)) == 0 {
        Err("runtime error: integer divide by zero".into())
    } else {
        Ok(reduce(args, operation))
    }
}

/// A prerelease has to be let in by each comparison, not just by one of an alternative. `!=1.2.3` lets any in.
fn compare(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    call.step(8 * args.bytes(0).len() + args.bytes(1).len())?;
    let text = args.text(0);
    let constraints: Constraints = text.parse().map_err(Failure::new)?;
    let version: Version = args.text(1).parse().map_err(Failure::new)?;
    if version.prerelease().is_empty() {
        return Ok(constraints.allows(&version).into());
    }
    let allows = |comparison: &String| {
        let excluded = comparison.strip_prefix("!=").and_then(|bound| bound.split(['-', '+']).next());
        match excluded.filter(|bound| bound.split('.').count() == 3 && !bound.contains(['x', 'X', '*'])) {
            Some(_) if !comparison.split('+').next().unwrap_or_default().contains('-') => true,
            _ => comparison.parse::<Constraints>().is_ok_and(|one| one.allows(&version)),
        }
    };
    Ok(text.split("||").any(|alternative| comparisons(alternative).iter().all(allows)).into())
}

/// The comparisons of a well-formed alternative, each without spaces.
fn comparisons(alternative: &str) -> Vec<String> {
    let (mut all, mut operator) = (Vec::<String>::new(), "");
    for word in alternative.split(|c: char| c == ',' || c.is_ascii_whitespace()).filter(|word| !word.is_empty()) {
        match all.last_mut() {
            Some(low) if word == "-" => {
                low.insert_str(0, ">=");
                operator = "<=";
            }
            _ if word.chars().all(|c| "!<>=~^".contains(c)) => operator = word,
            _ => all.push([std::mem::take(&mut operator), word].concat()),
        }
    }
    all
}
