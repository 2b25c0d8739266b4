//! From an address to a folder with its kcl.mod.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use flatplane_oci::Tree;
use tokio::sync::OnceCell;

use crate::{
    address::Address,
    archive,
    bounds::{Bounds, clean},
    document,
    error::Problem,
    http::{self, Packing},
    ledger::Ledger,
    lookup::{Finder, Lookup},
    manifest::Manifest,
    package, walk,
};

/// A folder of KCL.
#[derive(Debug)]
pub(crate) struct Module {
    pub(crate) folder: PathBuf,
    /// How errors name the folder.
    pub(crate) label: String,
    /// Where its paths may lead.
    pub(crate) bounds: Bounds,
    /// Empty if it has no kcl.mod.
    pub(crate) manifest: Manifest,
    /// The file or folder within it that the address named.
    pub(crate) part: Option<PathBuf>,
    pub(crate) origin: Option<Origin>,
}

/// The tag that a module was downloaded by, and what the sum of that tag covers.
#[derive(Debug)]
pub(crate) struct Origin {
    pub(crate) lookup: Lookup,
    pub(crate) tag: String,
    pub(crate) root: PathBuf,
    pub(crate) claimed_sum: Option<String>,
    /// That of its files, once a lock has asked for it.
    pub(crate) sum: OnceCell<String>,
}

impl Module {
    /// Stands for the step itself, whose paths are relative to the current folder.
    pub(crate) fn of_step(bounds: Bounds, manifest: Manifest) -> Self {
        Self { manifest, ..Self::new(PathBuf::new(), String::new(), bounds) }
    }

    fn new(folder: PathBuf, label: String, bounds: Bounds) -> Self {
        Self { folder, label, bounds, manifest: Manifest::default(), part: None, origin: None }
    }

    /// What an address that this module wrote looks up.
    pub(crate) fn lookup(&self, address: &Address) -> Lookup {
        match &address.lookup {
            Lookup::Module(path) if self.folder.is_absolute() => Lookup::Module(clean(&self.folder.join(path))),
            lookup => lookup.clone(),
        }
    }

    /// Opens the module at an address that this one wrote.
    pub(crate) async fn open(
        &self,
        address: &Address,
        finder: &Finder<'_>,
        ledger: &mut Ledger,
    ) -> Result<Self, Problem> {
        let mut module = match self.lookup(address) {
            Lookup::Module(path) => self.open_path(&address.name, path, finder, ledger).await?,
            Lookup::Git(checkout) if checkout.is_local() && !self.bounds.are_open() => {
                return Err(Problem::Address("a repository on this machine may not be named here".to_owned()));
            }
            _ => Self::download(address, finder, ledger).await?,
        };
        if let Some(wanted) = address.package.clone() {
            let (folder, bounds) = (module.folder.clone(), module.bounds.clone());
            let found = crate::blocking(move || wanted.find(&folder, &bounds)).await??;
            module = Self { label: module.show(&found), folder: found, part: None, ..module };
        }
        if let Bounds::Tree(_) = module.bounds {
            ledger.admit(finder, &module.folder, &module.bounds).await?;
            ledger.labels.push((module.folder.clone(), module.label.clone()));
        }
        if let Some((text, file)) = module.read("kcl.mod")? {
            module.manifest = Manifest::parse(&text, &file, &finder.kcl.settings)?;
        }
        Ok(module)
    }

    /// The text of one of its files, and how errors name that.
    pub(crate) fn read(&self, name: &str) -> Result<Option<(String, String)>, Problem> {
        let shown = format!("{}/{name}", self.label);
        let Some(path) = self.bounds.optional(&self.folder.join(name), &shown)? else { return Ok(None) };
        Ok(Some((document::read(&path, &shown)?, shown)))
    }

    fn show(&self, path: &Path) -> String {
        let climbs = self.folder.ancestors().enumerate();
        let mut ways = climbs.filter_map(|(up, above)| Some((up, path.strip_prefix(above).ok()?)));
        let Some((up, down)) = ways.next() else { return self.label.clone() };
        format!("{}{}/{}", self.label, "/..".repeat(up), down.display()).trim_end_matches('/').to_owned()
    }

    async fn open_path(
        &self,
        name: &str,
        path: PathBuf,
        finder: &Finder<'_>,
        ledger: &mut Ledger,
    ) -> Result<Self, Problem> {
        let is_archive = path.extension().is_some_and(|ending| ending == "tar" || ending == "tgz");
        let lookup = if is_archive { Lookup::File(path.clone()) } else { Lookup::Module(path.clone()) };
        let snapshot = match self.bounds {
            Bounds::Machine(_) => ledger.look(finder, name, &lookup).await?.snapshot,
            Bounds::Tree(_) => None,
        };
        let path = match &snapshot {
            Some(snapshot) => snapshot.path.clone(),
            None => self.bounds.resolve(&path, name)?,
        };
        if is_archive {
            let shown = name.to_owned();
            let bytes = crate::blocking(move || read_archive(&path)).await?;
            let bytes = bytes.map_err(|cause| Problem::Unreadable { path: shown, cause })?;
            let root =
                ledger.pin(Packing::Archive(archive::Kind::Tar).store(bytes.into(), &finder.kcl.client).await?)?;
            return Ok(Self::new(root.clone(), name.to_owned(), Bounds::Tree(root)));
        }
        let (folder, label) = match snapshot {
            Some(snapshot) => {
                ledger.readable.extend_from_slice(&snapshot.survey.readable);
                (snapshot.home.clone(), snapshot.home.display().to_string())
            }
            None => {
                let folder = self.bounds.module_of(&path).unwrap_or(&path);
                (folder.to_owned(), self.show(folder))
            }
        };
        Ok(Self { part: (path != folder).then_some(path), ..Self::new(folder, label, self.bounds.clone()) })
    }

    async fn download(address: &Address, finder: &Finder<'_>, ledger: &mut Ledger) -> Result<Self, Problem> {
        let answer = ledger.look(finder, &address.name, &address.lookup).await?;
        let (tree, claimed_sum) = finder.download(&address.lookup, &answer).await?;
        let root = ledger.pin(tree.clone())?;
        let mut bounds = Bounds::Tree(root.clone());
        let mut folder = package::subdir(&root, address.subdir.as_deref().unwrap_or_default(), &bounds)?;
        // go-getter takes a subfolder out of its repository. In place, KCL would take a kcl.mod above it for its own.
        if bounds.module_of(&folder).is_some_and(|module| module != folder) {
            let key = format!("subfolder {}", folder.display());
            let fill = async |to: PathBuf| crate::blocking(move || copy(&tree, &folder, &to)).await?;
            folder = ledger.pin(finder.kcl.client.cache().get_or_fill(&key, fill).await?)?;
            bounds = Bounds::Tree(folder.clone());
        }
        let root = folder.clone();
        let (lookup, sum) = (address.lookup.clone(), OnceCell::new());
        let origin = answer.tag.map(|tag| Origin { lookup, tag, root, claimed_sum, sum });
        Ok(Self { origin, ..Self::new(folder, address.name.clone(), bounds) })
    }
}

fn read_archive(path: &Path) -> io::Result<Vec<u8>> {
    match path.metadata()? {
        file if file.is_file() && file.len() <= http::MAX_BYTES => fs::read(path),
        _ => Err(io::Error::other(format!("an archive must be a file of at most {} MiB", http::MAX_BYTES >> 20))),
    }
}

/// Copies a folder of `tree`. A copy of a part of it would pass for whole ever after.
fn copy(tree: &Tree, from: &Path, to: &Path) -> Result<(), Problem> {
    copy_files(from, to).map_err(Problem::Io)?;
    if tree.is_whole() { Ok(()) } else { Err(flatplane_oci::Error::Interrupted.into()) }
}

/// Copies folders and files. Links are left out, as go-getter refuses them.
fn copy_files(from: &Path, to: &Path) -> io::Result<()> {
    for (path, metadata) in walk::walk(from)? {
        let target = to.join(path.strip_prefix(from).map_err(io::Error::other)?);
        if metadata.is_dir() {
            fs::create_dir_all(target)?;
        } else if metadata.is_file() {
            fs::copy(path, target)?;
        }
    }
    Ok(())
}
