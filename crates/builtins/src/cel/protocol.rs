//! The function protocol's `State` and `Resource` messages, for a CEL library that knows only maps.
//!
//! A message's field always has a value, and `has` tells whether that is other than its default. So a message is a map
//! with two entries for each field, and `has` is rewritten to read the second.

use std::collections::BTreeSet;

use cel::{
    IdedExpr, Value,
    common::ast::{Expr, LiteralValue},
};
use flatplane_function::{Ready, Resource, State};

use super::{by_name, check::Type, operands, to_cel};

pub(super) const PACKAGE: &str = "apiextensions.fn.proto.v1";

const READY: [(&str, Ready); 3] =
    [("READY_UNSPECIFIED", Ready::Unspecified), ("READY_TRUE", Ready::True), ("READY_FALSE", Ready::False)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Message {
    State,
    Resource,
}

impl Message {
    pub(super) fn field(self, name: &str) -> Option<Type> {
        match (self, name) {
            (Self::State, "composite") => Some(Type::Message(Self::Resource)),
            (Self::State, "resources") => Some(Type::by_name(Type::Message(Self::Resource))),
            (Self::Resource, "resource") => Some(Type::by_name(Type::Dyn)),
            (Self::Resource, "connection_details") => Some(Type::by_name(Type::Bytes)),
            (Self::Resource, "ready") => Some(Type::Int),
            _ => None,
        }
    }
}

pub(super) fn state(state: &State) -> Value {
    let children = state.resources.iter().map(|(key, child)| (key.as_str(), resource(Some(child))));
    message([
        ("composite", state.composite.is_some(), resource(state.composite.as_ref())),
        ("resources", !state.resources.is_empty(), by_name(children)),
    ])
}

fn resource(resource: Option<&Resource>) -> Value {
    let unset = Resource::default();
    let Resource { object, connection_details, ready } = resource.unwrap_or(&unset);
    let details = connection_details.0.iter().map(|(key, value)| (key, Value::Bytes(value.clone().into())));
    let number = (0..).zip(READY).find_map(|(number, (_, known))| (known == *ready).then_some(number));
    message([
        ("resource", resource.is_some(), to_cel(object.as_value())),
        ("connection_details", !connection_details.0.is_empty(), by_name(details)),
        ("ready", *ready != Ready::Unspecified, Value::Int(number.unwrap_or_default())),
    ])
}

fn message<const N: usize>(fields: [(&str, bool, Value); N]) -> Value {
    by_name(
        fields
            .into_iter()
            .flat_map(|(name, is_set, value)| [(name.to_owned(), value), (presence(name), is_set.into())]),
    )
}

/// A name that no source can spell.
fn presence(field: &str) -> String {
    format!("@has_{field}")
}

/// `tests` are the ids of the `has` expressions that ask about a message.
pub(super) fn rewrite_presence_tests(node: &mut IdedExpr, tests: &BTreeSet<u64>) {
    if let Expr::Select(select) = &mut node.expr
        && select.test
        && tests.contains(&node.id)
    {
        (select.field, select.test) = (presence(&select.field), false);
    }
    operands(node).into_iter().for_each(|operand| rewrite_presence_tests(operand, tests));
}

/// Puts numbers in place of names such as `apiextensions.fn.proto.v1.Ready.READY_TRUE`.
pub(super) fn inline_constants(node: &mut IdedExpr) {
    let constant = (0_i64..).zip(READY).find(|(_, (name, _))| spells(&node.expr, &format!("{PACKAGE}.Ready.{name}")));
    match constant {
        Some((number, _)) => node.expr = Expr::Literal(LiteralValue::Int(number.into())),
        None => operands(node).into_iter().for_each(inline_constants),
    }
}

fn spells(expression: &Expr, dotted: &str) -> bool {
    match (expression, dotted.rsplit_once('.')) {
        (Expr::Select(select), Some((start, last))) => {
            !select.test && select.field == last && spells(&select.operand.expr, start)
        }
        (Expr::Ident(name), None) => name.trim_start_matches('.') == dotted,
        _ => false,
    }
}
