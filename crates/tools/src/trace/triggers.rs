//! The triggers that call a source function.

use flatplane_api::serverless::trigger::{self, MessageTrigger};
use flatplane_object::{Object, Selector};
use flatplane_plan::{ReadError, Reader};
use flatplane_serverless::selects;

use super::{Relation, links::Link};

pub(super) async fn links(reader: &dyn Reader, function: &Object) -> Vec<Link> {
    let mut links = Vec::new();
    for kind in [trigger::cron_kind(), trigger::http_kind(), trigger::kafka_kind(), trigger::nats_kind()] {
        let selector = Selector { namespace: function.namespace().map(str::to_owned), ..Selector::all(kind) };
        match reader.list(&selector).await {
            Ok(all) => {
                let calling = all.iter().filter(|trigger| calls(trigger, function));
                links.extend(calling.map(|trigger| Link::listed(trigger, Relation::Trigger)));
            }
            Err(ReadError::UnknownKind(_)) => {}
            Err(error) => links.push(Link::unlisted(&selector.kind, function.namespace(), Relation::Trigger, error)),
        }
    }
    links
}

fn calls(trigger: &Object, function: &Object) -> bool {
    match trigger.text(&["spec", "function-name"]) {
        Some(name) => name == function.name(),
        None => {
            let selector = trigger.decode::<MessageTrigger>().ok().and_then(|trigger| trigger.spec.function_selector);
            trigger.get(&["spec", "topic"]).is_some() && selector.is_none_or(|it| selects(&it, &function.labels()))
        }
    }
}
