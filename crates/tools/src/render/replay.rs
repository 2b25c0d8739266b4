//! Sends a recorded request again, and plans the composite from the answer.

use std::path::Path;

use async_trait::async_trait;
use flatplane_api::composition::Step;
use flatplane_function::{Error as CallError, Function, Request, Response};
use flatplane_remote::ENDPOINT;

use super::{
    Files, Notes, Options,
    functions::{self, Functions},
    load::{self, Loaded},
    report,
};
use crate::{Error, files::Source, record};

/// Replays the call that [`record::save`] put in `folder`, and returns what [`render`](super::render) would.
pub async fn replay(folder: &Path, options: &Options, notes: Notes<'_>) -> Result<String, Error> {
    let (step, request) = record::read(folder)?;
    let files = Files {
        composite: folder.join(record::COMPOSITE),
        composition: folder.join(record::COMPOSITION),
        functions: folder.join(record::FUNCTIONS),
        observed: vec![folder.join(record::OBSERVED)],
        credentials: vec![folder.join(record::CREDENTIALS)],
        ..Files::default()
    };
    let Loaded { mut scene, composition, functions } = load::load(&files, notes)?;
    scene.infer_legacy_scope();
    let mut called = functions.iter().filter(|function| function.object().name() == step.function_ref.name);
    called.try_for_each(|function| check_offline(function, options))?;
    let functions = Functions::from_objects(&functions, &scene.others, options, notes)?;
    let rendered = scene.render(&Replay { functions: &functions, request: &request, notes }).await;
    Ok(report(&scene, rendered, &composition, options, notes)?.print(options))
}

/// An endpoint may be production's, and the package beside it need not be what ran there. So neither is used unasked.
fn check_offline(function: &Source, options: &Options) -> Result<(), Error> {
    let annotation = |key| functions::annotation(function.object(), options, key);
    let Some(endpoint) = annotation(ENDPOINT).filter(|_| annotation(functions::RUNTIME).is_none()) else {
        return Ok(());
    };
    let message = format!(
        "Function {:?} ran at {endpoint:?}, and a replay calls no recorded endpoint; give --to HOST:PORT for a \
         function that you run, or -a {ENDPOINT}= for its built-in or its image",
        function.object().name()
    );
    Err(function.error(&format!("metadata.annotations[{ENDPOINT}]"), message))
}

/// Puts the recorded request in place of the one that the planner makes up.
struct Replay<'a> {
    functions: &'a dyn flatplane_compose::Functions,
    request: &'a Request,
    notes: Notes<'a>,
}

struct Call<'a>(&'a Replay<'a>, Box<dyn Function + 'a>);

#[async_trait]
impl flatplane_compose::Functions for Replay<'_> {
    async fn resolve<'a>(&'a self, step: &Step) -> Result<Box<dyn Function + 'a>, CallError> {
        Ok(Box::new(Call(self, self.functions.resolve(step).await?)))
    }
}

#[async_trait]
impl Function for Call<'_> {
    async fn run(&self, _: &Request) -> Result<Response, CallError> {
        let Self(Replay { request, notes, .. }, function) = self;
        let mut response = function.run(request).await?;
        // A folder is one call. With its requirements gone, the answer is the step's last.
        let asked = response.requirements.take().unwrap_or_default();
        let resources = asked.resources.keys().filter(|name| !request.required_resources.contains_key(*name));
        let extra = asked.extra_resources.keys().filter(|name| !request.extra_resources.contains_key(*name));
        let schemas = asked.schemas.keys().filter(|name| !request.required_schemas.contains_key(*name));
        let mut unmet: Vec<&String> = resources.chain(extra).chain(schemas).collect();
        unmet.sort();
        unmet.dedup();
        if !unmet.is_empty() {
            notes(format!(
                "warning: the function requires {unmet:?}, which this call lacks, so the controller would call it \
                 again; replay the step's next call, or answer them in {}",
                record::CALL
            ));
        }
        Ok(response)
    }
}
