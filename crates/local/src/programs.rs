//! Which copies of etcd and Kubernetes to run.

use std::{
    env,
    path::{Path, PathBuf},
};

use flatplane_process::{
    conda::{self, Cache, Package},
    find_in, find_on_path,
};

use crate::Error;

const PINNED: &[Package] = &[
    Package {
        platform: "linux-64",
        file_name: "etcd-3.4.16-ha8f183a_0.tar.bz2",
        size: 23_939_076,
        sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
        programs: &["etcd"],
    },
    Package {
        platform: "linux-64",
        file_name: "kubernetes-server-1.34.3-h6950dcc_0.conda",
        size: 62_080_794,
        sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        programs: &["kube-apiserver", "kube-controller-manager"],
    },
    Package {
        platform: "linux-64",
        file_name: "kubernetes-client-1.34.3-h6950dcc_0.conda",
        size: 26_335_888,
        sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        programs: &["kubectl"],
    },
];

/// The absolute paths of a cluster's programs.
#[derive(Clone, Debug)]
pub struct Programs {
    /// etcd, 3.4 or later.
    pub etcd: PathBuf,
    /// kube-apiserver, 1.28 or later.
    pub api_server: PathBuf,
    /// kube-controller-manager, 1.28 or later.
    pub controller_manager: PathBuf,
    /// kubectl.
    pub kubectl: PathBuf,
}

impl Programs {
    /// Takes each program from `KUBEBUILDER_ASSETS`, else from `PATH`, else from a pinned download.
    pub async fn locate() -> Result<Self, Error> {
        let assets = env::var_os("KUBEBUILDER_ASSETS").filter(|value| !value.is_empty()).map(PathBuf::from);
        let assets = assets.as_deref();
        if let Some(assets) = assets.filter(|assets| !assets.is_dir()) {
            return Err(Error::AssetsNotAFolder(assets.to_owned()));
        }
        // These two come in one package, so the second finds what the first downloaded.
        let servers =
            async { Ok((locate("kube-apiserver", assets).await?, locate("kube-controller-manager", assets).await?)) };
        let (etcd, (api_server, controller_manager), kubectl) =
            tokio::try_join!(locate("etcd", assets), servers, locate("kubectl", assets))?;
        Ok(Self { etcd, api_server, controller_manager, kubectl })
    }
}

async fn locate(program: &'static str, assets: Option<&Path>) -> Result<PathBuf, Error> {
    if let Some(path) = assets.and_then(|assets| find_in(assets, program)).or_else(|| find_on_path(program)) {
        return Ok(path);
    }
    let package = pinned(program, conda::platform())?;
    let folder = Cache::from_env().map_err(Error::Download)?.get(package).await.map_err(Error::Download)?;
    Ok(folder.join(program))
}

fn pinned(program: &'static str, platform: &'static str) -> Result<&'static Package, Error> {
    let package = PINNED.iter().find(|package| package.platform == platform && package.programs.contains(&program));
    package.ok_or(Error::Unsupported { program, platform })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_platform_without_downloads_is_told_how_to_use_kind() {
        let message = pinned("etcd", "osx-arm64").unwrap_err().to_string();
        for part in ["etcd", "osx-arm64", "kind create cluster", "flatplane core start"] {
            assert!(message.contains(part), "{message}");
        }
    }
}
