//! Whether a built-in may stand in for a Function's image.

use flatplane_api::runtime_config;
use flatplane_builtins::{Builtin, Nearest, Version};
use flatplane_object::Object;
use flatplane_plan::{ReadError, Reader};
use serde_json::Value;

const BUILTIN: &str = "flatplane.dev/builtin";
/// The fields of the function's container that can change its answers.
const BEHAVIOUR: [&str; 6] = ["image", "command", "args", "env", "envFrom", "volumeMounts"];

/// The built-in that answers as `function`'s image would, or why there is none.
pub(super) async fn choose(
    function: &Object,
    reader: &dyn Reader,
) -> Result<Result<(Builtin, Version), String>, ReadError> {
    let package = function.text(&["spec", "package"]).unwrap_or_default();
    let builtin = match (function.annotation(BUILTIN), Nearest::to(package)) {
        (Some("false"), _) => return Ok(Err(format!("the annotation {BUILTIN} is \"false\""))),
        (Some(other), _) if other != "true" => {
            return Ok(Err(format!("the annotation {BUILTIN} is {other:?}, and not \"true\"")));
        }
        (_, None) => return Ok(Err(format!("{package} is not built in"))),
        (_, Some(Nearest { doubt: Some(doubt), .. })) => return Ok(Err(doubt)),
        (_, Some(Nearest { builtin, version, doubt: None })) => (builtin, version),
    };
    let name = function.text(&["spec", "runtimeConfigRef", "name"]).unwrap_or(runtime_config::DEFAULT);
    Ok(match reader.get(&runtime_config::kind().named(name)).await? {
        None if name == runtime_config::DEFAULT => Ok(builtin),
        None => Err(format!("its DeploymentRuntimeConfig {name:?} does not exist, and may change what it does")),
        Some(config) => match change(&config) {
            Some(field) => Err(format!("its DeploymentRuntimeConfig {name:?} sets {field}")),
            None => Ok(builtin),
        },
    })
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
