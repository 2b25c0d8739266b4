//! Choosing between values, and asking what type they have.

use super::{ANY, STRING};
use crate::{Function, Type, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::variadic("default", &[ANY], ANY, |_, args| Ok(args.get(args.get(1).is_true().into()).clone())),
    Function::new("empty", &[ANY], |_, args| Ok((!args.get(0).is_true()).into())),
    Function::variadic("coalesce", &[], ANY, |_, args| {
        Ok(args.rest(0).iter().find(|value| value.is_true()).cloned().unwrap_or_default())
    }),
    Function::variadic("all", &[], ANY, |_, args| Ok(args.rest(0).iter().all(Value::is_true).into())),
    Function::variadic("any", &[], ANY, |_, args| Ok(args.rest(0).iter().any(Value::is_true).into())),
    Function::new("ternary", &[ANY, ANY, Type::Bool], |_, args| Ok(args.get(if args.bool(2) { 0 } else { 1 }).clone())),
    Function::new("fail", &[STRING], |_, args| Err(args.text(0).into_owned().into())),
    Function::new("typeOf", &[ANY], |_, args| Ok(args.get(0).type_name().into())),
    Function::new("typeIs", &[STRING, ANY], |_, args| Ok((args.text(0) == args.get(1).type_name()).into())),
    Function::new("typeIsLike", &[STRING, ANY], |_, args| {
        let (wanted, name) = (args.text(0), args.get(1).type_name());
        Ok((name == wanted || name.strip_prefix('*') == Some(&wanted)).into())
    }),
    Function::new("kindOf", &[ANY], |_, args| Ok(args.get(0).kind().into())),
    Function::new("kindIs", &[STRING, ANY], |_, args| Ok((args.text(0) == args.get(1).kind()).into())),
    Function::new("deepEqual", &[ANY, ANY], |call, args| Ok(call.deep_equal(args.get(0), args.get(1))?.into())),
];
