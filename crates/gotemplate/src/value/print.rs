//! Values as Go's `fmt` prints them.

use std::borrow::Cow;

use flatplane_object::gofmt::{self, Arg, Composite, Label, Shape, TooLong, Visitor};

use super::Value;
use crate::{Call, Limit, limits::MAX_STRING};

/// Printing this many bytes is one step.
const PRINTED_PER_STEP: usize = 32;

impl Call<'_> {
    /// What `%v` prints.
    pub fn display(&mut self, value: &Value) -> Result<Vec<u8>, Limit> {
        match value {
            Value::Int(number) | Value::Int64(number) => Ok(number.to_string().into_bytes()),
            _ => self.sprintf(b"%v", std::slice::from_ref(value)),
        }
    }

    /// `fmt.Sprintf`.
    pub fn sprintf(&mut self, format: &[u8], args: &[Value]) -> Result<Vec<u8>, Limit> {
        let before = self.steps;
        for arg in args {
            self.measure(arg)?;
        }
        // Each `%[n]` can make the printer go over the arguments again.
        let rewinds = format.iter().filter(|byte| **byte == b'[').count();
        self.step((self.steps - before).saturating_mul(rewinds))?;
        self.step(format.len() / 4)?;
        let args: Vec<_> = args.iter().map(arg).collect();
        let printed = gofmt::sprintf_within(MAX_STRING, format, &args).map_err(|TooLong| Limit::String)?;
        self.step(printed.len() / PRINTED_PER_STEP)?;
        Ok(printed)
    }

    /// `fmt.Sprint`: a space goes between two arguments if neither is a string.
    pub fn sprint(&mut self, args: &[Value]) -> Result<Vec<u8>, Limit> {
        let mut format = Vec::new();
        let mut after_string = true;
        for arg in args {
            let is_string = arg.kind() == "string";
            format.extend_from_slice(if is_string || after_string { b"%v" } else { b" %v" });
            after_string = is_string;
        }
        self.sprintf(&format, args)
    }
}

fn arg(value: &Value) -> Arg<'_> {
    match value {
        Value::Nil => Arg::Nil,
        Value::Bool(flag) => Arg::Bool(*flag),
        Value::Int(number) => Arg::Int(*number),
        Value::Int64(number) => Arg::Int64(*number),
        Value::Uint8(number) => Arg::Uint8(*number),
        Value::Uint64(number) => Arg::Uint64(*number),
        Value::Float(number) => Arg::Float(*number),
        Value::Complex(real, imaginary) => Arg::Complex(*real, *imaginary),
        Value::String(bytes) => Arg::String(bytes),
        Value::Bytes(bytes) => Arg::Bytes(bytes),
        Value::List(_) | Value::Map(_) | Value::Opaque(_) => Arg::Composite(value),
    }
}

impl Composite for Value {
    fn type_name(&self) -> Cow<'static, str> {
        Value::type_name(self)
    }

    fn shape(&self) -> Shape {
        match self {
            Self::List(list) if list.is_nil() => Shape::NilSlice,
            Self::List(_) => Shape::Slice,
            Self::Map(map) if map.is_nil() => Shape::NilMap,
            _ => match self.kind() {
                "map" => Shape::Map,
                "struct" | "ptr" => Shape::Struct,
                _ => Shape::Basic,
            },
        }
    }

    fn string(&self) -> Option<String> {
        if let Self::Opaque(opaque) = self { opaque.string() } else { None }
    }

    fn parts(&self, visit: &mut Visitor<'_>) -> Result<(), TooLong> {
        match self {
            Self::List(items) => items.iter().try_for_each(|item| visit(Label::None, arg(item))),
            Self::Map(map) => {
                map.entries().iter().try_for_each(|(key, item)| visit(Label::Key(Arg::String(key)), arg(item)))
            }
            Self::Opaque(opaque) => match (opaque.underlying(), opaque.entries()) {
                (Some(basic), _) => visit(Label::None, arg(&basic)),
                (_, Some(entries)) => entries.iter().try_for_each(|(key, item)| visit(Label::Key(arg(key)), arg(item))),
                _ => opaque.fields().iter().try_for_each(|(name, item)| visit(Label::Field(name), arg(item))),
            },
            basic => visit(Label::None, arg(basic)),
        }
    }
}
