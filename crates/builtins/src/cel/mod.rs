//! Conditions written in CEL, checked and run as cel-go does.

mod check;
mod meter;
mod protocol;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    thread,
};

use cel::{
    Context, ExecutionError, IdedExpr, Value,
    common::ast::{CallExpr, EntryExpr, Expr, ListExpr, LiteralValue},
    parser::Parser,
};
use flatplane_function::State;
use flatplane_object::{Map, Object, goregexp::Pattern};

use self::{check::Type, protocol::Message};
use crate::sdk;

const MAX_LENGTH: usize = 10_000;

/// The parser's frames are large: a source of [`MAX_LENGTH`] can take 20 MiB of stack, ten times an async worker's.
const STACK_SIZE: usize = 64 << 20;

/// What a name in an expression stands for.
#[derive(Clone, Copy)]
pub(crate) enum Variable<'a> {
    /// A value whose type is not known until the expression runs.
    Dyn(&'a serde_json::Value),
    /// A `google.protobuf.Struct`, empty if unset.
    Struct(Option<&'a Map>),
    /// The protocol's `State` message.
    State(&'a State),
}

/// The static types that an expression may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expect {
    Bool,
    BoolOrDyn,
}

/// Why an expression gave no verdict. Each function has its own words for these.
pub(crate) enum Error {
    Syntax(String),
    Types(String),
    /// It has this static type.
    NeverBool(String),
    NotBool,
    /// It failed as it ran. `cause` may quote the variables' values, and `discreet` does not.
    Failed {
        cause: String,
        discreet: String,
    },
}

/// Runs one of function-auto-ready's health checks, over the variable `object`.
pub(crate) fn evaluate(source: &str, object: &Object) -> Result<bool, String> {
    run(source, &[("object", Variable::Dyn(object.as_value()))], Expect::Bool).map_err(|error| match error {
        Error::Syntax(cause) | Error::Types(cause) => format!("failed to compile query: {cause}"),
        Error::NeverBool(_) | Error::NotBool => "celQuery does not return a bool type".to_owned(),
        Error::Failed { cause, discreet } => {
            format!("failed to eval the program: {}", if sdk::is_secret(object) { discreet } else { cause })
        }
    })
}

pub(crate) fn run(source: &str, variables: &[(&str, Variable<'_>)], expect: Expect) -> Result<bool, Error> {
    thread::scope(|scope| {
        let evaluator = thread::Builder::new().stack_size(STACK_SIZE);
        let evaluator = evaluator.spawn_scoped(scope, || run_here(source, variables, expect));
        let outcome = evaluator.map_err(|error| Error::plain(error.to_string()))?.join();
        outcome.unwrap_or_else(|_| Err(Error::plain("the CEL library failed".to_owned())))
    })
}

fn run_here(source: &str, variables: &[(&str, Variable<'_>)], expect: Expect) -> Result<bool, Error> {
    if source.len() > MAX_LENGTH {
        return Err(Error::Syntax(format!("it is longer than {MAX_LENGTH} bytes")));
    }
    let mut expression = Parser::new().parse(source).map_err(|error| Error::Syntax(error.to_string()))?;
    if variables.iter().any(|(_, variable)| matches!(variable, Variable::State(_))) {
        protocol::inline_constants(&mut expression);
    }
    let types = variables.iter().map(|(name, variable)| (*name, variable.r#type())).collect();
    let (found, notes) = check::infer(&expression, types).map_err(Error::Types)?;
    if !(found == Type::Bool || matches!(found, Type::Dyn | Type::Unset) && expect == Expect::BoolOrDyn) {
        return Err(Error::NeverBool(found.to_string()));
    }
    protocol::rewrite_presence_tests(&mut expression, &notes.presence_tests);
    guard_presence_tests(&mut expression, &notes.untyped_tests);

    let mut context = Context::default();
    for (name, variable) in variables.iter().filter(|(name, _)| source.contains(name)) {
        context.add_variable_from_value(*name, variable.value());
    }
    let names = variables.iter().map(|(name, _)| (*name).to_owned()).collect();
    meter::install(&mut expression, &mut context, source.len(), names, &notes.probed).map_err(Error::plain)?;
    match context.resolve(&expression).map_err(|error| Error::at_run_time(&error, source))? {
        Value::Bool(verdict) => Ok(verdict),
        _ => Err(Error::NotBool),
    }
}

impl Variable<'_> {
    fn r#type(self) -> Type {
        match self {
            Self::Dyn(_) => Type::Dyn,
            Self::Struct(_) => Type::by_name(Type::Dyn),
            Self::State(_) => Type::Message(Message::State),
        }
    }

    fn value(self) -> Value {
        match self {
            Self::Dyn(value) => to_cel(value),
            Self::Struct(fields) => {
                by_name(fields.into_iter().flatten().map(|(key, value)| (key.as_str(), to_cel(value))))
            }
            Self::State(state) => protocol::state(state),
        }
    }
}

impl Error {
    /// A failure that quotes nothing.
    fn plain(cause: String) -> Self {
        Self::Failed { discreet: cause.clone(), cause }
    }

    fn at_run_time(error: &ExecutionError, source: &str) -> Self {
        let discreet = match error {
            ExecutionError::NoSuchKey(key) => {
                let cause = format!("no such key: {key}");
                let discreet = if source.contains(key.as_str()) { &cause } else { "no such key" }.to_owned();
                return Self::Failed { cause, discreet };
            }
            ExecutionError::NoSuchOverload(overload) => format!("no such overload: {overload}"),
            ExecutionError::FunctionError { function, .. } if function == meter::COST_LIMIT => error.to_string(),
            ExecutionError::FunctionError { function, .. } => format!("{function} failed on the value it was given"),
            ExecutionError::IndexOutOfBounds(_) => "index out of bounds".to_owned(),
            ExecutionError::DivisionByZero(_) => "division by zero".to_owned(),
            ExecutionError::RemainderByZero(_) => "modulus by zero".to_owned(),
            ExecutionError::Overflow(..) => "overflow".to_owned(),
            ExecutionError::DuplicateKey(_) => "a map has the same key twice".to_owned(),
            _ => "no such overload: a value has the wrong type".to_owned(),
        };
        Self::Failed { cause: error.to_string(), discreet }
    }
}

/// In cel-go null and scalars have no fields, where the cel crate fails. So each of the `tests`, `has(x.f)`, becomes
/// `type(x) in [map, list] ? has(x.f) : false`. One within `x` is left alone, lest the copies multiply.
fn guard_presence_tests(node: &mut IdedExpr, tests: &BTreeSet<u64>) {
    let operand = match &node.expr {
        Expr::Select(select) if select.test && tests.contains(&node.id) => (*select.operand).clone(),
        _ => return operands(node).into_iter().for_each(|operand| guard_presence_tests(operand, tests)),
    };
    let new = |expr| IdedExpr { expr, ..IdedExpr::default() };
    let call = |name: &str, args| new(Expr::Call(CallExpr { func_name: name.to_owned(), target: None, args }));
    let containers = ListExpr::new(["map", "list"].map(|name| new(Expr::Ident(name.to_owned()))).into());
    let has_fields = call("@in", vec![call("type", vec![operand]), new(Expr::List(containers))]);
    let no = new(Expr::Literal(LiteralValue::Boolean(false.into())));
    *node = call("_?_:_", vec![has_fields, std::mem::take(node), no]);
}

/// CEL's `matches`, with Go's regular expressions.
fn matches(text: Arc<String>, pattern: Arc<String>) -> Result<bool, ExecutionError> {
    let regex = Pattern::parse(&pattern).and_then(|pattern| pattern.compile());
    regex.map(|regex| regex.is_match(&text)).map_err(|error| ExecutionError::function_error("matches", error))
}

/// Every number is a double, as it is for the real function.
fn to_cel(value: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => number.as_f64().map_or(Value::Null, Value::Float),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Json::Object(fields) => by_name(fields.iter().map(|(key, value)| (key.as_str(), to_cel(value)))),
    }
}

fn by_name<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    entries.into_iter().map(|(key, value)| (key.into(), value)).collect::<HashMap<String, _>>().into()
}

/// The expressions directly under `node`.
fn operands(node: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut node.expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        // The other parts of a loop are the macro's own.
        Expr::Comprehension(comprehension) => vec![&mut comprehension.iter_range, &mut comprehension.loop_step],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let entries = map.entries.iter_mut().filter_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => Some([&mut entry.key, &mut entry.value]),
                EntryExpr::StructField(_) => None,
            });
            entries.flatten().collect()
        }
        Expr::Select(select) => vec![&mut select.operand],
        _ => Vec::new(),
    }
}
