//! What the controller would apply for a function, with no cluster to ask about its author's rights.

use std::sync::Arc;

use flatplane_object::Object;
use flatplane_plan::{Action, Reader};

use super::expand;
use crate::{Problem, Rights, Settings, children};

/// The objects in the order in which they are applied, and what else the user should know.
pub async fn preview(
    function: Object,
    reader: &dyn Reader,
    settings: &Settings,
) -> Result<(Vec<Object>, Vec<String>), Problem> {
    let expansion = expand(&function, reader, settings, &mut Vec::new()).await?;
    let rights = expansion.wanted.iter().filter_map(|wanted| match &wanted.rights {
        Rights::Ours => None,
        Rights::Author(why) | Rights::AuthorsPod(_, why) => {
            Some(format!("{}: {why} takes its author's own rights, which are not checked here", wanted.origin))
        }
    });
    let remarks = expansion.ignored.iter().map(|problem| problem.message.clone()).chain(rights).collect();
    let wanted = expansion.wanted.into_iter().map(|wanted| (wanted, None)).collect();
    let planned = children::plan(&Arc::new(function), wanted, None, &[], reader).await?;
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
