//! Functions on strings and paths. Positions and widths count bytes.

use std::collections::BTreeSet;

use flatplane_object::gofmt;
use memchr::memmem;

use super::{
    ANY, Answer, INT, STRING, cast,
    go::{case, path, text, words},
};
use crate::{Args, Call, Failure, Function, Limit, List, Map, Str, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("hello", &[], |_, _| Ok("Hello!".into())),
    Function::new("toString", &[ANY], |call, args| Ok(cast::string(call, args.get(0))?.into())),
    Function::new("toStrings", &[ANY], |call, args| Ok(cast::strings(call, args.get(0))?.into())),
    Function::new("upper", &[STRING], |call, args| by_character(call, args, gofmt::to_upper)),
    Function::new("lower", &[STRING], |call, args| by_character(call, args, gofmt::to_lower)),
    Function::new("title", &[STRING], |call, args| by_character(call, args, words::title)),
    Function::new("untitle", &[STRING], |call, args| by_character(call, args, words::untitle)),
    Function::new("swapcase", &[STRING], |call, args| by_character(call, args, words::swap_case)),
    Function::new("camelcase", &[STRING], |call, args| by_character(call, args, case::pascal)),
    Function::new("snakecase", &[STRING], |call, args| by_character(call, args, |text| case::connected(text, '_'))),
    Function::new("kebabcase", &[STRING], |call, args| by_character(call, args, |text| case::connected(text, '-'))),
    Function::new("nospace", &[STRING], |call, args| by_character(call, args, words::delete_whitespace)),
    Function::new("initials", &[STRING], |call, args| by_character(call, args, words::initials)),
    Function::new("trim", &[STRING], |_, args| Ok(text::trim(args.bytes(0), char::is_whitespace).into())),
    Function::new("trimAll", &[STRING, STRING], |call, args| {
        call.step(args.bytes(0).len())?;
        let unwanted: BTreeSet<_> = text::runes(args.bytes(0)).collect();
        Ok(text::trim(args.bytes(1), |character| unwanted.contains(&character)).into())
    }),
    Function::new("trimPrefix", &[STRING, STRING], |_, args| {
        Ok(args.bytes(1).strip_prefix(args.bytes(0)).map_or_else(|| args.get(1).clone(), Value::from))
    }),
    Function::new("trimSuffix", &[STRING, STRING], |_, args| {
        Ok(args.bytes(1).strip_suffix(args.bytes(0)).map_or_else(|| args.get(1).clone(), Value::from))
    }),
    Function::new("contains", &[STRING, STRING], |_, args| {
        Ok(memmem::find(args.bytes(1), args.bytes(0)).is_some().into())
    }),
    Function::new("hasPrefix", &[STRING, STRING], |_, args| Ok(args.bytes(1).starts_with(args.bytes(0)).into())),
    Function::new("hasSuffix", &[STRING, STRING], |_, args| Ok(args.bytes(1).ends_with(args.bytes(0)).into())),
    Function::new("trunc", &[INT, STRING], |_, args| {
        let text = args.bytes(1);
        let kept = size(args.int(0).saturating_abs()).min(text.len());
        Ok(if args.int(0) < 0 { text.split_at(text.len() - kept).1 } else { text.split_at(kept).0 }.into())
    }),
    Function::new("substr", &[INT, INT, STRING], |_, args| substring(args.int(0), args.int(1), args.bytes(2))),
    Function::new("abbrev", &[INT, STRING], |_, args| Ok(abbreviate(0, args.int(0), args.bytes(1)))),
    Function::new("abbrevboth", &[INT, INT, STRING], |_, args| Ok(abbreviate(args.int(0), args.int(1), args.bytes(2)))),
    Function::new("plural", &[STRING, STRING, INT], |_, args| Ok(args.get((args.int(2) != 1).into()).clone())),
    Function::new("repeat", &[INT, STRING], |call, args| Ok(repeat(call, args.bytes(1), args.int(0))?.into())),
    Function::new("indent", &[INT, STRING], |call, args| indent(call, args, false)),
    Function::new("nindent", &[INT, STRING], |call, args| indent(call, args, true)),
    Function::new("replace", &[STRING, STRING, STRING], replace),
    Function::new("wrap", &[INT, STRING], |call, args| {
        join(call, words::wrap(args.bytes(1), args.int(0), false), b"\n")
    }),
    Function::new("wrapWith", &[INT, STRING, STRING], |call, args| {
        let line_end = Some(args.bytes(1)).filter(|end| !end.is_empty()).unwrap_or(b"\n");
        join(call, words::wrap(args.bytes(2), args.int(0), true), line_end)
    }),
    Function::variadic("cat", &[], ANY, |call, args| spaced(call, args, Call::display)),
    Function::variadic("quote", &[], ANY, |call, args| {
        spaced(call, args, |call, value| Ok(gofmt::quote(cast::string(call, value)?).into()))
    }),
    Function::variadic("squote", &[], ANY, |call, args| {
        spaced(call, args, |call, value| Ok([b"'", &*call.display(value)?, b"'"].concat()))
    }),
    Function::new("join", &[STRING, ANY], |call, args| {
        let items = cast::strings(call, args.get(1))?;
        join(call, items.iter().filter_map(Value::as_str).map(|item| &**item), args.bytes(0))
    }),
    Function::new("splitList", &[STRING, STRING], |call, args| {
        Ok(List::strings(pieces(call, text::split(args.bytes(1), args.bytes(0), -1))?).into())
    }),
    Function::new("split", &[STRING, STRING], |call, args| numbered(call, args.bytes(1), args.bytes(0), -1)),
    Function::new("splitn", &[STRING, INT, STRING], |call, args| {
        numbered(call, args.bytes(2), args.bytes(0), args.int(1))
    }),
    Function::new("base", &[STRING], |_, args| Ok(path::base(args.bytes(0)).into())),
    Function::new("dir", &[STRING], |call, args| by_character(call, args, path::dir)),
    Function::new("clean", &[STRING], |call, args| by_character(call, args, path::clean)),
    Function::new("ext", &[STRING], |_, args| Ok(path::ext(args.bytes(0)).into())),
    Function::new("isAbs", &[STRING], |_, args| Ok(args.bytes(0).starts_with(b"/").into())),
];

/// Converts the only argument, which is slower than the plain pass over it that the executor charges for.
pub(super) fn by_character<T: Into<Value>>(call: &mut Call<'_>, args: &Args<'_>, convert: fn(&[u8]) -> T) -> Answer {
    call.step(args.bytes(0).len() / 16)?;
    Ok(convert(args.bytes(0)).into())
}

/// Copies the parts of a string, within the budget.
pub(super) fn pieces<'a>(call: &mut Call<'_>, parts: impl Iterator<Item = &'a [u8]>) -> Result<Vec<Str>, Limit> {
    let mut pieces = Vec::new();
    for part in parts {
        call.step(1)?;
        call.check_list(pieces.len() + 1)?;
        call.allocate(part.len() + size_of::<Value>())?;
        pieces.push(part.into());
    }
    Ok(pieces)
}

/// Adds to a string, within the budget.
pub(super) fn push(call: &mut Call<'_>, out: &mut Vec<u8>, more: &[u8]) -> Result<(), Limit> {
    call.check_string(out.len() + more.len())?;
    out.extend(more);
    Ok(())
}

/// A count, or zero if it is negative.
pub(super) fn size(count: i64) -> usize {
    usize::try_from(count.max(0)).unwrap_or(usize::MAX)
}

fn join<'a>(call: &mut Call<'_>, parts: impl Iterator<Item = &'a [u8]>, separator: &[u8]) -> Answer {
    let mut out = Vec::new();
    for (position, part) in parts.enumerate() {
        call.step(1)?;
        push(call, &mut out, if position > 0 { separator } else { b"" })?;
        push(call, &mut out, part)?;
    }
    Ok(out.into())
}

/// The arguments that are not nil, with spaces between.
fn spaced<'c>(
    call: &mut Call<'c>,
    args: &Args<'_>,
    print: fn(&mut Call<'c>, &Value) -> Result<Vec<u8>, Limit>,
) -> Answer {
    let mut out = Vec::new();
    for (position, value) in args.rest(0).iter().filter(|value| !value.is_nil()).enumerate() {
        out.extend((position > 0).then_some(b' '));
        let text = print(call, value)?;
        call.step(text.len() / 16)?;
        push(call, &mut out, &text)?;
    }
    Ok(out.into())
}

fn substring(start: i64, end: i64, text: &[u8]) -> Answer {
    let length = text.len() as i64;
    let (start, end) = match (start, end) {
        (..0, _) => (0, end),
        _ if end < 0 || end > length => (start, length),
        range => range,
    };
    let part = text.get(size(start)..size(end)).filter(|_| end >= 0);
    Ok(part.ok_or_else(|| format!("slice bounds out of range [{start}:{end}] with length {length}"))?.into())
}

fn abbreviate(offset: i64, width: i64, text: &[u8]) -> Value {
    if width < 4 || (offset > 0 && width < 7) {
        text.into()
    } else {
        words::abbreviate(text, offset, size(width)).into()
    }
}

fn repeat(call: &mut Call<'_>, text: &[u8], count: i64) -> Result<Vec<u8>, Failure> {
    if count < 0 {
        return Err("strings: negative Repeat count".into());
    }
    call.check_string(text.len().saturating_mul(size(count)))?;
    Ok(text.repeat(size(count)))
}

fn indent(call: &mut Call<'_>, args: &Args<'_>, on_new_line: bool) -> Answer {
    let padding = repeat(call, b" ", args.int(0))?;
    let mut out = Vec::new();
    for (position, line) in args.bytes(1).split(|byte| *byte == b'\n').enumerate() {
        call.step(1)?;
        out.extend((on_new_line || position > 0).then_some(b'\n'));
        push(call, &mut out, &padding)?;
        push(call, &mut out, line)?;
    }
    Ok(out.into())
}

fn replace(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let (old, new) = (args.bytes(0), args.bytes(1));
    // An empty string is also found at both ends.
    let end = old.is_empty().then_some(old);
    join(call, end.into_iter().chain(text::split(args.bytes(2), old, -1)).chain(end), new)
}

fn numbered(call: &mut Call<'_>, text: &[u8], separator: &[u8], limit: i64) -> Answer {
    let parts = pieces(call, text::split(text, separator, limit))?.into_iter().enumerate();
    Ok(Map::new(STRING, parts.map(|(position, part)| (format!("_{position}"), part.into()))).into())
}
