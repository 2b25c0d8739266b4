//! CEL with Kubernetes' library, for the rules of schemas and the assertions of tests.
//!
//! Types are not checked beforehand. What the library lacks shows when an expression reaches it.

mod collections;
mod names;
mod network;
mod ordered;
mod rewrite;
mod values;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use cel::{Context, Env, ExecutionError, IdedExpr, Value, common::ast::Expr, extensions, extractors::Arguments};

pub(crate) use self::values::{from_json, optional, to_json};
use crate::Error;

const MAX_LENGTH: usize = 10_000;
/// How many items the loops of one evaluation may visit. The API server's limit on cost allows no more.
const MAX_TURNS: usize = 1_000_000;
/// The parser's frames are large: a source of [`MAX_LENGTH`] can take 20 MiB of stack.
const STACK_SIZE: usize = 64 << 20;

/// A part of the library: the names of its functions, and what answers them. A method's target is its first argument.
struct Library {
    names: &'static [&'static str],
    call: fn(&str, &[Value]) -> Answer,
}

/// `None` if the function takes no such arguments.
type Answer = Option<Result<Value, String>>;

const LIBRARIES: [Library; 4] = [collections::LIBRARY, names::LIBRARY, network::LIBRARY, ordered::LIBRARY];

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    /// It fails on these values, as it would in the API server.
    #[error("{0}")]
    Failed(String),
    /// It is malformed, or needs something that we lack.
    #[error("{0}")]
    Unsupported(String),
}

/// A parsed expression.
#[derive(Clone)]
pub(crate) struct Expression(IdedExpr);

/// Parses and runs expressions. It exists only on a thread whose stack is large enough.
pub(crate) struct Evaluator {
    env: Arc<Env>,
    root: Context<'static, 'static>,
    turns: Arc<AtomicUsize>,
}

/// Lends `work` an evaluator.
pub(crate) fn with_evaluator<T: Send>(work: impl FnOnce(&Evaluator) -> T + Send) -> Result<T, Error> {
    let failed = |why: String| Error(format!("cannot evaluate CEL: {why}"));
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_SIZE);
        let thread = thread.spawn_scoped(scope, || Evaluator::new().map(|evaluator| work(&evaluator)));
        let outcome = thread.map_err(|error| failed(error.to_string()))?.join();
        outcome.map_err(|_| failed("its thread failed".to_owned()))?.map_err(|error| failed(error.to_string()))
    })
}

impl Evaluator {
    fn new() -> Result<Self, cel::DeclarationError> {
        let mut env = Env::stdlib().with_optional_support(true);
        env.add_extension(extensions::strings)?;
        env.add_extension(extensions::lists)?;
        let (env, turns) = (Arc::new(env), Arc::new(AtomicUsize::new(0)));
        let mut root = Context::with_env(env.clone());
        root.add_function(rewrite::CALL, call)?;
        let spent = turns.clone();
        root.add_function(rewrite::LOOP, move |range: Value| {
            let count = match &range {
                Value::List(items) => items.len(),
                Value::Map(map) => map.map.len(),
                _ => 0,
            };
            let is_allowed = spent.fetch_add(count, Ordering::Relaxed) + count <= MAX_TURNS;
            if is_allowed { Ok(range) } else { Err(ExecutionError::function_error(rewrite::LOOP, "too many turns")) }
        })?;
        Ok(Self { env, root, turns })
    }

    pub(crate) fn parse(&self, source: &str) -> Result<Expression, Fault> {
        if source.len() > MAX_LENGTH {
            return Err(Fault::Unsupported(format!("it is longer than {MAX_LENGTH} bytes")));
        }
        let mut tree = guarded(|| self.env.parser().parse(source))?.map_err(|errors| {
            let first = errors.errors.first().map(|error| format!("{}:{}: {}", error.pos.0, error.pos.1, error.msg));
            Fault::Unsupported(format!("it is not CEL: {}", first.unwrap_or_default()))
        })?;
        rewrite::rewrite(&mut tree, &self.env);
        Ok(Expression(tree))
    }

    pub(crate) fn run(&self, expression: &Expression, variables: &[(&str, Value)]) -> Result<Value, Fault> {
        self.turns.store(0, Ordering::Relaxed);
        let outcome = guarded(|| {
            let mut scope = self.root.new_inner_scope();
            variables.iter().for_each(|(name, value)| scope.add_variable_from_value(*name, value.clone()));
            scope.resolve(&expression.0)
        })?;
        if self.turns.load(Ordering::Relaxed) > MAX_TURNS {
            return Err(Fault::Unsupported(format!("its loops visit more than {MAX_TURNS} items")));
        }
        outcome.map_err(Fault::from)
    }

    /// Runs an expression that must give a bool.
    pub(crate) fn holds(&self, expression: &Expression, variables: &[(&str, Value)]) -> Result<bool, Fault> {
        match self.run(expression, variables)? {
            Value::Bool(verdict) => Ok(verdict),
            _ => Err(Fault::Unsupported("its value is neither true nor false".to_owned())),
        }
    }
}

impl Expression {
    pub(crate) fn uses(&self, variable: &str) -> bool {
        self.0.references().has_variable(variable)
    }

    /// Its two sides, if it is a comparison.
    pub(crate) fn sides(&self) -> Option<[Self; 2]> {
        let Expr::Call(call) = &self.0.expr else { return None };
        let [left, right] = call.args.as_slice() else { return None };
        let compares = ["_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_"].contains(&call.func_name.as_str());
        compares.then(|| [Self(left.clone()), Self(right.clone())])
    }
}

impl From<ExecutionError> for Fault {
    fn from(error: ExecutionError) -> Self {
        match error {
            ExecutionError::NoSuchKey(key) => Self::Failed(format!("no such key: {key}")),
            ExecutionError::FunctionError { function, message } if function == rewrite::CALL => {
                Self::Unsupported(message)
            }
            ExecutionError::FunctionError { function, message } => Self::Failed(format!("{function}: {message}")),
            ExecutionError::IndexOutOfBounds(_) => Self::Failed("index out of bounds".to_owned()),
            ExecutionError::DivisionByZero(_) => Self::Failed("division by zero".to_owned()),
            ExecutionError::RemainderByZero(_) => Self::Failed("modulus by zero".to_owned()),
            ExecutionError::Overflow(..) => Self::Failed("overflow".to_owned()),
            ExecutionError::UndeclaredReference(name) => Self::Unsupported(format!("{name} is not known")),
            ExecutionError::NoSuchOverload(overload) => Self::Unsupported(overload.to_string()),
            // The others print whole values.
            _ => Self::Unsupported("an operator or a function is given a value of the wrong type".to_owned()),
        }
    }
}

/// Answers a call whose first argument names a function of [`LIBRARIES`].
fn call(Arguments(arguments): Arguments) -> Result<Value, ExecutionError> {
    let Some((Value::String(name), arguments)) = arguments.split_first() else { return Ok(Value::Null) };
    match LIBRARIES.iter().find_map(|library| (library.call)(name, arguments)) {
        Some(answer) => answer.map_err(|why| ExecutionError::function_error(name, why)),
        None => Err(ExecutionError::function_error(rewrite::CALL, format!("{name} takes no such arguments"))),
    }
}

fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Fault::Unsupported("the CEL library failed".to_owned()))
}
