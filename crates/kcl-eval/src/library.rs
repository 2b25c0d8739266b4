//! Where KCL's library comes from.
//!
//! Its makers publish it only inside packages for other languages. Their Python wheel holds all of it in one file.

use std::{
    env,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{self, Path, PathBuf},
};

use flatplane_process::{
    cache_dir, conda,
    pip::{self, Member, Wheel},
};

use crate::Unavailable;

pub(crate) const VARIABLE: &str = "FLATPLANE_KCL_LIBRARY";
/// The KCL of function-kcl v0.12.0 to v0.12.2. The next one takes the indentation out of strings in triple quotes, and
/// so would change what existing compositions put out.
const VERSION: &str = "0.12.3";

fn pinned() -> Option<Wheel> {
    let (platform, sha256, path, size, member_sha256) = match (env::consts::OS, env::consts::ARCH) {
        ("linux", "x86_64") => (
            "manylinux2014_x86_64",
            "3dee447beb85ad47ede4c7fd3eb1e8826802c29e1b2a5e55d24dc070f6dfda23",
            "kcl_lib/_kcl_lib.cpython-311-x86_64-linux-gnu.so",
            24_341_136,
            "9c86a73569c52d489eed291f31c74d8208247a778d159deff0fd7a8f626e81f6",
        ),
        ("linux", "aarch64") => (
            "manylinux2014_aarch64",
            "1d023de6c5a00c87745eca0acaa42705db872fe7be9d8e95731cf5111ff4140f",
            "kcl_lib/_kcl_lib.cpython-311-aarch64-linux-gnu.so",
            23_013_040,
            "b38432e40ce67538283fb3d07c3cb9b2fb76ae301f92afbb45de86db2d3bdb29",
        ),
        ("macos", "x86_64" | "aarch64") => (
            "macosx_11_0_arm64",
            "5c89e73efa7710821a533fc1ea69cf61b990ff3f4edc13a161f5966aa32c0e13",
            "kcl_lib/_kcl_lib.cpython-311-darwin.so",
            40_805_568,
            "070b0fc41d9d6558f967343aa8df08be265c2e12b8c78395fce7da07f6a739fe",
        ),
        _ => return None,
    };
    let member = Member { path, file_name: "libkcl-0.12.3.so", size, sha256: member_sha256 };
    Some(Wheel { name: "kcl-lib", version: VERSION, python: "3.11", platform, sha256, member })
}

fn named() -> Option<PathBuf> {
    env::var_os(VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Which KCL evaluates, for a person.
pub fn name() -> String {
    named().map_or_else(|| format!("KCL {VERSION}"), |_| format!("the KCL of {VARIABLE}"))
}

/// The library's absolute path: the one in `FLATPLANE_KCL_LIBRARY`, else the pinned one beside this executable or in
/// the cache, downloaded if need be. A download goes on if the future is dropped.
pub async fn obtain() -> Result<PathBuf, Unavailable> {
    if let Some(named) = named() {
        return readable(&named).map_err(|cause| {
            Unavailable::Library(format!("{VARIABLE} must name KCL's shared library: {}: {cause}", named.display()))
        });
    }
    let missing = |cause: &dyn std::fmt::Display| {
        Unavailable::Library(format!("cannot get KCL's library (to use a copy of your own, set {VARIABLE}): {cause}"))
    };
    let wheel = pinned().ok_or_else(|| missing(&"there is no build for this platform"))?;
    let finding = tokio::spawn(async move {
        if let Ok(Some(path)) = tokio::task::spawn_blocking(move || shipped(&wheel.member)).await {
            return Ok::<_, pip::Error>(path);
        }
        wheel.get(&conda::Cache::from_env()?).await
    });
    finding.await.map_err(|error| missing(&error))?.map_err(|error| missing(&error))
}

fn readable(path: &Path) -> io::Result<PathBuf> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    File::open(path)?;
    path::absolute(path)
}

/// The copy that the image and the release archive carry.
fn shipped(member: &Member) -> Option<PathBuf> {
    let executable = env::current_exe().and_then(fs::canonicalize).ok()?;
    let folder = executable.parent()?;
    let folders = folder.parent().map(|prefix| prefix.join("lib/flatplane")).into_iter().chain([folder.to_owned()]);
    folders.map(|folder| folder.join(member.file_name)).filter(|path| path.exists()).find(|path| {
        let verdict = is_pinned(path, member);
        if !matches!(verdict, Ok(true)) {
            let error = verdict.as_ref().map_or_else(ToString::to_string, |_| "it is not the pinned file".to_owned());
            tracing::warn!(path = %path.display(), error, "not using this copy of KCL's library");
        }
        matches!(verdict, Ok(true))
    })
}

/// Hashing takes longer than a whole `render`, so a file that passed is noted in the cache until it changes.
fn is_pinned(path: &Path, member: &Member) -> io::Result<bool> {
    let file = File::open(path)?;
    let stat = file.metadata()?;
    let stamp = format!("{} {:?}\n", member.sha256, (stat.dev(), stat.ino(), stat.ctime(), stat.ctime_nsec()));
    let cache = cache_dir();
    let note = cache.as_ref().map(|cache| cache.join("kcl-library-checked"));
    if note.as_ref().is_some_and(|note| fs::read_to_string(note).is_ok_and(|noted| noted == stamp)) {
        return Ok(true);
    }
    let pinned = member.is(file)?;
    if pinned && let Some((cache, note)) = cache.zip(note) {
        let _ = fs::create_dir_all(cache).and_then(|()| fs::write(note, stamp));
    }
    Ok(pinned)
}
