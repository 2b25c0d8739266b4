//! Functions that a template can call, and the arguments that they get.

use std::borrow::Cow;

use crate::{Call, Failure, List, Map, Opaque, Type, Value, parse::tree::Operand};

/// What a function does. A closure that captures nothing will do.
pub type Body = fn(&mut Call<'_>, &Args<'_>) -> Result<Value, Failure>;

/// A function or a method, with the parameter types of its Go original.
///
/// ```ignore
/// static FUNCTIONS: &[Function] = &[
///     Function::new("upper", &[Type::String], |_, args| Ok(gofmt::to_upper(args.bytes(0)).into())),
///     Function::variadic("list", &[], Type::Any, |_, args| Ok(List::any(args.rest(0).to_vec()).into())),
/// ];
/// ```
///
/// The executor checks the number and the types of the arguments by Go's rules before the body runs. Afterwards it
/// charges the run for the top level of the result, and for one pass over the top level of each string or list
/// argument. The body must use its [`Call`] before doing anything costlier than that. It has about 1 MiB of stack.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// The name that templates use.
    pub name: &'static str,
    pub(crate) params: &'static [Type],
    pub(crate) rest: Option<Type>,
    pub(crate) body: Body,
}

impl Function {
    /// `func name(params)`.
    pub const fn new(name: &'static str, params: &'static [Type], body: Body) -> Self {
        Self { name, params, rest: None, body }
    }

    /// `func name(params, ...rest)`.
    pub const fn variadic(name: &'static str, params: &'static [Type], rest: Type, body: Body) -> Self {
        Self { name, params, rest: Some(rest), body }
    }

    /// The same function under another name.
    pub const fn alias(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// What it does, for another body to call.
    pub const fn body(&self) -> Body {
        self.body
    }
}

/// The arguments of a call, already of the declared types.
///
/// The accessors cannot fail: asked for a type that was not declared at that position, they give its zero value.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    pub(crate) values: &'a [Value],
    pub(crate) receiver: Option<&'a Value>,
    /// A bit for each of the first arguments, set if Go would pass it inside an interface.
    pub(crate) boxed: u8,
    /// The first argument as it was written, unless it was piped.
    pub(crate) first: Option<&'a Operand>,
}

impl<'a> Args<'a> {
    /// Arguments with which one body can call another.
    pub fn new(values: &'a [Value]) -> Self {
        Self { values, receiver: None, boxed: 0, first: None }
    }

    pub(crate) fn is_boxed(&self, position: u32) -> bool {
        self.boxed.unbounded_shr(position) & 1 == 1
    }

    /// Any argument. It is `Nil` past the end.
    pub fn get(&self, position: usize) -> &'a Value {
        self.values.get(position).unwrap_or(&Value::Nil)
    }

    /// The arguments from `position` on.
    pub fn rest(&self, position: usize) -> &'a [Value] {
        self.values.get(position..).unwrap_or_default()
    }

    /// A `string` or a `[]byte`, exactly.
    pub fn bytes(&self, position: usize) -> &'a [u8] {
        match self.get(position) {
            Value::String(bytes) | Value::Bytes(bytes) => bytes,
            _ => &[],
        }
    }

    /// A `string`, with U+FFFD for each invalid byte.
    pub fn text(&self, position: usize) -> Cow<'a, str> {
        flatplane_object::gofmt::to_utf8(self.bytes(position))
    }

    /// An integer of any kind.
    pub fn int(&self, position: usize) -> i64 {
        self.get(position).as_int().unwrap_or_default()
    }

    /// A `float64`.
    pub fn float(&self, position: usize) -> f64 {
        if let Value::Float(number) = self.get(position) { *number } else { 0.0 }
    }

    /// A `bool`.
    pub fn bool(&self, position: usize) -> bool {
        matches!(self.get(position), Value::Bool(true))
    }

    /// A slice. It is a nil slice if the template passed `nil` or a missing value.
    pub fn list(&self, position: usize) -> List {
        self.get(position).as_list().cloned().unwrap_or_else(|| List::nil(Type::Any))
    }

    /// A map, shared with the caller. It is a nil map if the template passed `nil` or a missing value.
    pub fn map(&self, position: usize) -> Map {
        self.get(position).as_map().cloned().unwrap_or_else(|| Map::nil(Type::Any))
    }

    /// A [`Type::Named`] argument. This fails for a nil pointer, as Go would on using it.
    pub fn opaque<T: Opaque>(&self, position: usize) -> Result<&'a T, Failure> {
        self.get(position).downcast().ok_or_else(nil_pointer)
    }

    /// The map whose [method](crate::MapType) is being called.
    pub fn receiving_map(&self) -> Result<&'a Map, Failure> {
        self.receiver.and_then(Value::as_map).ok_or_else(nil_pointer)
    }

    /// The value whose method is being called.
    pub fn receiver<T: Opaque>(&self) -> Result<&'a T, Failure> {
        self.receiver.and_then(Value::downcast).ok_or_else(nil_pointer)
    }
}

fn nil_pointer() -> Failure {
    "runtime error: invalid memory address or nil pointer dereference".into()
}
