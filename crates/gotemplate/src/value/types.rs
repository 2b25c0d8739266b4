//! Go types, for parameters and for the elements of lists and maps.

use std::fmt;

use super::{List, Map, Str, Value};

/// A Go type. It displays as Go writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// `interface {}`.
    Any,
    /// `bool`.
    Bool,
    /// `int`.
    Int,
    /// `int64`.
    Int64,
    /// `uint32`. Only a constant can be passed for one, and it arrives as a [`Value::Uint64`].
    Uint32,
    /// `uint64`.
    Uint64,
    /// `float64`.
    Float,
    /// `string`.
    String,
    /// `[]byte`.
    Bytes,
    /// A slice of these.
    List(&'static Type),
    /// A map from `string` to these.
    Map(&'static Type),
    /// The struct or pointer with this [`type_name`](super::Opaque::type_name). A nil pointer arrives as `Nil`.
    Named(&'static str),
    /// A named basic type, such as `time.Duration`. A constant can be passed for one, and arrives as the basic type.
    Defined(&'static str, &'static Type),
}

impl Type {
    /// `[]interface {}`.
    pub const LIST: Self = Self::List(&Self::Any);
    /// `map[string]interface {}`.
    pub const MAP: Self = Self::Map(&Self::Any);

    /// The zero value. That of a struct is not known, and is given as `Nil`.
    pub fn zero(self) -> Value {
        match self {
            Self::Any | Self::Named(_) => Value::Nil,
            Self::Bool => Value::Bool(false),
            Self::Int => Value::Int(0),
            Self::Int64 => Value::Int64(0),
            Self::Uint32 | Self::Uint64 => Value::Uint64(0),
            Self::Float => Value::Float(0.0),
            Self::String => Value::String(Str::default()),
            Self::Bytes => Value::Bytes(Str::default()),
            Self::List(element) => List::nil(*element).into(),
            Self::Map(element) => Map::nil(*element).into(),
            Self::Defined(_, basic) => basic.zero(),
        }
    }

    /// Whether Go can assign `value` to a variable of this type.
    pub fn accepts(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Any, _)
            | (Self::Bool, Value::Bool(_))
            | (Self::Int, Value::Int(_))
            | (Self::Int64, Value::Int64(_))
            | (Self::Uint64, Value::Uint64(_))
            | (Self::Float, Value::Float(_))
            | (Self::String, Value::String(_))
            | (Self::Bytes, Value::Bytes(_)) => true,
            (Self::List(element), Value::List(list)) => *element == list.element(),
            (Self::Map(element), Value::Map(map)) => *element == map.element(),
            (Self::Named(name) | Self::Defined(name, _), Value::Opaque(opaque)) => name == opaque.type_name(),
            _ => false,
        }
    }

    pub(crate) fn can_be_nil(self) -> bool {
        match self {
            Self::Any | Self::Bytes | Self::List(_) | Self::Map(_) => true,
            Self::Named(name) => name.starts_with('*'),
            _ => false,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "interface {}",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Int64 => "int64",
            Self::Uint32 => "uint32",
            Self::Uint64 => "uint64",
            Self::Float => "float64",
            Self::String => "string",
            Self::Bytes => "[]uint8",
            Self::List(element) => return write!(f, "[]{element}"),
            Self::Map(element) => return write!(f, "map[string]{element}"),
            Self::Named(name) | Self::Defined(name, _) => name,
        })
    }
}
