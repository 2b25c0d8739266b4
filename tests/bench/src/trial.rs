//! One contender on one fresh cluster, through each phase in turn.

use std::{
    cell::Cell,
    fs,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use flatplane_local::Cluster;
use flatplane_object::Object;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    Contender, Figures, Language, Measure, Programs,
    api::{self, Api, Requests, collection, eventually},
    board::{Board, Item, Metadata},
    contender::Running,
    figures::percentile,
    provider,
    workload::{self, BULK, CHILDREN, FIRST_PART, PROBE, child_kind, composite_kind},
};

/// How many objects the user makes at once.
const AT_ONCE: usize = 16;
/// The pause between two samples of the reaction time.
const GAP: Duration = Duration::from_millis(20);
/// A phase's requests are counted once there has been no write for this long, or after ten times as long.
const QUIET: Duration = Duration::from_secs(1);

/// What a trial consists of.
#[derive(Clone, Debug, clap::Args)]
pub struct Setting {
    /// What the Composition is written in.
    #[arg(long, default_value = "patch-and-transform")]
    pub language: Language,
    /// How many composites there are, of ten children each. One of them is made first, to warm up.
    #[arg(long, default_value_t = 1000, value_name = "N")]
    pub composites: usize,
    /// How often the reaction time is taken.
    #[arg(long, default_value_t = 1000, value_name = "N")]
    pub samples: usize,
    /// How long the rest lasts.
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    pub rest: u64,
    /// Leave out the edit of the Composition.
    #[arg(long)]
    pub no_rollout: bool,
    /// Children are ready as they are made, with no provider.
    #[arg(long)]
    pub ready_at_once: bool,
    /// The provider also fills in each child's spec, and from then on changes 20 statuses a second.
    #[arg(long, conflicts_with = "ready_at_once")]
    pub busy_provider: bool,
    /// How many CRDs of 100 KB are there beside the workload's.
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub large_crds: usize,
    /// How many unrelated ConfigMaps and Secrets are made at the end, while those kinds are composed.
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub bystanders: usize,
    /// How many writes the floor has under way.
    #[arg(long, default_value_t = 16, value_name = "N")]
    pub floor_concurrency: usize,
    /// The same during the edit of the Composition. The default is what Flatplane narrows its bulk work to.
    #[arg(long, default_value_t = 3, value_name = "N")]
    pub floor_rollout_concurrency: usize,
    /// The programs.
    #[command(flatten)]
    pub programs: Programs,
}

struct Trial<'a> {
    setting: &'a Setting,
    api: &'a Api,
    composites: Board,
    children: &'a Board,
    running: Running,
    pings: Cell<u32>,
}

/// Measures `contender`. `dir` is emptied first, and is left with the logs.
pub async fn run(contender: Contender, setting: &Setting, dir: &Path) -> Result<Figures> {
    ensure!(setting.composites > 1, "--composites must be 2 or more");
    ensure!(
        setting.bystanders == 0 || setting.language == Language::PatchAndTransform,
        "--bystanders needs patch-and-transform"
    );
    if dir.exists() {
        fs::remove_dir_all(dir)?;
    }
    let mut cluster = Cluster::start(dir).await?;
    cluster.publish_kubeconfig()?;
    let api = Api::new(cluster.kubeconfig()).await?;
    create_all(&api, (0..setting.large_crds).map(workload::large_crd)).await?;
    api.create(&workload::child_crd(setting.ready_at_once)?).await?;
    eventually(async || api.list(&child_kind()).await).await?;
    let running = Running::start(contender, setting, &api, dir).await?;

    let (children, providing) = provider::start(&api, setting.busy_provider);
    let mut providing = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(providing));
    let composites = Board::new(&api, composite_kind(), |_, _| {});
    let trial = Trial { setting, api: &api, composites, children: &children, running, pings: Cell::new(0) };
    tokio::select! {
        figures = trial.run() => figures,
        error = cluster.failed() => Err(error.into()),
        ended = &mut providing => bail!("the provider has ended: {ended:?}"),
        Err(error) = provider::keep_changing(&api, &children), if setting.busy_provider => Err(error),
    }
}

async fn create_all(api: &Api, objects: impl Iterator<Item = Object>) -> Result<()> {
    let create = |object| async move { api.create(&object).await.map(drop) };
    stream::iter(objects).map(Ok).try_for_each_concurrent(AT_ONCE, create).await
}

/// Shows a phase's figures at once, since a trial can take an hour.
fn phase(name: &'static str, figures: Result<Figures>) -> Result<Figures> {
    figures.inspect(|figures| eprintln!("  {name}: {figures:.2?}")).context(name)
}

impl Trial<'_> {
    async fn run(mut self) -> Result<Figures> {
        let mut figures = Figures::new();
        self.warm_up().await.context("warming up")?;
        figures.extend(phase("converging", self.converge().await)?);
        // KCL's workers end when they are idle.
        let workers = |running: &Running| running.usage().map_or(0.0, |(engine, _)| engine.peak_of_children);
        let converging = workers(&self.running);
        figures.extend(phase("taking the reaction time", self.react().await)?);
        if !self.setting.no_rollout {
            figures.extend(phase("rolling out", self.roll_out().await)?);
        }
        let workers = workers(&self.running).max(converging);
        figures.extend(phase("at rest", self.rest().await)?);
        let before = self.running.usage();
        figures.extend(phase("restarting", self.restart().await)?);
        if let Some(((before, functions), (after, _))) = before.zip(self.running.usage()) {
            let (peak, functions) = (before.peak.max(after.peak), functions.iter().map(|it| it.peak).sum::<f64>());
            figures.insert(Measure::PeakMemory, peak);
            figures.insert(Measure::PeakMemoryWithFunctions, peak + workers + functions);
        }
        if self.setting.bystanders > 0 && self.running.usage().is_some() {
            figures.insert(Measure::MemoryForBystanders, self.stand_by().await.context("beside unrelated objects")?);
        }
        Ok(figures)
    }

    async fn warm_up(&self) -> Result<()> {
        if matches!(self.running, Running::Engine(_)) {
            for name in [BULK, PROBE] {
                self.api.put(&self.setting.language.composition(name, 1)?).await?;
            }
        }
        self.api.create(&workload::composite(PROBE, PROBE)).await?;
        self.composites.until(1, Item::is_ready).await?;
        // Every contender must have made the same thing.
        let child = self.first_children(|composite| composite == PROBE).pop().context("the probe has no child")?;
        let made = self.api.get(&format!("{}/{}", collection(&child_kind(), true), child.name)).await?;
        let mut made: Object = serde_json::from_str(&made)?;
        ["zone", "port"].iter().for_each(|filled| _ = made.remove(&["spec", "forProvider", filled]));
        let spec = |child: &Object| child.get(&["spec"]).map(Value::to_string);
        ensure!(spec(&made) == spec(&workload::child(FIRST_PART, 1)?), "the child has the spec {:?}", spec(&made));
        Ok(())
    }

    async fn converge(&self) -> Result<Figures> {
        let (all, before) = (self.setting.composites, self.settled().await?);
        let (cpu, began) = (self.cpu(), Instant::now());
        create_all(self.api, (1..all).map(|n| workload::composite(&format!("app-{n}"), BULK))).await?;
        self.composites.until(all, Item::is_ready).await?;
        let (took, cpu) = (began.elapsed(), self.cpu().zip(cpu).map(|(after, before)| after - before));
        self.children.until(all * CHILDREN, Item::is_ready).await?;
        let (after, new) = (self.settled().await?, (all - 1) as f64);
        let figures = [
            (Measure::TimeToReady, took.as_secs_f64()),
            (Measure::WritesToReady, (after.writes - before.writes) / new),
            (Measure::DryRunsToReady, (after.dry_runs - before.dry_runs) / new),
        ];
        Ok(figures.into_iter().chain(cpu.map(|cpu| (Measure::CpuToReady, cpu))).collect())
    }

    async fn react(&self) -> Result<Figures> {
        let mut samples = Vec::new();
        for child in self.first_children(|_| true).iter().cycle().take(self.setting.samples) {
            samples.push(self.sample(child).await?);
        }
        Ok(spread(&samples, Measure::MedianReaction, Measure::SlowReaction))
    }

    async fn roll_out(&self) -> Result<Figures> {
        let (before, began, is_done) = (self.settled().await?, Instant::now(), Cell::new(false));
        let rolling = async {
            match &self.running {
                Running::Floor(floor) => floor.roll_out(self.setting.floor_rollout_concurrency).await?,
                Running::Engine(_) => drop(self.api.put(&self.setting.language.composition(BULK, 2)?).await?),
            }
            self.children.until((self.setting.composites - 1) * CHILDREN, |child| child.spec.edition == 2).await?;
            is_done.set(true);
            Ok(began.elapsed())
        };
        let sampling = async {
            let (probe, mut samples) = (self.first_children(|composite| composite == PROBE), Vec::new());
            for child in probe.iter().cycle().take_while(|_| !is_done.get()) {
                samples.push(self.sample(child).await?);
            }
            anyhow::Ok(samples)
        };
        let (took, samples) = tokio::try_join!(rolling, sampling)?;
        let dry_runs = (self.settled().await?.dry_runs - before.dry_runs) / (self.setting.composites - 1) as f64;
        let mut figures = spread(&samples, Measure::MedianReactionUnderLoad, Measure::SlowReactionUnderLoad);
        figures.extend([(Measure::TimeToRollOut, took.as_secs_f64()), (Measure::DryRunsToRollOut, dry_runs)]);
        Ok(figures)
    }

    async fn rest(&self) -> Result<Figures> {
        let before = self.settled().await?;
        let Some(cpu) = self.cpu().filter(|_| self.setting.rest > 0) else { return Ok(Figures::new()) };
        sleep(Duration::from_secs(self.setting.rest)).await;
        let share = (self.cpu().unwrap_or(cpu) - cpu) / self.setting.rest as f64;
        let after = self.api.requests().await?;
        Ok(Figures::from([(Measure::CpuAtRest, share * 100.0), (Measure::WritesAtRest, after.all_since(before))]))
    }

    async fn restart(&mut self) -> Result<Figures> {
        self.running.stop().await;
        if matches!(self.running, Running::Engine(_)) {
            self.wait_for_the_garbage_collector().await?;
        }
        let (before, began) = (self.settled().await?, Instant::now());
        self.running.resume(self.api, self.setting.composites).await?;
        let (took, after) = (began.elapsed(), self.settled().await?);
        Ok(Figures::from([
            (Measure::TimeToRestart, took.as_secs_f64()),
            (Measure::WritesAfterRestart, after.all_since(before)),
            (Measure::ReadsAfterRestart, after.reads - before.reads),
        ]))
    }

    /// It learns of new kinds every 30 seconds, and may then read each composite, which would count as the contender's.
    async fn wait_for_the_garbage_collector(&self) -> Result<()> {
        let (mut orphan, owner) = (workload::composite("orphan", BULK), child_kind());
        let owner = json!({"apiVersion": owner.api_version(), "kind": owner.name(), "name": "none", "uid": "none"});
        orphan.set(&["metadata", "ownerReferences"], json!([owner]));
        self.api.create(&orphan).await?;
        let path = format!("{}?fieldSelector=metadata.name=orphan", collection(&composite_kind(), true));
        eventually(async || {
            let list: Object = serde_json::from_str(&self.api.get(&path).await?)?;
            ensure!(list.items(&["items"]).is_empty(), "the garbage collector leaves an orphan");
            Ok(())
        })
        .await
    }

    /// How much higher the peak is, while unrelated objects are made or after a restart among them.
    async fn stand_by(&mut self) -> Result<f64> {
        let (composite, all) = (workload::composite("core", "core"), self.setting.composites + 1);
        self.api.put(&workload::core_composition("core")?).await?;
        self.api.create(&composite).await.with_context(|| api::path(&composite))?;
        self.composites.until(all, Item::is_ready).await?;
        let mut peaks = Vec::new();
        for count in [0, self.setting.bystanders] {
            create_all(self.api, (0..count).map(workload::bystander)).await?;
            peaks.extend(self.running.usage().filter(|_| count > 0).map(|(engine, _)| engine.peak));
            self.running.stop().await;
            self.running.resume(self.api, all).await?;
            // A kind is listed beside the reconciles, which may be over first.
            self.api.list(&workload::bystander(0).kind()).await?;
            self.api.list(&workload::bystander(1).kind()).await?;
            self.settled().await?;
            peaks.extend(self.running.usage().map(|(engine, _)| engine.peak));
        }
        Ok(percentile(&peaks, 100).unwrap_or_default() - peaks.first().unwrap_or(&0.0))
    }

    /// The milliseconds from the event of a change to this child's status to that of its composite's.
    async fn sample(&self, child: &Metadata) -> Result<f64> {
        sleep(GAP).await;
        let ping = self.pings.get() + 1;
        self.pings.set(ping);
        provider::set_status(self.api, &child.name, json!({"ping": ping})).await?;
        let shown = self.composites.pinged(&child.labels.composite, ping).await?;
        Ok(shown.saturating_duration_since(self.children.pinged(&child.name, ping).await?).as_secs_f64() * 1000.0)
    }

    fn first_children(&self, of: impl Fn(&str) -> bool) -> Vec<Metadata> {
        self.children
            .chosen(|Item { metadata, .. }| metadata.labels.part == FIRST_PART && of(&metadata.labels.composite))
    }

    fn cpu(&self) -> Option<f64> {
        self.running.usage().map(|(engine, functions)| functions.iter().chain([&engine]).map(|it| it.cpu).sum())
    }

    async fn settled(&self) -> Result<Requests> {
        let mut last = self.api.requests().await?;
        for _ in 0..10 {
            sleep(QUIET).await;
            let before = std::mem::replace(&mut last, self.api.requests().await?);
            if last.all_since(before) == 0.0 {
                break;
            }
        }
        Ok(last)
    }
}

impl Requests {
    /// Writes and dry runs.
    fn all_since(self, before: Self) -> f64 {
        self.writes + self.dry_runs - before.writes - before.dry_runs
    }
}

fn spread(samples: &[f64], median: Measure, slow: Measure) -> Figures {
    [(median, 50), (slow, 99)]
        .into_iter()
        .filter_map(|(it, percent)| Some((it, percentile(samples, percent)?)))
        .collect()
}
