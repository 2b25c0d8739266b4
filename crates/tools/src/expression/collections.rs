//! Kubernetes' functions of lists, sets and patterns.

use std::{cmp::Ordering, collections::HashMap};

use cel::{
    Value::{self, Bool, Int, List, Map, String as Text},
    objects::{Key, OptionalValue},
};

use super::{Answer, Library, values::optional};
use crate::formats;

pub(super) const LIBRARY: Library = Library {
    names: &[
        "_fromPairs",
        "_pairs",
        "find",
        "findAll",
        "first",
        "indexOf",
        "isSorted",
        "last",
        "lastIndexOf",
        "matches",
        "max",
        "min",
        "optional.unwrap",
        "sets.contains",
        "sets.equivalent",
        "sets.intersects",
        "sum",
        "unwrapOpt",
    ],
    call,
};

fn call(name: &str, arguments: &[Value]) -> Answer {
    let covers = |all: &[Value], some: &[Value]| some.iter().all(|item| all.contains(item));
    let index = |found: Option<usize>| Int(found.map_or(-1, |at| at as i64));
    Some(Ok(match (name, arguments) {
        ("isSorted", [List(items)]) => Bool(items.is_sorted()),
        ("sum", [List(items)]) => {
            let Some((first, rest)) = items.split_first() else { return Some(Ok(Int(0))) };
            let sum = rest.iter().cloned().try_fold(first.clone(), |sum, item| sum + item);
            return Some(sum.map_err(|_| "the items cannot be added".to_owned()));
        }
        ("min" | "max", [List(items)]) => {
            let better = if name == "min" { Ordering::Less } else { Ordering::Greater };
            let best =
                items.iter().reduce(|best, item| if item.partial_cmp(best) == Some(better) { item } else { best });
            return Some(best.cloned().ok_or_else(|| "the list is empty".to_owned()));
        }
        ("first", [List(items)]) => optional(items.first().cloned()),
        ("last", [List(items)]) => optional(items.last().cloned()),
        ("optional.unwrap" | "unwrapOpt", [List(items)]) => {
            let inner = |item: &Value| match item {
                Value::Opaque(opaque) => opaque.downcast_ref::<OptionalValue>()?.value().cloned(),
                _ => None,
            };
            items.iter().filter_map(inner).collect::<Vec<_>>().into()
        }
        ("indexOf", [List(items), wanted]) => index(items.iter().position(|item| item == wanted)),
        ("lastIndexOf", [List(items), wanted]) => index(items.iter().rposition(|item| item == wanted)),
        ("indexOf" | "lastIndexOf", [Text(text), Text(part), rest @ ..]) => {
            let (text, part): (Vec<char>, Vec<char>) = (text.chars().collect(), part.chars().collect());
            let from = match rest {
                [] => None,
                [Int(from)] if (0..=text.len() as i64).contains(from) => Some(*from as usize),
                [Int(_)] => return Some(Err("index out of range".to_owned())),
                _ => return None,
            };
            let starts = |at: &usize| text.get(*at..).is_some_and(|rest| rest.starts_with(&part));
            index(match name {
                "indexOf" => (from.unwrap_or(0)..=text.len()).find(starts),
                _ => (0..=from.unwrap_or(text.len())).rfind(starts),
            })
        }
        ("sets.contains", [List(all), List(some)]) => Bool(covers(all, some)),
        ("sets.equivalent", [List(one), List(other)]) => Bool(covers(one, other) && covers(other, one)),
        ("sets.intersects", [List(one), List(other)]) => Bool(one.iter().any(|item| other.contains(item))),
        ("matches" | "find" | "findAll", [Text(text), Text(pattern), rest @ ..]) => {
            let regex = match formats::regex(pattern) {
                Ok(regex) => regex,
                Err(why) => return Some(Err(why)),
            };
            let mut found = regex.find_iter(text).map(|found| Value::from(found.as_str()));
            match (name, rest) {
                ("matches", []) => Bool(found.next().is_some()),
                ("find", []) => found.next().unwrap_or_else(|| "".into()),
                ("findAll", []) => found.collect::<Vec<_>>().into(),
                ("findAll", [Int(most)]) => {
                    found.take((*most).try_into().unwrap_or(usize::MAX)).collect::<Vec<_>>().into()
                }
                _ => return None,
            }
        }
        // What the macros with two variables are written with.
        ("_pairs", [List(items)]) => pairs((0..).map(Int).zip(items.iter())),
        ("_pairs", [Map(map)]) => pairs(map.map.iter().map(|(key, value)| (key.into(), value))),
        ("_fromPairs", [List(pairs)]) => {
            let entry = |pair: &Value| -> Option<(Key, Value)> {
                let List(pair) = pair else { return None };
                Some((pair.first()?.clone().try_into().ok()?, pair.last()?.clone()))
            };
            pairs.iter().map(entry).collect::<Option<HashMap<_, _>>>()?.into()
        }
        _ => return None,
    }))
}

fn pairs<'a>(entries: impl Iterator<Item = (Value, &'a Value)>) -> Value {
    entries.map(|(key, value)| Value::from(vec![key, value.clone()])).collect::<Vec<_>>().into()
}
