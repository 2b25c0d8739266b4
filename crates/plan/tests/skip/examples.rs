//! Chosen objects: ordinary ones, which must rest, and edge cases, which must get a given verdict.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use flatplane_object::Object;
use flatplane_plan::skip::{Part, Verdict};
use serde::Deserialize;

use crate::{
    server::{Outcome, Server, US},
    subject::{Subject, crds, documents, named},
};

pub(crate) async fn ordinary_objects_rest(server: &Server, subjects: &[Subject]) {
    let mut applied = Vec::new();
    for (index, subject) in subjects.iter().enumerate() {
        applied.push(server.create(subject, &format!("rest-{index}")).await);
    }
    // `managedFields` tells time in seconds, so a restamp within the same one would not show.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    tokio::time::sleep(Duration::from_secs(now.as_secs() + 1) - now).await;

    for (subject, desired) in subjects.iter().zip(&applied) {
        let (about, part) = (&subject.about, subject.part());
        let trial = server.trial(part, desired).await;
        assert_eq!(trial.verdict, Verdict::Unchanged, "{about}: {}", trial.evidence);
        assert!(subject.restamps || trial.outcome == Outcome::Nothing, "{about}: {}", trial.evidence);
        println!("at rest, {:?}: {about}", trial.outcome);

        let live = server.get(desired).await;
        // A custom resource's `/status` ignores the UID that it is sent.
        let preconditions = if part == Part::Main { &["uid", "resourceVersion"][..] } else { &["resourceVersion"] };
        for &precondition in preconditions {
            let mut stale = desired.clone();
            stale.set(&["metadata", precondition], "1");
            assert_eq!(server.verdicts(part, &stale, &live)[0], Verdict::Changed, "{about}: another {precondition}");
            assert!(server.apply(US, part, &stale).await.is_err(), "{about}: another {precondition}");
        }
    }
}

/// The schema of a CRD refers to itself.
pub(crate) async fn a_recursive_schema_is_followed(server: &Server) {
    for mut crd in crds() {
        let trial = server.trial(Part::Main, &crd).await;
        assert_eq!(trial.verdict, Verdict::Unchanged, "{}", trial.evidence);

        let live = server.get(&crd).await;
        crd.fields_mut()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["title"] =
            "new".into();
        assert_eq!(server.verdicts(Part::Main, &crd, &live), [Verdict::Changed]);
    }
}

/// The objects have no `apiVersion`, `kind` or name.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct EdgeCase {
    about: String,
    api_version: String,
    kind: String,
    /// What we applied earlier.
    before: Object,
    /// What another manager applied next.
    theirs: Option<Object>,
    /// What we want now, if not the same.
    after: Option<Object>,
    verdict: String,
    needless: bool,
}

pub(crate) async fn edge_cases_get_their_verdicts(server: &Server) {
    for (index, case) in documents::<EdgeCase>(include_str!("data/edge-cases.yaml")).into_iter().enumerate() {
        let complete = |object: &Object| {
            let mut object = object.clone();
            object.set(&["apiVersion"], case.api_version.as_str());
            object.set(&["kind"], case.kind.as_str());
            named(&object, &format!("edge-{index}"))
        };
        server.apply(US, Part::Main, &complete(&case.before)).await.expect(&case.about);
        if let Some(theirs) = &case.theirs {
            server.apply("them", Part::Main, &complete(theirs)).await.expect(&case.about);
        }
        let trial = server.trial(Part::Main, &complete(case.after.as_ref().unwrap_or(&case.before))).await;
        let found = (format!("{:?}", trial.verdict), trial.outcome.is_needless());
        assert_eq!(found, (case.verdict, case.needless), "{}: {}", case.about, trial.evidence);
    }
}
