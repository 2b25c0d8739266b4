//! Functions on lists. They take a slice of any type and mostly return a `[]interface {}`.

use std::collections::HashSet;

use super::{ANY, Answer, INT, cast, strings::size};
use crate::{Args, Call, Failure, Function, Limit, List, Type, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::variadic("list", &[], ANY, |_, args| list(args.rest(0))),
    Function::new("append", &[ANY, ANY], |call, args| list(items(call, args)?.iter().chain(args.rest(1)))),
    Function::new("prepend", &[ANY, ANY], |call, args| list(args.rest(1).iter().chain(&*items(call, args)?))),
    Function::new("first", &[ANY], |call, args| Ok(items(call, args)?.first().cloned().unwrap_or_default())),
    Function::new("last", &[ANY], |call, args| Ok(items(call, args)?.last().cloned().unwrap_or_default())),
    Function::new("rest", &[ANY], |call, args| items(call, args)?.split_first().map_or_else(nil, |(_, l)| list(l))),
    Function::new("initial", &[ANY], |call, args| items(call, args)?.split_last().map_or_else(nil, |(_, l)| list(l))),
    Function::new("reverse", &[ANY], |call, args| list(items(call, args)?.iter().rev())),
    Function::new("compact", &[ANY], |call, args| list(items(call, args)?.iter().filter(|item| item.is_true()))),
    Function::new("uniq", &[ANY], unique),
    Function::variadic("without", &[ANY], ANY, |call, args| {
        let mut kept = Vec::new();
        for item in items(call, args)?.iter() {
            kept.extend((!contains(call, args.rest(1), item)?).then(|| item.clone()));
        }
        Ok(List::any(kept).into())
    }),
    Function::new("has", &[ANY, ANY], |call, args| {
        let items = if args.get(1).is_nil() { List::nil(ANY) } else { cast::list(call, args.get(1))? };
        Ok(contains(call, &items, args.get(0))?.into())
    }),
    Function::variadic("slice", &[ANY], ANY, slice),
    Function::variadic("concat", &[], ANY, |call, args| {
        let mut all = Vec::new();
        for value in args.rest(0) {
            let items = cast::list(call, value)?;
            call.check_list(all.len() + items.len())?;
            all.extend_from_slice(&items);
        }
        if all.is_empty() { nil() } else { Ok(List::any(all).into()) }
    }),
    Function::new("chunk", &[INT, ANY], chunk),
    Function::new("sortAlpha", &[ANY], sort),
];

fn items(call: &mut Call<'_>, args: &Args<'_>) -> Result<List, Failure> {
    cast::list(call, args.get(0))
}

fn list<'a>(items: impl IntoIterator<Item = &'a Value>) -> Answer {
    Ok(List::any(items.into_iter().cloned()).into())
}

fn nil() -> Answer {
    Ok(List::nil(ANY).into())
}

fn contains(call: &mut Call<'_>, items: &[Value], wanted: &Value) -> Result<bool, Limit> {
    for item in items {
        if call.deep_equal(wanted, item)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn unique(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let items = items(call, args)?;
    let (mut kept, mut strings, mut integers) = (Vec::new(), HashSet::new(), HashSet::new());
    for item in items.iter() {
        let is_new = match item {
            Value::String(text) => call.measure(item).map(|_| strings.insert(text))?,
            Value::Int(number) | Value::Int64(number) => {
                call.step(1).map(|()| integers.insert((item.kind(), number)))?
            }
            _ => !contains(call, &kept, item)?,
        };
        kept.extend(is_new.then(|| item.clone()));
    }
    Ok(List::any(kept).into())
}

fn slice(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let items = items(call, args)?;
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    let (start, end) = (cast::int(args.get(1)), args.rest(2).first().map_or(items.len() as i64, cast::int));
    let part = match args.get(0) {
        _ if start < 0 || end < 0 => None,
        Value::Bytes(bytes) => bytes.get(size(start)..size(end)).map(|part| Value::Bytes(part.into())),
        _ => items.slice(size(start), size(end)).map(Value::List),
    };
    Ok(part.ok_or_else(|| format!("slice index out of bounds: [{start}:{end}] of a list of {}", items.len()))?)
}

fn chunk(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let (length, items) = (args.int(0), cast::list(call, args.get(1))?);
    call.allocate(items.len() * 4 * size_of::<Value>())?;
    let chunks = match (length, items.len() as i64) {
        (1.., _) => items.chunks(size(length)).map(list).collect::<Result<_, _>>()?,
        // With a negative size, Go's count of chunks can still come to one or zero.
        (..=-2, 1) => vec![list(items.iter())?],
        (..=-1, count @ 2..) if count - 1 + length <= 0 => Vec::new(),
        _ => return Err("the size of a chunk must be at least 1".into()),
    };
    Ok(List::new(Type::LIST, chunks).into())
}

fn sort(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    if args.get(0).is_nil() {
        return Ok(List::strings(["<nil>"]).into());
    }
    let strings = cast::strings(call, args.get(0))?;
    let sorted = strings.clone().into();
    call.measure(&sorted)?;
    call.step(strings.len() * strings.len().checked_ilog2().unwrap_or(0) as usize / 4)?;
    // A `[]string` argument is this very list, and Go sorts it in place.
    strings.sort_strings();
    Ok(sorted)
}
