//! Health checks written in CEL, over the variable `object`.

mod check;
mod meter;

use std::{collections::HashMap, sync::Arc, thread};

use cel::{Context, ExecutionError, Value, parser::Parser};
use flatplane_object::{Object, goregexp::Pattern};

use self::check::Type;
use crate::sdk;

const MAX_LENGTH: usize = 10_000;

/// The parser's frames are large: a source of [`MAX_LENGTH`] can take 20 MiB of stack, ten times an async worker's.
const STACK_SIZE: usize = 64 << 20;

pub(crate) fn evaluate(source: &str, object: &Object) -> Result<bool, String> {
    thread::scope(|scope| {
        let evaluator = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, || run(source, object));
        let outcome = evaluator.map_err(|error| format!("failed to eval the program: {error}"))?.join();
        outcome.unwrap_or_else(|_| Err("failed to eval the program: the CEL library failed".to_owned()))
    })
}

fn run(source: &str, object: &Object) -> Result<bool, String> {
    let uncompiled = |cause: String| format!("failed to compile query: {cause}");
    if source.len() > MAX_LENGTH {
        return Err(uncompiled(format!("it is longer than {MAX_LENGTH} bytes")));
    }
    let parsed = Parser::new().parse(source);
    let mut expression = parsed.map_err(|error| uncompiled(error.to_string()))?;
    if check::infer(&expression).map_err(uncompiled)? != Type::Bool {
        return Err("celQuery does not return a bool type".to_owned());
    }

    let mut context = Context::default();
    context.add_variable_from_value("object", to_cel(object.as_value()));
    meter::install(&mut expression, &mut context, source.len())?;
    match context.resolve(&expression) {
        Ok(value) => Ok(value == Value::Bool(true)),
        Err(_) if sdk::is_secret(object) => {
            Err("failed to eval the program: the cause is withheld, since it may quote the Secret".to_owned())
        }
        Err(ExecutionError::NoSuchKey(key)) => Err(format!("failed to eval the program: no such key: {key}")),
        Err(error) => Err(format!("failed to eval the program: {error}")),
    }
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
        Json::Object(fields) => {
            fields.iter().map(|(key, value)| (key.as_str(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
