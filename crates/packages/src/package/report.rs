//! A package's status.

use std::sync::Arc;

use flatplane_controllers::status;
use flatplane_object::{Condition, Object, condition::Status};
use flatplane_plan::{Deadline, Event, Plan, Write};

use super::Target;
use crate::{
    Runtime,
    context::{health, report_image},
    revisions::{self, HEALTHY, RUNTIME_HEALTHY},
};

pub(super) const INSTALL: &str = "InstallPackageRevision";

/// Why a package cannot have the revision that it asks for.
pub(super) enum Hindrance {
    /// Its image cannot be had.
    Unpacking(String),
    /// It is a function whose settings allow no way to run it.
    Unrunnable { why: String, may_pass: bool },
    /// Another revision must go first.
    Awaiting(String),
    /// The API server will not have the revision.
    Refused(String),
}

pub(super) struct Report<'a> {
    pub(super) package: &'a Arc<Object>,
    pub(super) now: String,
    /// What else is worth knowing: why a function needs its image, and which revision serves in its place.
    pub(super) notes: Vec<String>,
    /// Why a function cannot be called, whatever its revision says.
    pub(super) trouble: Option<String>,
}

impl Report<'_> {
    pub(super) fn serving(&mut self, revision: Option<&str>) {
        self.notes.extend(revision.map(|name| format!("revision {name} still serves")));
    }

    pub(super) fn hindered(&self, hindrance: &Hindrance) -> Plan {
        let (reason, event, why) = match hindrance {
            Hindrance::Unpacking(why) => ("UnpackingPackage", "UnpackPackage", why),
            Hindrance::Unrunnable { why, .. } | Hindrance::Awaiting(why) | Hindrance::Refused(why) => {
                ("InactivePackageRevision", INSTALL, why)
            }
        };
        let conditions =
            [Condition::new("Installed", Status::False, reason).with_message(why), self.unhealthy(why.clone())];
        Plan {
            events: vec![Event::warning(event, why)],
            deadline: matches!(hindrance, Hindrance::Unrunnable { may_pass: true, .. }).then_some(Deadline::Backoff),
            ..Plan::of(status::update(self.package, conditions, &self.now, |_| {}))
        }
    }

    pub(super) fn installed(&self, target: &Target, current: &Object, runner: Option<Runtime>) -> Option<Write> {
        let is_active = revisions::is_active(current);
        let healthy = match &target.elsewhere {
            _ if self.trouble.is_some() => health("Healthy", self.trouble.clone()),
            Some(place) => health("Healthy", None).with_message(place),
            // What the revision last said is of an earlier spec. It will speak again, and wake us.
            None if is_active && revisions::is_stale(current) && !current.is_paused() => return None,
            None => problem(current, runner).map_or_else(|| self.healthy(), |why| self.unhealthy(why)),
        };
        let installed = if is_active {
            Condition::new("Installed", Status::True, "ActivePackageRevision")
        } else {
            Condition::new("Installed", Status::False, "InactivePackageRevision").with_message("Package is inactive")
        };
        let is_news = healthy.is_true() && !self.package.condition("Healthy").is_some_and(|was| was.is_true());
        let mut write = status::update(self.package, [healthy, installed], &self.now, |package| {
            let source = super::source(self.package);
            package.set(&["status", "currentRevision"], current.name());
            package.set(&["status", "currentIdentifier"], source);
            match &target.located {
                Some(located) => report_image(package, "resolvedPackage", located, false),
                None => package.set(&["status", "resolvedPackage"], source),
            }
        })?;
        write.events.extend(is_news.then(|| Event::normal(INSTALL, "Successfully installed package revision")));
        Some(write)
    }

    /// Crossplane's has no message, and a takeover writes nothing just to add one.
    fn healthy(&self) -> Condition {
        let plain = health("Healthy", None);
        let is_inherited = self.package.condition("Healthy") == Some(plain.clone().observing(self.package));
        if is_inherited { plain } else { plain.with_message(self.notes.join("; ")) }
    }

    fn unhealthy(&self, why: String) -> Condition {
        health("Healthy", Some(self.notes.iter().fold(why, |so_far, note| format!("{so_far}; {note}"))))
    }
}

/// Why a revision does not make its package healthy.
pub(super) fn problem(revision: &Object, runner: Option<Runtime>) -> Option<String> {
    let parts = [Some(("revision", HEALTHY)), runner.map(|_| ("runtime", RUNTIME_HEALTHY))];
    parts.into_iter().flatten().find_map(|(part, r#type)| {
        let Condition { status, message, .. } = revision.condition(r#type).unwrap_or_default();
        let detail = match (message.is_empty(), part, runner) {
            (false, ..) => format!(" with message: {message}"),
            (true, "runtime", Some(Runtime::External)) => {
                format!(": the external runtime must set the condition {RUNTIME_HEALTHY} on {}", revision.id())
            }
            (true, ..) => String::new(),
        };
        (status != Status::True).then(|| format!("Package {part} health is \"{status:?}\"{detail}"))
    })
}
