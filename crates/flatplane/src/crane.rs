//! The pinned crane, with which scripts/image pushes.

use anyhow::ensure;
use flatplane_process::conda::{self, Cache, Package};

const CRANE: Package = Package {
    platform: "linux-64",
    file_name: "crane-0.21.6-hfc2019e_0.conda",
    size: 4_525_842,
    sha256: "9ea6c7b64f5599813539a0c28f8a1359efe8fc05ac32fdc30793e0d5927d6ae9",
    programs: &["crane"],
};

pub(crate) async fn print_path() -> anyhow::Result<()> {
    let platform = conda::platform();
    ensure!(platform == CRANE.platform, "no crane is pinned for {platform}; install one on PATH");
    println!("{}", Cache::from_env()?.get(&CRANE).await?.join("crane").display());
    Ok(())
}
