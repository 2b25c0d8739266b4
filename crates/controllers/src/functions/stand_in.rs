//! Whether a built-in may stand in for a Function's image.

use flatplane_api::{image_config, runtime_config};
use flatplane_builtins::{Builtin, Nearest, Version};
use flatplane_object::{Kind, Object, Selector};
use flatplane_plan::{ReadError, Reader};
use serde_json::Value;

pub(super) const BUILTIN: &str = "flatplane.dev/builtin";
/// On a Deployment that we made for a package that has a built-in. Nothing else tells it from one that was there before.
pub const REPLACEABLE: &str = "flatplane.dev/replaceable";
/// The fields of the function's container that can change its answers.
const BEHAVIOUR: [&str; 6] = ["image", "command", "args", "env", "envFrom", "volumeMounts"];

/// Whether some release of `package` is built in.
pub fn has_builtin(package: &str) -> bool {
    Nearest::to(package).is_some()
}

/// The built-in that answers as `package` would if `function` ran it, or why there is none.
pub(super) async fn choose(
    function: &Object,
    package: &str,
    reader: &dyn Reader,
) -> Result<Result<(Builtin, Version), String>, ReadError> {
    let builtin = match (function.annotation(BUILTIN), Nearest::to(package)) {
        (Some("false"), _) => return Ok(Err(format!("the annotation {BUILTIN} is \"false\""))),
        (Some(other), _) if other != "true" => {
            return Ok(Err(format!("the annotation {BUILTIN} is {other:?}, and not \"true\"")));
        }
        (_, None) => return Ok(Err(format!("{package} is not built in"))),
        (_, Some(Nearest { doubt: Some(doubt), .. })) => return Ok(Err(doubt)),
        (_, Some(Nearest { builtin, version, doubt: None })) => (builtin, version),
    };
    let name = config_name(function, package, reader).await?;
    Ok(match reader.get(&runtime_config::kind().named(&name)).await? {
        None if name == runtime_config::DEFAULT => Ok(builtin),
        None => Err(format!("its DeploymentRuntimeConfig {name:?} does not exist, and may change what it does")),
        Some(config) => match change(&config) {
            Some(field) => Err(format!("its DeploymentRuntimeConfig {name:?} sets {field}")),
            None => Ok(builtin),
        },
    })
}

/// Whether `revision` has a Deployment that was there before us, or that follows one that was.
pub(super) async fn inherited(
    function: &Object,
    revision: &Object,
    namespace: &str,
    reader: &dyn Reader,
) -> Result<bool, ReadError> {
    let name = config_name(function, revision.text(&["spec", "image"]).unwrap_or_default(), reader).await?;
    let config = reader.get(&runtime_config::kind().named(&name)).await?;
    let fixed = config.as_ref().and_then(|config| config.text(&["spec", "deploymentTemplate", "metadata", "name"]));
    for name in fixed.into_iter().chain([revision.name()]) {
        let found = reader.get(&Kind::new("apps/v1", "Deployment").in_namespace(Some(namespace), name)).await?;
        if let Some(deployment) = found.filter(|deployment| deployment.is_controlled_by(revision)) {
            return Ok(deployment.annotation(REPLACEABLE).is_none());
        }
    }
    Ok(false)
}

/// An ImageConfig's choice outranks the Function's own. One that is invalid is reported where the package is installed.
async fn config_name(function: &Object, package: &str, reader: &dyn Reader) -> Result<String, ReadError> {
    let configs = reader.list(&Selector::all(image_config::kind())).await?;
    let imposed = image_config::locate(&configs, package).ok().and_then(|located| located.runtime_config);
    let own = function.text(&["spec", "runtimeConfigRef", "name"]).unwrap_or(runtime_config::DEFAULT);
    Ok(imposed.map_or_else(|| own.to_owned(), |(_, config)| config.name))
}

fn change(config: &Object) -> Option<&'static str> {
    let pod = |field| config.items(&["spec", "deploymentTemplate", "spec", "template", "spec", field]);
    let container =
        pod("containers").iter().find(|container| container.get("name").is_some_and(|name| name == "package-runtime"));
    let is_set =
        |value: &Value| !value.is_null() && value != "" && value.as_array().is_none_or(|items| !items.is_empty());
    let changed =
        BEHAVIOUR.into_iter().find(|field| container.and_then(|container| container.get(field)).is_some_and(is_set));
    changed.or((!pod("volumes").is_empty()).then_some("volumes"))
}
