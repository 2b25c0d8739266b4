//! The last reconciles of a tree's objects, which the engine is asked for with an Inquiry.

use std::{sync::Arc, time::Duration};

use flatplane_api::inquiry::{self, History, Inquiry, MOST_SUBJECTS, Reconcile, Spec, Subject};
use flatplane_engine::Run;
use flatplane_object::Object;
use flatplane_plan::{Action, Plan, Reader, Write};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::Trace;
use crate::terminal::{Terminal, Tone};

const PATIENCE: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_millis(25);

impl Trace {
    /// The section on the last reconciles, or why there is none. `run` must be allowed to write.
    pub async fn why(&self, run: &Run, terminal: Terminal) -> Result<String, String> {
        // The owners come before the leaves, of which the engine seldom knows anything.
        let mut nodes: Vec<_> = self.nodes().filter(|node| !node.is_repeat).collect();
        nodes.sort_by_key(|node| node.children.is_empty());
        let histories = ask(run, nodes.iter().take(MOST_SUBJECTS).map(|node| (&node.id).into()).collect()).await?;
        let mut text = String::new();
        for node in self.nodes().filter(|node| !node.is_repeat) {
            let Some(history) = histories.iter().find(|history| history.subject.id() == node.id) else { continue };
            text += &format!("\n{}", terminal.wrap(0, Tone::Strong, format!("Last reconciles of {}", node.title())));
            text.extend(history.reconciles.iter().map(|reconcile| describe(reconcile, terminal)));
        }
        if text.is_empty() {
            text = format!(
                "\n{}",
                terminal.wrap(0, Tone::Faint, "The engine has reconciled none of these since it started.")
            );
        }
        Ok(text)
    }
}

async fn ask(run: &Run, subjects: Vec<Subject>) -> Result<Vec<History>, String> {
    let id = inquiry::kind().named(&format!("trace-{:016x}", fastrand::u64(..)));
    let mut new = Object::new(&id);
    new.set(&["spec"], json!(Spec { subjects }));
    let create = Action::Create(Arc::new(new)).to("ask the engine");
    run.execute(&Plan::of([create])).await.complaint().map_or(Ok(()), Err)?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        let live = run.get(&id).await.map_err(|error| error.to_string())?.ok_or("the Inquiry was deleted")?;
        let status = live.decode::<Inquiry>().ok().and_then(|inquiry| inquiry.status);
        if status.is_some() || Instant::now() > deadline {
            // The engine deletes one that is left behind.
            run.execute(&Plan::of([Write::delete(&live)])).await;
            return Ok(status.ok_or("no engine answers; is one running?")?.histories);
        }
        sleep(INTERVAL).await;
    }
}

fn describe(reconcile: &Reconcile, terminal: Terminal) -> String {
    let took = |microseconds: i64| format!("{:.1} ms", microseconds as f64 / 1000.0);
    let steps: Vec<String> =
        reconcile.steps.iter().map(|it| format!("{} {}", it.name, took(it.microseconds))).collect();
    let writes = if reconcile.writes.is_empty() { "nothing".to_owned() } else { reconcile.writes.join(", ") };
    let lines = [
        ("woke", Tone::Plain, reconcile.woken_by.join(", ")),
        ("steps", Tone::Plain, steps.join(", ")),
        ("wrote", if reconcile.writes.is_empty() { Tone::Faint } else { Tone::Notice }, writes),
        ("failed", Tone::Bad, reconcile.failure.clone().unwrap_or_default()),
    ];
    let lines = lines.into_iter().filter(|(.., text)| !text.is_empty());
    let heading = terminal.wrap(2, Tone::Faint, format!("{}, {}", reconcile.began, took(reconcile.microseconds)));
    [heading]
        .into_iter()
        .chain(lines.map(|(what, tone, text)| terminal.wrap(4, tone, format!("{what}: {text}"))))
        .collect()
}
