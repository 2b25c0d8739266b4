//! How a module is run: the entries and options of kcl.mod, then of the settings files, then of the step.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use flatplane_kcl_eval::Options;

use crate::{
    Error,
    bounds::Bounds,
    document,
    error::Problem,
    ledger::Ledger,
    lookup::{Finder, Lookup},
    module::Module,
    settings_file,
};

/// What one file says, with its paths as written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    pub(crate) entries: Vec<String>,
    pub(crate) packages: Vec<(String, String)>,
    pub(crate) options: Options,
}

/// A profile, and what its paths are relative to and must keep within.
struct Layer {
    profile: Profile,
    file: String,
    folder: PathBuf,
    bounds: Bounds,
}

/// The profiles of a run, each over those before it.
#[derive(Default)]
pub(crate) struct Layers(Vec<Layer>);

/// Lists grow, and no flag is ever turned off again.
pub(crate) fn add(options: &mut Options, later: &Options) {
    let Options {
        arguments,
        overrides,
        path_selectors,
        sort_keys,
        show_hidden,
        disable_none,
        debug,
        strict_range_check,
    } = later;
    options.arguments.extend_from_slice(arguments);
    options.overrides.extend_from_slice(overrides);
    options.path_selectors.extend_from_slice(path_selectors);
    options.sort_keys |= sort_keys;
    options.show_hidden |= show_hidden;
    options.disable_none |= disable_none;
    options.debug |= debug;
    options.strict_range_check |= strict_range_check;
}

impl Layers {
    /// Adds kcl.mod's profile, in which an entry that ends in `.yaml` is a settings file, and then perhaps kcl.yaml.
    pub(crate) fn add_module(&mut self, module: &Module, with_kcl_yaml: bool) -> Result<(), Problem> {
        let layer =
            |profile, file| Layer { profile, file, folder: module.folder.clone(), bounds: module.bounds.clone() };
        let mut own = Profile::default();
        for entry in &module.manifest.profile.entries {
            if !entry.ends_with(".yaml") {
                own.entries.push(entry.clone());
                continue;
            }
            let text = document::read(&module.bounds.resolve(&module.folder.join(entry), entry)?, entry)?;
            let Profile { entries, packages, options } = settings_file::parse(&text, entry)?;
            own.entries.extend(entries);
            own.packages.extend(packages);
            add(&mut own.options, &options);
        }
        add(&mut own.options, &module.manifest.profile.options);
        self.0.push(layer(own, format!("{}/kcl.mod", module.label)));
        if with_kcl_yaml && let Some((text, file)) = module.read("kcl.yaml")? {
            self.0.push(layer(settings_file::parse(&text, &file)?, file));
        }
        Ok(())
    }

    /// Adds the step's settings files, whose entries make one list.
    pub(crate) async fn add_files(
        &mut self,
        files: &[&String],
        finder: &Finder<'_>,
        ledger: &mut Ledger,
    ) -> Result<(), Error> {
        let mut entries = Vec::new();
        for file in files {
            let failed = |problem: Problem| problem.at("the settings file", file);
            let answer = ledger.look(finder, file, &Lookup::File(file.into())).await.map_err(failed)?;
            let Some(snapshot) = answer.snapshot else { continue };
            let mut profile = settings_file::parse(&document::read(&snapshot.path, file)?, file)?;
            entries.append(&mut profile.entries);
            let (folder, bounds) = (snapshot.home.clone(), finder.kcl.machine.clone());
            self.0.push(Layer { profile, file: (*file).clone(), folder, bounds });
        }
        // kpm takes them all as relative to the last file.
        if let Some(last) = self.0.last_mut().filter(|_| !files.is_empty()) {
            last.profile.entries = entries;
        }
        Ok(())
    }

    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        self.0.iter().for_each(|layer| add(&mut options, &layer.profile.options));
        options
    }

    /// The folders of `package_maps`. One that a module names may exist only on its author's machine, and go unused.
    pub(crate) async fn packages(
        &self,
        finder: &Finder<'_>,
        ledger: &mut Ledger,
    ) -> Result<BTreeMap<String, PathBuf>, Error> {
        let mut packages = BTreeMap::new();
        for layer in &self.0 {
            for (name, path) in &layer.profile.packages {
                let failed = |problem: Problem| problem.of(format!("{}: the package {name}", layer.file));
                match layer.bounds.resolve(&layer.folder.join(path), path) {
                    Err(Problem::Escapes(_) | Problem::Unreadable { .. }) => {}
                    folder => {
                        let folder = folder.map_err(failed)?;
                        ledger.admit(finder, &folder, &layer.bounds).await.map_err(failed)?;
                        packages.insert(name.clone(), folder);
                    }
                }
            }
        }
        Ok(packages)
    }

    /// What the source named within the module, or else the last list of entries, or else the module's folder.
    pub(crate) async fn entries(
        &self,
        module: &Module,
        packages: &BTreeMap<String, Arc<Module>>,
        finder: &Finder<'_>,
        ledger: &mut Ledger,
    ) -> Result<Vec<PathBuf>, Error> {
        let layer = self.0.iter().rfind(|layer| !layer.profile.entries.is_empty());
        let Some(layer) = layer.filter(|_| module.part.is_none()) else {
            return Ok(vec![module.part.as_ref().unwrap_or(&module.folder).clone()]);
        };
        let mut entries = Vec::new();
        for written in &layer.profile.entries {
            let entry = layer.entry(written, module, packages, finder, ledger).await;
            entries.push(entry.map_err(|problem| problem.of(format!("an entry of {}", layer.file)))?);
        }
        Ok(entries)
    }
}

impl Layer {
    async fn entry(
        &self,
        written: &str,
        module: &Module,
        packages: &BTreeMap<String, Arc<Module>>,
        finder: &Finder<'_>,
        ledger: &mut Ledger,
    ) -> Result<PathBuf, Problem> {
        let (variable, rest) = written.strip_prefix("${").and_then(|rest| rest.split_once('}')).unzip();
        let rest = Path::new(rest.map_or(written, |rest| rest.trim_start_matches('/')));
        let (folder, bounds) = match variable {
            None | Some("PWD") => (&self.folder, &self.bounds),
            Some("KCL_MOD") => (&module.folder, &module.bounds),
            Some(variable) => {
                let name = variable.strip_suffix(":KCL_MOD").unwrap_or_default().replace('-', "_");
                let unknown = || Problem::Layout(format!("in {written}, ${{{variable}}} names no dependency"));
                let folder = &packages.get(&name).ok_or_else(unknown)?.folder;
                // KCL is given the variable, by which it knows whose imports the file has.
                let (path, pattern) = locate(folder, rest, &Bounds::Tree(folder.clone()), written)?;
                let within = path.strip_prefix(folder).unwrap_or(rest);
                return Ok(Path::new(&format!("${{{name}:KCL_MOD}}"))
                    .components()
                    .chain(within.components())
                    .chain(pattern)
                    .collect());
            }
        };
        let (path, pattern) = locate(folder, rest, bounds, written)?;
        ledger.admit(finder, &path, bounds).await?;
        Ok(path.components().chain(pattern).collect())
    }
}

/// Resolves a path as far as its first wildcard. The rest, which KCL expands, may only lead down.
fn locate<'a>(
    folder: &Path,
    path: &'a Path,
    bounds: &Bounds,
    shown: &str,
) -> Result<(PathBuf, Vec<Component<'a>>), Problem> {
    let is_plain = |part: &Component<'_>| !part.as_os_str().to_string_lossy().contains(['*', '?', '[']);
    let pattern = path.components().skip_while(is_plain).collect::<Vec<_>>();
    if pattern.iter().any(|part| part.as_os_str().to_string_lossy().starts_with('.')) {
        return Err(Problem::Layout(format!("in {shown}, no part from a wildcard on may start with a dot")));
    }
    let plain = path.components().take_while(is_plain).collect::<PathBuf>();
    Ok((bounds.resolve(&folder.join(plain), shown)?, pattern))
}
