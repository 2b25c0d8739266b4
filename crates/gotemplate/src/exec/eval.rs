//! Evaluating pipelines, operands and fields.

use flatplane_object::gofmt;

use super::{Executed, Frame, Place, Slot};
use crate::{
    Function, MissingKey, Opaque, Type, Value,
    call::BYTES_PER_STEP,
    parse::{
        Number,
        tree::{Operand, Origin, Pipeline, Term},
    },
    value::is_exported,
};

/// The method that every [`Opaque`] with a [`string`](Opaque::string) has.
static STRING: Function =
    Function::new("String", &[], |call, args| Ok(call.display(args.receiver.unwrap_or(&Value::Nil))?.into()));

/// What a command passes to its first operand.
#[derive(Default)]
pub(super) struct Given<'t> {
    pub(super) args: &'t [Operand],
    /// The result of the command before it.
    pub(super) piped: Option<Value>,
}

impl Given<'_> {
    pub(super) fn len(&self) -> usize {
        self.args.len() + usize::from(self.piped.is_some())
    }
}

impl<'t> Frame<'_, 't> {
    pub(super) fn pipeline(&mut self, dot: &Slot, pipeline: &'t Pipeline) -> Executed<Value> {
        self.place = Place::Pipeline(pipeline);
        let mut piped = None;
        for command in &pipeline.commands {
            let given = Given { args: &command.args, piped };
            piped = Some(self.operand(dot, &command.head, given, Place::Command(command))?.value);
        }
        let value = piped.unwrap_or_default();
        for variable in &pipeline.variables {
            if pipeline.assigns {
                *self.variable(variable)? = value.clone().into();
            } else {
                self.variables.push((variable.id, value.clone().into()));
            }
        }
        Ok(value)
    }

    /// Evaluates an operand where any type will do. If it is a function that fails, `caller` is blamed.
    pub(super) fn operand(
        &mut self,
        dot: &Slot,
        operand: &'t Operand,
        given: Given<'t>,
        caller: Place<'t>,
    ) -> Executed<Slot> {
        if !matches!(operand.term, Term::Parenthesized(_)) {
            self.place = Place::Operand(operand);
        }
        self.step(1)?;
        match &operand.term {
            Term::Function(function, origin) => self.function(dot, (function, *origin), None, given, caller),
            Term::Fields(fields) => self.fields(dot, dot.clone(), fields, given, operand),
            Term::Chain(base, fields) => {
                let receiver = self.operand(dot, base, Given::default(), Place::Operand(base))?;
                self.fields(dot, receiver, fields, given, operand)
            }
            Term::Variable(variable, fields) => {
                let slot = self.variable(variable)?.clone();
                if fields.is_empty() && given.len() > 0 {
                    return Err(self.not_a_function(operand));
                }
                self.fields(dot, slot, fields, given, operand)
            }
            _ if given.len() > 0 => Err(self.not_a_function(operand)),
            Term::Parenthesized(pipeline) => self.nested(|frame| frame.pipeline(dot, pipeline)).map(Slot::from),
            Term::Dot => Ok(dot.clone()),
            Term::Nil => Err(self.error("nil is not a command")),
            Term::Bool(flag) => Ok(Value::Bool(*flag).into()),
            Term::String { value, .. } => Ok(Value::String(value.clone()).into()),
            Term::Number(number) => self.number(number).map(Slot::from),
        }
    }

    fn not_a_function(&self, operand: &Operand) -> Box<crate::Error> {
        self.error(format!("can't give argument to non-function {operand}"))
    }

    /// A constant where nothing decides its type.
    fn number(&self, number: &Number) -> Executed<Value> {
        match *number {
            Number { complex: Some((real, imaginary)), .. } => Ok(Value::Complex(real, imaginary)),
            Number { float: Some(float), prefers_float: true, .. } => Ok(Value::Float(float)),
            Number { int: Some(int), .. } => Ok(Value::Int(int)),
            _ => Err(self.error(format!("{} overflows int", number.text))),
        }
    }

    /// Follows a chain of fields. Only the last one is given the arguments.
    fn fields(
        &mut self,
        dot: &Slot,
        mut receiver: Slot,
        names: &[Box<str>],
        given: Given<'t>,
        operand: &'t Operand,
    ) -> Executed<Slot> {
        let Some((last, leading)) = names.split_last() else { return Ok(receiver) };
        for name in leading {
            receiver = self.field(dot, &receiver, name, Given::default(), operand)?;
        }
        self.field(dot, &receiver, last, given, operand)
    }

    fn field(
        &mut self,
        dot: &Slot,
        receiver: &Slot,
        name: &str,
        given: Given<'t>,
        operand: &'t Operand,
    ) -> Executed<Slot> {
        self.step(1 + name.len() / BYTES_PER_STEP)?;
        let type_name = || if receiver.boxed { "interface {}".into() } else { receiver.value.type_name() };
        let message = match &receiver.value {
            Value::Map(map) if let Some(method) = map.method(name) => {
                let callee = (method, Origin::Embedder);
                return self.function(dot, callee, Some(&receiver.value), given, Place::Operand(operand));
            }
            Value::Map(map) => return self.entry(map.get(name), map.element(), name, &given),
            Value::Nil if receiver.boxed => format!("nil pointer evaluating interface {{}}.{name}"),
            Value::Nil if self.call.template.missing_key == MissingKey::Error => {
                format!("nil data; no entry for key {}", gofmt::quote(name))
            }
            Value::Nil => return Ok(Slot::default()),
            Value::Opaque(opaque) if let Some(method) = method(&**opaque, name) => {
                let callee = (method, Origin::Embedder);
                return self.function(dot, callee, Some(&receiver.value), given, Place::Operand(operand));
            }
            Value::Opaque(opaque)
                if let Some(embedded) = &opaque.embedded()
                    && let Value::Opaque(inner) = embedded
                    && let Some(method) = method(&**inner, name) =>
            {
                return self.function(dot, (method, Origin::Embedder), Some(embedded), given, Place::Operand(operand));
            }
            Value::Opaque(opaque) if let Some(entries) = opaque.entries() => {
                self.step(entries.len())?;
                let found = entries.iter().find(|(key, _)| key.as_str().is_some_and(|key| **key == *name.as_bytes()));
                return self.entry(found.map(|(_, item)| item.clone()), Type::Any, name, &given);
            }
            Value::Opaque(opaque)
                if let Some((_, value)) = opaque.fields().into_iter().find(|(known, _)| *known == name) =>
            {
                match given.len() {
                    _ if !is_exported(name) => format!("{name} is an unexported field of struct type {}", type_name()),
                    0 => return Ok(value.into()),
                    _ => format!("{name} has arguments but cannot be invoked as function"),
                }
            }
            _ => format!("can't evaluate field {name} in type {}", type_name()),
        };
        Err(self.error(message))
    }

    /// The outcome of looking `name` up in a map.
    fn entry(&self, found: Option<Value>, element: Type, name: &str, given: &Given<'_>) -> Executed<Slot> {
        match (found, self.call.template.missing_key) {
            _ if given.len() > 0 => Err(self.error(format!("{name} is not a method but has arguments"))),
            (Some(value), _) => Ok(Slot::element(value, element)),
            (None, MissingKey::Invalid) => Ok(Slot::default()),
            (None, MissingKey::Zero) => Ok(Slot::element(element.zero(), element)),
            (None, MissingKey::Error) => Err(self.error(format!("map has no entry for key {}", gofmt::quote(name)))),
        }
    }
}

fn method(opaque: &dyn Opaque, name: &str) -> Option<&'static Function> {
    let listed = opaque.methods().iter().find(|method| method.name == name);
    listed.or_else(|| (name == STRING.name && opaque.string().is_some()).then_some(&STRING))
}
