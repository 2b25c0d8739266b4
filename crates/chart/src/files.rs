//! A chart's other files, as templates see them: `.Files`.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_gotemplate::{Args, Call, Failure, Function, List, Map, MapType, Str, Type, Value};
use regex::Regex;

use crate::{chart::base_name, functions};

/// What it costs to compile a glob, in steps.
const STEPS_PER_GLOB: usize = 2000;

static FILES: MapType = MapType {
    name: "engine.files",
    methods: &[
        Function::new("Get", &[Type::String], |_, args| Ok(content(args)?.into())),
        Function::new("GetBytes", &[Type::String], |_, args| Ok(Value::Bytes(content(args)?))),
        Function::new("Glob", &[Type::String], glob),
        Function::new("Lines", &[Type::String], lines),
        Function::new("AsConfig", &[], |call, args| as_yaml(call, args, |content| content.clone().into())),
        Function::new("AsSecrets", &[], |call, args| as_yaml(call, args, |bytes| BASE64_STANDARD.encode(bytes).into())),
    ],
};

pub(crate) fn to_value(files: &[(Str, Str)]) -> Value {
    from_entries(files.iter().map(|(name, content)| (name.clone(), Value::Bytes(content.clone()))))
}

fn from_entries(entries: impl Iterator<Item = (Str, Value)>) -> Value {
    Map::new(Type::Bytes, entries).of_type(Some(&FILES)).into()
}

/// That of a missing file is empty.
fn content(args: &Args<'_>) -> Result<Str, Failure> {
    Ok(if let Some(Value::Bytes(content)) = args.receiving_map()?.get(args.bytes(0)) {
        content
    } else {
        Str::default()
    })
}

fn lines(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let content = content(args)?;
    let lines = content.strip_suffix(b"\n").unwrap_or(&content).split(|byte| *byte == b'\n');
    call.check_list(lines.clone().count())?;
    call.allocate(content.len())?;
    Ok(List::strings(lines.filter(|_| !content.is_empty())).into())
}

/// A map from base names. Where two files have the same one Helm picks at random, and we pick the last.
fn as_yaml(call: &mut Call<'_>, args: &Args<'_>, encode: fn(&Str) -> Value) -> Result<Value, Failure> {
    let by_name = Map::empty();
    for (path, content) in args.receiving_map()?.entries().iter() {
        if let Value::Bytes(content) = content {
            by_name.insert(base_name(&path.text()), encode(content));
        }
    }
    functions::to_yaml(call, &by_name.into())
}

/// As in Helm, a malformed pattern matches every file.
fn glob(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let files = args.receiving_map()?.entries();
    call.step(STEPS_PER_GLOB + files.len())?;
    let pattern = translate(&args.text(0)).and_then(|pattern| Regex::new(&pattern).ok());
    let matching = files.iter().filter(|(name, _)| pattern.as_ref().is_none_or(|glob| glob.is_match(&name.text())));
    Ok(from_entries(matching.map(|(name, content)| (name.clone(), content.clone()))))
}

/// The regular expression for a pattern of gobwas/glob.
fn translate(glob: &str) -> Option<String> {
    let literal = |c: char| regex::escape(c.encode_utf8(&mut [0; 4]));
    let (mut pattern, mut braces) = (String::new(), 0_usize);
    let mut rest = glob.chars().peekable();
    while let Some(c) = rest.next() {
        match c {
            '*' if rest.next_if_eq(&'*').is_some() => pattern += ".*",
            '*' => pattern += "[^/]*",
            '?' => pattern += "[^/]",
            '{' => (pattern, braces) = (pattern + "(?:", braces + 1),
            '}' if braces > 0 => (pattern, braces) = (pattern + ")", braces - 1),
            ',' if braces > 0 => pattern += "|",
            '[' => {
                pattern += if rest.next_if_eq(&'!').is_some() { "[^" } else { "[" };
                loop {
                    match rest.next()? {
                        ']' => break pattern += "]",
                        '-' => pattern += "-",
                        '\\' => pattern += &literal(rest.next()?),
                        c => pattern += &literal(c),
                    }
                }
            }
            '\\' => pattern += &literal(rest.next()?),
            c => pattern += &literal(c),
        }
    }
    Some(format!("(?s)^{pattern}{}$", ")".repeat(braces)))
}
