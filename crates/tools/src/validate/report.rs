//! The verdicts, in the lines and the fields that scripts read from Crossplane's CLI.

use flatplane_compose::names::KEY_ANNOTATION;
use flatplane_object::yaml;
use serde::Serialize;
use serde_json::json;

use super::problem::{Class, Problem};
use crate::{
    Error,
    files::Source,
    terminal::{Terminal, Tone},
};

/// How a report is printed.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    /// A line for each problem, and a total.
    Text {
        /// Whether a valid resource gets no line.
        skip_valid: bool,
        /// Where the lines go. They are never wrapped.
        terminal: Terminal,
    },
    /// One JSON object.
    Json,
    /// The same as YAML.
    Yaml,
}

/// What became of each resource.
#[derive(Debug, Serialize)]
pub struct Report {
    summary: Summary,
    resources: Vec<Verdict>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    total: usize,
    valid: usize,
    invalid: usize,
    missing_schemas: usize,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Verdict {
    api_version: String,
    kind: String,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    status: Status,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<Placed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Status {
    Valid,
    Invalid,
    MissingSchema,
}

#[derive(Debug, Serialize)]
struct Placed {
    #[serde(flatten)]
    problem: Problem,
    /// `FILE:LINE:COLUMN`.
    place: String,
}

impl Report {
    /// A resource with no schema has no list of problems.
    pub(super) fn new<'a>(
        checked: impl Iterator<Item = (&'a Source, Option<Vec<Problem>>)>,
        allow_unevaluated: bool,
    ) -> Self {
        let verdict = |(source, problems): (&Source, Option<Vec<Problem>>)| {
            let (object, kind) = (source.object(), source.object().kind());
            let is_allowed = |problem: &Problem| allow_unevaluated && problem.class == Class::Unevaluated;
            let status = match &problems {
                None => Status::MissingSchema,
                Some(problems) if problems.iter().all(is_allowed) => Status::Valid,
                Some(_) => Status::Invalid,
            };
            let placed = |problem: Problem| Placed { place: source.place(&problem.field), problem };
            Verdict {
                api_version: kind.api_version().to_owned(),
                kind: kind.name().to_owned(),
                name: object.text(&["metadata", "name"]).or(object.annotation(KEY_ANNOTATION)).unwrap_or("").to_owned(),
                namespace: object.namespace().map(str::to_owned),
                status,
                errors: problems.into_iter().flatten().map(placed).collect(),
            }
        };
        let resources: Vec<Verdict> = checked.map(verdict).collect();
        let count = |status| resources.iter().filter(|verdict| verdict.status == status).count();
        let [valid, invalid, missing_schemas] = [Status::Valid, Status::Invalid, Status::MissingSchema].map(count);
        Self { summary: Summary { total: resources.len(), valid, invalid, missing_schemas }, resources }
    }

    /// The whole report.
    pub fn print(&self, format: Format) -> String {
        match format {
            Format::Json => format!("{:#}\n", json!(self)),
            Format::Yaml => yaml::to_string(&json!(self)),
            Format::Text { skip_valid, terminal } => {
                let lines = self.resources.iter().flat_map(|verdict| verdict.lines(skip_valid));
                let lines: String = lines.map(|(tone, line)| terminal.paint(tone, line) + "\n").collect();
                let Summary { total, valid, invalid, missing_schemas: missing } = self.summary;
                format!(
                    "{lines}Total {total} resources: {missing} missing schemas, {valid} success cases, {invalid} failure cases\n"
                )
            }
        }
    }

    /// Whether the run as a whole has passed.
    pub fn outcome(&self, require_schemas: bool) -> Result<(), Error> {
        let Summary { total, invalid, missing_schemas, .. } = self.summary;
        let failed = self.resources.iter().filter(|verdict| verdict.status == Status::Invalid);
        if invalid > 0 && failed.flat_map(|it| &it.errors).all(|it| it.problem.class == Class::Unevaluated) {
            Err(Error("some rules could not be evaluated; --allow-unevaluated-rules lets that pass".to_owned()))
        } else if invalid > 0 {
            Err(Error(format!("validation failed for {invalid} of {total} resources")))
        } else if require_schemas && missing_schemas > 0 {
            Err(Error(format!("there is no schema for {missing_schemas} of {total} resources")))
        } else {
            Ok(())
        }
    }
}

impl Verdict {
    fn lines(&self, skip_valid: bool) -> Vec<(Tone, String)> {
        let (kind, name) = (format!("{}, Kind={}", self.api_version, self.kind), &self.name);
        let line = |Placed { problem, place }: &Placed| {
            let (tone, start) = match problem.class {
                Class::Schema | Class::UnknownField => (Tone::Bad, "[x] schema validation error"),
                Class::Cel => (Tone::Bad, "[x] CEL validation error"),
                Class::Unevaluated => (Tone::Notice, "[!] could not evaluate a rule for"),
            };
            (tone, format!("{start} {kind}, {name} : {} ({place})", problem.message))
        };
        match self.status {
            Status::MissingSchema => vec![(Tone::Notice, format!("[!] could not find CRD/XRD for: {kind}"))],
            _ if self.errors.is_empty() && !skip_valid => {
                vec![(Tone::Good, format!("[✓] {kind}, {name} validated successfully"))]
            }
            _ => self.errors.iter().map(line).collect(),
        }
    }
}
