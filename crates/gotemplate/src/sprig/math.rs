//! Arithmetic and counting. Integers wrap, and floats are added and multiplied as decimals.

use super::{
    ANY, Answer, INT, STRING, cast,
    go::{decimal::Decimal, number},
};
use crate::{Args, Call, Failure, Function, Limit, List, Type, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("atoi", &[STRING], |_, args| Ok(Value::Int(number::atoi(args.bytes(0))))),
    Function::new("int", &[ANY], |_, args| Ok(Value::Int(cast::int(args.get(0))))),
    Function::new("int64", &[ANY], |_, args| Ok(Value::Int64(cast::int(args.get(0))))),
    Function::new("float64", &[ANY], |_, args| Ok(cast::float(args.get(0)).into())),
    Function::new("toDecimal", &[ANY], |call, args| {
        let octal = call.display(args.get(0))?;
        Ok(Value::Int64(str::from_utf8(&octal).ok().and_then(|text| i64::from_str_radix(text, 8).ok()).unwrap_or(0)))
    }),
    Function::new("add1", &[ANY], |_, args| Ok(Value::Int64(cast::int(args.get(0)).wrapping_add(1)))),
    Function::variadic("add", &[], ANY, |_, args| integers(args, i64::wrapping_add)),
    Function::new("sub", &[ANY, ANY], |_, args| integers(args, i64::wrapping_sub)),
    Function::variadic("mul", &[ANY], ANY, |_, args| integers(args, i64::wrapping_mul)),
    Function::new("div", &[ANY, ANY], |_, args| divide(args, i64::wrapping_div)),
    Function::new("mod", &[ANY, ANY], |_, args| divide(args, i64::wrapping_rem)),
    Function::variadic("max", &[ANY], ANY, |_, args| integers(args, i64::max)),
    Function::variadic("min", &[ANY], ANY, |_, args| integers(args, i64::min)),
    Function::new("add1f", &[ANY], |call, args| decimals(call, &[args.get(0).clone(), Value::Int(1)], Decimal::add)),
    Function::variadic("addf", &[], ANY, |call, args| decimals(call, args.rest(0), Decimal::add)),
    Function::variadic("subf", &[ANY], ANY, |call, args| decimals(call, args.rest(0), Decimal::subtract)),
    Function::variadic("mulf", &[ANY], ANY, |call, args| decimals(call, args.rest(0), Decimal::multiply)),
    Function::variadic("divf", &[ANY], ANY, |call, args| decimals(call, args.rest(0), Decimal::divide)),
    Function::variadic("maxf", &[ANY], ANY, |_, args| Ok(greatest(args.rest(0).iter().map(cast::float)).into())),
    Function::variadic("minf", &[ANY], ANY, |_, args| {
        Ok((-greatest(args.rest(0).iter().map(|value| -cast::float(value)))).into())
    }),
    Function::new("ceil", &[ANY], |_, args| Ok(cast::float(args.get(0)).ceil().into())),
    Function::new("floor", &[ANY], |_, args| Ok(cast::float(args.get(0)).floor().into())),
    Function::variadic("round", &[ANY, INT], Type::Float, |_, args| {
        let threshold = if args.rest(2).is_empty() { 0.5 } else { args.float(2) };
        let scale = number::power_of_ten(args.int(1));
        let scaled = scale * cast::float(args.get(0));
        // The fraction of a negative number is negative, so it always rounds down.
        Ok((if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale).into())
    }),
    Function::new("until", &[INT], |call, args| {
        Ok(List::new(INT, count(call, 0, args.int(0), args.int(0).signum())?.map(Value::Int)).into())
    }),
    Function::new("untilStep", &[INT, INT, INT], |call, args| {
        Ok(List::new(INT, count(call, args.int(0), args.int(1), args.int(2))?.map(Value::Int)).into())
    }),
    Function::variadic("seq", &[], INT, sequence),
];

fn integers(args: &Args<'_>, operation: fn(i64, i64) -> i64) -> Answer {
    Ok(Value::Int64(args.rest(0).iter().map(cast::int).reduce(operation).unwrap_or(0)))
}

fn divide(args: &Args<'_>, operation: fn(i64, i64) -> i64) -> Answer {
    match cast::int(args.get(1)) {
        0 => Err("runtime error: integer divide by zero".into()),
        divisor => Ok(Value::Int64(operation(cast::int(args.get(0)), divisor))),
    }
}

fn decimals(call: &mut Call<'_>, values: &[Value], operation: fn(Decimal, Decimal) -> Option<Decimal>) -> Answer {
    let mut operands = values.iter().map(|value| {
        Decimal::new(cast::float(value)).ok_or_else(|| Failure::from("cannot create a Decimal from an infinity or NaN"))
    });
    let Some(mut result) = operands.next().transpose()? else { return Ok(0.0.into()) };
    for operand in operands {
        result = operation(result, operand?).ok_or("decimal division by 0")?;
        call.step(10 + (result.size() / 32).saturating_pow(2))?;
    }
    Ok(result.to_float().into())
}

/// `math.Max`: an infinity beats a NaN, which beats any number, and zero beats negative zero.
fn greatest(numbers: impl Iterator<Item = f64>) -> f64 {
    numbers.fold(f64::NEG_INFINITY, |a, b| match (a, b) {
        (f64::INFINITY, _) | (_, f64::INFINITY) => f64::INFINITY,
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        _ => std::cmp::max_by(a, b, f64::total_cmp),
    })
}

/// From `start` up to but not including `stop`. A step in the wrong direction gives nothing.
fn count(call: &mut Call<'_>, start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64> + use<>, Limit> {
    let length = if stop.cmp(&start) == step.cmp(&0) && step != 0 {
        usize::try_from(stop.abs_diff(start).div_ceil(step.unsigned_abs())).unwrap_or(usize::MAX)
    } else {
        0
    };
    call.check_list(length)?;
    Ok((0..length as i64).map(move |position| start.wrapping_add(position.wrapping_mul(step))))
}

fn sequence(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let (start, step, end) = match args.rest(0).len() {
        1 => (1, None, args.int(0)),
        2 => (args.int(0), None, args.int(1)),
        3 => (args.int(0), Some(args.int(1)), args.int(2)),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = count(call, start, end.wrapping_add(direction), step.unwrap_or(direction))?;
    call.step(numbers.size_hint().0)?;
    Ok(numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(" ").into())
}
