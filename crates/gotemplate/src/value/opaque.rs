//! Values of Go types that this crate does not know.

use std::{any::Any, fmt};

use super::Value;
use crate::Function;

/// An immutable Go value of a named type. It is one of:
///
/// - a struct such as `time.Time`, or a pointer to one such as `*semver.Version`, with [`fields`](Self::fields);
/// - a named basic type such as `time.Duration` or `v1.ConditionStatus`, with an [`underlying`](Self::underlying);
/// - a `map[interface {}]interface {}`, with [`entries`](Self::entries).
pub trait Opaque: Any + fmt::Debug {
    /// What `%T` prints. That of a pointer starts with `*`.
    fn type_name(&self) -> &'static str;

    /// A struct's fields, in order. `%v` prints all of them; a template can read those that start with a capital.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// The methods, whose bodies find `self` in [`Args::receiver`](crate::Args::receiver). `String` need not be
    /// listed.
    fn methods(&self) -> &'static [Function] {
        &[]
    }

    /// The struct's embedded field, whose methods it has too.
    fn embedded(&self) -> Option<Value> {
        None
    }

    /// What the `String` method returns, if there is one.
    fn string(&self) -> Option<String> {
        None
    }

    /// The basic value of a named basic type. Comparisons and `if` go by it.
    fn underlying(&self) -> Option<Value> {
        None
    }

    /// The entries of a map whose keys are not all strings, in the order in which `range` visits them.
    fn entries(&self) -> Option<&[(Value, Value)]> {
        None
    }

    /// What `json.Marshal` makes of it.
    fn json(&self) -> Json {
        match self.underlying() {
            Some(value) => Json::Value(value),
            None if self.entries().is_some() => Json::Unsupported,
            None => Json::Struct(self.fields().into_iter().filter(|(name, _)| is_exported(name)).collect()),
        }
    }
}

/// The JSON form of an [`Opaque`].
#[derive(Clone, Debug)]
pub enum Json {
    /// The same as that of this value.
    Value(Value),
    /// An object with these keys, in this order.
    Struct(Vec<(&'static str, Value)>),
    /// It has none.
    Unsupported,
}

pub(crate) fn is_exported(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}
