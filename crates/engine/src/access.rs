//! Asks the API server what another user may do.

use flatplane_object::{Id, Object};
use flatplane_plan::ReadError;
use http::Method;
use serde_json::{Value, json};

use crate::{
    Run,
    api::{self, ApiError},
};

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

impl Run {
    /// Whether `user`, who is in `groups`, may `verb` the object. One with no name stands for all in its namespace.
    ///
    /// A review is a read: it stores nothing, and needs no lease. A change of the answer wakes nobody.
    pub async fn permits(&self, user: &str, groups: &[String], verb: &str, id: &Id) -> Result<bool, ReadError> {
        let resource = self.resolve(&id.kind).await?;
        let attributes = json!({
            "verb": verb,
            "group": id.kind.group(),
            "resource": resource.plural,
            "namespace": id.namespace.as_deref().filter(|_| resource.namespaced),
            "name": &*id.name,
        });
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": user, "groups": groups, "resourceAttributes": attributes},
        });
        let body = || Some(("application/json", review.to_string().into()));
        let answer = api::patiently(|| self.engine.0.api.send(Method::POST, REVIEWS, body())).await?;
        let answer: Object = serde_json::from_slice(&answer).map_err(ApiError::garbled)?;
        Ok(answer.get(&["status", "allowed"]) == Some(&Value::Bool(true)))
    }
}
