//! The flags that describe a function, and what each changes in its manifest.

use flatplane_api::serverless::function::BUNDLES;
use flatplane_object::{Labels, Object, quantity::Quantity};
use serde_json::{Value, json};

use crate::{
    Result,
    content::Content,
    flags::{given, items, pairs, switch},
};

pub(crate) const POD: [&str; 5] = ["spec", "deployment", "spec", "template", "spec"];
pub(crate) const CLUSTER_IP: &[&str] = &["spec", "service", "clusterIP"];
pub(crate) const PORTS: &[&str] = &["spec", "service", "ports"];
const CONTENT_TYPE: &[&str] = &["spec", "function-content-type"];
const DEFAULT_PORT: u64 = 8080;

/// Those of `function deploy`, `update` and `run`.
#[derive(clap::Args)]
#[command(about = None, long_about = None, mut_arg("headless", switch))]
pub struct Flags {
    /// A Runtime's name or alias, such as python, nodejs14 or go
    #[arg(long, short)]
    runtime: Option<String>,
    /// The function to call
    #[arg(long, value_name = "MODULE.FUNCTION")]
    handler: Option<String>,
    /// The source: one file, or a zip or tar archive
    #[arg(long, short, value_name = "FILE|URL")]
    from_file: Option<String>,
    /// Its requirements.txt, package.json or go.mod
    #[arg(long, short, value_name = "FILE|URL")]
    dependencies: Option<String>,
    /// All of its variables, separated by commas. Can be repeated
    #[arg(long, short, value_name = "KEY=VALUE")]
    env: Vec<String>,
    /// How long one call may take [default: 180]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<String>,
    /// The port that it listens on [default: 8080]
    #[arg(long)]
    pub(crate) port: Option<u16>,
    /// The port of its Service [default: the same]
    #[arg(long = "servicePort", alias = "service-port", value_name = "PORT")]
    service_port: Option<u16>,
    /// Give its Service no address of its own
    #[arg(long)]
    headless: Option<bool>,
    /// Labels to add, separated by commas. Can be repeated
    #[arg(long, short, value_name = "KEY=VALUE")]
    label: Vec<String>,
    /// All the Bundles that it asks for, separated by commas
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    bundles: Option<Vec<String>>,
    /// Secrets to mount, each at /NAME, separated by commas. Can be repeated
    #[arg(long, value_name = "NAME")]
    secrets: Vec<String>,
    /// The service account of its Pods
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,
    /// All the labels that its nodes must have, separated by commas. Can be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    node_selectors: Vec<String>,
    /// The memory that it requests and is limited to, such as 128Mi
    #[arg(long, value_name = "QUANTITY")]
    memory: Option<String>,
    /// The cores that it requests and is limited to, such as 500m
    #[arg(long, value_name = "QUANTITY")]
    cpu: Option<String>,
    /// An image that has the source and its server, and is run as it is
    #[arg(long, value_name = "IMAGE")]
    runtime_image: Option<String>,
    /// When its image is pulled [default: Always for --runtime-image]
    #[arg(long, value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    image_pull_policy: Option<String>,
}

/// The flags, with the files that they name.
pub struct Changes {
    pub(crate) flags: Flags,
    source: Option<Object>,
    deps: Option<String>,
}

impl Flags {
    /// Reads or downloads what they name.
    pub async fn load(self) -> Result<Changes> {
        let (mut source, mut deps) = (None, None);
        if let Some(location) = given(&self.from_file) {
            source = Some(Content::read("--from-file", location).await?.into_spec());
        }
        if let Some(location) = given(&self.dependencies) {
            deps = Some(Content::read_text("--dependencies", location).await?);
        }
        Ok(Changes { flags: self, source, deps })
    }

    pub(crate) fn runtime(&self) -> Option<&str> {
        given(&self.runtime)
    }

    fn edit_pod(&self, pod: &mut Object) -> Result<()> {
        let secrets = items("--secrets", &self.secrets)?;
        edit_first(pod, &["containers"], |container| self.edit_container(container, &secrets))?;
        for secret in &secrets {
            crate::namespace::checked(secret).map_err(|error| format!("--secrets: {error}"))?;
            add(pod, "volumes", "name", json!({"name": volume(secret), "secret": {"secretName": secret}}))?;
        }
        given(&self.service_account).into_iter().for_each(|account| pod.set(&["serviceAccountName"], account));
        let nodes = Labels::from_iter(pairs("--node-selectors", &self.node_selectors)?);
        if !nodes.is_empty() {
            pod.set(&["nodeSelector"], json!(nodes));
        }
        Ok(())
    }

    fn edit_container(&self, container: &mut Object, secrets: &[String]) -> Result<()> {
        let env = pairs("--env", &self.env)?.into_iter().map(|(name, value)| json!({"name": name, "value": value}));
        if env.len() > 0 {
            container.set(&["env"], env.collect::<Value>());
        }
        for (resource, amount) in [("memory", &self.memory), ("cpu", &self.cpu)] {
            let Some(amount) = given(amount) else { continue };
            amount.parse::<Quantity>().map_err(|error| format!("--{resource} {amount}: {error}"))?;
            ["requests", "limits"].iter().for_each(|bound| container.set(&["resources", bound, resource], amount));
        }
        let mut policy = self.image_pull_policy.as_deref();
        if let Some(image) = given(&self.runtime_image) {
            container.set(&["image"], image);
            policy = policy.or(container.text(&["imagePullPolicy"]).is_none().then_some("Always"));
        }
        policy.into_iter().for_each(|policy| container.set(&["imagePullPolicy"], policy));
        secrets.iter().try_for_each(|secret| {
            let mount = json!({"name": volume(secret), "mountPath": format!("/{secret}")});
            add(container, "volumeMounts", "mountPath", mount)
        })
    }

    /// The Service's port follows the function's for as long as the two are the same.
    fn edit_port(&self, port: &mut Object) {
        let (outer, inner) = port_numbers(port);
        let asked = self.service_port.filter(|number| *number != 0).map(u64::from);
        if self.port.is_some() || asked.is_some() {
            let target = self.port.map_or(inner, u64::from);
            port.set(&["port"], asked.unwrap_or(if outer == inner { target } else { outer }));
            port.set(&["targetPort"], target);
        }
    }
}

impl Changes {
    pub(crate) fn has_code(&self) -> bool {
        self.source.is_some() || self.deps.is_some()
    }

    /// Sets in `function` what was given, and nothing else.
    pub(crate) fn apply(&self, function: &mut Object) -> Result<()> {
        let flags = &self.flags;
        for (key, value) in [("runtime", &flags.runtime), ("handler", &flags.handler), ("timeout", &flags.timeout)] {
            given(value).into_iter().for_each(|value| function.set(&["spec", key], value));
        }
        self.edit_code(function);
        for (key, value) in pairs("--label", &flags.label)? {
            function.set(&["metadata", "labels", &key], value);
        }
        if let Some(bundles) = &flags.bundles {
            let names = Some(bundles.join(",")).filter(|names| !names.is_empty());
            function.set_or_remove(&["metadata", "annotations", BUNDLES], names);
        }

        let mut pod = part(function.get(&POD));
        flags.edit_pod(&mut pod)?;
        if pod != part(function.get(&POD)) {
            function.set(&POD, pod);
        }
        edit_first(function, PORTS, |port| {
            flags.edit_port(port);
            Ok(())
        })?;
        match flags.headless {
            Some(true) => function.set(CLUSTER_IP, "None"),
            Some(false) if function.text(CLUSTER_IP) == Some("None") => _ = function.remove(CLUSTER_IP),
            _ => {}
        }
        Ok(())
    }

    fn edit_code(&self, function: &mut Object) {
        let brought_deps = function.text(CONTENT_TYPE).is_some_and(|it| it.ends_with("+deps"));
        for (key, value) in self.source.iter().filter_map(|source| source.as_value().as_object()).flatten() {
            function.set(&["spec", key], value.clone());
        }
        self.deps.iter().for_each(|deps| function.set(&["spec", "deps"], deps.as_str()));
        // `+deps` says that the archive's own file counts, and so hides the spec's.
        if brought_deps && self.has_code() {
            let plain = function.text(CONTENT_TYPE).unwrap_or_default().trim_end_matches("+deps").to_owned();
            let stays = self.deps.is_none() && plain.contains('+');
            function.set(CONTENT_TYPE, if stays { plain + "+deps" } else { plain });
        }
    }
}

/// What the function's spec says of its own container.
pub(crate) fn container(function: &Object) -> Object {
    part(function.get(&POD).and_then(|pod| pod.get("containers")?.get(0)))
}

/// A Service's port, and the one that it leads to.
pub(crate) fn port_numbers(port: &Object) -> (u64, u64) {
    let number = |field| port.get(&[field])?.as_u64().filter(|number| *number != 0);
    let outer = number("port").unwrap_or(DEFAULT_PORT);
    (outer, number("targetPort").unwrap_or(outer))
}

pub(crate) fn part(value: Option<&Value>) -> Object {
    value.cloned().and_then(Object::from_value).unwrap_or_default()
}

/// A Secret's name may have dots, and a volume's may not.
fn volume(secret: &str) -> String {
    format!("{}-vol", secret.replace('.', "-"))
}

/// Edits the first item of a list, which is made only if the edit gives it something.
fn edit_first(of: &mut Object, path: &[&str], edit: impl FnOnce(&mut Object) -> Result<()>) -> Result<()> {
    let (list, mut first) = (of.items(path), part(of.items(path).first()));
    edit(&mut first)?;
    if first != part(list.first()) {
        of.set(path, [first.into()].into_iter().chain(list.iter().skip(1).cloned()).collect::<Value>());
    }
    Ok(())
}

/// Adds a Secret's `item` to a list whose items differ in `key`, unless it is there.
fn add(to: &mut Object, list: &str, key: &str, item: Value) -> Result<()> {
    let mut all = to.items(&[list]).to_vec();
    let identity = |it: &Value| (it.get("name").cloned(), it.pointer("/secret/secretName").cloned());
    match all.iter().find(|old| old.get(key) == item.get(key)) {
        Some(old) if identity(old) == identity(&item) => return Ok(()),
        Some(old) => return Err(format!("--secrets: the function's {list} already have {old}").into()),
        None => all.push(item),
    }
    to.set(&[list], all);
    Ok(())
}
