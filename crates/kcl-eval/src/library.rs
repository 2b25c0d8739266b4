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

fn pinned() -> Option<Wheel> {
    let (platform, sha256, path, size, member_sha256) = match (env::consts::OS, env::consts::ARCH) {
        ("linux", "x86_64") => (
            "manylinux2014_x86_64",
            "7a85ccda309d7843d79848ebf597f6d3de547c0a0097b6c4d9f352d30497c959",
            "kcl_lib/_kcl_lib.cpython-311-x86_64-linux-gnu.so",
            25_283_720,
            "b8accf41d13fcd6a0c774339f1d0db003988e513d1678a5e1855e5b16c2a88d7",
        ),
        ("linux", "aarch64") => (
            "manylinux2014_aarch64",
            "e615de9f1c24e38f411a09513db6b6ff07517e52e87470d44c9d407e07d2848b",
            "kcl_lib/_kcl_lib.cpython-311-aarch64-linux-gnu.so",
            24_000_904,
            "1f19eb929b41046f435c197f488263eed7de4216f7be8e8211df7753c6aa49a3",
        ),
        ("macos", "x86_64" | "aarch64") => (
            "macosx_11_0_arm64",
            "44d2a1e330aae153493b7cabd3b0c2d35a2f07477b02d7e2b5aa0b0e603585ba",
            "kcl_lib/_kcl_lib.cpython-311-darwin.so",
            42_400_688,
            "a4c2736a6e5f537b1faf81882d51d5280c70096f366fbc00eb97312121df88da",
        ),
        _ => return None,
    };
    let member = Member { path, file_name: "libkcl-0.12.4.so", size, sha256: member_sha256 };
    Some(Wheel { name: "kcl-lib", version: "0.12.4", python: "3.11", platform, sha256, member })
}

/// The library's absolute path: the one in `FLATPLANE_KCL_LIBRARY`, else the pinned one beside this executable or in
/// the cache, downloaded if need be. A download goes on if the future is dropped.
pub async fn obtain() -> Result<PathBuf, Unavailable> {
    if let Some(named) = env::var_os(VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from) {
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
