//! The functions that every Go template has.

mod access;
mod compare;
mod escape;

use crate::{Args, Call, Failure, Function, Type, Type::Any, Value};

pub(crate) static FUNCTIONS: &[Function] = &[
    // The executor evaluates these two itself, since it must stop at the argument that decides. The bodies are right
    // for one argument.
    Function::variadic("and", &[Any], Any, |_, args| Ok(args.get(0).clone())),
    Function::variadic("or", &[Any], Any, |_, args| Ok(args.get(0).clone())),
    Function::new("not", &[Any], |_, args| Ok((!args.get(0).is_true()).into())),
    Function::variadic("call", &[Any], Any, call),
    Function::variadic("index", &[Any], Any, access::index),
    Function::variadic("slice", &[Any], Any, access::slice),
    Function::new("len", &[Any], access::len),
    Function::variadic("print", &[], Any, |call, args| Ok(call.sprint(args.rest(0))?.into())),
    Function::variadic("printf", &[Type::String], Any, |call, args| {
        Ok(call.sprintf(args.bytes(0), args.rest(1))?.into())
    }),
    Function::variadic("println", &[], Any, println),
    Function::variadic("html", &[], Any, escape::html),
    Function::variadic("js", &[], Any, escape::js),
    Function::variadic("urlquery", &[], Any, escape::url_query),
    Function::variadic("eq", &[Any], Any, compare::equal_to_any),
    Function::new("ne", &[Any, Any], |call, args| Ok((!compare::equal(call, args.get(0), args.get(1))?).into())),
    Function::new("lt", &[Any, Any], |_, args| Ok(compare::less(args.get(0), args.get(1))?.into())),
    Function::new("le", &[Any, Any], |call, args| Ok(compare::at_most(call, args.get(0), args.get(1))?.into())),
    Function::new("gt", &[Any, Any], |call, args| Ok((!compare::at_most(call, args.get(0), args.get(1))?).into())),
    Function::new("ge", &[Any, Any], |_, args| Ok((!compare::less(args.get(0), args.get(1))?).into())),
];

/// No [`Value`] is a function: data comes from JSON, and no sprig function returns one.
fn call(_: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let callee = args.get(0);
    let name = match (args.first, callee) {
        (_, Value::Nil) => return Err("call of nil".into()),
        (Some(operand), _) => operand.to_string(),
        (None, _) => format!("<{} Value>", callee.type_name()),
    };
    Err(format!("non-function {name} of type {}", callee.type_name()).into())
}

fn println(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let format = vec!["%v"; args.rest(0).len()].join(" ") + "\n";
    Ok(call.sprintf(format.as_bytes(), args.rest(0))?.into())
}
