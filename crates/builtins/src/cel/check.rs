//! CEL's static types, which the cel crate does not check.
//!
//! cel-go refuses an expression that cannot be well typed before it runs it, and a function may ask for more: for
//! auto-ready `object.status.ready` is not known to be a bool, and `object.status.ready == true` is.

use std::{collections::BTreeSet, fmt};

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue},
};

use self::Type::{Bool, Bytes, Double, Duration, Dyn, Int, List, Map, Null, Text, Timestamp, Uint, Unset};
use super::protocol::{self, Message};

const TYPE_NAMES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Type {
    /// Known only at run time, as is everything in `object`.
    Dyn,
    /// The items of an empty list or map.
    Unset,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    Text,
    Bytes,
    Timestamp,
    Duration,
    /// The type of `int` and of `type(x)`.
    Kind,
    List(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Message(Message),
}

impl Type {
    pub(super) fn by_name(value: Self) -> Self {
        Map(Text.into(), value.into())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Dyn | Unset => f.write_str("dyn"),
            Null => f.write_str("null_type"),
            Text => f.write_str("string"),
            Self::Kind => f.write_str("type"),
            Timestamp | Duration => write!(f, "google.protobuf.{self:?}"),
            List(item) => write!(f, "list({item})"),
            Map(key, value) => write!(f, "map({key}, {value})"),
            Self::Message(message) => write!(f, "{}.{message:?}", protocol::PACKAGE),
            Bool | Int | Uint | Double | Bytes => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// The ids of the expressions that, by their types, must be run in a special way.
#[derive(Default)]
pub(super) struct Notes {
    /// Each `has` that asks about a message.
    pub(super) presence_tests: BTreeSet<u64>,
    /// Each `has` whose operand may turn out to have no fields.
    pub(super) untyped_tests: BTreeSet<u64>,
    /// Each value of which only the size, the type or one key is asked.
    pub(super) probed: BTreeSet<u64>,
}

pub(super) fn infer<'a>(expression: &'a IdedExpr, variables: Vec<(&'a str, Type)>) -> Result<(Type, Notes), String> {
    let mut checker = Checker { variables, notes: Notes::default(), mixes_numbers: false };
    checker.infer(expression).map(|found| (found, checker.notes))
}

struct Checker<'a> {
    variables: Vec<(&'a str, Type)>,
    notes: Notes,
    /// From the first loop's body on, cel-go forgets that it does not order numbers of different types.
    mixes_numbers: bool,
}

impl<'a> Checker<'a> {
    fn infer(&mut self, node: &'a IdedExpr) -> Result<Type, String> {
        Ok(match &node.expr {
            Expr::Literal(LiteralValue::Null) => Null,
            Expr::Literal(LiteralValue::Boolean(_)) => Bool,
            Expr::Literal(LiteralValue::Int(_)) => Int,
            Expr::Literal(LiteralValue::UInt(_)) => Uint,
            Expr::Literal(LiteralValue::Double(_)) => Double,
            Expr::Literal(LiteralValue::String(_)) => Text,
            Expr::Literal(LiteralValue::Bytes(_)) => Bytes,
            Expr::Ident(name) => match self.variables.iter().rfind(|(variable, _)| variable == name) {
                Some((_, found)) => found.clone(),
                None if TYPE_NAMES.contains(&name.as_str()) => Type::Kind,
                None => return Err(format!("undeclared reference to '{name}'")),
            },
            Expr::Select(select) => match self.infer(&select.operand)? {
                Dyn | Unset if select.test => {
                    self.notes.untyped_tests.insert(node.id);
                    self.notes.probed.insert(select.operand.id);
                    Bool
                }
                Map(..) if select.test => Bool,
                Dyn | Unset => Dyn,
                Map(_, value) => *value,
                Type::Message(message) => {
                    let field = message.field(&select.field);
                    let field = field.ok_or_else(|| format!("undefined field '{}'", select.field))?;
                    self.notes.presence_tests.extend(select.test.then_some(node.id));
                    if select.test { Bool } else { field }
                }
                _ => return Err(format!("cannot select '{}' from a value that has no fields", select.field)),
            },
            Expr::List(list) => List(self.common(list.elements.iter())?.into()),
            Expr::Map(map) => {
                let entries = map.entries.iter().filter_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => Some(entry),
                    EntryExpr::StructField(_) => None,
                });
                // No key can be a collection, and a type with two branches could double at each step of a chain.
                let key = match self.common(entries.clone().map(|entry| &entry.key))? {
                    List(_) | Map(..) => Dyn,
                    key => key,
                };
                Map(key.into(), self.common(entries.map(|entry| &entry.value))?.into())
            }
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
            Expr::Struct(_) | Expr::Unspecified => return Err("messages cannot be built here".to_owned()),
        })
    }

    fn common(&mut self, mut items: impl Iterator<Item = &'a IdedExpr>) -> Result<Type, String> {
        items.try_fold(Unset, |so_far, item| Ok(unify(&so_far, &self.infer(item)?).unwrap_or(Dyn)))
    }

    fn comprehension(&mut self, comprehension: &'a ComprehensionExpr) -> Result<Type, String> {
        let item = match self.infer(&comprehension.iter_range)? {
            List(item) | Map(item, _) => *item,
            Dyn | Unset => Dyn,
            _ => return Err("only a list or a map can be iterated over".to_owned()),
        };
        let (outer, initial) = (self.variables.len(), self.infer(&comprehension.accu_init)?);
        self.variables.extend([(&*comprehension.accu_var, initial), (&comprehension.iter_var, item)]);
        self.mixes_numbers = true;
        let accumulated = self.infer(&comprehension.loop_step)?;
        self.variables.push((&comprehension.accu_var, accumulated));
        let result = self.infer(&comprehension.result);
        self.variables.truncate(outer);
        result
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Type, String> {
        let operands = call.target.as_deref().into_iter().chain(&call.args);
        let operands = operands.map(|operand| self.infer(operand)).collect::<Result<Vec<_>, _>>()?;
        let name = call.func_name.as_str();
        if let ("@in" | "size", Some(Map(..))) = (name, operands.last()) {
            self.notes.probed.extend(call.args.last().or(call.target.as_deref()).map(|map| map.id));
        }
        let found = match (name, call.target.is_some(), operands.as_slice()) {
            ("_==_" | "_!=_", _, [left, right]) => unify(left, right).map(|_| Bool),
            ("_<_" | "_<=_" | "_>_" | "_>=_", _, [Int | Uint | Double, Int | Uint | Double]) if self.mixes_numbers => {
                Some(Bool)
            }
            ("_?_:_", _, [Bool | Dyn, yes, no]) => unify(yes, no),
            ("_[_]", _, [Dyn | Unset, _]) | ("dyn", false, [_]) => Some(Dyn),
            ("_[_]", _, [List(item), Int | Dyn]) => Some((**item).clone()),
            ("_[_]", _, [Map(key, value), index]) => unify(key, index).map(|_| (**value).clone()),
            ("@in", _, [_, Dyn | Unset]) => Some(Bool),
            ("@in", _, [wanted, List(item) | Map(item, _)]) => unify(wanted, item).map(|_| Bool),
            ("_+_", _, [list @ List(_), other] | [other, list @ List(_)]) => {
                if *other == Dyn {
                    Some(List(Dyn.into()))
                } else {
                    unify(list, other)
                }
            }
            ("size", _, [Dyn | Unset | Text | Bytes | List(_) | Map(..)]) => Some(Int),
            ("type", false, [_]) => Some(Type::Kind),
            (_, method, _) => {
                let fits = |(wanted, _): &(Vec<Type>, Type)| {
                    wanted.len() == operands.len() && wanted.iter().zip(&operands).all(|(a, b)| unify(a, b).is_some())
                };
                let results = overloads(name, method).into_iter().filter(fits).map(|(_, result)| result);
                results.reduce(|first, second| if first == second { first } else { Dyn })
            }
        };
        let types = || operands.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        found.ok_or_else(|| format!("found no matching overload for '{name}' applied to '({})'", types()))
    }
}

/// The type that both can be taken as.
fn unify(left: &Type, right: &Type) -> Option<Type> {
    match (left, right) {
        (Unset, other) | (other, Unset) => Some(other.clone()),
        (Dyn, _) | (_, Dyn) => Some(Dyn),
        (Null, other) | (other, Null) if matches!(other, Timestamp | Duration | Type::Message(_)) => {
            Some(other.clone())
        }
        (List(left), List(right)) => Some(List(unify(left, right)?.into())),
        (Map(key, value), Map(other_key, other_value)) => {
            Some(Map(unify(key, other_key)?.into(), unify(value, other_value)?.into()))
        }
        _ => (left == right).then(|| left.clone()),
    }
}

/// The operand and result types of the standard functions that are not generic.
fn overloads(name: &str, method: bool) -> Vec<(Vec<Type>, Type)> {
    let closed = |types: &[Type]| types.iter().map(|t| (vec![t.clone(), t.clone()], t.clone())).collect::<Vec<_>>();
    let from = |types: &[Type], to: Type| types.iter().map(|t| (vec![t.clone()], to.clone())).collect::<Vec<_>>();
    let shift = (vec![Timestamp, Duration], Timestamp);
    let in_zone = || vec![(vec![Timestamp], Int), (vec![Timestamp, Text], Int)];
    match (name, method) {
        ("!_" | "@not_strictly_false", _) => from(&[Bool], Bool),
        ("_&&_" | "_||_", _) => closed(&[Bool]),
        ("_<_" | "_<=_" | "_>_" | "_>=_", _) => {
            [Bool, Int, Uint, Double, Text, Bytes, Timestamp, Duration].map(|t| (vec![t.clone(), t], Bool)).into()
        }
        ("-_", _) => [from(&[Int], Int), from(&[Double], Double)].concat(),
        ("_+_", _) => {
            let shifts = vec![shift, (vec![Duration, Timestamp], Timestamp)];
            [closed(&[Int, Uint, Double, Text, Bytes, Duration]), shifts].concat()
        }
        ("_-_", _) => [closed(&[Int, Uint, Double, Duration]), vec![shift, (vec![Timestamp; 2], Duration)]].concat(),
        ("_*_" | "_/_", _) => closed(&[Int, Uint, Double]),
        ("_%_", _) => closed(&[Int, Uint]),
        ("matches", _) | ("contains" | "startsWith" | "endsWith", true) => vec![(vec![Text; 2], Bool)],
        ("bool", false) => from(&[Bool, Text], Bool),
        ("bytes", false) => from(&[Bytes, Text], Bytes),
        ("int", false) => from(&[Int, Uint, Double, Text, Timestamp, Duration], Int),
        ("uint", false) => from(&[Int, Uint, Double, Text], Uint),
        ("double", false) => from(&[Int, Uint, Double, Text], Double),
        ("string", false) => from(&[Bool, Int, Uint, Double, Text, Bytes, Timestamp, Duration], Text),
        ("duration", false) => from(&[Duration, Text], Duration),
        ("timestamp", false) => from(&[Timestamp, Int, Text], Timestamp),
        ("getFullYear" | "getMonth" | "getDate" | "getDayOfMonth" | "getDayOfWeek" | "getDayOfYear", true) => in_zone(),
        ("getHours" | "getMinutes" | "getSeconds" | "getMilliseconds", true) => {
            [in_zone(), from(&[Duration], Int)].concat()
        }
        _ => Vec::new(),
    }
}
