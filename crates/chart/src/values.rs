//! Helm's rules for laying given values over a chart's defaults.
//!
//! The maps are shared as Go's are, because charts can tell: below its second level, `global` is one map for a parent
//! and all its subcharts. A map is only ever put at the depth in `global` that it came from, so no cycle arises.

use flatplane_gotemplate::{List, Map, Value};
use serde_json::Value as Json;

use crate::{Error, dependencies::Instance};

const GLOBAL: &str = "global";

/// What a null does where two layers meet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nulls {
    Delete,
    /// It stays, to delete from a layer further down.
    Keep,
}

/// As Helm reads YAML: every number is a float.
pub(crate) fn from_json(json: &Json) -> Value {
    Value::from_json_with(json, &|number| number.as_f64().unwrap_or(f64::NAN).into())
}

/// A copy that shares no map.
pub(crate) fn copy(map: &Map) -> Map {
    fn value(original: &Value) -> Value {
        match original {
            Value::Map(map) => copy(map).into(),
            Value::List(items) => List::any(items.iter().map(value)).into(),
            scalar => scalar.clone(),
        }
    }
    Map::any(map.entries().iter().map(|(key, item)| (key.clone(), value(item))))
}

/// What lies at a path with dots.
pub(crate) fn at(map: &Map, path: &str) -> Option<Value> {
    path.split('.').try_fold(Value::from(map.clone()), |value, key| value.as_map()?.get(key))
}

/// The values of `chart` and its subcharts.
pub(crate) fn coalesce(chart: &Instance<'_>, given: &Map, nulls: Nulls) -> Result<Map, Error> {
    let values = copy(given);
    fill(chart, &values, nulls).map(|()| values)
}

fn fill(chart: &Instance<'_>, values: &Map, nulls: Nulls) -> Result<(), Error> {
    for (key, default) in copy(&chart.defaults).entries().iter() {
        let is_subchart = chart.subcharts.iter().any(|subchart| subchart.name.as_bytes() == &**key);
        match (values.get(key), default) {
            (Some(Value::Nil), _) if nulls == Nulls::Delete => _ = values.remove(key),
            (Some(Value::Map(given)), Value::Map(default)) => {
                let nulls = if is_subchart { Nulls::Keep } else { nulls };
                if nulls == Nulls::Delete {
                    drop_nulls(default);
                }
                underlay(&given, default, nulls);
            }
            (Some(_), _) => {}
            (None, Value::Nil) if nulls == Nulls::Delete => {}
            (None, _) => {
                if let (Value::Map(default), Nulls::Delete) = (default, nulls) {
                    drop_nulls(default);
                }
                values.insert(key.clone(), default.clone());
            }
        }
    }
    for subchart in &chart.subcharts {
        let name = subchart.name.as_str();
        let own = table(values, name).ok_or_else(|| {
            Error::Input(format!("the value {name:?} must be a map, since it is a subchart's values"))
        })?;
        values.insert(name, own.clone().into());
        pass_globals(values, &own);
        fill(subchart, &own, nulls)?;
    }
    Ok(())
}

/// The map under `key`, or a new one if there is no such key.
fn table(parent: &Map, key: &str) -> Option<Map> {
    parent.get(key).map_or(Some(Map::empty()), |value| value.as_map().cloned())
}

fn pass_globals(parent: &Map, child: &Map) {
    let (Some(from), Some(to)) = (table(parent, GLOBAL), table(child, GLOBAL)) else { return };
    for (key, value) in from.entries().iter() {
        match (value, to.get(key)) {
            (Value::Map(map), own @ (None | Some(Value::Map(_)))) => {
                let shallow = Map::any(map.entries().iter().map(|(key, item)| (key.clone(), item.clone())));
                if let Some(Value::Map(own)) = own {
                    underlay(&shallow, &own, Nulls::Keep);
                }
                to.insert(key.clone(), shallow.into());
            }
            // Where only one side is a map, the subchart's stands.
            (Value::Map(_), _) | (_, Some(Value::Map(_))) => {}
            _ => to.insert(key.clone(), value.clone()),
        }
    }
    child.insert(GLOBAL, to.into());
}

/// Gives `upper` whatever it lacks and `lower` has.
pub(crate) fn underlay(upper: &Map, lower: &Map, nulls: Nulls) {
    for (key, below) in lower.entries().iter() {
        match (upper.get(key), below) {
            (None, _) => upper.insert(key.clone(), below.clone()),
            (Some(Value::Nil), _) if nulls == Nulls::Delete && !below.is_nil() => _ = upper.remove(key),
            (Some(Value::Map(above)), Value::Map(below)) => underlay(&above, below, nulls),
            _ => {}
        }
    }
}

fn drop_nulls(map: &Map) {
    for (key, value) in map.entries().iter() {
        match value {
            Value::Nil => _ = map.remove(key),
            Value::Map(inner) => drop_nulls(inner),
            _ => {}
        }
    }
}
