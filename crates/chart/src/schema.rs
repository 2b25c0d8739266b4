//! Checks values against a chart's values.schema.json: JSON Schema, from draft 4 to 2020-12.
//!
//! A keyword that we lack is refused when a value reaches it. No message quotes a value, which may be a secret.

use std::{
    collections::{HashMap, HashSet},
    net::{Ipv4Addr, Ipv6Addr},
};

use flatplane_gotemplate::{Map, Value};
use flatplane_object::goregexp::Pattern;
use regex::Regex;
use serde_json::Value as Json;

use crate::Error;

/// How deeply schemas may apply within each other, which a `$ref` to itself does without end.
const MAX_DEPTH: usize = 128;

/// How many times one check may apply a schema to a value.
const MAX_STEPS: usize = 1_000_000;

const FAULTS_SHOWN: usize = 5;

/// The formats that Helm checks and we do not. It ignores those that it does not know.
const LACKING_FORMATS: &[&str] = &[
    "date",
    "date-time",
    "duration",
    "email",
    "hostname",
    "iri",
    "iri-reference",
    "json-pointer",
    "period",
    "relative-json-pointer",
    "semver",
    "time",
    "uri",
    "uri-reference",
    "uri-template",
    "uuid",
];

pub(crate) struct Schema {
    file: String,
    root: Json,
    /// 4, 6, 7, 2019 or 2020.
    draft: u16,
}

/// What is wrong with the values. An `Err` is what is wrong with the schema.
type Faults = Result<Vec<String>, String>;

impl Schema {
    pub(crate) fn parse(file: String, content: &[u8]) -> Result<Self, Error> {
        let root: Json = serde_json::from_slice(content).map_err(|error| Error::Line {
            file: file.clone(),
            line: error.line(),
            message: "the text is not JSON".into(),
        })?;
        let url = root.get("$schema").and_then(Json::as_str);
        let draft =
            match url.map(|url| url.trim_end_matches('#').split_once("://json-schema.org/").unwrap_or_default().1) {
                Some("draft-04/schema") => 4,
                Some("draft-06/schema") => 6,
                Some("draft-07/schema") => 7,
                Some("draft/2019-09/schema") => 2019,
                Some("draft/2020-12/schema" | "schema") | None => 2020,
                Some(_) => {
                    return Err(Error::file(file, format!("$schema {:?} is not supported", url.unwrap_or_default())));
                }
            };
        Ok(Self { file, root, draft })
    }

    pub(crate) fn check(&self, values: &Map) -> Result<(), Error> {
        let mut check = Check { draft: self.draft, steps: 0, patterns: HashMap::new() };
        let place = Place { resource: &self.root, path: "", depth: 0 };
        let faults = check.apply(&self.root, &to_json(&values.clone().into()), place);
        let mut faults = faults.map_err(|message| Error::file(&self.file, message))?;
        if faults.len() > FAULTS_SHOWN {
            let more = faults.split_off(FAULTS_SHOWN).len();
            faults.push(format!("and {more} more"));
        }
        if faults.is_empty() { Ok(()) } else { Err(Error::file(&self.file, faults.join("; "))) }
    }
}

struct Check<'s> {
    draft: u16,
    steps: usize,
    patterns: HashMap<&'s str, Regex>,
}

#[derive(Clone, Copy)]
struct Place<'s, 'p> {
    /// The schema that `#` means.
    resource: &'s Json,
    /// That of the value, such as `.image.tag`.
    path: &'p str,
    depth: usize,
}

impl Place<'_, '_> {
    fn fault_unless(self, is_met: bool, message: impl FnOnce() -> String) -> Faults {
        Ok(if is_met { vec![] } else { vec![format!("values{} {}", self.path, message())] })
    }
}

impl<'s> Check<'s> {
    fn apply(&mut self, schema: &'s Json, value: &Json, mut place: Place<'s, '_>) -> Faults {
        (self.steps, place.depth) = (self.steps + 1, place.depth + 1);
        if self.steps > MAX_STEPS || place.depth > MAX_DEPTH {
            return Err("the schema takes too long or nests too deeply: look for a $ref that leads to itself".into());
        }
        let keywords = match schema {
            Json::Bool(is_allowed) => return place.fault_unless(*is_allowed, || "is not allowed".into()),
            Json::Object(keywords) => keywords,
            _ => return Err(format!("the schema for values{} is neither an object nor a boolean", place.path)),
        };
        if let Some(reference) = keywords.get("$ref").filter(|_| self.draft <= 7) {
            return self.follow(reference, value, place);
        }
        let id = keywords.get(if self.draft == 4 { "id" } else { "$id" }).and_then(Json::as_str);
        if id.is_some_and(|id| !id.is_empty() && !id.starts_with('#')) {
            place.resource = schema;
        }
        let (mut faults, draft) = (Vec::new(), self.draft);
        for (keyword, argument) in keywords.iter().filter(|(keyword, _)| first_draft(keyword) <= draft) {
            let rule = Rule { schema, keyword, argument };
            faults.extend(self.any_value(rule, value, place)?);
            faults.extend(match value {
                Json::Number(number) => number_rule(rule, number.as_f64().unwrap_or_default(), place)?,
                Json::String(text) => self.string(rule, text, place)?,
                Json::Array(items) => self.array(rule, items, place)?,
                Json::Object(fields) => self.object(rule, value, fields, place)?,
                Json::Null | Json::Bool(_) => vec![],
            });
        }
        Ok(faults)
    }

    fn below(&mut self, schema: &'s Json, step: &str, value: &Json, place: Place<'s, '_>) -> Faults {
        self.apply(schema, value, Place { path: &format!("{}{step}", place.path), ..place })
    }

    fn holds(&mut self, schema: &'s Json, value: &Json, place: Place<'s, '_>) -> Result<bool, String> {
        Ok(self.apply(schema, value, place)?.is_empty())
    }

    fn follow(&mut self, reference: &Json, value: &Json, place: Place<'s, '_>) -> Faults {
        let pointer = reference.as_str().and_then(|reference| reference.strip_prefix('#'));
        let target = pointer.and_then(|pointer| place.resource.pointer(pointer));
        let lacking =
            || format!("$ref {reference} is not supported: it must be a path within this file, as in #/$defs/a");
        self.apply(target.ok_or_else(lacking)?, value, place)
    }

    fn any_value(&mut self, rule: Rule<'s>, value: &Json, place: Place<'s, '_>) -> Faults {
        let Rule { schema, keyword, argument } = rule;
        match keyword {
            "$ref" => self.follow(argument, value, place),
            "type" => {
                let names = argument.as_array().map_or(std::slice::from_ref(argument), Vec::as_slice);
                place.fault_unless(names.iter().any(|name| has_type(value, name)), || {
                    format!("must be of type {argument}")
                })
            }
            "enum" => {
                let is_listed = rule.list()?.iter().any(|allowed| is_equal(allowed, value));
                place.fault_unless(is_listed, || format!("must be one of {argument}"))
            }
            "const" => place.fault_unless(is_equal(argument, value), || format!("must be {argument}")),
            "allOf" => all(rule.list()?.iter().map(|schema| self.apply(schema, value, place))),
            "anyOf" | "oneOf" => {
                let mut met = 0;
                for schema in rule.list()? {
                    met += usize::from(self.holds(schema, value, place)?);
                    if met == 1 && keyword == "anyOf" {
                        break;
                    }
                }
                place.fault_unless(met == 1, || format!("meets {met} of the schemas in {keyword}"))
            }
            "not" => place.fault_unless(!self.holds(argument, value, place)?, || "meets the schema in not".into()),
            "if" => match schema.get(if self.holds(argument, value, place)? { "then" } else { "else" }) {
                Some(branch) => self.apply(branch, value, place),
                None => Ok(vec![]),
            },
            "$dynamicRef" | "$recursiveRef" => Err(rule.lacking()),
            _ => Ok(vec![]),
        }
    }

    fn string(&mut self, rule: Rule<'s>, text: &str, place: Place<'s, '_>) -> Faults {
        match rule.keyword {
            "minLength" | "maxLength" => rule.count(text.chars().count(), "characters", place),
            "pattern" => {
                place.fault_unless(self.matches(rule.text()?, text)?, || format!("must match {}", rule.argument))
            }
            // In later drafts a format is only a note.
            "format" if self.draft <= 7 => {
                let is_met = match rule.text()? {
                    "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
                    "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
                    "regex" => Pattern::parse(text).is_ok(),
                    name if LACKING_FORMATS.contains(&name) => return Err(format!("format {name:?} is not supported")),
                    _ => true,
                };
                place.fault_unless(is_met, || format!("must have the format {}", rule.argument))
            }
            _ => Ok(vec![]),
        }
    }

    fn array(&mut self, rule: Rule<'s>, items: &[Json], place: Place<'s, '_>) -> Faults {
        let Rule { schema, keyword, argument } = rule;
        let (for_first, for_rest) = match schema.get("items") {
            _ if self.draft == 2020 => ("prefixItems", "items"),
            Some(Json::Array(_)) => ("items", "additionalItems"),
            _ => ("", "items"),
        };
        let numbered = items.iter().enumerate().map(|(index, item)| (format!("[{index}]"), item));
        match keyword {
            "minItems" | "maxItems" => rule.count(items.len(), "items", place),
            "uniqueItems" if *argument == true => {
                let mut seen = HashSet::new();
                let are_unique = items.iter().all(|item| seen.insert(item.to_string()));
                place.fault_unless(are_unique, || "must not have an item twice".into())
            }
            "contains" => {
                let mut met = 0;
                for item in items {
                    met += u64::from(self.holds(argument, item, place)?);
                }
                let bound = |name| schema.get(name).filter(|_| self.draft > 7).and_then(Json::as_u64);
                let allowed = bound("minContains").unwrap_or(1)..=bound("maxContains").unwrap_or(u64::MAX);
                place.fault_unless(allowed.contains(&met), || format!("has {met} items that meet contains"))
            }
            "unevaluatedItems" => Err(rule.lacking()),
            _ if keyword == for_first => all(rule
                .list()?
                .iter()
                .zip(numbered)
                .map(|(schema, (step, item))| self.below(schema, &step, item, place))),
            _ if keyword == for_rest => {
                let first = schema.get(for_first).and_then(Json::as_array).map_or(0, Vec::len);
                all(numbered.skip(first).map(|(step, item)| self.below(argument, &step, item, place)))
            }
            _ => Ok(vec![]),
        }
    }

    fn object(&mut self, rule: Rule<'s>, value: &Json, fields: &Fields, place: Place<'s, '_>) -> Faults {
        let Rule { keyword, argument, .. } = rule;
        let require = |names: &[Json]| {
            let missing = names.iter().filter_map(Json::as_str).filter(|name| !fields.contains_key(*name));
            Ok(missing.map(|name| format!("values{}.{name} is required", place.path)).collect())
        };
        match keyword {
            "minProperties" | "maxProperties" => rule.count(fields.len(), "keys", place),
            "required" => require(rule.list()?),
            "properties" | "patternProperties" | "additionalProperties" => {
                let mut faults = Vec::new();
                for (key, field) in fields {
                    for schema in self.schemas_of(rule, key)? {
                        faults.extend(self.below(schema, &format!(".{key}"), field, place)?);
                    }
                }
                Ok(faults)
            }
            "propertyNames" => all(fields
                .keys()
                .map(|key| self.below(argument, &format!(".{key}'s name"), &key.as_str().into(), place))),
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                let present = rule.map()?.iter().filter(|(key, _)| fields.contains_key(*key));
                all(present.map(|(_, then)| match then {
                    Json::Array(names) => require(names),
                    schema => self.apply(schema, value, place),
                }))
            }
            "unevaluatedProperties" => Err(rule.lacking()),
            _ => Ok(vec![]),
        }
    }

    /// Those that one of the three keywords for properties has for `key`.
    fn schemas_of(&mut self, rule: Rule<'s>, key: &str) -> Result<Vec<&'s Json>, String> {
        let named = rule.schema.get("properties").and_then(|properties| properties.get(key));
        if rule.keyword == "properties" {
            return Ok(named.into_iter().collect());
        }
        let mut matching = Vec::new();
        for (pattern, schema) in rule.schema.get("patternProperties").and_then(Json::as_object).into_iter().flatten() {
            matching.extend(self.matches(pattern, key)?.then_some(schema));
        }
        Ok(match rule.keyword {
            "patternProperties" => matching,
            _ if named.is_none() && matching.is_empty() => vec![rule.argument],
            _ => vec![],
        })
    }

    fn matches(&mut self, pattern: &'s str, text: &str) -> Result<bool, String> {
        if !self.patterns.contains_key(pattern) {
            let compiled = Pattern::parse(pattern).and_then(|parsed| parsed.compile());
            self.patterns.insert(pattern, compiled.map_err(|error| format!("pattern {pattern:?}: {error}"))?);
        }
        Ok(self.patterns.get(pattern).is_some_and(|compiled| compiled.is_match(text)))
    }
}

type Fields = serde_json::Map<String, Json>;

/// One keyword of a schema.
#[derive(Clone, Copy)]
struct Rule<'s> {
    schema: &'s Json,
    keyword: &'s str,
    argument: &'s Json,
}

impl<'s> Rule<'s> {
    fn list(self) -> Result<&'s [Json], String> {
        self.argument.as_array().map(Vec::as_slice).ok_or_else(|| format!("{} must be a list", self.keyword))
    }

    fn map(self) -> Result<&'s Fields, String> {
        self.argument.as_object().ok_or_else(|| format!("{} must be an object", self.keyword))
    }

    fn text(self) -> Result<&'s str, String> {
        self.argument.as_str().ok_or_else(|| format!("{} must be a string", self.keyword))
    }

    fn number(self) -> Result<f64, String> {
        self.argument.as_f64().ok_or_else(|| format!("{} must be a number", self.keyword))
    }

    fn lacking(self) -> String {
        format!("the keyword {} is not supported", self.keyword)
    }

    /// Applies a keyword that starts with `min` or `max`.
    fn count(self, count: usize, unit: &str, place: Place<'_, '_>) -> Faults {
        let (count, bound) = (count as f64, self.number()?);
        let (is_met, side) =
            if self.keyword.starts_with("min") { (count >= bound, "least") } else { (count <= bound, "most") };
        place.fault_unless(is_met, || format!("must have at {side} {bound} {unit}"))
    }
}

fn number_rule(rule: Rule<'_>, number: f64, place: Place<'_, '_>) -> Faults {
    // In draft 4 these are flags on `minimum` and `maximum`.
    let is_set = |flag| rule.schema.get(flag).is_some_and(|flag| *flag == true);
    let (is_met, relation) = match rule.keyword {
        "minimum" if !is_set("exclusiveMinimum") => (number >= rule.number()?, "at least"),
        "maximum" if !is_set("exclusiveMaximum") => (number <= rule.number()?, "at most"),
        "minimum" | "exclusiveMinimum" => (number > rule.number()?, "more than"),
        "maximum" | "exclusiveMaximum" => (number < rule.number()?, "less than"),
        "multipleOf" => {
            // Helm divides decimals exactly, so 0.3 is a multiple of 0.1.
            let quotient = number / rule.number()?;
            ((quotient - quotient.round()).abs() <= quotient.abs() * 4.0 * f64::EPSILON, "a multiple of")
        }
        _ => return Ok(vec![]),
    };
    place.fault_unless(is_met, || format!("must be {relation} {}", rule.argument))
}

/// Earlier drafts ignore the keyword.
fn first_draft(keyword: &str) -> u16 {
    match keyword {
        "const" | "contains" | "propertyNames" | "exclusiveMinimum" | "exclusiveMaximum" => 6,
        "if" => 7,
        "dependentRequired" | "dependentSchemas" | "unevaluatedItems" | "unevaluatedProperties" | "$recursiveRef" => {
            2019
        }
        "prefixItems" | "$dynamicRef" => 2020,
        _ => 4,
    }
}

fn all(each: impl Iterator<Item = Faults>) -> Faults {
    Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
}

fn has_type(value: &Json, name: &Json) -> bool {
    match (name.as_str().unwrap_or_default(), value) {
        ("integer", _) => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        ("null", Json::Null)
        | ("boolean", Json::Bool(_))
        | ("number", Json::Number(_))
        | ("string", Json::String(_))
        | ("array", Json::Array(_))
        | ("object", Json::Object(_)) => true,
        _ => false,
    }
}

/// Equality by which 1 is 1.0.
fn is_equal(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Number(a), Json::Number(b)) => a.as_f64() == b.as_f64(),
        (Json::Array(a), Json::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equal(a, b)),
        (Json::Object(a), Json::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_equal(a, b)))
        }
        _ => a == b,
    }
}

/// Values as they are before any template has run, when they hold only what JSON does.
fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Float(number) => (*number).into(),
        Value::String(text) => text.text().into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => map.entries().iter().map(|(key, item)| (key.text(), to_json(item))).collect(),
        _ => Json::Null,
    }
}
