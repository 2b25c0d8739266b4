//! A limit on the memory and time that an expression takes. The cel crate has none.
//!
//! Whatever an expression builds is made of what it read from variables and of its own literals. So each read is
//! charged for its size, and each turn of a loop for the length of the source.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use cel::{
    Context, ExecutionError, IdedExpr, Value,
    common::ast::{CallExpr, EntryExpr, Expr},
    objects::Key,
};

const BUDGET: usize = 64 << 20;

/// Names that no source can spell.
const READ: &str = "@read";
const TURN: &str = "@turn";
const MATCHES: &str = "@matches";

/// Rewrites `expression` to charge as it goes, and to match as Go does.
pub(super) fn install(
    expression: &mut IdedExpr,
    context: &mut Context<'_, '_>,
    source_len: usize,
) -> Result<(), String> {
    let spent = Arc::new(AtomicUsize::new(0));
    let charge = move |value: Value, bytes: usize| {
        if spent.fetch_add(bytes, Ordering::Relaxed) + bytes > BUDGET {
            return Err(ExecutionError::function_error("cost limit", "the expression does too much work"));
        }
        Ok(value)
    };
    let charge_turn = charge.clone();
    let read = move |value: Value| charge(value.clone(), size(&value));
    rewrite(expression, &mut vec!["object".to_owned()]);
    context
        .add_function(READ, read)
        .and_then(|()| context.add_function(TURN, move |value: Value| charge_turn(value, source_len + 256)))
        .and_then(|()| context.add_function(MATCHES, super::matches))
        .map_err(|error| error.to_string())
}

fn rewrite(node: &mut IdedExpr, variables: &mut Vec<String>) {
    if reads(&node.expr, variables) {
        return wrap(node, READ);
    }
    match &mut node.expr {
        Expr::Call(call) => {
            if call.func_name == "matches" {
                call.func_name = MATCHES.to_owned();
                call.args.splice(..0, call.target.take().map(|target| *target));
            }
            let operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
            operands.for_each(|operand| rewrite(operand, variables));
        }
        Expr::Comprehension(comprehension) => {
            rewrite(&mut comprehension.iter_range, variables);
            variables.push(comprehension.iter_var.clone());
            rewrite(&mut comprehension.loop_step, variables);
            variables.pop();
            wrap(&mut comprehension.loop_cond, TURN);
        }
        Expr::List(list) => list.elements.iter_mut().for_each(|element| rewrite(element, variables)),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    rewrite(&mut entry.key, variables);
                    rewrite(&mut entry.value, variables);
                }
            }
        }
        Expr::Select(select) => rewrite(&mut select.operand, variables),
        _ => {}
    }
}

/// Whether it is a variable or a field of one.
fn reads(expression: &Expr, variables: &[String]) -> bool {
    match expression {
        Expr::Ident(name) => variables.contains(name),
        Expr::Select(select) => reads(&select.operand.expr, variables),
        _ => false,
    }
}

fn wrap(node: &mut IdedExpr, function: &str) {
    let args = vec![std::mem::take(node)];
    node.expr = Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args });
}

fn size(value: &Value) -> usize {
    let key_size = |key: &Key| size(&key.into());
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => items.iter().map(size).sum(),
            Value::Map(map) => map.map.iter().map(|(key, value)| key_size(key) + size(value)).sum(),
            _ => 0,
        }
}
