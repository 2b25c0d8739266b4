//! Serves a function on this machine, by the steps and with the programs of its Pod.

mod folder;

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use flatplane_api::serverless::{
    function::{Function, Spec},
    runtime,
};
use flatplane_object::{Labels, Object};
use flatplane_process::{Child, find_on_path};
use flatplane_serverless::{Source, choose_runtime, setup, variables};
use tokio_util::sync::CancellationToken;

use self::folder::Folder;
use crate::{
    Result, Warn,
    function::{self, Changes, flags},
    show::plain,
};

const GRACE: Duration = Duration::from_secs(5);
/// The keys of a spec, of its Pod and of its container that mean something here.
const IN_EFFECT: [&[&str]; 3] = [
    &[
        "runtime",
        "handler",
        "function",
        "function-content-type",
        "checksum",
        "deps",
        "timeout",
        "deployment",
        "service",
    ],
    &["containers"],
    &["name", "env"],
];

/// A function that is ready to be started.
pub struct Local {
    source: Source,
    runtime: runtime::Spec,
    /// What is added to this process's environment.
    env: Labels,
}

impl Local {
    /// The Function among `objects` that has this `name` or is the only one, with `changes`. With no objects, it is
    /// made of the changes alone. Runtimes among them are used too.
    pub fn new(objects: &[Object], name: Option<&str>, changes: &Changes, warn: Warn<'_>) -> Result<Self> {
        let mut function = if objects.is_empty() { Object::default() } else { choose(objects, name)?.clone() };
        changes.apply(&mut function)?;
        if function::is_prebuilt(&function) {
            return Err("the function has an image of its own, and `run` serves only source".into());
        }
        function::require_code(&function, if objects.is_empty() { ", or else --manifest" } else { "" })?;
        let spec = function.decode::<Function>().map_err(|error| error.to_string())?.spec;
        let source = Source::new(&spec)?;

        let mut runtimes = [objects, &setup::shipped()?].concat();
        runtimes.retain(|object| object.kind() == runtime::kind());
        let runtime =
            choose_runtime(spec.runtime.as_deref().unwrap_or_default(), &runtimes).map_err(|it| it.message)?;
        let unused = without_effect(&function);
        if !unused.is_empty() {
            warn(format!("these have no effect without a cluster: {}", unused.join(", ")));
        }
        let (_, port) = flags::port_numbers(&flags::part(function.items(flags::PORTS).first()));
        let port = changes.flags.port.map_or(port, u64::from);
        Ok(Self { env: environment(&function, (&spec, &source, port), &runtime, warn), source, runtime })
    }

    /// Unpacks, installs and serves, until `stop`. The programs write to this process's own output.
    pub async fn serve(mut self, stop: &CancellationToken) -> Result<()> {
        // Go's commands begin with a shell, which would only say "not found".
        if self.runtime.suffix == ".go" {
            program("go")?;
        }
        let folder = Folder::claim()?;
        let unpack = self.lay_out(&folder)?;
        let steps = [
            ("unpacking the source", &unpack),
            ("installing", &self.runtime.prepare),
            ("the server", &self.runtime.command),
        ];
        for (name, words) in steps {
            let mut words = words.iter().map(|word| expand(word, &self.env));
            let Some(first) = words.next() else { continue };
            let mut command = Command::new(program(&first)?);
            command.args(words).envs(&self.env).current_dir(folder.volume("install")?).stdin(Stdio::null());
            let mut child = Child::attached(name, command).map_err(|error| error.to_string())?;
            match stop.run_until_cancelled(child.exited()).await.map(|exit| exit.status) {
                None => {
                    child.interrupt(GRACE).await;
                    break;
                }
                Some(Some(status)) if !status.success() => return Err(format!("{name} failed ({status})").into()),
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// Writes what a Pod has mounted, and returns the command that unpacks the source if one is needed.
    fn lay_out(&mut self, folder: &Folder) -> Result<Vec<String>> {
        let Self { source, runtime, env } = self;
        let mut set = |name: &str, value: String| _ = env.insert(name.to_owned(), value);
        set("FUNC_SERVER_DIR", folder.volume("server")?);
        set("FUNC_SOURCE_DIR", folder.volume("source")?);
        set("KUBELESS_INSTALL_VOLUME", folder.volume("install")?);
        if let Some(name) = &runtime.deps_file {
            set("KUBELESS_DEPS_FILE", format!("{}/{name}", folder.volume("install")?));
        }
        for (name, text) in &runtime.files {
            folder.write("server", name, text.as_bytes())?;
        }

        let file = format!("{}{}", source.module, runtime.suffix);
        let plain = source.content.as_ref().ok().filter(|_| source.format == "file");
        let mut deps = String::new();
        if let Some(text) = &source.deps {
            let name = runtime.deps_file.as_ref().ok_or("the function's Runtime installs no dependencies")?;
            deps = folder.write(if plain.is_some() { "source" } else { "packed/deps" }, name, text.as_bytes())?;
        }
        if let Some(content) = plain {
            return folder.write("source", &file, content).map(|_| Vec::new());
        }
        set("SOURCE_URL", source.content.clone().err().unwrap_or_default());
        set("SOURCE_FILE", folder.write("packed", "source", source.content.as_deref().unwrap_or_default())?);
        set("SOURCE_CHECKSUM", source.checksum.clone());
        set("SOURCE_FORMAT", source.format.to_owned());
        set("SOURCE_NAME", file);
        set("SOURCE_DEPS", deps);
        Ok(vec!["python3".to_owned(), folder.write("packed", "unpack.py", setup::UNPACK.as_bytes())?])
    }
}

fn choose<'a>(objects: &'a [Object], name: Option<&str>) -> Result<&'a Object> {
    let all: Vec<&Object> = objects.iter().filter(|object| object.kind() == function::kind()).collect();
    let mut meant = all.iter().filter(|function| name.is_none_or(|name| function.name() == name));
    match (meant.next(), meant.next()) {
        (Some(only), None) => Ok(only),
        _ if all.is_empty() => Err(format!("--manifest: it has no {}", function::kind()).into()),
        _ => {
            let names: Vec<&str> = all.iter().map(|function| function.name()).collect();
            Err(format!("--manifest: name one of its functions: {}", names.join(", ")).into())
        }
    }
}

fn without_effect(function: &Object) -> Vec<String> {
    let parts =
        [flags::part(function.get(&["spec"])), flags::part(function.get(&flags::POD)), flags::container(function)];
    let mut unused = Vec::new();
    for (part, known) in parts.iter().zip(IN_EFFECT) {
        let keys = part.as_value().as_object().into_iter().flat_map(|fields| fields.keys());
        unused.extend(keys.filter(|key| !known.contains(&key.as_str())).cloned());
    }
    let (outer, inner) = flags::port_numbers(&flags::part(function.items(flags::PORTS).first()));
    let others = [
        ("the Service", function.text(flags::CLUSTER_IP).is_some() || (outer != inner && inner != 0)),
        ("labels", !function.labels().is_empty()),
        ("Bundles", function.annotation(flatplane_api::serverless::function::BUNDLES).is_some()),
    ];
    unused.extend(others.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_owned()));
    unused
}

/// The Runtime's variables, then the function's own, then those that neither can change.
fn environment(
    function: &Object,
    (spec, source, port): (&Spec, &Source, u64),
    runtime: &runtime::Spec,
    warn: Warn<'_>,
) -> Labels {
    let (container, mut all) = (flags::container(function), runtime.env.clone());
    let mut fixed = variables(spec, source.timeout, port);
    let memory = container.get(&["resources", "limits", "memory"]);
    fixed.insert("FUNC_MEMORY_LIMIT".to_owned(), plain(memory.or(Some(&0.into()))));
    fixed.insert("FUNC_ADDRESS".to_owned(), "127.0.0.1".to_owned());
    all.extend(fixed.clone());
    for variable in container.items(&["env"]) {
        let name = plain(variable.get("name"));
        if variable.get("valueFrom").is_none_or(|from| from.is_null()) {
            all.insert(name, expand(&plain(variable.get("value")), &all));
        } else if let Ok(value) = env::var(&name) {
            all.insert(name, value);
        } else {
            warn(format!("the variable {name} comes from the cluster; set it in this shell"));
        }
    }
    all.extend(fixed);
    all
}

/// Replaces `$(NAME)` as Kubernetes does: an unknown name stays as it is, and `$$` is one `$`.
fn expand(text: &str, variables: &Labels) -> String {
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        let reference = after.strip_prefix('(').and_then(|it| it.split_once(')'));
        let known = reference.and_then(|(name, after)| Some((variables.get(name)?.as_str(), after)));
        let (value, after) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
        done.extend([before, value]);
        rest = after;
    }
    done + rest
}

fn program(name: &str) -> Result<PathBuf> {
    let found = if name.contains('/') { Some(name.into()) } else { find_on_path(name) };
    Ok(found.ok_or(format!("{name} is not on PATH, and `run` uses this machine's own; install it"))?)
}
