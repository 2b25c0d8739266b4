//! `plan`: what applying some files would lead to, by the controllers' own code in a simulated cluster.
//!
//! ```text
//! edits (files) ─→ simulation ─→ Preview ─→ print
//!                   ↑       │
//!                   └rounds─┘
//! ```

mod audience;
mod edits;
mod print;
mod simulation;

use std::sync::Arc;

use flatplane_api::{function, xrd};
use flatplane_controllers::functions::{Placement, Resolver};
use flatplane_engine::{Controller, Engine};
use flatplane_object::{Id, Object, Selector};
use flatplane_plan::{Change, Hold, ReadError, Reader};

pub(crate) use self::print::identity;
use self::simulation::Simulation;
use crate::{
    Error,
    files::Source,
    render::{self, Notes},
};

/// What a plan is made with, beside the files.
pub struct Setting<'a> {
    /// A simulated engine.
    pub engine: Engine,
    /// How functions are called.
    pub functions: Arc<Resolver>,
    /// The controller of source functions.
    pub serverless: Arc<dyn Controller>,
    /// Where images come from.
    pub registries: flatplane_oci::Client,
    /// The Functions whose images are run here, although they have not changed.
    pub local: &'a [String],
    /// For the objects that name none.
    pub namespace: &'a str,
    /// The manager of a server-side apply, if the files are applied so.
    pub field_manager: Option<&'a str>,
}

/// What would happen.
#[derive(Debug, Default)]
pub struct Preview {
    /// The gravest first.
    pub entries: Vec<Entry>,
    /// What would wait, by its owner.
    pub holds: Vec<(Id, Hold)>,
    /// What would fail or be refused, by its owner.
    pub errors: Vec<(Id, String)>,
    /// What else the reader should know.
    pub notes: Vec<String>,
    /// How many composites, claims and source functions are affected.
    pub owners: usize,
}

/// What would become of one object.
#[derive(Debug)]
pub struct Entry {
    /// The difference.
    pub change: Change,
    /// Whose child it is. `None` for an object of the files.
    pub owner: Option<Id>,
    /// Its key in the owner's pipeline.
    pub key: Option<String>,
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self(error.to_string())
    }
}

/// Plans `sources`. Nothing is written.
pub async fn plan(sources: &[Source], setting: Setting<'_>, notes: Notes<'_>) -> Result<Preview, Error> {
    let run = setting.engine.once();
    let xrds = match run.list(&Selector::all(xrd::kind())).await {
        Err(ReadError::UnknownKind(_)) => Vec::new(),
        other => other.map_err(|error| format!("cannot list the cluster's XRDs: {error}"))?,
    };
    let mut controllers = flatplane_controllers::composing(setting.functions.clone(), &xrds);
    controllers.push(setting.serverless.clone());
    let mut simulation = Simulation::new(&setting.engine, controllers);

    let edited = edits::apply(sources, &setting, &mut simulation).await?;
    for name in setting.local {
        let function = run.get(&function::kind().named(name)).await?;
        run_here(&*function.ok_or_else(|| format!("--local: there is no Function {name:?}"))?, &setting, notes).await?;
    }
    for function in edited.iter().filter(|it| it.kind().same_type(&function::kind())) {
        let really = setting.engine.really(&function.id()).await?;
        let is_new = really.is_none_or(|really| package(&really) != package(function));
        let needs_image = matches!(setting.functions.placement(function, &run).await?, Ok(Placement::Image(_)));
        if is_new && needs_image && !setting.local.iter().any(|name| name == function.name()) {
            run_here(function, &setting, notes).await?;
        }
    }
    // Composites follow a Composition only once it has its revision.
    simulation.settle(edited.iter().map(|object| object.id()).filter(audience::is_composition)).await?;
    let audience = audience::of(&edited, &xrds, &mut simulation).await?;
    simulation.settle(audience).await?;
    simulation.into_preview().await
}

/// The cluster has no Pod of this package, or none that can be reached.
async fn run_here(function: &Object, setting: &Setting<'_>, notes: Notes<'_>) -> Result<(), Error> {
    let running = render::start_image(function.name(), package(function), &setting.registries, notes).await;
    setting.functions.substitute(function.name(), running.map_err(|why| format!("{}: {why}", function.id()))?);
    Ok(())
}

fn package(function: &Object) -> &str {
    function.text(&["spec", "package"]).unwrap_or_default()
}
