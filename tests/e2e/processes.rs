//! Packages as local processes: under `render` and under `up`.

mod node;
mod render;

use std::{fs, process::Command};

use flatplane_test_support::{
    package::Package,
    registry::{Guard, Registry},
    runtimes::{self, Runtime},
};

use crate::harness::*;

const FUNCTION: &str = "{apiVersion: meta.pkg.crossplane.io/v1, kind: Function, metadata: {name: scripted}}";

fn registry() -> Registry {
    block_on(Registry::start(Guard::Plain))
}

fn package(yaml: &str, runtime: &Runtime) -> Package {
    let archive = Command::new("gzip").arg("-dc").arg(&runtime.layer).output().unwrap().stdout;
    Package::new(yaml).archive(archive).config("Entrypoint", runtime.entrypoint.clone().into())
}

/// The function of the official Python SDK that runs its input's script.
fn function() -> Package {
    package(FUNCTION, &runtimes::function("1"))
}

/// Returns its reference.
fn push(registry: &Registry, name: &str, package: &Package) -> String {
    block_on(package.push(registry, &format!("test/{name}"), "v1"));
    format!("{}/test/{name}:v1", registry.host())
}

/// The ids of the processes that have this in their environment.
fn processes_with(variable: &str) -> Vec<i32> {
    let has = |pid: &i32| {
        fs::read(format!("/proc/{pid}/environ")).is_ok_and(|all| String::from_utf8_lossy(&all).contains(variable))
    };
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(has)
        .collect()
}
