//! What a program in a folder of files can read, and a digest of it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs::{self, Metadata},
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use sha2::{Digest, Sha256};

use crate::{bounds::Bounds, fingerprint::Fingerprint, walk};

/// A file that changed this recently could change again and keep its times, so they prove nothing yet.
const SETTLING: Duration = Duration::from_secs(2);

/// A file or a folder, with all that its links and imports lead to within the bounds.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub(crate) readable: Vec<PathBuf>,
    /// Covers contents and relative paths, so it is the same on every machine. Leaves out `.git`.
    pub(crate) digest: String,
    /// Changes whenever anything readable does.
    pub(crate) fingerprint: String,
    /// Changes whenever a file is written, even with what it held before.
    pub(crate) stamps: [u8; 32],
    /// So that the next survey reads only the files that changed.
    settled: HashMap<PathBuf, (Stamp, Arc<Content>)>,
}

#[derive(Debug, PartialEq, Hash)]
struct Stamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
    modified: (i64, i64),
}

#[derive(Debug, Default)]
struct Content {
    digest: [u8; 32],
    /// For each import, its leading dots and the name after them.
    imports: BTreeSet<(usize, String)>,
}

impl Survey {
    /// Surveys `starts`, which have no links in their paths. Imports are looked for in `home`.
    pub(crate) fn take(starts: Vec<PathBuf>, home: &Path, bounds: &Bounds, earlier: &Self) -> io::Result<Self> {
        let (mut survey, mut pending) = (Self::default(), starts);
        let (mut digests, mut unread) = (BTreeMap::new(), Fingerprint::default());
        let mut stamps = Fingerprint::default();
        while let Some(top) = pending.pop() {
            if survey.covers(&top) {
                continue;
            }
            survey.readable.retain(|inner| !inner.starts_with(&top));
            survey.readable.push(top.clone());
            let mut leads = BTreeSet::new();
            for (path, metadata) in walk::walk(&top)? {
                stamps.add(&(!metadata.is_dir()).then(|| Stamp::of(&metadata)));
                if path.strip_prefix(&top).is_ok_and(|inner| inner.iter().any(|name| name == ".git")) {
                    unread.add(&(&path, Stamp::of(&metadata)));
                } else if metadata.is_symlink() {
                    let target = fs::read_link(&path)?;
                    digests.insert(path.clone(), Sha256::digest(target.as_os_str().as_bytes()).into());
                    leads.insert(path);
                } else if metadata.is_file() {
                    let content = survey.read(&path, &metadata, earlier)?;
                    leads.extend(content.leads(&path, home));
                    digests.insert(path, content.digest);
                } else {
                    unread.add(&path);
                }
            }
            // A link within what is covered may still lead out of it, but then the link itself is a lead.
            leads.retain(|lead| !survey.covers(lead) || (digests.contains_key(lead) && lead.is_symlink()));
            pending.extend(leads.iter().filter_map(|lead| bounds.resolve(lead, "").ok()));
            if digests.len() > walk::MAX_ENTRIES {
                return Err(walk::too_large());
            }
        }
        let mut digest = Sha256::new();
        for (path, content) in &digests {
            digest.update(path.strip_prefix(home).unwrap_or(path).as_os_str().as_bytes());
            digest.update([0]);
            digest.update(content);
        }
        survey.digest = format!("sha256:{}", hex::encode(digest.finalize()));
        unread.add(&(&survey.digest, &survey.readable, home));
        survey.fingerprint = hex::encode(unread.bytes());
        survey.stamps = stamps.bytes();
        Ok(survey)
    }

    fn covers(&self, path: &Path) -> bool {
        self.readable.iter().any(|top| path.starts_with(top))
    }

    fn read(&mut self, path: &Path, metadata: &Metadata, earlier: &Self) -> io::Result<Arc<Content>> {
        let stamp = Stamp::of(metadata);
        let settled = stamp.is_settled();
        let content = match earlier.settled.get(path) {
            Some((known, content)) if *known == stamp => Arc::clone(content),
            _ => Arc::new(match Content::read(path) {
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
                    Content::default()
                }
                content => content?,
            }),
        };
        if settled {
            self.settled.insert(path.to_owned(), (stamp, Arc::clone(&content)));
        }
        Ok(content)
    }
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        let (changed, modified) = ((file.ctime(), file.ctime_nsec()), (file.mtime(), file.mtime_nsec()));
        Self { inode: file.ino(), length: file.len(), changed, modified }
    }

    fn is_settled(&self) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        u64::try_from(self.changed.0).is_ok_and(|changed| Duration::from_secs(changed) + SETTLING < now)
    }
}

impl Content {
    fn read(path: &Path) -> io::Result<Self> {
        let (mut digest, mut code) = (Sha256::new(), Vec::new());
        let is_code = path.extension().is_some_and(|extension| extension == "k");
        walk::stream(path, |piece| {
            digest.update(piece);
            if is_code {
                code.extend_from_slice(piece);
            }
        })?;
        let code = String::from_utf8_lossy(&code).replace("\\\r\n", " ").replace("\\\n", " ");
        Ok(Self { digest: digest.finalize().into(), imports: code.lines().filter_map(import).collect() })
    }

    /// The paths that the imports of this file could mean. One that imports `file` may read anything in `home`.
    fn leads(&self, path: &Path, home: &Path) -> Vec<PathBuf> {
        let mut leads = Vec::new();
        for (dots, name) in &self.imports {
            let folders = [path.ancestors().nth((*dots).max(1)), Some(home).filter(|_| *dots == 0)];
            leads.extend(folders.into_iter().flatten().flat_map(|at| [at.join(name), at.join(format!("{name}.k"))]));
            leads.extend((*dots == 0 && name == "file").then(|| home.to_owned()));
        }
        leads
    }
}

/// Also takes a line of a long string for an import, which only makes a survey wider.
fn import(line: &str) -> Option<(usize, String)> {
    let path = line.trim_start_matches('\u{feff}').trim_start().strip_prefix("import")?;
    let path = path.starts_with([' ', '\t', '.']).then(|| path.trim_start())?;
    let name = path.trim_start_matches('.');
    let first = name.trim_start_matches('$').split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
    (!first.is_empty()).then(|| (path.len() - name.len(), first.to_owned()))
}
