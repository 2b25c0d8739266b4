//! Which revisions of a Function are pinned.

use std::{collections::BTreeSet, sync::Arc};

use flatplane_api::{function, pin};
use flatplane_object::Object;
use flatplane_plan::{ReadError, Reader};

use crate::revisions;

/// The names of those that a step of any CompositionRevision pins. An old one counts too, since a composite may still
/// use it, or go back to it.
pub(crate) async fn pinned(reader: &dyn Reader, function: &str) -> Result<BTreeSet<String>, ReadError> {
    let mut pins = BTreeSet::new();
    for pinner in reader.list(&pin::pinners()).await? {
        let annotations = pinner.strings(&["metadata", "annotations"]);
        // Its composites say what is wrong with a pin that cannot be read.
        let by_step = pin::parse(&annotations).unwrap_or_default();
        let steps = pinner.items(&["spec", "pipeline"]).iter();
        let steps = steps.filter(|step| step.pointer("/functionRef/name").is_some_and(|name| name == function));
        pins.extend(steps.filter_map(|step| Some((*by_step.get(step["step"].as_str()?)?).to_owned())));
    }
    if pins.is_empty() {
        return Ok(pins);
    }
    let all: Vec<Arc<Object>> = reader.list(&revisions::of(function::revision_kind(), function)).await?;
    Ok(pins.iter().filter_map(|pin| Some(pin::find(&all, pin)?.name().to_owned())).collect())
}
