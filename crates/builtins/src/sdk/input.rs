//! Decoding a step's input as strictly as the SDK does.
//!
//! Unknown fields and wrong types are errors, names are case-sensitive, and null is every type's zero value. Each
//! struct that is decoded here needs `#[serde(default, deny_unknown_fields)]`.

use std::{cell::RefCell, collections::BTreeMap, fmt};

use flatplane_function::Request;
use flatplane_object::gofmt::quote;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor},
    forward_to_deserialize_any,
};
use serde_json::Value;

use super::numbers;
use crate::Version;

/// The request's input. No input is an empty one. The error starts with the field's path.
pub(crate) fn decode<'a, T: Deserialize<'a>>(request: &'a Request) -> Result<T, String> {
    decode_as(request, &Dialect::default()).map(|(input, _)| input)
}

/// The same for an input that has been mended first.
pub(crate) fn decode_value<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, String> {
    let input = Input { value, dialect: &Dialect::default(), skipped: &RefCell::default() };
    T::deserialize(input).map_err(|problem| problem.to_string())
}

/// The same as an older release reads it, and what would have been the error for each field that it skips.
pub(crate) fn decode_as<'a, T: Deserialize<'a>>(
    request: &'a Request,
    dialect: &Dialect,
) -> Result<(T, Vec<String>), String> {
    let value = request.input.as_ref().map_or(&Value::Null, |input| input.as_value());
    let skipped = RefCell::default();
    let input = T::deserialize(Input { value, dialect, skipped: &skipped }).map_err(|problem| problem.to_string())?;
    Ok((input, skipped.into_inner().iter().map(Problem::to_string).collect()))
}

/// How a release reads its input, where that is not how the newest does.
#[derive(Default)]
pub(crate) struct Dialect {
    /// The fields that it does not know yet: our struct's name, the field's, and the release that added it.
    pub(crate) later_fields: Vec<(&'static str, &'static str, Version)>,
    /// An unknown field is no error, as before function-sdk-go v0.2.0.
    pub(crate) skips_unknown_fields: bool,
    /// A field's name may be in any case, as before function-sdk-go v0.1.0.
    pub(crate) ignores_case: bool,
}

/// The end of a message about a `word` that is none of the `known`: the one that was meant, or else all of them.
pub(crate) fn suggest(word: &str, known: &[&str]) -> String {
    let word = word.to_lowercase();
    let distances = known.iter().map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name));
    let nearest = distances.filter(|(distance, name)| *distance <= (name.len() / 3).max(1)).min_by_key(|found| found.0);
    match (nearest, known) {
        (Some((_, name)), _) => format!("; did you mean {}?", quote(name)),
        (None, []) => String::new(),
        (None, [only]) => format!("; expected {only}"),
        (None, _) => format!("; expected one of {}", known.join(", ")),
    }
}

/// An input's `metadata`. No function reads it, but a mistake in it is an error like any other.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Metadata {
    name: String,
    generate_name: String,
    namespace: String,
    self_link: String,
    uid: String,
    resource_version: String,
    generation: i64,
    creation_timestamp: String,
    deletion_timestamp: String,
    deletion_grace_period_seconds: i64,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<IgnoredAny>,
    finalizers: Vec<String>,
    managed_fields: Vec<IgnoredAny>,
}

/// What is wrong, and where. The path grows from its end as the problem is handed up.
#[derive(Debug, thiserror::Error)]
struct Problem {
    path: String,
    message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.strip_prefix('.').unwrap_or(&self.path) {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { path: String::new(), message: message.to_string() }
    }

    fn unknown_field(field: &str, known: &[&str]) -> Self {
        Self { path: format!(".{field}"), message: format!("unknown field{}", suggest(field, known)) }
    }

    fn unknown_variant(variant: &str, known: &[&str]) -> Self {
        Self::custom(format_args!("unknown value {}{}", quote(variant), suggest(variant, known)))
    }
}

#[derive(Clone, Copy)]
struct Input<'a, 'd> {
    value: &'a Value,
    dialect: &'d Dialect,
    skipped: &'d RefCell<Vec<Problem>>,
}

impl<'a> Input<'a, '_> {
    /// Decodes the `value` that is one `step` below this one.
    fn descend<S: DeserializeSeed<'a>>(
        self,
        step: impl fmt::Display,
        value: &'a Value,
        seed: S,
    ) -> Result<S::Value, Problem> {
        let known = self.skipped.borrow().len();
        let mut decoded = seed.deserialize(Input { value, ..self });
        for problem in self.skipped.borrow_mut().iter_mut().skip(known).chain(decoded.as_mut().err()) {
            problem.path.insert_str(0, &step.to_string());
        }
        decoded
    }

    fn visit_items<V: Visitor<'a>>(self, items: &'a [Value], visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_seq(Items { list: self, rest: items.iter().enumerate() })
    }

    fn visit_fields<V: Visitor<'a>>(self, shape: Option<Shape>, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Null | Value::Object(_) => {
                let rest = self.value.as_object().map(|fields| fields.iter());
                visitor.visit_map(Fields { object: self, shape, rest, current: ("", &Value::Null) })
            }
            // serde would read a list as a struct's fields in order.
            Value::Array(_) => Err(de::Error::invalid_type(de::Unexpected::Seq, &"an object")),
            _ => self.deserialize_any(visitor),
        }
    }
}

/// Methods that take null for a zero value.
macro_rules! zero_for_null {
    ($($($method:ident)* => $visit:ident($zero:expr),)*) => {$($(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
            if self.value.is_null() { visitor.$visit($zero) } else { self.deserialize_any(visitor) }
        }
    )*)*};
}

impl<'a> Deserializer<'a> for Input<'a, '_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => numbers::received(number).deserialize_any(visitor).map_err(de::Error::custom),
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(items) => self.visit_items(items, visitor),
            Value::Object(_) => self.visit_fields(None, visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    zero_for_null! {
        deserialize_bool => visit_bool(false),
        deserialize_i32 deserialize_i64 deserialize_u32 deserialize_u64 deserialize_f64 => visit_i64(0),
        deserialize_str deserialize_string => visit_borrowed_str(""),
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.value.is_null() { self.visit_items(&[], visitor) } else { self.deserialize_any(visitor) }
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.visit_fields(None, visitor)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.visit_fields(Some(Shape { name, fields }), visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_enum(String::deserialize(self)?.into_deserializer())
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        i8 i16 i128 u8 u16 u128 f32 char bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct identifier
        ignored_any
    }
}

struct Items<'a, 'd> {
    list: Input<'a, 'd>,
    rest: std::iter::Enumerate<std::slice::Iter<'a, Value>>,
}

impl<'a> SeqAccess<'a> for Items<'a, '_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        self.rest.next().map(|(index, item)| self.list.descend(format_args!("[{index}]"), item, seed)).transpose()
    }
}

/// One of our structs.
#[derive(Clone, Copy)]
struct Shape {
    name: &'static str,
    fields: &'static [&'static str],
}

impl Shape {
    /// The field that `key` names for this release.
    fn field(self, key: &str, dialect: &Dialect) -> Result<&'static str, Problem> {
        let named = |field: &&&str| if dialect.ignores_case { field.eq_ignore_ascii_case(key) } else { **field == key };
        let field = *self.fields.iter().find(named).ok_or_else(|| de::Error::unknown_field(key, self.fields))?;
        match dialect.later_fields.iter().find(|later| (later.0, later.1) == (self.name, field)) {
            None => Ok(field),
            Some((.., added)) => Err(Problem {
                path: format!(".{key}"),
                message: format!("unknown field in this release of the function; {added} added it"),
            }),
        }
    }
}

struct Fields<'a, 'd> {
    object: Input<'a, 'd>,
    /// None for a map, which takes any key.
    shape: Option<Shape>,
    rest: Option<serde_json::map::Iter<'a>>,
    current: (&'a str, &'a Value),
}

impl<'a> MapAccess<'a> for Fields<'a, '_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Input { dialect, skipped, .. } = self.object;
        for (key, value) in self.rest.iter_mut().flatten() {
            match self.shape.map_or(Ok(key.as_str()), |shape| shape.field(key, dialect)) {
                Ok(field) => {
                    self.current = (key, value);
                    return seed.deserialize(de::value::BorrowedStrDeserializer::new(field)).map(Some);
                }
                Err(problem) if dialect.skips_unknown_fields => skipped.borrow_mut().push(problem),
                Err(problem) => return Err(problem),
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let (key, value) = self.current;
        self.object.descend(format_args!(".{key}"), value, seed)
    }
}

#[cfg(test)]
mod tests {
    use flatplane_object::Object;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, Deserialize, PartialEq)]
    #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
    struct Rule {
        from_field_path: String,
        policy: Option<Policy>,
        strict: bool,
        rules: Vec<Self>,
    }

    #[derive(Debug, Deserialize, PartialEq)]
    enum Policy {
        Optional,
        Required,
    }

    fn read(input: Value, dialect: &Dialect) -> Result<(Rule, Vec<String>), String> {
        decode_as(&Request { input: Object::from_value(input).map(Into::into), ..Request::default() }, dialect)
    }

    #[test]
    fn an_error_has_the_path_and_what_was_meant() {
        let dialect = Dialect { later_fields: vec![("Rule", "strict", Version(0, 3, 0))], ..Dialect::default() };
        for (rule, error) in [
            (json!({"fromFeildPath": 1}), r#"fromFeildPath: unknown field; did you mean "fromFieldPath"?"#),
            (json!({"fromField": 1}), r#"fromField: unknown field; did you mean "fromFieldPath"?"#),
            (json!({"POLICY": 1}), r#"POLICY: unknown field; did you mean "policy"?"#),
            (json!({"name": 1}), "name: unknown field; expected one of fromFieldPath, policy, strict, rules"),
            (json!({"policy": "requird"}), r#"policy: unknown value "requird"; did you mean "Required"?"#),
            (json!({"policy": 1}), "policy: invalid type: integer `1`, expected a string"),
            (json!({"strict": true}), "strict: unknown field in this release of the function; v0.3.0 added it"),
        ] {
            assert_eq!(read(json!({"rules": [null, rule]}), &dialect), Err(format!("rules[1].{error}")));
        }
    }

    #[test]
    fn an_old_sdk_skips_unknown_fields_and_ignores_case() {
        let dialect = Dialect { skips_unknown_fields: true, ignores_case: true, ..Dialect::default() };
        let input = json!({"POLICY": "Required", "rules": [{"polcy": 1, "strict": null}]});
        let rule = Rule { policy: Some(Policy::Required), rules: vec![Rule::default()], ..Rule::default() };
        let skipped = r#"rules[0].polcy: unknown field; did you mean "policy"?"#;
        assert_eq!(read(input, &dialect), Ok((rule, vec![skipped.to_owned()])));
    }
}
