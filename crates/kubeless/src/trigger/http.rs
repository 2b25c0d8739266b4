//! The flags of an HTTPTrigger.

use flatplane_object::Object;
use serde_json::Value;

use super::{FUNCTION, Fields, Flags, Override};
use crate::{
    Result,
    flags::{given, items, switch},
    namespace::checked,
};

const HOST: &[&str] = &["spec", "host-name"];
const GATEWAY: &[&str] = &["spec", "gateway"];

/// Those of `trigger http`.
#[derive(clap::Args)]
#[command(about = None, long_about = None, mut_arg("tls", switch), mut_arg("cors_enable", switch))]
pub struct Http {
    /// The function to expose
    #[arg(long, alias = "function", value_name = "NAME")]
    function_name: Option<String>,
    /// The host to serve [default: with nginx, FUNCTION.API-SERVER.nip.io]
    #[arg(long, value_name = "HOST")]
    hostname: Option<String>,
    /// The path to serve
    #[arg(long)]
    path: Option<String>,
    /// The Ingress's controller [default: nginx]
    #[arg(long, value_name = "NAME", value_parser = ["nginx", "traefik", "kong"])]
    gateway: Option<String>,
    /// Ask for a certificate by ACME
    #[arg(long = "enableTLSAcme")]
    tls: Option<bool>,
    /// A Secret with a certificate for the host
    #[arg(long, value_name = "NAME")]
    tls_secret: Option<String>,
    /// A Secret with the users that may call
    #[arg(long, value_name = "NAME")]
    basic_auth_secret: Option<String>,
    /// Let pages of any origin call
    #[arg(long)]
    cors_enable: Option<bool>,
    /// Make an HTTPRoute for these Gateways, separated by commas, in place of an Ingress. Empty removes them
    #[arg(long, value_name = "[NAMESPACE/]NAME[:LISTENER]", conflicts_with = "gateway")]
    parent_ref: Vec<String>,
    #[command(flatten)]
    part: Override,
}

impl Flags for Http {
    const REQUIRED: &[(&str, &str)] = &[("function-name", "--function-name")];
    const COLUMNS: &[(&str, &str)] = &[("FUNCTION NAME", "function-name"), ("HOST", "host-name"), ("PATH", "path")];

    async fn fields(&self) -> Result<Fields> {
        let mut fields = Fields::default();
        fields.set(&["function-name"], given(&self.function_name));
        fields.set(&["host-name"], given(&self.hostname));
        fields.set(&["path"], given(&self.path));
        fields.set(&["gateway"], given(&self.gateway));
        fields.set(&["tls"], self.tls);
        fields.set(&["tls-secret"], given(&self.tls_secret));
        fields.set(&["basic-auth-secret"], given(&self.basic_auth_secret));
        fields.set(&["cors-enable"], self.cors_enable);
        let parents = items("--parent-ref", &self.parent_ref)?;
        let parents = parents.iter().map(|text| parent(text)).collect::<Result<Vec<_>>>()?;
        fields.set(&["parentRefs"], self.parent_ref.first().map(|_| Some(parents).filter(|all| !all.is_empty())));
        fields.set(&["override"], self.part.value().await?);
        Ok(fields)
    }

    fn complete(trigger: &mut Object, server: Option<&str>) -> Result<()> {
        if !trigger.items(&["spec", "parentRefs"]).is_empty() {
            return Ok(());
        }
        let gateway = trigger.text(GATEWAY).unwrap_or("nginx").to_owned();
        if trigger.text(HOST).is_none() {
            let server = server.filter(|host| gateway == "nginx" && !host.contains(':')).ok_or("give --hostname")?;
            trigger.set(HOST, format!("{}.{server}.nip.io", trigger.text(FUNCTION).unwrap_or_default()));
        }
        trigger.set(GATEWAY, gateway);
        Ok(())
    }

    fn check(trigger: &Object) -> Result<()> {
        if trigger.get(&["spec", "tls"]) == Some(&true.into()) && trigger.text(&["spec", "tls-secret"]).is_some() {
            return Err("a trigger cannot have both --enableTLSAcme and --tls-secret".into());
        }
        Ok(())
    }
}

fn parent(text: &str) -> Result<Value> {
    let (rest, listener) = text.split_once(':').map_or((text, None), |(rest, listener)| (rest, Some(listener)));
    let (namespace, name) = rest.split_once('/').map_or((None, rest), |(namespace, name)| (Some(namespace), name));
    let mut parent = Object::default();
    for (key, value) in [("namespace", namespace), ("name", Some(name)), ("sectionName", listener)] {
        parent.set_or_remove(&[key], value.map(checked).transpose().map_err(|why| format!("--parent-ref: {why}"))?);
    }
    Ok(parent.into())
}
