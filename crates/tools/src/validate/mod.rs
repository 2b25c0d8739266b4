//! `validate`: what the API server would say of resources, by the schemas of XRDs, CRDs and packages.
//!
//! ```text
//! extensions ─→ Definitions ←─ packages
//!                    ↓
//! resources ─→ defaults ─→ structure, metadata, schema, rules ─→ Report
//! ```

mod definitions;
mod metadata;
mod packages;
mod problem;
mod report;
mod rules;
mod schema;
mod structure;

use std::{
    io::{self, Read},
    path::Path,
};

use flatplane_api::{composition, xrd};
use flatplane_xpkg::build::holds_cases;

pub use self::report::{Format, Report};
use self::{
    definitions::Definitions,
    problem::{Problem, Spot},
    rules::Rules,
};
use crate::{
    Error, expression,
    files::{self, Source},
    render::Notes,
};

const STDIN: &str = "-";

/// What is checked, and by what. Each is a list of files, folders and `-`, with commas between them.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// XRDs, CRDs and packages.
    pub extensions: &'a str,
    /// What to check.
    pub resources: &'a str,
    /// Whether a resource can be valid with a rule that could not be evaluated.
    pub allow_unevaluated: bool,
}

/// Checks every resource. An `Err` is about the files or the packages, and not about a resource.
pub async fn validate(
    request: Request<'_>,
    registries: flatplane_oci::Client,
    notes: Notes<'_>,
) -> Result<Report, Error> {
    if request.extensions.split(',').chain(request.resources.split(',')).filter(|place| *place == STDIN).count() > 1 {
        return Err(Error("the standard input can be read only once; give - for one argument".to_owned()));
    }
    let extensions = read(request.extensions)?;
    let resources: Vec<Source> = read(request.resources)?.into_iter().flat_map(with_inputs).collect();
    if resources.is_empty() {
        let place = if request.resources == STDIN { "the standard input" } else { request.resources };
        return Err(Error(format!("{place} holds no Kubernetes object")));
    }
    resources.iter().try_for_each(|resource| resource.require(&["apiVersion", "kind"]))?;

    let mut definitions = Definitions::wanting(resources.iter().map(|resource| resource.object().kind()));
    for source in &extensions {
        definitions.add(source.object()).map_err(|error| source.misshapen(&error))?;
    }
    definitions.add_own();
    packages::load(&extensions, &mut definitions, registries, notes).await?;

    expression::with_evaluator(|evaluator| {
        let mut rules = Rules::new(evaluator);
        let checked = resources.iter().map(|resource| (resource, check(resource, &definitions, &mut rules)));
        Report::new(checked, request.allow_unevaluated)
    })
}

/// What is wrong with a resource, if it has a schema. The steps are the API server's, in its order.
fn check(resource: &Source, definitions: &Definitions, rules: &mut Rules<'_>) -> Option<Vec<Problem>> {
    let mut object = resource.object().clone();
    let (crd, schema) = definitions.get(&object.kind())?;
    xrd::apply_defaults(&mut object, crd);
    let (mut value, root, mut problems) = (object.into(), Spot::default(), Vec::new());
    structure::prune(&mut value, schema, &root, &mut problems);
    metadata::check_names(&value, &mut problems);
    schema::check(&value, schema, &root, &mut problems);
    // A rule is written for values of the right types.
    if !problems.iter().any(|problem| problem.is_wrong_type) {
        rules.check(&value, schema, &root, &mut problems);
    }
    Some(problems)
}

fn read(places: &str) -> Result<Vec<Source>, Error> {
    let mut sources = Vec::new();
    for place in places.split(',') {
        let path = Path::new(place);
        if place == STDIN {
            let mut bytes = Vec::new();
            io::stdin().read_to_end(&mut bytes).map_err(|error| format!("cannot read the standard input: {error}"))?;
            sources.extend(files::parse("stdin".into(), bytes)?);
        } else if path.is_dir() {
            for file in files::find(path, |file| files::holds_objects(file) && !holds_cases(file))? {
                let is_json = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
                // Most JSON in a repository is not Kubernetes'.
                match files::read(&file) {
                    Ok(found) if is_json && found.iter().all(|it| it.object().kind().name().is_empty()) => {}
                    found => sources.extend(found?),
                }
            }
        } else {
            sources.extend(files::read(path)?);
        }
    }
    Ok(sources)
}

/// A resource, after its steps' inputs if it is a Composition. They have kinds of their own, which functions define.
fn with_inputs(resource: Source) -> Vec<Source> {
    let object = resource.object();
    let steps =
        if object.kind().same_type(&composition::kind()) { object.items(&["spec", "pipeline"]).len() } else { 0 };
    let mut all: Vec<Source> =
        (0..steps).filter_map(|at| resource.part(&format!("spec.pipeline[{at}].input"))).collect();
    all.push(resource);
    all
}
