//! Functions on maps. `set`, `unset` and the merges change their first argument.

use std::collections::BTreeSet;

use super::{ANY, Answer, STRING, cast, versions::Semver};
use crate::{Args, Call, Failure, Function, Limit, List, Map, Type, Value, limits::MAX_VALUE_DEPTH};

const MAP: Type = Type::MAP;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::variadic("dict", &[], ANY, |call, args| {
        let entries =
            args.rest(0).chunks(2).filter_map(<[Value]>::split_first).map(|(key, value)| {
                Ok((cast::string(call, key)?, value.first().cloned().unwrap_or_else(|| "".into())))
            });
        Ok(Map::any(entries.collect::<Result<Vec<_>, Limit>>()?).into())
    }),
    Function::new("get", &[MAP, STRING], |_, args| Ok(args.map(0).get(args.bytes(1)).unwrap_or_else(|| "".into()))),
    Function::new("hasKey", &[MAP, STRING], |_, args| Ok(args.map(0).get(args.bytes(1)).is_some().into())),
    Function::new("set", &[MAP, STRING, ANY], |call, args| {
        let key = cast::string(call, args.get(1))?;
        args.map(0).set(call, key, args.get(2).clone())?;
        Ok(args.map(0).into())
    }),
    Function::new("unset", &[MAP, STRING], |_, args| {
        args.map(0).remove(args.bytes(1));
        Ok(args.map(0).into())
    }),
    Function::variadic("pluck", &[STRING], MAP, |_, args| {
        Ok(List::any(maps(args, 1).filter_map(|map| map.get(args.bytes(0)))).into())
    }),
    Function::variadic("keys", &[], MAP, |call, args| {
        call.check_list(maps(args, 0).map(Map::len).sum())?;
        let mut keys = Vec::new();
        maps(args, 0).for_each(|map| keys.extend(map.entries().keys().cloned()));
        Ok(List::strings(keys).into())
    }),
    Function::new("values", &[MAP], |_, args| Ok(List::any(args.map(0).entries().values().cloned()).into())),
    Function::variadic("pick", &[MAP], STRING, |_, args| {
        let keys = args.rest(1).iter().filter_map(Value::as_str);
        Ok(Map::any(keys.filter_map(|key| Some((key.clone(), args.map(0).get(key)?)))).into())
    }),
    Function::variadic("omit", &[MAP], STRING, |call, args| {
        call.step(args.map(0).len())?;
        let (entries, keys) = (args.map(0).entries(), args.rest(1).iter().filter_map(Value::as_str));
        let unwanted: BTreeSet<_> = keys.collect();
        let kept = entries.iter().filter(|(key, _)| !unwanted.contains(key));
        Ok(Map::any(kept.map(|(key, value)| (key.clone(), value.clone()))).into())
    }),
    Function::variadic("dig", &[], ANY, |_, args| dig(args.rest(0))),
    Function::variadic("merge", &[MAP], MAP, |call, args| merge_all(call, args, false)),
    Function::variadic("mergeOverwrite", &[MAP], MAP, |call, args| merge_all(call, args, true)),
    Function::new("deepCopy", &[ANY], |call, args| {
        if args.get(0).is_nil() {
            return Err("cannot copy a value that is nil or missing".into());
        }
        let size = call.measure(args.get(0))?;
        call.allocate(size)?;
        Ok(copy(args.get(0)))
    }),
];

fn maps<'a>(args: &Args<'a>, from: usize) -> impl Iterator<Item = &'a Map> {
    args.rest(from).iter().filter_map(Value::as_map)
}

fn dig(args: &[Value]) -> Answer {
    let Some((keys @ [_, ..], [fallback, start])) = args.split_last_chunk() else {
        return Err("dig needs at least three arguments".into());
    };
    let mismatch = |value: &Value, wanted: Type| {
        let found = if value.is_nil() { "nil".into() } else { value.type_name() };
        format!("interface conversion: interface {{}} is {found}, not {wanted}")
    };
    let keys = keys.iter().map(|key| key.as_str().ok_or_else(|| mismatch(key, STRING)));
    let mut found = start.clone();
    for key in keys.collect::<Result<Vec<_>, _>>()? {
        let map = found.as_map().filter(|map| map.element() == ANY).ok_or_else(|| mismatch(&found, MAP))?;
        let Some(next) = map.get(key) else { return Ok(fallback.clone()) };
        found = next;
    }
    Ok(found)
}

fn merge_all(call: &mut Call<'_>, args: &Args<'_>, overwrite: bool) -> Answer {
    let mut target = args.map(0);
    for source in maps(args, 1).filter(|source| !source.is_nil()) {
        if target.is_nil() {
            target = Map::empty();
        }
        merge(call, &target, source, overwrite, 0)?;
    }
    Ok(target.into())
}

/// mergo's rules: `false`, `0` and `""` in the target count as unset, and what is taken from the source is shared.
fn merge(call: &mut Call<'_>, target: &Map, source: &Map, overwrite: bool, depth: usize) -> Result<(), Failure> {
    if depth > MAX_VALUE_DEPTH {
        return Err(Limit::ValueDepth.into());
    }
    call.step(source.len())?;
    for (key, new) in source.entries().iter().filter(|(_, new)| overwrite || !new.is_nil()) {
        call.step(key.len() / 32)?;
        let old = target.get(key).unwrap_or_default();
        let replace = match (&old, new) {
            (Value::Map(old), Value::Map(new)) if !old.is_nil() => {
                merge(call, old, new, overwrite, depth + 1)?;
                old.is_empty()
            }
            _ => overwrite || !old.is_true(),
        };
        if replace {
            if ![ANY, source.element()].contains(&target.element()) {
                return Err(format!("cannot merge into a map[string]{}", target.element()).into());
            }
            target.set(call, key.clone(), new.clone())?;
        }
    }
    Ok(())
}

/// The value must have been measured.
fn copy(value: &Value) -> Value {
    match value {
        Value::List(list) if !list.is_nil() => List::new(list.element(), list.iter().map(copy)).into(),
        Value::Map(map) if !map.is_nil() => {
            Map::new(map.element(), map.entries().iter().map(|(key, item)| (key.clone(), copy(item)))).into()
        }
        _ => value.downcast().map_or_else(|| value.clone(), Semver::without_private_fields),
    }
}
