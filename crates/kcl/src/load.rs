//! Making a program of a step's source, and using it again for as long as nothing that it was made from moves.

use std::{collections::BTreeMap, sync::Arc};

use flatplane_function::Source;
use flatplane_kcl_eval::{Entries, Keeper, Options, Program};
use futures::future::try_join_all;

use crate::{
    Error, Inner, Loaded, Spec,
    address::{Address, is_inline},
    fingerprint::Fingerprint,
    graph,
    ledger::{Ledger, Seen},
    lock::Lock,
    lookup::Finder,
    manifest::Manifest,
    module::Module,
    profile::{self, Layers},
    trust::Trust,
};

/// A load that succeeded. It is a function of the spec and of the answers in `seen`.
pub(crate) struct Remembered {
    seen: Vec<Seen>,
    /// Without the step's own options.
    loaded: Loaded,
}

pub(crate) async fn load(kcl: &Inner, spec: &Spec) -> (Vec<Source>, Result<Loaded, Error>) {
    let (sources, loaded) = match prepare(kcl, spec) {
        Ok((address, finder)) => recall_or_build(spec, address.as_ref(), &finder).await,
        Err(error) => (Vec::new(), Err(error)),
    };
    let with_options = |mut loaded: Loaded| {
        profile::add(&mut loaded.options, &spec.options);
        loaded
    };
    (sources, loaded.map(with_options))
}

fn prepare<'a>(kcl: &'a Inner, spec: &Spec) -> Result<(Option<Address>, Finder<'a>), Error> {
    let address = (!is_inline(&spec.source)).then(|| Address::of_source(&spec.source));
    let address = address.transpose().map_err(|problem| problem.of("the source is not valid"))?;
    let trust = Trust::new(spec, address.as_ref().map(|address| &address.lookup))?;
    Ok((address, Finder { kcl, trust }))
}

async fn recall_or_build(
    spec: &Spec,
    address: Option<&Address>,
    finder: &Finder<'_>,
) -> (Vec<Source>, Result<Loaded, Error>) {
    let Spec { source, dependencies, allow_insecure_source, login, keychain, settings_files, vendor, options: _ } =
        spec;
    // With the credentials, since they are the caller's title to what is remembered.
    let key = Fingerprint::of(&(source, dependencies, allow_insecure_source, login, keychain, settings_files, vendor));
    let loads = &finder.kcl.loads;
    if let Some(earlier) = loads.get(&key) {
        if let Some(sources) = earlier.confirm(finder).await {
            return (sources, Ok(earlier.loaded.clone()));
        }
        loads.remove(&key);
    }
    let mut ledger = Ledger::default();
    let mut loaded = Box::pin(build(spec, address, finder, &mut ledger)).await;
    // What was made of a damaged tree is void, a failure too. Finding the damage has the cache fetch it again.
    let pins = ledger.pins.clone();
    if !crate::blocking(move || pins.is_whole()).await.unwrap_or(false) {
        ledger = Ledger::default();
        loaded = Box::pin(build(spec, address, finder, &mut ledger)).await;
    }
    let sources = ledger.seen.iter().map(|seen| seen.source(&seen.answer)).collect();
    if let Some(loaded) = loaded.as_ref().ok().filter(|_| !ledger.seen.is_empty()) {
        loads.insert(key, Arc::new(Remembered { seen: ledger.seen, loaded: loaded.clone() }));
    }
    (sources, loaded)
}

impl Remembered {
    /// The sources, if each still means what it did.
    async fn confirm(&self, finder: &Finder<'_>) -> Option<Vec<Source>> {
        let checks = self.seen.iter().map(|seen| async move {
            let now = finder.look(&seen.lookup).await.map_err(drop)?;
            if now.mark() == seen.answer.mark() { Ok(seen.source(&now)) } else { Err(()) }
        });
        try_join_all(checks.collect::<Vec<_>>()).await.ok().filter(|_| self.loaded.pins.exist())
    }
}

async fn build(
    spec: &Spec,
    address: Option<&Address>,
    finder: &Finder<'_>,
    ledger: &mut Ledger,
) -> Result<Loaded, Error> {
    let settings = &finder.kcl.settings;
    let step = Arc::new(Module::of_step(finder.kcl.machine.clone(), Manifest::of_step(&spec.dependencies, settings)?));
    let settings_files = spec.settings_files.iter().filter(|file| !file.is_empty()).collect::<Vec<_>>();
    let (mut layers, mut main, mut lock) = (Layers::default(), None, Lock::default());
    if let Some(address) = address {
        let module =
            step.open(address, finder, ledger).await.map_err(|problem| problem.at("the source", &address.name))?;
        layers.add_module(&module, settings_files.is_empty())?;
        lock = Lock::of(&module, settings)?;
        main = Some(Arc::new(module));
    }
    layers.add_files(&settings_files, finder, ledger).await?;

    // These are two graphs, and of one name kcl.mod's wins over the step's.
    let mut modules = graph::resolve(&step, &Lock::default(), false, finder, ledger).await?;
    if let Some(main) = &main {
        modules.extend(graph::resolve(main, &lock, spec.vendor, finder, ledger).await?);
    }
    let mut packages = layers.packages(finder, ledger).await?;
    packages.extend(modules.iter().map(|(name, module)| (name.clone(), module.folder.clone())));
    let entries = match &main {
        Some(main) => Entries::Files(layers.entries(main, &modules, finder, ledger).await?),
        None => Entries::Inline(spec.source.clone()),
    };
    Ok(assemble(entries, main.as_deref(), packages, layers.options(), ledger))
}

fn assemble(
    entries: Entries,
    main: Option<&Module>,
    packages: BTreeMap<String, std::path::PathBuf>,
    options: Options,
    ledger: &Ledger,
) -> Loaded {
    let (mut readable, mut labels) = (ledger.readable.clone(), ledger.labels.clone());
    readable.sort();
    readable.dedup_by(|inner, outer| inner.starts_with(outer));
    labels.sort();
    labels.dedup_by(|later, first| later.0 == first.0);
    let work_dir = main.map(|main| main.folder.clone());

    let mut identity = Fingerprint::default();
    match &entries {
        Entries::Inline(code) => identity.add(&(true, code)),
        Entries::Files(files) => identity.add(&(false, files)),
    }
    identity.add(&(&work_dir, &packages, &readable, &labels));
    ledger.seen.iter().for_each(|seen| identity.add(&seen.answer.mark()));
    let pins = Arc::new(ledger.pins.clone());
    let keeper = (!readable.is_empty()).then(|| Arc::clone(&pins) as Arc<dyn Keeper>);
    let program = Program { identity: identity.bytes(), work_dir, entries, packages, readable, labels, keeper };
    Loaded { program, options, warnings: ledger.warnings.clone(), pins }
}
