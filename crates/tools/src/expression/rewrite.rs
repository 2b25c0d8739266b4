//! Turns Kubernetes' dialect of CEL into what the cel crate can run.

use cel::{
    Env, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue},
};

use super::LIBRARIES;

/// Names that no source can spell: a call of our library, and the range of a loop, which is counted.
pub(super) const CALL: &str = "@call";
pub(super) const LOOP: &str = "@loop";

const KEYWORDS: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

pub(super) fn rewrite(node: &mut IdedExpr, env: &Env) {
    if let Expr::Call(call) = &node.expr
        && let Some(expanded) = expand(call, env)
    {
        *node = expanded;
    }
    operands(node).into_iter().for_each(|operand| rewrite(operand, env));
    match &mut node.expr {
        Expr::Select(select) => select.field = unescape(&select.field),
        Expr::Comprehension(comprehension) => {
            comprehension.iter_range = call(LOOP, vec![std::mem::take(&mut comprehension.iter_range)]);
        }
        Expr::Call(call) => redirect(call),
        _ => {}
    }
}

/// Sends a call to our library, if that has the function.
fn redirect(called: &mut CallExpr) {
    match (called.func_name.as_str(), called.args.as_mut_slice()) {
        ("_?._", [_, field]) => {
            if let Expr::Literal(LiteralValue::String(name)) = &field.expr {
                *field = text(unescape(name.inner()));
            }
        }
        ("string", [value]) => *value = call(CALL, vec![text("@printable".to_owned()), std::mem::take(value)]),
        _ => {}
    }
    let is_ours = |name: &String| LIBRARIES.iter().any(|library| library.names.contains(&name.as_str()));
    let qualified = called.target.as_ref().and_then(|target| match &target.expr {
        Expr::Ident(namespace) => Some(format!("{namespace}.{}", called.func_name)).filter(is_ours),
        _ => None,
    });
    if qualified.is_some() {
        called.target = None;
    } else if !is_ours(&called.func_name) {
        return;
    }
    let name = std::mem::replace(&mut called.func_name, CALL.to_owned());
    let target = called.target.take().map(|target| *target);
    called.args.splice(..0, [text(qualified.unwrap_or(name))].into_iter().chain(target));
}

/// Writes a macro that the cel crate lacks with those that it has. `[x].map(name, body)[0]` gives `x` a name.
fn expand(called: &CallExpr, env: &Env) -> Option<IdedExpr> {
    let name = |node: &IdedExpr| if let Expr::Ident(name) = &node.expr { Some(name.clone()) } else { None };
    let target = called.target.as_deref()?.clone();
    let (template, target, filter, body) = match (called.func_name.as_str(), called.args.as_slice()) {
        (function @ ("optMap" | "optFlatMap"), [value, body]) => {
            let bound = format!("[_it.value()].map({}, _body)[0]", name(value)?);
            let some = if function == "optMap" { format!("optional.of({bound})") } else { bound };
            (format!("[_target].map(_it, _it.hasValue() ? {some} : optional.none())[0]"), target, None, body)
        }
        (function, [key, value, rest @ ..]) => {
            let (key, value) = (name(key)?, name(value)?);
            let bind = |hole| format!("[_it[0]].map({key}, [_it[1]].map({value}, {hole})[0])[0]");
            let (filter, body) = match rest {
                [body] => (None, body),
                [filter, body] if function.starts_with("transform") => (Some(filter), body),
                _ => return None,
            };
            let kept = filter.map(|_| format!("{}, ", bind("_filter"))).unwrap_or_default();
            let template = match function {
                "all" | "exists" => format!("_target.{function}(_it, {})", bind("_body")),
                "existsOne" | "exists_one" => format!("_target.exists_one(_it, {})", bind("_body")),
                "transformList" => format!("_target.map(_it, {kept}{})", bind("_body")),
                "transformMap" => format!("_fromPairs(_target.map(_it, {kept}[_it[0], {}]))", bind("_body")),
                _ => return None,
            };
            (template, call("_pairs", vec![target]), filter, body)
        }
        _ => return None,
    };
    let mut tree = env.parser().parse(&template).ok()?;
    fill(&mut tree, &[("_target", Some(&target)), ("_filter", filter), ("_body", Some(body))]);
    Some(tree)
}

fn fill(node: &mut IdedExpr, holes: &[(&str, Option<&IdedExpr>)]) {
    match holes.iter().find(|(hole, _)| matches!(&node.expr, Expr::Ident(name) if name == hole)) {
        Some((_, Some(filling))) => *node = (*filling).clone(),
        _ => operands(node).into_iter().for_each(|operand| fill(operand, holes)),
    }
}

/// The field that a rule means by `name`. One that is no identifier is written with escapes.
fn unescape(name: &str) -> String {
    const ESCAPES: [(&str, &str); 4] =
        [("__dot__", "."), ("__dash__", "-"), ("__slash__", "/"), ("__underscores__", "__")];
    let keyword = name.strip_prefix("__").and_then(|name| name.strip_suffix("__")).filter(|it| KEYWORDS.contains(it));
    keyword
        .map_or_else(|| ESCAPES.iter().fold(name.to_owned(), |name, (from, to)| name.replace(from, to)), str::to_owned)
}

fn call(name: &str, args: Vec<IdedExpr>) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.to_owned(), target: None, args }) }
}

fn text(text: String) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::String(text.into())) }
}

/// The expressions directly under `node`.
fn operands(node: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut node.expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(all) => vec![&mut all.iter_range, &mut all.accu_init, &mut all.loop_step, &mut all.result],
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
