//! Renders a source function with its Bundles and its triggers.

use std::{path::PathBuf, sync::Arc};

use flatplane_api::serverless::{bundle, function, runtime};
use flatplane_object::{Object, yaml};
use flatplane_serverless::{Settings, makes_objects, preview, setup::shipped};

use super::{Notes, memory::Memory};
use crate::{Error, files};

/// Stands for the UID of a Function that is in no cluster.
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";

/// Whether the file has a source function.
pub fn has_source_function(path: &std::path::Path) -> Result<bool, Error> {
    Ok(files::read_some(path)?.iter().any(|it| it.object().kind().same_type(&function::kind())))
}

/// The objects that the Functions and triggers in `paths` turn into, with the Bundles and Runtimes there and ours.
pub async fn render_source(paths: &[PathBuf], settings: &Settings, note: Notes<'_>) -> Result<String, Error> {
    let (mut owners, mut given) = (Vec::<files::Source>::new(), shipped()?);
    for source in paths.iter().map(|path| files::read_some(path)).collect::<Result<Vec<_>, _>>()?.into_iter().flatten()
    {
        source.require(&["apiVersion", "kind", "metadata.name"])?;
        let (object, kind) = (source.object(), source.object().kind());
        if kind == bundle::kind() {
            object.decode::<bundle::Bundle>().map_err(|error| source.misshapen(&error))?;
        } else if kind == runtime::kind() {
            object.decode::<runtime::Runtime>().map_err(|error| source.misshapen(&error))?;
        } else if kind == function::kind() || makes_objects(&kind) {
            if kind == function::kind() {
                object.decode::<function::Function>().map_err(|error| source.misshapen(&error))?;
            }
            if !owners.iter().any(|known| known.object() == object) {
                owners.push(source);
            }
            continue;
        } else {
            note(format!("warning: {}: {kind} is not rendered", source.place("kind")));
            continue;
        }
        given.push(source.into_object());
    }

    // A trigger reads its function, and that function's Service.
    owners.sort_by_key(|source| makes_objects(&source.object().kind()));
    let (mut given, mut output) = (given.into_iter().map(Arc::new).collect::<Vec<_>>(), String::new());
    for source in owners {
        let mut owner: Object = source.object().clone();
        owner.set(&["metadata", "namespace"], source.object().namespace().unwrap_or("default"));
        owner.set(&["metadata", "uid"], source.object().text(&["metadata", "uid"]).unwrap_or(NO_UID));
        let reader = Memory::new(given.iter().cloned(), &[]);
        let (objects, remarks) =
            preview(owner.clone(), &reader, settings).await.map_err(|it| source.error("", it.message))?;
        remarks.iter().for_each(|remark| note(format!("warning: {}: {remark}", source.place(""))));
        output.extend(objects.iter().map(|object| format!("---\n{}", yaml::to_string(object.as_value()))));
        let services = objects.into_iter().filter(|object| object.kind().name() == "Service");
        given.extend(services.chain([owner]).map(Arc::new));
    }
    Ok(output)
}
