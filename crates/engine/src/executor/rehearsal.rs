//! Asking the server what it would make of a write.

use flatplane_plan::{Action, Outcome, Outcomes, Write, WriteError, skip};

use super::{classify, request::Request};
use crate::{Failure, Run};

impl Run {
    /// Sends a write as a dry run, and returns whether it would change anything. A delete is not sent, and would.
    ///
    /// A dry engine finds that out when the write is executed.
    pub async fn rehearse(&self, write: &Write) -> Result<bool, Failure> {
        if self.is_dry() {
            return Ok(true);
        }
        let error = match self.dry_run(write).await {
            Ok(changes) => return Ok(changes),
            Err(WriteError::Conflict(message)) => self.record.lock().conflicts.count(message),
            Err(error) => error,
        };
        let outcome = Outcome { target: write.action.target(), purpose: write.purpose.clone(), result: Err(error) };
        Failure::check(&Outcomes(vec![outcome])).map(|()| true)
    }

    async fn dry_run(&self, write: &Write) -> Result<bool, WriteError> {
        let action = &write.action;
        if matches!(action, Action::Delete { .. }) {
            return Ok(true);
        }
        let (id, live) = (action.target(), action.live().map(|live| &**live));
        let resource = self.resolve(&id.kind).await.map_err(|error| WriteError::Failed(error.to_string()))?;
        let request = Request::new(write, &resource, live, false)?;
        let answer = self.send(&request, &resource, true).await;
        let (_, result) = answer.map_err(|error| classify(&error, &request, &resource, &id))?;
        Ok(live.is_none_or(|live| !skip::same_after_dry_run(live, &result)))
    }
}
