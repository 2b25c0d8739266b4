//! A Pod's volumes, as folders that change all at once.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use flatplane_container::{Content, Mount};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::{
    environment::{Environment, expand},
    sources::{Sources, Store},
    template::{Container, Named, Template, unsupported},
};

const CURRENT: &str = "..data";

/// By path within the volume.
pub(crate) type Files = BTreeMap<String, File>;

#[derive(PartialEq, Eq)]
pub(crate) struct File {
    pub(crate) bytes: Vec<u8>,
    pub(crate) executable: bool,
}

/// One Pod's volumes. Their files go when it is dropped.
pub(crate) struct Volumes {
    folder: TempDir,
    written: Mutex<BTreeMap<String, Files>>,
}

impl Volumes {
    pub(crate) fn new(parent: &Path) -> io::Result<Self> {
        Ok(Self { folder: TempDir::with_prefix_in("pod-", parent)?, written: Mutex::default() })
    }

    pub(crate) fn path(&self, volume: &str) -> PathBuf {
        self.folder.path().join(volume)
    }

    /// Brings the container's volumes up to date, and says where each goes.
    pub(crate) async fn fill(
        &self,
        template: &Template,
        container: &Container,
        environment: &Environment,
        sources: &mut Sources<'_>,
    ) -> Result<Vec<Mount>, String> {
        let mut mounts = Vec::new();
        for mount in &container.volume_mounts {
            let name = &mount.name;
            let volume = template.spec.volumes.iter().find(|volume| volume.name == *name);
            let volume = volume.ok_or_else(|| format!("there is no volume {name:?}"))?;
            let content = match Store::either(&volume.secret, &volume.config_map) {
                Some((store, named)) => {
                    let files = files(store, named, sources.read(store, named).await?)?;
                    let part = mount.sub_path.clone() + &expand(&mount.sub_path_expr, environment);
                    // This also keeps an expanded path from leading out of the volume.
                    if !part.is_empty() && !files.keys().any(|path| Path::new(path).starts_with(&part)) {
                        return Err(format!("the volume {name:?} has nothing at the subPath of {}", mount.mount_path));
                    }
                    self.write(name, files).map_err(|error| format!("cannot write the volume {name:?}: {error}"))?;
                    Content::Shared(self.path(name).join(part))
                }
                None if volume.empty_dir.is_some() => Content::Empty,
                None => {
                    let kind = volume.rest.keys().next().map_or("unknown", String::as_str);
                    return Err(unsupported(format_args!("the {kind} volume {name:?}")));
                }
            };
            mounts.push(Mount { target: Path::new("/").join(&mount.mount_path), content });
        }
        Ok(mounts)
    }

    /// As the kubelet does: each name is a link through one other link, so that a key never meets an older certificate.
    pub(crate) fn write(&self, volume: &str, files: Files) -> io::Result<()> {
        let (mut written, root) = (self.written.lock(), self.path(volume));
        if written.get(volume) == Some(&files) {
            return Ok(());
        }
        make_folder(&root)?;
        let next = TempDir::with_prefix_in("..", &root)?.keep();
        make_folder(&next)?;
        for (path, file) in &files {
            let above: Vec<_> = Path::new(path).ancestors().skip(1).collect();
            above.iter().rev().try_for_each(|folder| make_folder(&next.join(folder)))?;
            fs::write(next.join(path), &file.bytes)?;
            fs::set_permissions(next.join(path), Permissions::from_mode(if file.executable { 0o755 } else { 0o644 }))?;
        }
        symlink(next.file_name().unwrap_or_default(), next.join(CURRENT))?;
        fs::rename(next.join(CURRENT), root.join(CURRENT))?;

        for name in files.keys().filter_map(|path| Path::new(path).iter().next()) {
            if !root.join(name).is_symlink() {
                symlink(Path::new(CURRENT).join(name), root.join(name))?;
            }
        }
        for entry in fs::read_dir(&root)? {
            let path = entry?.path();
            if path != next && !(path.is_symlink() && path.exists()) {
                fs::remove_dir_all(path)?;
            }
        }
        written.insert(volume.to_owned(), files);
        Ok(())
    }
}

/// Open to all, since under Docker the program is another user. A folder further up keeps strangers out.
fn make_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// The API server has refused any key or path that could lead out of the volume.
fn files(store: Store, named: &Named, data: BTreeMap<String, Vec<u8>>) -> Result<Files, String> {
    let file = |bytes, mode: Option<u32>| File { bytes, executable: mode.unwrap_or(named.default_mode) & 0o111 != 0 };
    if named.items.is_empty() {
        return Ok(data.into_iter().map(|(key, bytes)| (key, file(bytes, None))).collect());
    }
    let chosen = named.items.iter().filter_map(|item| match data.get(&item.key) {
        Some(bytes) => Some(Ok((item.path.clone(), file(bytes.clone(), item.mode)))),
        None => (!named.optional).then(|| Err(store.lacks(named, &item.key))),
    });
    chosen.collect()
}
