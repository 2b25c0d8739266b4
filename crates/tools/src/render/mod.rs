//! `render`: what a composite turns into, by the controller's own planner, with files in place of a cluster.
//!
//! ```text
//! load (files) ──────┐                        ┌─→ print (YAML)
//!                    ├─→ Scene ─→ Rendered ───┤
//! internal (stdin) ──┘     ↑         │        └─→ internal (stdout)
//!                          └converge─┘
//! ```

mod converge;
mod functions;
mod image;
pub mod internal;
mod load;
pub(crate) mod memory;
mod observed;
mod print;
mod replay;
mod scene;
mod source;

pub use functions::running_at;
pub(crate) use image::start_image;
pub use load::{Files, Options, Pair};
pub(crate) use load::{Inputs, check, read_schemas};
pub(crate) use print::Output;
pub use replay::replay;
pub use source::{has_source_function, render_source};

use self::functions::Functions;
use crate::{Error, files::Source};

/// Takes what the user should hear beside the result: warnings and progress.
pub type Notes<'a> = &'a (dyn Fn(String) + Sync);

/// Renders `files`, and returns the YAML that `crossplane render` would print.
pub async fn render(files: &Files, options: &Options, notes: Notes<'_>) -> Result<String, Error> {
    Ok(run(load::load(files, notes)?, options, notes).await?.print(options))
}

/// Renders what has been read and checked.
pub(crate) async fn run(loaded: load::Loaded, options: &Options, notes: Notes<'_>) -> Result<Output, Error> {
    let load::Loaded { scene, composition, functions } = loaded;
    let functions = Functions::from_objects(&functions, &scene.others, options, notes)?;
    let rendered = if options.converge {
        converge::converge(&scene, &functions, notes).await
    } else {
        scene.render(&functions).await
    };
    report(&scene, rendered, &composition, options, notes)
}

/// Tells of a render's warnings, and returns its output or its failure.
fn report(
    scene: &scene::Scene,
    rendered: scene::Rendered,
    composition: &Source,
    options: &Options,
    notes: Notes<'_>,
) -> Result<Output, Error> {
    rendered.sources.iter().for_each(|sources| notes(format!("using {sources}")));
    rendered.warnings.iter().for_each(|warning| notes(format!("warning: {warning}")));
    // A built-in warns of its release's known bugs in a result, and that must not go unseen.
    if !options.include_results && rendered.failure.is_none() {
        let unseen =
            rendered.events.iter().filter(|event| event.warning && !rendered.warnings.contains(&event.message));
        unseen.for_each(|event| notes(format!("warning: {}", event.message)));
    }
    if let Some(failure) = &rendered.failure {
        return Err(composition.error(&culprit(failure), &failure.message));
    }
    Ok(Output::new(scene, rendered))
}

/// The path in the Composition that a failure is about: its step, or the field of the input that a built-in refused.
fn culprit(failure: &scene::Failure) -> String {
    let Some(index) = failure.step else { return "spec.pipeline".to_owned() };
    match failure.message.split_once(": unknown field").and_then(|(before, _)| before.rsplit(' ').next()) {
        Some(field) => format!("spec.pipeline[{index}].input.{field}"),
        None => format!("spec.pipeline[{index}]"),
    }
}
