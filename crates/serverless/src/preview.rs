//! What the controller would apply for a function or a trigger, with no cluster to ask about its author's rights.

use std::sync::Arc;

use flatplane_object::Object;
use flatplane_plan::{Action, Reader};

use crate::{Problem, Rights, Settings, children, expand, trigger};

/// The objects in the order in which they are applied, and what else the user should know.
pub async fn preview(
    owner: Object,
    reader: &dyn Reader,
    settings: &Settings,
) -> Result<(Vec<Object>, Vec<String>), Problem> {
    let (wanted, ignored) = if trigger::makes_objects(&owner.kind()) {
        (trigger::expand(&owner, reader, settings).await?.0, Vec::new())
    } else {
        let expansion = expand(&owner, reader, settings, &mut Vec::new()).await?;
        (expansion.wanted, expansion.ignored)
    };
    let rights = wanted.iter().filter_map(|wanted| match &wanted.rights {
        Rights::Ours => None,
        Rights::Author(why) | Rights::AuthorsPod(_, why) => {
            Some(format!("{}: {why} takes its author's own rights, which are not checked here", wanted.origin))
        }
    });
    let remarks = ignored.iter().map(|problem| problem.message.clone()).chain(rights).collect();
    let wanted = wanted.into_iter().map(|wanted| (wanted, None)).collect();
    let planned = children::plan(&Arc::new(owner), wanted, None, &[], reader).await?;
    if let Some(problem) = planned.problems.into_iter().next() {
        return Err(problem);
    }
    let objects = planned.plan.writes().filter_map(|write| {
        let Action::Apply { desired, .. } = &write.action else { return None };
        let mut object = (**desired).clone();
        object.remove(&["metadata", "resourceVersion"]);
        Some(object)
    });
    Ok((objects.collect(), remarks))
}
