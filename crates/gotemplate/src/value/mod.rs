//! Go values, as `reflect` sees them.

mod compare;
mod json;
mod list;
mod map;
mod opaque;
mod print;
mod string;
mod types;

use std::{any::Any, borrow::Cow, rc::Rc};

pub use list::List;
pub use map::{Entries, Map, MapType};
pub(crate) use opaque::is_exported;
pub use opaque::{Json, Opaque};
pub use string::Str;
pub use types::Type;

/// A Go value. Cloning is cheap, and a clone of a map is the same map.
///
/// A value can contain itself, or share its parts so that it is vast when written out. Whatever walks a whole value
/// is therefore a method of [`Call`](crate::Call): `display`, `sprintf`, `to_json`, `json_text`, `deep_equal` and,
/// before a walk of your own, `measure`.
#[derive(Clone, Debug, Default)]
pub enum Value {
    /// A nil `interface {}`. A missing value reaches a function as this.
    #[default]
    Nil,
    /// A `bool`.
    Bool(bool),
    /// An `int`, such as a literal or a length.
    Int(i64),
    /// An `int64`, such as a whole number in JSON or the result of sprig's arithmetic.
    Int64(i64),
    /// A `uint8`, such as an element of a string.
    Uint8(u8),
    /// A `uint64`.
    Uint64(u64),
    /// A `float64`.
    Float(f64),
    /// A `complex128`: the real and the imaginary part.
    Complex(f64, f64),
    /// A `string`.
    String(Str),
    /// A `[]byte`.
    Bytes(Str),
    /// Any other slice.
    List(List),
    /// A map with `string` keys.
    Map(Map),
    /// A value of any other type.
    Opaque(Rc<dyn Opaque>),
}

impl Value {
    /// Wraps a value of some other Go type.
    pub fn opaque(value: impl Opaque) -> Self {
        Self::Opaque(Rc::new(value))
    }

    /// The Go type, unless this is `Nil`.
    pub fn type_name(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Uint8(_) => "uint8",
            Self::Uint64(_) => "uint64",
            Self::Float(_) => "float64",
            Self::Complex(..) => "complex128",
            Self::String(_) => "string",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => return format!("[]{}", list.element()).into(),
            Self::Map(map) if let Some(name) = map.type_name() => name,
            Self::Map(map) => return format!("map[string]{}", map.element()).into(),
            Self::Opaque(opaque) => opaque.type_name(),
        })
    }

    /// The name of the `reflect.Kind`, such as `slice`, `map`, `struct`, `ptr` or, for `Nil`, `invalid`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Uint8(_) => "uint8",
            Self::Uint64(_) => "uint64",
            Self::Float(_) => "float64",
            Self::Complex(..) => "complex128",
            Self::String(_) => "string",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Opaque(opaque) => match opaque.underlying() {
                Some(value) => value.kind(),
                None if opaque.entries().is_some() => "map",
                None if opaque.type_name().starts_with('*') => "ptr",
                None => "struct",
            },
        }
    }

    /// Whether `if` takes it for true. Every struct is true.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) | Self::Int64(number) => *number != 0,
            Self::Uint8(number) => *number != 0,
            Self::Uint64(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Complex(real, imaginary) => *real != 0.0 || *imaginary != 0.0,
            Self::String(bytes) | Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Opaque(opaque) => match opaque.underlying() {
                Some(value) => value.is_true(),
                None => opaque.entries().is_none_or(|entries| !entries.is_empty()),
            },
        }
    }

    /// The value without its type's name, for code that goes by kind: a `time.Duration` gives an `int64`.
    pub fn underlying(&self) -> Cow<'_, Self> {
        match self {
            Self::Opaque(opaque) => opaque.underlying().map_or(Cow::Borrowed(self), Cow::Owned),
            _ => Cow::Borrowed(self),
        }
    }

    /// Whether it is `Nil`. A nil map or slice is not.
    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    /// An integer of any kind. A large `uint64` wraps, as in Go's `int64(n)`.
    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Self::Int(number) | Self::Int64(number) => Some(number),
            Self::Uint8(number) => Some(number.into()),
            Self::Uint64(number) => Some(number.cast_signed()),
            _ => None,
        }
    }

    /// A `string`.
    pub fn as_str(&self) -> Option<&Str> {
        if let Self::String(bytes) = self { Some(bytes) } else { None }
    }

    /// A slice other than a `[]byte`.
    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    /// A map with `string` keys.
    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// An opaque value, if it is a `T`.
    pub fn downcast<T: Opaque>(&self) -> Option<&T> {
        let Self::Opaque(opaque) = self else { return None };
        (&**opaque as &dyn Any).downcast_ref()
    }
}

/// Drops values without recursing, since a template can nest them deeper than any stack.
fn dismantle(values: impl Iterator<Item = Value>) {
    let nests = |value: &Value| matches!(value, Value::List(_) | Value::Map(_));
    let mut pending: Vec<_> = values.filter(nests).collect();
    while let Some(mut value) = pending.pop() {
        match &mut value {
            Value::List(list) => pending.extend(list.take_if_last().into_iter().filter(nests)),
            Value::Map(map) => pending.extend(map.take_if_last().into_values().filter(nests)),
            _ => {}
        }
    }
}

macro_rules! from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

// There is none for integers, since `int` and `int64` must not be confused. Bytes become a `string`.
from!(bool => Bool, f64 => Float, List => List, Map => Map);
from!(Str => String, &str => String, String => String, Cow<'_, str> => String, &[u8] => String, Vec<u8> => String);
