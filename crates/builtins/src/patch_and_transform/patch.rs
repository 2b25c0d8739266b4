//! Applying one patch: read, combine, transform, write.

use flatplane_object::{
    fieldpath::{self, MergeOptions, Path},
    gofmt::{self, Arg},
};
use serde_json::Value;

use super::{
    document::Document,
    input::{Combine, Patch},
    release::{Change, Release},
    transform::{self, Operand},
    validate,
};
use crate::sdk::{
    budget::{self, Budget},
    input::suggest,
    numbers,
};

/// Why a patch was not applied.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// A field is not there yet. The patch's policy decides what follows.
    #[error("{0}")]
    NotFound(String),
    /// Anything else.
    #[error("{0}")]
    Broken(String),
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Broken(message)
    }
}

impl From<fieldpath::Error> for Failure {
    fn from(error: fieldpath::Error) -> Self {
        match error {
            fieldpath::Error::NotFound(message) => Self::NotFound(message),
            other => Self::Broken(other.to_string()),
        }
    }
}

impl Patch {
    pub(super) fn apply(
        &self,
        from: &Document,
        to: &mut Document,
        budget: &mut Budget,
        release: &mut Release,
    ) -> Result<(), Failure> {
        let combine = self.combine.as_ref().filter(|_| self.combines());
        let source = match combine {
            Some(combine) => combine.read(from, budget, release)?,
            None => read(from, &self.from_field_path, release)?.into(),
        };
        let result = transform::apply(&self.transforms, source, from.secret || to.secret)?;
        let mut value = result.into_value().map_err(|error| {
            let context = if combine.is_some() { "cannot patch to object: " } else { "" };
            format!("{context}cannot marshal value to JSON: {error}")
        })?;
        // A combined value is merged with its floats intact, and its destination has no wildcards.
        if combine.is_none() && release.has(Change::MergesCompareIntegers) {
            numbers::to_integers(&mut value);
        }
        let to_all = combine.is_none() && self.destination().contains("[*]");
        let merge = self.merge_options_in(release, to_all)?;
        to.secret |= from.secret;
        to.begin_patch();
        if to_all {
            return self.write_to_all(to, &value, merge, budget, release);
        }
        self.write(to, value, merge, budget).map_err(|error| format!("cannot patch to object: {error}").into())
    }

    /// The patch's merge options, unless the release forgets them for such a patch.
    fn merge_options_in(&self, release: &mut Release, to_all: bool) -> Result<Option<MergeOptions>, String> {
        let merge = self.merge_options();
        let (change, which) = match (self.combines(), to_all) {
            (true, _) if !release.has(Change::CombinesMerge) => (Change::CombinesMerge, "a combining patch"),
            (_, true) if !release.has(Change::WildcardsMerge) => (Change::WildcardsMerge, "a wildcard patch"),
            _ => {
                return merge.map_err(|policy| {
                    format!("invalid patch policy {policy}{}", suggest(policy, validate::MERGE_POLICIES))
                });
            }
        };
        if !matches!(merge, Ok(None)) {
            release.met_bug(
                change,
                format_args!("ignores policy.toFieldPath of {which}, and replaces {}", self.destination()),
            );
        }
        Ok(None)
    }

    fn write(
        &self,
        to: &mut Document,
        value: Value,
        merge: Option<MergeOptions>,
        budget: &mut Budget,
    ) -> Result<(), Failure> {
        let path = self.destination().parse()?;
        budget.spend_on_write(&path, &value)?;
        to.write(&path, value, merge)?;
        Ok(to.finish_patch().map_err(String::from)?)
    }

    fn write_to_all(
        &self,
        to: &mut Document,
        value: &Value,
        merge: Option<MergeOptions>,
        budget: &mut Budget,
        release: &mut Release,
    ) -> Result<(), Failure> {
        let pattern: Path = self.destination().parse()?;
        release.check_for_null(&pattern, to.object().as_value(), true)?;
        let paths = pattern.expand(to.object().as_value())?;
        if paths.is_empty() {
            return Err(format!("cannot expand ToFieldPath {}", self.destination()).into());
        }
        for path in paths {
            // The way exists already, so only the value is new.
            budget.spend(budget::size(value))?;
            to.write(&path, value.clone(), merge)?;
        }
        Ok(to.finish_patch().map_err(String::from)?)
    }

    /// None to replace. The error is the name of an unknown policy.
    pub(super) fn merge_options(&self) -> Result<Option<MergeOptions>, &str> {
        let (keep_values, append_lists) = match self.policy.to_field_path.as_deref() {
            None | Some("Replace") => return Ok(None),
            Some("MergeObjects" | "MergeObject") => (true, false),
            Some("MergeObjectsAppendArrays") => (true, true),
            Some("ForceMergeObjects") => (false, false),
            Some("ForceMergeObjectsAppendArrays" | "AppendArray") => (false, true),
            Some(unknown) => return Err(unknown),
        };
        Ok(Some(MergeOptions { keep_values, append_lists }))
    }

    /// The failure, and the fields that this patch connects, which upstream leaves out.
    pub(super) fn explain(&self, failure: &Failure) -> String {
        let sources: Vec<_> = match self.combine.as_ref().filter(|_| self.combines()) {
            Some(combine) => combine.variables.iter().map(|variable| variable.from_field_path.as_str()).collect(),
            None => vec![&self.from_field_path],
        };
        format!("{failure} (from {} to {})", sources.join(", "), self.destination())
    }
}

fn read(from: &Document, path: &str, release: &mut Release) -> Result<Value, Failure> {
    let path = path.parse()?;
    release.check_for_null(&path, from.object().as_value(), false)?;
    Ok(from.read(&path)?)
}

impl Combine {
    fn read(&self, from: &Document, budget: &mut Budget, release: &mut Release) -> Result<Operand, Failure> {
        if self.variables.is_empty() && !release.has(Change::CheckedCombine) {
            return Err("combine patch types require at least one variable".to_owned().into());
        }
        let mut values = Vec::new();
        for variable in &self.variables {
            let value = read(from, &variable.from_field_path, release)?;
            budget.spend(budget::size(&value))?;
            values.push(value);
        }
        let format = match (self.strategy.as_str(), &self.string) {
            ("string", Some(string)) => &string.fmt,
            ("string", None) => return Err("given combine strategy string requires configuration".to_owned().into()),
            (other, _) => {
                return Err(format!("combine strategy {other} is not supported{}", suggest(other, &["string"])).into());
            }
        };
        let args: Vec<_> = values.iter().map(Arg::from).collect();
        Ok(Operand::String(gofmt::sprintf(format, &args).map_err(|error| error.to_string())?))
    }
}
