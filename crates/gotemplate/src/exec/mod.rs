//! Executing a template's tree.

mod eval;
mod invoke;
mod walk;

use crate::{
    Call, Error, Failure, Stage, Str, Type, Value,
    parse::tree::{Command, Invocation, Operand, Pipeline, Position, Variable},
    template::Definition,
};

/// Looking past this many variables is one step.
const VARIABLES_PER_STEP: usize = 32;

/// What a new segment of stack costs. A loop at the very end of one needs another for each turn.
const STEPS_PER_SEGMENT: usize = 64;

type Executed<T> = Result<T, Box<Error>>;

/// A value, and whether Go's `reflect.Value` for it would have the static type `interface {}`.
///
/// An element of a `map[string]any` or an `[]any` does, until it has passed through a pipeline. That is how Go tells a
/// key that holds nil, whose fields are an error, from a missing key, whose fields are missing too.
#[derive(Clone, Default)]
struct Slot {
    value: Value,
    boxed: bool,
}

impl Slot {
    fn element(value: Value, element: Type) -> Self {
        Self { value, boxed: matches!(element, Type::Any) }
    }

    fn is_missing(&self) -> bool {
        self.value.is_nil() && !self.boxed
    }
}

impl From<Value> for Slot {
    fn from(value: Value) -> Self {
        Self { value, boxed: false }
    }
}

/// The part of the tree that an error is blamed on. As in Go, that is the last one to be entered.
#[derive(Clone, Copy)]
enum Place<'t> {
    Text(Position),
    Invocation(&'t Invocation),
    Pipeline(&'t Pipeline),
    Command(&'t Command),
    Operand(&'t Operand),
}

/// One execution of one template. `template` and `include` each start another.
struct Frame<'f, 't> {
    call: &'f mut Call<'t>,
    out: &'f mut Vec<u8>,
    name: &'t Str,
    definition: &'t Definition,
    /// Variables by id, the innermost last.
    variables: Vec<(usize, Slot)>,
    place: Place<'t>,
}

/// Appends the output of a template to `out`.
pub(crate) fn run<'t>(
    call: &mut Call<'t>,
    out: &mut Vec<u8>,
    name: &'t Str,
    definition: &'t Definition,
    data: Value,
) -> Executed<()> {
    let dot = Slot::from(data);
    let variables = vec![(Variable::ROOT, dot.clone())];
    let place = Place::Text(Position::default());
    Frame { call, out, name, definition, variables, place }.body(&dot, &definition.body).map(|_| ())
}

impl Frame<'_, '_> {
    /// Executes something that lies one level deeper.
    fn nested<T>(&mut self, execute: impl FnOnce(&mut Self) -> Executed<T>) -> Executed<T> {
        self.call.check_depth().map_err(|limit| self.error(limit))?;
        if crate::stack::is_low() {
            self.step(STEPS_PER_SEGMENT)?;
        }
        self.call.depth += 1;
        let result = crate::stack::ensure(|| execute(self));
        self.call.depth -= 1;
        result
    }

    fn step(&mut self, steps: usize) -> Executed<()> {
        self.call.step(steps).map_err(|limit| self.error(limit))
    }

    fn variable(&mut self, variable: &Variable) -> Executed<&mut Slot> {
        let undefined = |frame: &Self| frame.error(format!("undefined variable: {}", variable.name));
        let index = self.variables.iter().rposition(|(id, _)| *id == variable.id).ok_or_else(|| undefined(self))?;
        self.step((self.variables.len() - index) / VARIABLES_PER_STEP)?;
        #[expect(clippy::indexing_slicing, reason = "the index was just found in this list")]
        Ok(&mut self.variables[index].1)
    }

    #[cold]
    fn error(&self, cause: impl Into<Failure>) -> Box<Error> {
        let (position, at) = match self.place {
            Place::Text(position) => (position, "text".into()),
            Place::Invocation(invocation) => (invocation.position, invocation.to_string()),
            Place::Pipeline(pipeline) => (pipeline.position, pipeline.to_string()),
            Place::Command(command) => (command.position, command.to_string()),
            Place::Operand(operand) => (operand.position, operand.to_string()),
        };
        let cause = cause.into();
        let stage = Stage::Execute { template: self.name.to_string(), at };
        let Definition { source_name, source, .. } = self.definition;
        let mut error = Error::new(source_name, source, position, stage, cause.to_string());
        if let Failure::Limit(limit) = cause {
            error.limit = Some(limit);
        }
        error
    }
}
