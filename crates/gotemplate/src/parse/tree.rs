//! What a template is parsed into. Expressions display as they do in Go's errors.

use std::fmt::{self, Display};

use flatplane_object::gofmt;

use super::Number;
use crate::{Function, Str};

/// A place in the source, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    /// Where the thing begins.
    pub(crate) start: usize,
    /// Where Go says that it is: `.a.b` is at `.b`, and an unclosed `if` at the end of the source.
    pub(crate) reported: usize,
}

impl From<usize> for Position {
    fn from(start: usize) -> Self {
        Self { start, reported: start }
    }
}

pub(crate) enum Node {
    Text(Position, Box<str>),
    Action(Pipeline),
    /// An `if` or a `with`, and each `else if` or `else with` that follows it.
    Choice {
        sets_dot: bool,
        branches: Vec<Branch>,
        otherwise: Vec<Node>,
    },
    Range {
        branch: Branch,
        otherwise: Vec<Node>,
    },
    Invoke(Invocation),
    Break,
    Continue,
}

pub(crate) struct Branch {
    pub(crate) pipeline: Pipeline,
    pub(crate) body: Vec<Node>,
}

/// A `template`, or the place of a `block`.
pub(crate) struct Invocation {
    pub(crate) position: Position,
    pub(crate) name: Str,
    pub(crate) pipeline: Option<Pipeline>,
}

pub(crate) struct Pipeline {
    pub(crate) position: Position,
    pub(crate) variables: Vec<Variable>,
    /// The variables are assigned to, not declared.
    pub(crate) assigns: bool,
    pub(crate) commands: Vec<Command>,
}

pub(crate) struct Command {
    pub(crate) position: Position,
    pub(crate) head: Operand,
    pub(crate) args: Vec<Operand>,
}

pub(crate) struct Operand {
    pub(crate) position: Position,
    pub(crate) term: Term,
}

pub(crate) enum Term {
    Dot,
    Nil,
    Bool(bool),
    Number(Box<Number>),
    String {
        quoted: Box<str>,
        value: Str,
    },
    /// Fields of dot.
    Fields(Vec<Box<str>>),
    /// A variable, and perhaps fields of it.
    Variable(Variable, Vec<Box<str>>),
    Function(&'static Function, Origin),
    Parenthesized(Box<Pipeline>),
    /// Fields of a function's result or of a parenthesized pipeline.
    Chain(Box<Operand>, Vec<Box<str>>),
}

/// Whose function it is. Go's `and`, `or` and `call` are known by their names only if no table hides them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Builtin,
    Embedder,
}

pub(crate) struct Variable {
    /// The same for every variable of this name.
    pub(crate) id: usize,
    pub(crate) name: Box<str>,
}

impl Variable {
    /// The id of `$`.
    pub(crate) const ROOT: usize = 0;
}

impl Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{{template {}", gofmt::quote(&self.name))?;
        self.pipeline.iter().try_for_each(|pipeline| write!(f, " {pipeline}"))?;
        f.write_str("}}")
    }
}

impl Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.variables.is_empty() {
            join(f, self.variables.iter().map(|variable| &variable.name), ", ")?;
            f.write_str(if self.assigns { " = " } else { " := " })?;
        }
        crate::stack::ensure(|| join(f, &self.commands, " | "))
    }
}

impl Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        join(f, std::iter::once(&self.head).chain(&self.args).map(Enclosed), " ")
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = match &self.term {
            Term::Dot => return f.write_str("."),
            Term::Nil => return f.write_str("nil"),
            Term::Bool(flag) => return flag.fmt(f),
            Term::Number(number) => return f.write_str(&number.text),
            Term::String { quoted, .. } => return f.write_str(quoted),
            Term::Function(function, _) => return f.write_str(function.name),
            Term::Parenthesized(pipeline) => return pipeline.fmt(f),
            Term::Fields(fields) => fields,
            Term::Variable(variable, fields) => f.write_str(&variable.name).map(|()| fields)?,
            Term::Chain(base, fields) => Enclosed(base).fmt(f).map(|()| fields)?,
        };
        fields.iter().try_for_each(|field| write!(f, ".{field}"))
    }
}

/// An operand with its parentheses, if it has any.
struct Enclosed<'t>(&'t Operand);

impl Display for Enclosed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Term::Parenthesized(pipeline) = &self.0.term { write!(f, "({pipeline})") } else { self.0.fmt(f) }
    }
}

fn join(f: &mut fmt::Formatter<'_>, items: impl IntoIterator<Item = impl Display>, between: &str) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(position, item)| {
        f.write_str(if position > 0 { between } else { "" })?;
        item.fmt(f)
    })
}
