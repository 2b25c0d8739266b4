//! Go's `reflect.DeepEqual`.

use super::Value;
use crate::{Call, Limit, call::BYTES_PER_STEP, limits::MAX_VALUE_DEPTH};

impl Call<'_> {
    /// `reflect.DeepEqual`: types count, so `int` 1 is not `int64` 1 and a nil slice is not an empty one.
    pub fn deep_equal(&mut self, left: &Value, right: &Value) -> Result<bool, Limit> {
        self.equal_at(left, right, 0)
    }

    fn equal_at(&mut self, left: &Value, right: &Value, depth: usize) -> Result<bool, Limit> {
        if depth > MAX_VALUE_DEPTH {
            return Err(Limit::ValueDepth);
        }
        self.step(1)?;
        Ok(match (left, right) {
            (Value::Nil, Value::Nil) => true,
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Int(a), Value::Int(b)) | (Value::Int64(a), Value::Int64(b)) => a == b,
            (Value::Uint8(a), Value::Uint8(b)) => a == b,
            (Value::Uint64(a), Value::Uint64(b)) => a == b,
            (Value::Float(a), Value::Float(b)) => a == b,
            (Value::Complex(a, i), Value::Complex(b, j)) => (a, i) == (b, j),
            (Value::String(a), Value::String(b)) | (Value::Bytes(a), Value::Bytes(b)) => self.same_bytes(a, b)?,
            (Value::List(a), Value::List(b)) => {
                (a.element(), a.is_nil(), a.len()) == (b.element(), b.is_nil(), b.len())
                    && self.all_equal(a.iter().zip(b.iter()), depth)?
            }
            (Value::Map(a), Value::Map(b)) if a.is_same(b) => true,
            (Value::Map(a), Value::Map(b)) => {
                if (a.element(), a.is_nil(), a.len()) != (b.element(), b.is_nil(), b.len()) {
                    return Ok(false);
                }
                for ((a_key, a), (b_key, b)) in a.entries().iter().zip(b.entries().iter()) {
                    if !(self.same_bytes(a_key, b_key)? && self.equal_at(a, b, depth + 1)?) {
                        return Ok(false);
                    }
                }
                true
            }
            (Value::Opaque(a), Value::Opaque(b)) if a.type_name() == b.type_name() => {
                let [a, b] = [a, b].map(|opaque| {
                    let entries = opaque.entries().unwrap_or_default().iter().cloned().flat_map(<[Value; 2]>::from);
                    let fields = opaque.fields().into_iter().map(|(_, value)| value);
                    let rest = opaque.underlying().into_iter().chain(opaque.string().map(Value::from));
                    entries.chain(fields).chain(rest).collect::<Vec<_>>()
                });
                self.step(a.len() + b.len())?;
                a.len() == b.len() && self.all_equal(a.iter().zip(&b), depth)?
            }
            _ => false,
        })
    }

    fn same_bytes(&mut self, left: &[u8], right: &[u8]) -> Result<bool, Limit> {
        self.step(left.len().min(right.len()) / BYTES_PER_STEP)?;
        Ok(left == right)
    }

    fn all_equal<'v>(
        &mut self,
        pairs: impl Iterator<Item = (&'v Value, &'v Value)>,
        depth: usize,
    ) -> Result<bool, Limit> {
        for (left, right) in pairs {
            if !self.equal_at(left, right, depth + 1)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
