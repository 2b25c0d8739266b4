//! A limit on the memory and time that an expression takes. The cel crate has none.
//!
//! Whatever an expression builds is made of what it read from variables and of its own literals. So each read is
//! charged for its size, and each turn of a loop for the length of the source.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use cel::{
    Context, ExecutionError, IdedExpr, Value,
    common::ast::{CallExpr, Expr},
    objects::Key,
};

use super::operands;

const BUDGET: usize = 64 << 20;

pub(super) const COST_LIMIT: &str = "cost limit";

/// Names that no source can spell.
const READ: &str = "@read";
const TURN: &str = "@turn";
const MATCHES: &str = "@matches";

/// Rewrites `expression` to charge as it goes, and to match as Go does. Reading a value that is only `probed` is free.
pub(super) fn install(
    expression: &mut IdedExpr,
    context: &mut Context<'_, '_>,
    source_len: usize,
    variables: Vec<String>,
    probed: &BTreeSet<u64>,
) -> Result<(), String> {
    let spent = Arc::new(AtomicUsize::new(0));
    let charge = move |value: Value, bytes: usize| {
        if spent.fetch_add(bytes, Ordering::Relaxed) + bytes > BUDGET {
            return Err(ExecutionError::function_error(COST_LIMIT, "the expression does too much work"));
        }
        Ok(value)
    };
    let charge_turn = charge.clone();
    let read = move |value: Value| charge(value.clone(), size(&value));
    Rewriter { variables, probed }.rewrite(expression);
    context
        .add_function(READ, read)
        .and_then(|()| context.add_function(TURN, move |value: Value| charge_turn(value, source_len + 256)))
        .and_then(|()| context.add_function(MATCHES, super::matches))
        .map_err(|error| error.to_string())
}

struct Rewriter<'a> {
    variables: Vec<String>,
    probed: &'a BTreeSet<u64>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, node: &mut IdedExpr) {
        if self.is_read(&node.expr) {
            self.rewrite_indexes(node);
            if !self.probed.contains(&node.id) {
                wrap(node, READ);
            }
            return;
        }
        match &mut node.expr {
            Expr::Call(call) if call.func_name == "matches" => {
                call.func_name = MATCHES.to_owned();
                call.args.splice(..0, call.target.take().map(|target| *target));
            }
            Expr::Comprehension(comprehension) => {
                self.rewrite(&mut comprehension.iter_range);
                self.variables.push(comprehension.iter_var.clone());
                self.rewrite(&mut comprehension.loop_step);
                self.variables.pop();
                return wrap(&mut comprehension.loop_cond, TURN);
            }
            _ => {}
        }
        operands(node).into_iter().for_each(|operand| self.rewrite(operand));
    }

    /// Whether it is a variable or a part of one. Only the part is paid for.
    fn is_read(&self, expression: &Expr) -> bool {
        match expression {
            Expr::Ident(name) => self.variables.contains(name),
            Expr::Select(select) => self.is_read(&select.operand.expr),
            Expr::Call(call) => call.func_name == "_[_]" && call.args.first().is_some_and(|of| self.is_read(&of.expr)),
            _ => false,
        }
    }

    fn rewrite_indexes(&mut self, read: &mut IdedExpr) {
        let mut parts = operands(read).into_iter();
        parts.next().into_iter().for_each(|whole| self.rewrite_indexes(whole));
        parts.for_each(|index| self.rewrite(index));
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
