//! A write's last steps: its turn at the gate, the lease, the brake, and the wire.

use std::sync::Arc;

use flatplane_object::Object;
use flatplane_plan::Action;

use super::request::Request;
use crate::{
    Run,
    api::{self, ApiError, Resource},
    metrics::of_write,
    store::Entry,
};

impl Run {
    pub(super) async fn send(
        &self,
        request: &Request<'_>,
        resource: &Resource,
        dry_run: bool,
    ) -> Result<(Arc<Entry>, Arc<Object>), ApiError> {
        let engine = &self.engine.0;
        let (path, body) = (request.path(dry_run), request.bytes(dry_run));
        let api = request.user.map_or_else(|| Ok(engine.api.clone()), |user| engine.api.acting_as(user))?;
        let heeds_brake = self.owner.as_ref().map(|(_, controller)| controller.heeds_brake());
        let is_braked = heeds_brake == Some(true) && !dry_run;
        let sent = api::patiently(|| async {
            // Invariant: a dry engine writes nothing, whatever the fence says.
            if !(if self.is_dry() { dry_run } else { engine.fence.is_open() }) {
                return Err(ApiError::conflict("this process does not hold the lease"));
            }
            if matches!(request.action, Action::Delete { .. }) && !dry_run && self.has_owner_changed() {
                return Err(ApiError::conflict("its owner has changed"));
            }
            if is_braked {
                self.pass_brake(request.deletions)?;
            }
            engine.metrics.writes.get_or_create(&of_write(request.verb(), dry_run)).inc();
            let answer = api.send(request.method(), &path, Some((request.content_type(), body.clone()))).await;
            if is_braked && answer.as_ref().is_err_and(|error| !error.is_unsettled()) {
                engine.brake.refund(request.deletions);
            }
            answer
        });
        let sent = Box::pin(sent);
        // What the brake does not stop is what a person waits for, the brake's own answer above all.
        let bytes = match heeds_brake {
            Some(false) => sent.await,
            _ => engine.gate.pass(&resource.kind, &self.seat, sent).await,
        };
        let entry = Entry::new(&bytes?)?;
        let object = entry.object(resource)?;
        Ok((entry, object))
    }

    fn pass_brake(&self, deletions: Option<usize>) -> Result<(), ApiError> {
        self.engine.0.brake.admit(deletions).map_err(|(why, release)| {
            self.wake_on("the brake", &release);
            self.record.lock().is_braked = true;
            ApiError::withheld(why)
        })
    }
}
