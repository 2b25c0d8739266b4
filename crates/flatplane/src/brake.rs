//! `flatplane pause` and `flatplane resume`.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail};
use flatplane_api::brake::{self, Brake, Spec, Stops};
use flatplane_controllers::status::execute;
use flatplane_engine::{Api, Engine, Failure, Run};
use flatplane_object::Object;
use flatplane_plan::{Action, Plan, ReadError, Reader, Write, skip::Part};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{cluster, plane::positive_duration};

/// How often the Brake is read while the engine's word is awaited.
const INTERVAL: Duration = Duration::from_millis(25);

#[derive(clap::Args)]
pub(crate) struct Pause {
    /// Stop only deletes, and let all else go on.
    #[arg(long)]
    deletes: bool,
    /// Why, for whoever finds the cluster paused.
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// How long to wait for the engine to say that it has stopped.
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = positive_duration)]
    timeout: Duration,
    #[command(flatten)]
    cluster: cluster::Args,
}

pub(crate) async fn pause(args: Pause) -> anyhow::Result<()> {
    let (run, stops) = (connect(&args.cluster).await?, if args.deletes { Stops::Deletes } else { Stops::All });
    let spec = json!(Spec { stops, reason: args.reason });
    let had = change(&run, |live| {
        let mut next = live.map_or_else(|| Object::new(&brake::id()), |live| (**live).clone());
        next.set(&["spec"], spec.clone());
        let action = match live {
            Some(live) => Action::update(live, next, Part::Main)?,
            None => Action::Create(Arc::new(next)),
        };
        Some(action.to("apply the brake"))
    });
    if had.await?.is_some_and(|had| had.spec.stops == Stops::All) && args.deletes {
        println!("All writes were paused. Those that delete nothing now go on.");
    }
    let deadline = Instant::now() + args.timeout;
    while !is_heeded(&*read(&run).await?.context("somebody has resumed it meanwhile")?) {
        if Instant::now() > deadline {
            bail!("the brake is set, but no engine has said that it heeds it; is one running?");
        }
        sleep(INTERVAL).await;
    }
    println!("{} are paused. `flatplane resume` lets them go on.", if args.deletes { "Deletes" } else { "All writes" });
    Ok(())
}

pub(crate) async fn resume(cluster: cluster::Args) -> anyhow::Result<()> {
    match change(&connect(&cluster).await?, |live| live.map(Write::delete)).await? {
        None => println!("Nothing was paused."),
        Some(Brake { spec, .. }) => {
            let reason = spec.reason.map(|reason| format!(" They were paused because: {}", reason.escape_debug()));
            let what = if spec.stops == Stops::All { "Writes" } else { "Deletes" };
            println!("{what} go on.{}", reason.unwrap_or_default());
        }
    }
    Ok(())
}

async fn connect(cluster: &cluster::Args) -> anyhow::Result<Run> {
    let engine = Engine::new(Api::new(cluster.config().await?)?, 1, &mut Registry::default());
    engine.allow_writes();
    Ok(engine.once())
}

async fn read(run: &Run) -> anyhow::Result<Option<Arc<Object>>> {
    run.get(&brake::id()).await.map_err(|error| match error {
        ReadError::UnknownKind(_) => anyhow!("this cluster has no Flatplane with a brake"),
        other => anyhow!("cannot read the brake: {other}"),
    })
}

/// Makes the write that `plan` has for the Brake, and returns what that was before.
async fn change(run: &Run, plan: impl Fn(Option<&Arc<Object>>) -> Option<Write>) -> anyhow::Result<Option<Brake>> {
    loop {
        let live = read(run).await?;
        match execute(run, &Plan::of(plan(live.as_ref()))).await {
            Err(Failure::Conflict) => {}
            done => return Ok(done.map(|_| live.and_then(|live| live.decode().ok()))?),
        }
    }
}

fn is_heeded(brake: &Object) -> bool {
    brake.get(&["status", "observedGeneration"]).and_then(Value::as_i64) == brake.generation()
}
