//! Renders a source function with its Bundles.

use std::{path::PathBuf, sync::Arc};

use flatplane_api::serverless::{bundle, function, runtime};
use flatplane_object::{Object, yaml};
use flatplane_serverless::{Settings, preview, setup::shipped};

use super::{Notes, memory::Memory};
use crate::{Error, files};

/// Stands for the UID of a Function that is in no cluster.
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";

/// Whether the file has a source function. What cannot be read has none.
pub fn has_source_function(path: &std::path::Path) -> bool {
    files::read(path).is_ok_and(|all| all.iter().any(|it| it.object().kind().same_type(&function::kind())))
}

/// The objects that the Functions in `paths` turn into, with the Bundles and Runtimes there and those that we ship.
pub async fn render_source(paths: &[PathBuf], settings: &Settings, note: Notes<'_>) -> Result<String, Error> {
    let (mut functions, mut given) = (Vec::new(), shipped()?);
    for source in paths.iter().map(|path| files::read_some(path)).collect::<Result<Vec<_>, _>>()?.into_iter().flatten()
    {
        source.require(&["apiVersion", "kind", "metadata.name"])?;
        let (object, kind) = (source.object(), source.object().kind());
        if kind == bundle::kind() {
            object.decode::<bundle::Bundle>().map_err(|error| source.misshapen(&error))?;
        } else if kind == runtime::kind() {
            object.decode::<runtime::Runtime>().map_err(|error| source.misshapen(&error))?;
        } else if kind == function::kind() {
            object.decode::<function::Function>().map_err(|error| source.misshapen(&error))?;
            if !functions.iter().any(|known: &files::Source| known.object() == object) {
                functions.push(source);
            }
            continue;
        } else {
            note(format!("warning: {}: {kind} is not rendered", source.place("kind")));
            continue;
        }
        given.push(source.into_object());
    }

    let (reader, mut output) = (Memory::new(given.into_iter().map(Arc::new), &[]), String::new());
    for source in functions {
        let mut function: Object = source.object().clone();
        function.set(&["metadata", "namespace"], source.object().namespace().unwrap_or("default"));
        function.set(&["metadata", "uid"], source.object().text(&["metadata", "uid"]).unwrap_or(NO_UID));
        let (objects, remarks) =
            preview(function, &reader, settings).await.map_err(|it| source.error("", it.message))?;
        remarks.iter().for_each(|remark| note(format!("warning: {}: {remark}", source.place(""))));
        output.extend(objects.iter().map(|object| format!("---\n{}", yaml::to_string(object.as_value()))));
    }
    Ok(output)
}
