//! The function that a trigger calls, and the way to it.

use std::sync::Arc;

use flatplane_api::serverless::function::{self, Function, Spec};
use flatplane_object::{Kind, Object};
use flatplane_plan::Reader;

use crate::{
    Problem,
    children::is_owned,
    function::{DEFAULT_TIMEOUT, asked_port, target_port, timeout},
};

pub(super) const MISSING: &str = "FunctionMissing";
/// The Service with the function's name is somebody else's, and no trigger may lead to it.
pub(super) const FOREIGN: &str = "ServiceNotOwned";

pub(crate) struct Target {
    pub(super) function: Arc<Object>,
    service: Option<Arc<Object>>,
    spec: Spec,
}

impl Target {
    /// The function in `spec.function-name`.
    pub(super) async fn named_by(trigger: &Object, reader: &dyn Reader) -> Result<Self, Problem> {
        let name = trigger.text(&["spec", "function-name"]).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| Problem::invalid("spec.function-name is empty; name a Function"))?;
        let id = function::kind().in_namespace(trigger.namespace(), name);
        let function = reader.get(&id).await?.filter(|function| !function.is_deleting());
        Self::of(function.ok_or_else(|| Problem::new(MISSING, format!("there is no {id}")))?, reader).await
    }

    pub(super) async fn of(function: Arc<Object>, reader: &dyn Reader) -> Result<Self, Problem> {
        let id = Kind::new("v1", "Service").in_namespace(function.namespace(), function.name());
        let service = reader.get(&id).await?;
        if service.as_ref().is_some_and(|service| !is_owned(service, &function)) {
            return Err(Problem::new(FOREIGN, format!("{id} is not owned by {}", function.id())));
        }
        let spec = function.decode::<Function>().map(|function| function.spec).unwrap_or_default();
        Ok(Self { function, service, spec })
    }

    pub(super) fn name(&self) -> &str {
        self.function.name()
    }

    /// Why no call can arrive yet, if that is so.
    pub(super) fn lacks_service(&self) -> Option<Problem> {
        let message = format!("{} has no Service yet", self.function.id());
        self.service.is_none().then(|| Problem::new("FunctionUnavailable", message))
    }

    /// The Service's first port, which a Bundle may have changed.
    pub(super) fn port(&self) -> u64 {
        let live = self.service.as_ref().and_then(|it| it.items(&["spec", "ports"]).first()?.get("port")?.as_u64());
        live.unwrap_or_else(|| asked_port(&self.spec))
    }

    /// `HOST:PORT`. A headless Service's name leads straight to the Pods, and so to their port.
    pub(super) fn address(&self) -> String {
        let field = |name| self.service.as_ref()?.text(&["spec", name]);
        let own = format!("{}.{}.svc", self.name(), self.function.namespace().unwrap_or_default());
        let host = field("externalName").filter(|_| field("type") == Some("ExternalName")).unwrap_or(&own);
        let headless = self.service.as_deref().filter(|_| field("clusterIP") == Some("None"));
        format!("{host}:{}", headless.map_or(self.port(), target_port))
    }

    /// In seconds. While a spec is invalid, an earlier version may still serve.
    pub(super) fn timeout(&self) -> u32 {
        timeout(&self.spec).unwrap_or(DEFAULT_TIMEOUT)
    }
}
