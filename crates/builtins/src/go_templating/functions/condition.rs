//! `getResourceCondition`, and the Go struct that it returns.

use flatplane_gotemplate::{Args, Call, Failure, Function, Json, Opaque, Str, Type, Value, sprig};
use jiff::{SignedDuration, civil::DateTime};

use super::{State, getters::json_at};
use crate::{
    go_templating::release::{ConditionPackage, Release},
    sdk::{status, string_field},
};

/// Go's zero time, as the time since 1970.
const ZERO_TIME: SignedDuration = SignedDuration::from_secs(-62_135_596_800);

pub(super) fn get(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let (state, name) = (call.state::<State>()?, args.text(0));
    // The outer option is whether a status could be read, and the inner one whether it has the condition.
    let mut read = |path| {
        let status = json_at(call, args.get(1), path)?;
        let conditions = status.as_ref().and_then(status::conditions);
        let is_named = |condition: &&serde_json::Value| string_field(condition, "type") == Some(&name);
        Ok::<_, Failure>(conditions.map(|conditions| conditions.iter().find(is_named).cloned()))
    };
    let found = match read("resource.status")? {
        Some(found) => found,
        None if state.release.bare_conditions => read("status")?.flatten(),
        None => {
            if read("status")?.flatten().is_some() {
                state.warn(
                    "getResourceCondition says Unknown for an object that is not an entry of .observed.resources; \
                     v0.11.0 and later read its conditions",
                );
            }
            None
        }
    };
    let found = found.unwrap_or_else(|| serde_json::json!({"type": name, "status": "Unknown"}));
    let text = |field| Str::from(string_field(&found, field).unwrap_or_default());
    Ok(Value::opaque(Condition {
        release: state.release,
        r#type: text("type"),
        status: text("status"),
        changed: found.get("lastTransitionTime").and_then(status::time).unwrap_or(ZERO_TIME),
        reason: text("reason"),
        message: text("message"),
        generation: found.get("observedGeneration").and_then(|it| Value::from_json(it).as_int()).unwrap_or_default(),
    }))
}

/// crossplane-runtime's `Condition`.
#[derive(Clone, Debug)]
struct Condition {
    release: Release,
    r#type: Str,
    status: Str,
    changed: SignedDuration,
    reason: Str,
    message: Str,
    generation: i64,
}

static METHODS: &[Function] = &[
    Function::new("Equal", &[Type::Any], |_, args| {
        let other = args.get(0).downcast::<Condition>().ok_or("Equal takes another condition")?;
        let essence = |it: &Condition| [&it.r#type, &it.status, &it.reason, &it.message].map(Str::clone);
        Ok((essence(args.receiver()?) == essence(other)).into())
    }),
    Function::new("WithMessage", &[Type::String], |_, args| {
        Ok(Value::opaque(Condition { message: args.bytes(0).into(), ..args.receiver::<Condition>()?.clone() }))
    }),
    Function::new("WithObservedGeneration", &[Type::Int64], |_, args| {
        Ok(Value::opaque(Condition { generation: args.int(0), ..args.receiver::<Condition>()?.clone() }))
    }),
];

impl Condition {
    /// The Go types of the struct, its type and its reason.
    fn type_names(&self) -> [&'static str; 3] {
        match self.release.condition_package {
            ConditionPackage::V1 => ["v1.Condition", "v1.ConditionType", "v1.ConditionReason"],
            ConditionPackage::Common => ["common.Condition", "common.ConditionType", "common.ConditionReason"],
            ConditionPackage::V2 => ["v2.Condition", "v2.ConditionType", "v2.ConditionReason"],
        }
    }
}

impl Opaque for Condition {
    fn type_name(&self) -> &'static str {
        self.type_names()[0]
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let [_, of_type, of_reason] = self.type_names();
        let mut fields = vec![
            ("Type", Value::opaque(Word(of_type, self.r#type.clone()))),
            ("Status", Value::opaque(Word("v1.ConditionStatus", self.status.clone()))),
            ("LastTransitionTime", Value::opaque(Time(self.changed))),
            ("Reason", Value::opaque(Word(of_reason, self.reason.clone()))),
            ("Message", self.message.clone().into()),
        ];
        fields
            .extend(self.release.observed_generation.then_some(("ObservedGeneration", Value::Int64(self.generation))));
        fields
    }

    fn methods(&self) -> &'static [Function] {
        METHODS
    }

    fn json(&self) -> Json {
        let names = ["type", "status", "lastTransitionTime", "reason", "message", "observedGeneration"];
        let fields = names.into_iter().zip(self.fields()).map(|(name, (_, value))| (name, value));
        let is_omitted = |name, value: &Value| matches!(name, "message" | "observedGeneration") && !value.is_true();
        Json::Struct(fields.filter(|(name, value)| !is_omitted(*name, value)).collect())
    }
}

/// A value of a named string type. `eq` takes it for a string, and a function that wants a `string` does not.
#[derive(Debug)]
struct Word(&'static str, Str);

impl Opaque for Word {
    fn type_name(&self) -> &'static str {
        self.0
    }

    fn underlying(&self) -> Option<Value> {
        Some(self.1.clone().into())
    }
}

/// apimachinery's `Time`, since 1970.
#[derive(Debug)]
pub(super) struct Time(SignedDuration);

impl Time {
    pub(super) fn civil(&self) -> DateTime {
        DateTime::constant(1970, 1, 1, 0, 0, 0, 0).saturating_add(self.0)
    }
}

impl Opaque for Time {
    fn type_name(&self) -> &'static str {
        "v1.Time"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        self.embedded().map(|time| ("Time", time)).into_iter().collect()
    }

    fn embedded(&self) -> Option<Value> {
        Some(sprig::time(self.civil(), 0))
    }

    fn string(&self) -> Option<String> {
        Some(format!("{} +0000 UTC", self.civil()).replacen('T', " ", 1))
    }

    fn json(&self) -> Json {
        Json::Value(if self.0 == ZERO_TIME { Value::Nil } else { format!("{:.0}Z", self.civil()).into() })
    }
}
