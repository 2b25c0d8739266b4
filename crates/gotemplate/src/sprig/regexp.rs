//! Regular expressions.

use std::{borrow::Cow, collections::HashMap, ops::Range, rc::Rc};

use flatplane_object::{gofmt, goregexp::Pattern};
use regex::{Captures, Regex};

use super::{
    Answer, INT, STRING,
    go::{text, unicode},
    or_else,
    strings::{by_character, pieces, push},
};
use crate::{Args, Call, Failure, Function, Limit, List, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("regexMatch", &[STRING, STRING], |call, args| or_else(is_match(call, args), false)),
    Function::new("mustRegexMatch", &[STRING, STRING], is_match),
    Function::new("regexFind", &[STRING, STRING], |call, args| {
        let search = Search::new(call, args)?;
        Ok(search.part(search.expression.regex.find(&search.valid).map_or(0..0, |found| found.range())).into())
    }),
    Function::new("regexFindAll", &[STRING, STRING, INT], |call, args| {
        let search = Search::new(call, args)?;
        let found = search.all(call, args.int(2))?.into_iter().map(|range| search.part(range));
        Ok(if found.len() == 0 { List::nil(STRING) } else { List::strings(pieces(call, found)?) }.into())
    }),
    Function::new("regexReplaceAll", &[STRING, STRING, STRING], |call, args| replace(call, args, true)),
    Function::new("regexReplaceAllLiteral", &[STRING, STRING, STRING], |call, args| replace(call, args, false)),
    Function::new("regexSplit", &[STRING, STRING, INT], split),
    Function::new("regexQuoteMeta", &[STRING], |call, args| {
        by_character(call, args, |text| {
            let escape = |byte: &u8| br"\.+*?()|[]{}^$".contains(byte).then_some(b'\\').into_iter().chain([*byte]);
            text.iter().flat_map(escape).collect::<Vec<_>>()
        })
    }),
];

/// The expressions that a run has compiled, so that a loop pays for each once.
#[derive(Default)]
pub(crate) struct Compiled(HashMap<String, Rc<Expression>>);

struct Expression {
    pattern: Pattern,
    regex: Regex,
}

fn compile(call: &mut Call<'_>, source: &[u8]) -> Result<Rc<Expression>, Failure> {
    let source = str::from_utf8(source).map_err(|_| "error parsing regexp: invalid UTF-8")?;
    if let Some(known) = call.regexps.0.get(source) {
        return Ok(known.clone());
    }
    call.step(500 + 20 * source.len())?;
    let pattern = Pattern::parse(source).map_err(Failure::new)?;
    call.step(pattern.size.saturating_mul(20))?;
    call.allocate(pattern.size.saturating_mul(512))?;
    let expression = Rc::new(Expression { regex: pattern.compile().map_err(Failure::new)?, pattern });
    // Each also keeps the states that its searches reached, so only a few are held.
    if call.regexps.0.len() >= 32 {
        call.regexps.0.clear();
    }
    call.regexps.0.insert(source.to_owned(), expression.clone());
    Ok(expression)
}

/// An expression and a text. An invalid byte is matched as U+FFFD, but stays itself in the result.
struct Search<'a> {
    expression: Rc<Expression>,
    original: &'a [u8],
    valid: Cow<'a, str>,
    /// Where in `valid` an invalid byte became three.
    widened: Vec<u32>,
}

impl<'a> Search<'a> {
    fn new(call: &mut Call<'_>, args: &Args<'a>) -> Result<Self, Failure> {
        let (expression, original) = (compile(call, args.bytes(0))?, args.bytes(1));
        call.step(original.len().saturating_mul(expression.pattern.size) / 128)?;
        let (valid, mut widened) = (args.text(1), Vec::new());
        if valid.len() != original.len() {
            call.step(original.len())?;
            let pairs = valid.char_indices().zip(gofmt::chars(original));
            widened
                .extend(pairs.filter(|((_, c), (_, bytes))| c.len_utf8() != bytes.len()).map(|((at, _), _)| at as u32));
        }
        Ok(Self { expression, original, valid, widened })
    }

    fn part(&self, range: Range<usize>) -> &'a [u8] {
        let position = |at: usize| at - 2 * self.widened.partition_point(|start| (*start as usize) < at);
        self.original.get(position(range.start)..position(range.end)).unwrap_or_default()
    }

    /// At most `limit` matches, unless that is negative.
    fn all(&self, call: &mut Call<'_>, limit: i64) -> Result<Vec<Range<usize>>, Limit> {
        let found = self.expression.regex.find_iter(&self.valid).take(usize::try_from(limit).unwrap_or(usize::MAX));
        // To settle on one match, a search may have to read all the text after it.
        found.map(|found| call.step(1 + (self.valid.len() - found.end()) / 1024).map(|()| found.range())).collect()
    }

    /// Writes `template` with `$1`, `${name}` and `$$` replaced.
    fn expand(&self, call: &mut Call<'_>, out: &mut Vec<u8>, mut template: &[u8], at: usize) -> Result<(), Limit> {
        call.step(self.expression.pattern.groups + template.len() / 4)?;
        let groups = self.expression.regex.captures_at(&self.valid, at);
        while let Some((literal, rest)) = text::cut(template, b"$") {
            push(call, out, literal)?;
            let (expansion, rest) = match reference(rest) {
                Some((name, rest)) => (groups.as_ref().and_then(|groups| self.group(groups, name)), rest),
                None => (Some(&b"$"[..]), rest.strip_prefix(b"$").unwrap_or(rest)),
            };
            push(call, out, expansion.unwrap_or_default())?;
            template = rest;
        }
        push(call, out, template)
    }

    fn group(&self, groups: &Captures<'_>, name: &str) -> Option<&'a [u8]> {
        let found = match name.parse() {
            Ok(number) if name == "0" || !name.starts_with('0') => groups.get(number),
            _ => self.expression.pattern.names.get(name)?.iter().find_map(|number| groups.get(*number)),
        };
        Some(self.part(found?.range()))
    }
}

/// The name after a `$`, and the text after that. A bare name is as long as it can be, so `$1x` is not `${1}x`.
fn reference(text: &[u8]) -> Option<(&str, &[u8])> {
    let braced = text.strip_prefix(b"{");
    let start = braced.unwrap_or(text);
    let mut rest = start;
    let in_name = |c: char| c == '_' || unicode::is_letter(c) || unicode::is_digit(c);
    while let Some((_, bytes)) = text::first_rune(rest).filter(|(character, _)| in_name(*character)) {
        rest = rest.get(bytes.len()..)?;
    }
    let name = str::from_utf8(start.get(..start.len() - rest.len())?).ok().filter(|name| !name.is_empty())?;
    Some((name, if braced.is_some() { rest.strip_prefix(b"}")? } else { rest }))
}

fn is_match(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let search = Search::new(call, args)?;
    Ok(search.expression.regex.is_match(&search.valid).into())
}

fn replace(call: &mut Call<'_>, args: &Args<'_>, expand: bool) -> Answer {
    let (search, replacement) = (Search::new(call, args)?, args.bytes(2));
    let expand = expand && replacement.contains(&b'$');
    let (mut out, mut done) = (Vec::new(), 0);
    for found in search.all(call, -1)? {
        push(call, &mut out, search.part(done..found.start))?;
        if expand {
            search.expand(call, &mut out, replacement, found.start)
        } else {
            push(call, &mut out, replacement)
        }?;
        done = found.end;
    }
    push(call, &mut out, search.part(done..search.valid.len()))?;
    Ok(out.into())
}

fn split(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let (search, limit) = (Search::new(call, args)?, args.int(2));
    if limit == 0 {
        return Ok(List::nil(STRING).into());
    }
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for found in search.all(call, limit)? {
        if parts.len() as i64 + 1 == limit {
            break;
        }
        parts.extend((found.end != 0).then_some(start..found.start));
        (start, end) = (found.end, found.start);
    }
    if end != search.valid.len() || (search.valid.is_empty() && !args.bytes(0).is_empty()) {
        parts.push(start..search.valid.len());
    }
    Ok(Value::List(List::strings(pieces(call, parts.into_iter().map(|range| search.part(range)))?)))
}
