//! Whether a pipeline's functions can do what it is for.

use flatplane_api::{composition::Step, function, package::PACKAGE_LABEL};
use flatplane_object::{Condition, Selector, condition::Status};
use flatplane_plan::{ReadError, Reader};

/// The type of the condition that says whether a CompositionRevision's or an Operation's pipeline may be used.
pub const VALID_PIPELINE: &str = "ValidPipeline";

/// What a function's package says that it can do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Capability {
    Composition,
    Operation,
}

/// A revision's `ValidPipeline` condition. A function that is not installed does not count against it.
pub async fn pipeline_validity(steps: &[Step], reader: &dyn Reader) -> Result<Condition, ReadError> {
    validity(steps, Capability::Composition, reader).await
}

pub(crate) async fn validity(steps: &[Step], needed: Capability, reader: &dyn Reader) -> Result<Condition, ReadError> {
    let word = if needed == Capability::Operation { "operation" } else { "composition" };
    let is_it =
        |capability: &str| capability.replace(|c: char| !c.is_ascii_alphanumeric(), "").eq_ignore_ascii_case(word);
    for step in steps {
        let name = &step.function_ref.name;
        // The package of a function with an endpoint is never read.
        if needed == Capability::Operation
            && reader
                .get(&function::kind().named(name))
                .await?
                .is_some_and(|it| it.annotation(function::ENDPOINT).is_some())
        {
            continue;
        }
        let selector = Selector::all(function::revision_kind()).with_label(PACKAGE_LABEL, name);
        for revision in reader.list(&selector).await? {
            let capabilities = revision.items(&["status", "capabilities"]);
            let has_it = capabilities.iter().filter_map(|capability| capability.as_str()).any(is_it)
                || (capabilities.is_empty() && needed == Capability::Composition);
            if revision.text(&["spec", "desiredState"]) == Some("Active") && !has_it {
                let revision = revision.name();
                let message = format!(
                    "function {name:?} (active revision {revision:?}) is missing required capabilities: {word}"
                );
                return Ok(Condition::new(VALID_PIPELINE, Status::False, "MissingCapabilities").with_message(message));
            }
        }
    }
    Ok(Condition::new(VALID_PIPELINE, Status::True, "ValidPipeline"))
}
