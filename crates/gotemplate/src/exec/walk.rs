//! Executing text, actions and control structures.

use flatplane_object::gofmt;

use super::{Executed, Frame, Place, Slot, run};
use crate::{
    Value,
    call::BYTES_PER_STEP,
    parse::tree::{Branch, Invocation, Node},
};

/// How a body ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Finished,
    Break,
    Continue,
}

impl<'t> Frame<'_, 't> {
    pub(super) fn body(&mut self, dot: &Slot, body: &'t [Node]) -> Executed<Flow> {
        self.nested(|frame| {
            for node in body {
                match frame.node(dot, node)? {
                    Flow::Finished => {}
                    jump => return Ok(jump),
                }
            }
            Ok(Flow::Finished)
        })
    }

    fn node(&mut self, dot: &Slot, node: &'t Node) -> Executed<Flow> {
        match node {
            Node::Text(position, text) => {
                self.place = Place::Text(*position);
                self.step(1)?;
                self.write(text.as_bytes())?;
            }
            Node::Action(pipeline) => {
                let value = self.pipeline(dot, pipeline)?;
                if pipeline.variables.is_empty() {
                    self.place = Place::Pipeline(pipeline);
                    self.print(&value)?;
                }
            }
            Node::Invoke(invocation) => self.invoke(dot, invocation)?,
            Node::Choice { sets_dot, branches, otherwise } => {
                return self.scoped(|frame| frame.choose(dot, *sets_dot, branches, otherwise));
            }
            Node::Range { branch, otherwise } => return self.scoped(|frame| frame.range(dot, branch, otherwise)),
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Finished)
    }

    fn scoped(&mut self, execute: impl FnOnce(&mut Self) -> Executed<Flow>) -> Executed<Flow> {
        let mark = self.variables.len();
        let flow = execute(self);
        self.variables.truncate(mark);
        flow
    }

    fn print(&mut self, value: &Value) -> Executed<()> {
        match value {
            Value::Nil => self.write(self.call.no_value.as_bytes()),
            Value::String(bytes) => self.write(bytes),
            _ => self.display(value).and_then(|bytes| self.write(&bytes)),
        }
    }

    fn display(&mut self, value: &Value) -> Executed<Vec<u8>> {
        self.call.display(value).map_err(|limit| self.error(limit))
    }

    /// Output counts as allocated, since every `include` that is under way has a buffer of its own.
    fn write(&mut self, bytes: &[u8]) -> Executed<()> {
        let fits = self.call.check_string(self.out.len() + bytes.len());
        fits.and_then(|()| self.call.allocate(bytes.len())).map_err(|limit| self.error(limit))?;
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    fn invoke(&mut self, dot: &Slot, invocation: &'t Invocation) -> Executed<()> {
        self.place = Place::Invocation(invocation);
        self.step(1 + invocation.name.len() / BYTES_PER_STEP)?;
        let Some((name, body)) = self.call.find(&invocation.name) else {
            return Err(self.error(format!("template {} not defined", gofmt::quote(&invocation.name))));
        };
        let data = invocation.pipeline.as_ref().map(|pipeline| self.pipeline(dot, pipeline)).transpose()?;
        self.place = Place::Invocation(invocation);
        self.call.check_depth().map_err(|limit| self.error(limit))?;
        run(self.call, self.out, name, body, data.unwrap_or_default())
    }

    fn choose(&mut self, dot: &Slot, sets_dot: bool, branches: &'t [Branch], otherwise: &'t [Node]) -> Executed<Flow> {
        for Branch { pipeline, body } in branches {
            let value = self.pipeline(dot, pipeline)?;
            if value.is_true() {
                return if sets_dot { self.body(&value.into(), body) } else { self.body(dot, body) };
            }
        }
        self.body(dot, otherwise)
    }

    fn range(&mut self, dot: &Slot, branch: &'t Branch, otherwise: &'t [Node]) -> Executed<Flow> {
        let value = self.pipeline(dot, &branch.pipeline)?;
        let basic = value.underlying();
        let indexes = (0..).map(|index| Slot::from(Value::Int(index)));
        let ran = match &*basic {
            Value::Nil => false,
            Value::List(list) => {
                self.repeat(branch, indexes.zip(list.iter().map(|item| Slot::element(item.clone(), list.element()))))?
            }
            Value::Bytes(bytes) => {
                self.repeat(branch, indexes.zip(bytes.iter().map(|byte| Value::Uint8(*byte).into())))?
            }
            Value::Map(map) => {
                // This pays for the copy that is made if the body changes the map.
                self.step(map.len())?;
                let entries = map.entries();
                let slots = entries
                    .iter()
                    .map(|(key, item)| (Value::String(key.clone()).into(), Slot::element(item.clone(), map.element())));
                self.repeat(branch, slots)?
            }
            Value::Opaque(opaque) if let Some(entries) = opaque.entries() => {
                let boxed = |value: &Value| Slot { value: value.clone(), boxed: true };
                self.repeat(branch, entries.iter().map(|(key, item)| (boxed(key), boxed(item))))?
            }
            Value::Int(_) | Value::Int64(_) | Value::Uint8(_) | Value::Uint64(_)
                if branch.pipeline.variables.len() > 1 =>
            {
                let shown = self.display(&value)?;
                return Err(
                    self.error(format!("can't use {} to iterate over more than one variable", gofmt::to_utf8(&shown)))
                );
            }
            Value::Int(count) => self.count(branch, (0..*count).map(Value::Int))?,
            Value::Int64(count) => self.count(branch, (0..*count).map(Value::Int64))?,
            Value::Uint8(count) => self.count(branch, (0..*count).map(Value::Uint8))?,
            Value::Uint64(count) => self.count(branch, (0..*count).map(Value::Uint64))?,
            // Go prints the value, but it may be a secret.
            _ => return Err(self.error(format!("range can't iterate over a value of type {}", value.type_name()))),
        };
        // In the `else`, a `continue` reaches the loop around this one, but a `break` does not.
        Ok(if !ran && self.body(dot, otherwise)? == Flow::Continue { Flow::Continue } else { Flow::Finished })
    }

    fn count(&mut self, branch: &'t Branch, numbers: impl Iterator<Item = Value>) -> Executed<bool> {
        self.repeat(branch, numbers.map(|number| (Slot::default(), number.into())))
    }

    /// Executes the body for each key and element, and says whether there was any.
    fn repeat(&mut self, branch: &'t Branch, items: impl Iterator<Item = (Slot, Slot)>) -> Executed<bool> {
        let Branch { pipeline, body } = branch;
        let mut ran = false;
        for (key, element) in items {
            ran = true;
            self.place = Place::Pipeline(pipeline);
            self.step(1)?;
            for (variable, slot) in pipeline.variables.iter().rev().zip([&element, &key]).rev() {
                *self.variable(variable)? = slot.clone();
            }
            if self.scoped(|frame| frame.body(&element, body))? == Flow::Break {
                break;
            }
        }
        Ok(ran)
    }
}
