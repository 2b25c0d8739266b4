//! Calling a function: Go's rules for its arguments, and the charge for its result.

use super::{Executed, Frame, Place, Slot, eval::Given};
use crate::{
    Args, Call, Error, Failure, Function, Limit, Type, Value,
    call::{BYTES_PER_STEP, ENTRY_SIZE},
    parse::tree::{Operand, Origin, Term},
};

/// A pass over this many items of a list is one step.
const ITEMS_PER_STEP: usize = 16;

/// What an empty string, list or map is taken to occupy.
const HEADER_SIZE: usize = 64;

impl<'t> Frame<'_, 't> {
    pub(super) fn function(
        &mut self,
        dot: &Slot,
        (function, origin): (&'static Function, Origin),
        receiver: Option<&Value>,
        given: Given<'t>,
        caller: Place<'t>,
    ) -> Executed<Slot> {
        self.check_count(function, &given)?;
        if origin == Origin::Builtin && given.len() > 1 && matches!(function.name, "and" | "or") {
            return self.short_circuit(dot, function.name == "or", given);
        }
        let type_at = |position| function.params.get(position).copied().or(function.rest).unwrap_or(Type::Any);
        let mut values = Vec::with_capacity(given.len());
        let mut boxed = 0;
        for (position, operand) in given.args.iter().enumerate() {
            let slot = self.argument(dot, operand, type_at(position))?;
            if slot.boxed && position < u8::BITS as usize {
                boxed |= 1 << position;
            }
            values.push(slot.value);
        }
        if let Some(piped) = given.piped {
            values.push(self.convert(piped.into(), type_at(values.len()))?.value);
        }
        let args = Args { values: &values, receiver, boxed, first: given.args.first() };
        apply(self.call, function, origin, &args).map(Slot::from).map_err(|failure| {
            self.place = caller;
            self.failed(function, failure)
        })
    }

    fn check_count(&self, function: &Function, given: &Given<'_>) -> Executed<()> {
        let (wanted, got) = (function.params.len(), given.len());
        let complaint = match function.rest {
            Some(_) if got < wanted => format!("want at least {wanted} got {}", given.args.len()),
            None if got != wanted => format!("want {wanted} got {got}"),
            _ => return Ok(()),
        };
        Err(self.error(format!("wrong number of args for {}: {complaint}", function.name)))
    }

    /// The first argument whose truth is `stop_at`, or else the last.
    fn short_circuit(&mut self, dot: &Slot, stop_at: bool, given: Given<'t>) -> Executed<Slot> {
        let mut last = Slot::default();
        for operand in given.args {
            last = self.argument(dot, operand, Type::Any)?;
            if last.value.is_true() == stop_at {
                return Ok(last);
            }
        }
        Ok(given.piped.map_or(last, Slot::from))
    }

    fn argument(&mut self, dot: &Slot, operand: &'t Operand, wanted: Type) -> Executed<Slot> {
        self.place = Place::Operand(operand);
        match operand.term {
            Term::Nil if wanted.can_be_nil() => self.step(1).map(|()| wanted.zero().into()),
            Term::Nil => Err(self.error(format!("cannot assign nil to {wanted}"))),
            Term::Bool(_) | Term::Number(_) | Term::String { .. } if wanted != Type::Any => {
                self.step(1)?;
                constant(operand, wanted).map(Slot::from).map_err(|message| self.error(message))
            }
            _ => {
                let slot = self.operand(dot, operand, Given::default(), Place::Operand(operand))?;
                self.convert(slot, wanted)
            }
        }
    }

    /// Go converts nothing but a missing value, to a nil of the wanted type.
    fn convert(&self, slot: Slot, wanted: Type) -> Executed<Slot> {
        let message = match &slot.value {
            value if wanted.accepts(value) => return Ok(slot),
            _ if slot.is_missing() && wanted.can_be_nil() => return Ok(wanted.zero().into()),
            _ if slot.is_missing() => format!("invalid value; expected {wanted}"),
            Value::Nil => format!("wrong type for value; expected {wanted}; got interface {{}}"),
            value => format!("wrong type for value; expected {wanted}; got {}", value.type_name()),
        };
        Err(self.error(message))
    }

    fn failed(&self, function: &Function, failure: Failure) -> Box<Error> {
        let calling = format!("error calling {}: ", function.name);
        match failure {
            Failure::Template(mut inner) => {
                inner.called_from(|| self.error(calling));
                inner
            }
            Failure::Message(_) | Failure::Limit(_) => {
                let mut error = self.error(failure);
                error.message.insert_str(0, &calling);
                error
            }
        }
    }
}

/// A constant as the type of its parameter.
fn constant(operand: &Operand, wanted: Type) -> Result<Value, String> {
    let number = if let Term::Number(number) = &operand.term { Some(number) } else { None };
    let (int, uint) = (number.and_then(|number| number.int), number.and_then(|number| number.uint));
    let (value, name) = match (wanted, &operand.term) {
        (Type::Defined(_, basic), _) => return constant(operand, *basic),
        (Type::Bool, Term::Bool(flag)) => return Ok(Value::Bool(*flag)),
        (Type::String, Term::String { value, .. }) => return Ok(Value::String(value.clone())),
        (Type::Bool, _) => (None, "bool"),
        (Type::String, _) => (None, "string"),
        (Type::Int, _) => (int.map(Value::Int), "integer"),
        (Type::Int64, _) => (int.map(Value::Int64), "integer"),
        (Type::Uint32, _) => (uint.map(|uint| Value::Uint64(uint & u64::from(u32::MAX))), "unsigned integer"),
        (Type::Uint64, _) => (uint.map(Value::Uint64), "unsigned integer"),
        (Type::Float, _) => (number.and_then(|number| number.float).map(Value::Float), "float"),
        _ => return Err(format!("can't handle {operand} for arg of type {wanted}")),
    };
    value.ok_or_else(|| format!("expected {name}; found {operand}"))
}

/// Runs the body, and charges for what every function is assumed to do.
fn apply(call: &mut Call<'_>, function: &Function, origin: Origin, args: &Args<'_>) -> Result<Value, Failure> {
    for value in args.values {
        match value {
            Value::String(bytes) | Value::Bytes(bytes) => call.step(bytes.len() / BYTES_PER_STEP)?,
            // `len` and `index` in a loop over a long list must stay cheap.
            Value::List(items) if origin == Origin::Embedder => call.step(items.len() / ITEMS_PER_STEP)?,
            _ => {}
        }
    }
    let result = (function.body)(call, args);
    let result = call.environment.host.after_call().and(result)?;
    charge(call, &result)?;
    Ok(result)
}

/// Charges for a result that nothing else refers to, and so is new.
fn charge(call: &mut Call<'_>, result: &Value) -> Result<(), Limit> {
    let size = match result {
        Value::String(bytes) | Value::Bytes(bytes) if !bytes.is_shared() => {
            call.check_string(bytes.len())?;
            bytes.len()
        }
        Value::List(items) if !items.is_shared() => {
            call.check_list(items.len())?;
            items.len() * size_of::<Value>()
        }
        // The smallest node of a B-tree has room for several entries.
        Value::Map(map) if !map.is_shared() => (map.len() + 4) * ENTRY_SIZE,
        Value::Opaque(_) => 0,
        _ => return Ok(()),
    };
    call.allocate(HEADER_SIZE + size)
}
