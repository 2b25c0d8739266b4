//! Finding out what a write would do, in place of making it.

use std::sync::Arc;

use flatplane_object::Object;
use flatplane_plan::{
    Action, Basis, Change, Write, WriteError, diff,
    skip::{self, Verdict},
};

use super::{classify, request::Request};
use crate::{Run, api::Resource};

impl Run {
    /// Notes what `request` would change, and returns the object as it would then be, so that the plan can go on.
    pub(super) async fn foresee(
        &self,
        write: &Write,
        request: &Request<'_>,
        resource: &Resource,
    ) -> Result<Option<Arc<Object>>, WriteError> {
        let (after, basis) = match (&write.action, request.live) {
            (Action::Delete { .. }, _) => (None, Basis::Known),
            (_, None) => (Some(request.body().clone()), Basis::Known),
            (_, Some(live)) => match self.rewritten(write, request, resource, live).await? {
                Some((after, basis)) => (Some(after), basis),
                None => {
                    self.engine.0.metrics.skipped_writes.inc();
                    return Ok(Some(Arc::new(live.clone())));
                }
            },
        };
        let mut record = self.record.lock();
        after.iter().for_each(|after| record.draft.redactor.hide_secret(after));
        record.draft.outlook.changes.push(Change::new(write, request.live, after.as_ref(), basis));
        if let Some(forecast) = self.engine.0.forecast.as_ref().filter(|_| self.owner.is_none()) {
            forecast.amend_set_up(std::mem::take(&mut record.draft).finish());
        }
        Ok(after.map(Arc::new))
    }

    /// What `live` would become, unless it would stay as it is.
    async fn rewritten(
        &self,
        write: &Write,
        request: &Request<'_>,
        resource: &Resource,
        live: &Object,
    ) -> Result<Option<(Object, Basis)>, WriteError> {
        let (verdict, estimate) = self.estimate(request, resource, live).await;
        if verdict == Verdict::Unchanged {
            return Ok(None);
        }
        let id = live.id();
        // The server does not have what an earlier write of this run would have left.
        if self.record.lock().draft.outlook.changes.iter().any(|change| change.target == id) {
            let differs = !diff::differences(live, &estimate).is_empty();
            return Ok(differs.then_some((estimate, Basis::Estimated)));
        }
        // An update is tried as the patch that does the same, so that one verb is all that a dry run needs.
        let as_patch = match &write.action {
            Action::Update { desired, part, live, .. } => {
                let patch = diff::merge_patch(live, desired);
                Some(Write { action: Action::Patch { patch, part: *part, live: live.clone() }, ..write.clone() })
            }
            _ => None,
        };
        let as_patch = as_patch.as_ref().map(|write| Request::new(write, resource, Some(live), false)).transpose()?;
        match self.send(as_patch.as_ref().unwrap_or(request), resource, true).await {
            Ok((_, after)) => Ok((!skip::same_after_dry_run(live, &after)).then(|| ((*after).clone(), Basis::Known))),
            Err(error) if error.is_denied() => {
                Ok(Some((estimate, if verdict == Verdict::Unsure { Basis::Unsure } else { Basis::Estimated })))
            }
            Err(error) => Err(classify(&error, request, resource, &id)),
        }
    }

    /// What can be said of a write without the server.
    pub(super) async fn estimate(
        &self,
        request: &Request<'_>,
        resource: &Resource,
        live: &Object,
    ) -> (Verdict, Object) {
        let schema = self.store().schemas.merging(&resource.kind).await;
        let next = match (request.action, &schema) {
            (Action::Apply { manager, part, .. }, Some(schema)) => {
                return match skip::judge(schema, manager, *part, request.body(), live) {
                    Verdict::Unchanged => (Verdict::Unchanged, Object::default()),
                    verdict => (verdict, skip::estimate(schema, manager, *part, request.body(), live)),
                };
            }
            (Action::Apply { .. }, None) => return (Verdict::Unsure, diff::patched(live, request.body())),
            (Action::Patch { .. }, _) => diff::patched(live, request.body()),
            _ => request.body().clone(),
        };
        match schema {
            Some(schema) => skip::estimate_update(&schema, &next, live),
            None => (if next == *live { Verdict::Unchanged } else { Verdict::Unsure }, next),
        }
    }
}
