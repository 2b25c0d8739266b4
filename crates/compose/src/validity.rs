//! Whether a revision's functions can compose.

use flatplane_api::{composition::Step, function, package::PACKAGE_LABEL};
use flatplane_object::{Condition, Selector, condition::Status};
use flatplane_plan::{ReadError, Reader};

/// The type of a CompositionRevision's condition that says whether it may be used.
pub const VALID_PIPELINE: &str = "ValidPipeline";

/// A revision's `ValidPipeline` condition. A function that is not installed does not count against it.
pub async fn pipeline_validity(steps: &[Step], reader: &dyn Reader) -> Result<Condition, ReadError> {
    for step in steps {
        let name = &step.function_ref.name;
        let selector = Selector::all(function::revision_kind()).with_label(PACKAGE_LABEL, name);
        for revision in reader.list(&selector).await? {
            let capabilities = revision.items(&["status", "capabilities"]);
            let composes = capabilities.iter().filter_map(|capability| capability.as_str()).any(|capability| {
                capability
                    .chars()
                    .filter(char::is_ascii_alphanumeric)
                    .collect::<String>()
                    .eq_ignore_ascii_case("composition")
            });
            if revision.text(&["spec", "desiredState"]) == Some("Active") && !capabilities.is_empty() && !composes {
                let message = format!(
                    "function {name:?} (active revision {:?}) is missing required capabilities: composition",
                    revision.name()
                );
                return Ok(Condition::new(VALID_PIPELINE, Status::False, "MissingCapabilities").with_message(message));
            }
        }
    }
    Ok(Condition::new(VALID_PIPELINE, Status::True, "ValidPipeline"))
}
