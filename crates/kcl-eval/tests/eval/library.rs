//! Finding the library, and saying what is wrong with one.

use std::{fs, path::Path, process::Command};

use flatplane_kcl_eval::{Evaluator, Settings, Unavailable, WorkerCommand, library};
use tempfile::{tempdir, tempdir_in};

use crate::{alone, evaluator, passes, rerun, settings, this_executable};

/// In a rerun, prints where the library is or why it cannot be used, and returns true.
async fn reported() -> bool {
    if alone().is_some() {
        match evaluator().availability().await {
            Ok(()) => println!("using {}", library::obtain().await.unwrap().display()),
            Err(error) => println!("{error}"),
        }
    }
    alone().is_some()
}

/// A rerun with a cache of its own, in which pip finds nothing.
fn offline(executable: &Path, folder: &Path) -> Command {
    let mut command = rerun(executable, folder);
    command.env("FLATPLANE_CACHE_DIR", folder.join("cache")).env_remove("FLATPLANE_KCL_LIBRARY");
    command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", folder);
    command
}

#[tokio::test]
async fn a_named_library_is_used_and_a_bad_one_explained() {
    if reported().await {
        return;
    }
    let folder = tempdir().unwrap();
    let (real, text) = (library::obtain().await.unwrap(), folder.path().join("text.so"));
    fs::write(&text, "not a library").unwrap();
    let named = |path: &Path| passes(offline(&this_executable(), folder.path()).env("FLATPLANE_KCL_LIBRARY", path));
    assert!(named(&real).contains(&format!("using {}", real.display())));
    for bad in [&text, &folder.path().join("missing.so"), folder.path(), &this_executable()] {
        let printed = named(bad);
        assert!(printed.contains("FLATPLANE_KCL_LIBRARY") && printed.contains(bad.to_str().unwrap()), "{printed}");
    }
}

#[tokio::test]
async fn a_copy_beside_the_executable_is_used_only_while_it_is_the_pinned_one() {
    if reported().await {
        return;
    }
    let folder = tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let prefix = folder.path().canonicalize().unwrap();
    let real = library::obtain().await.unwrap();
    let (executable, copy) = (prefix.join("bin/test"), prefix.join("lib/flatplane").join(real.file_name().unwrap()));
    for folder in [executable.parent(), copy.parent()] {
        fs::create_dir_all(folder.unwrap()).unwrap();
    }
    fs::hard_link(this_executable(), &executable).unwrap();
    fs::copy(&real, &copy).unwrap();
    assert!(passes(&mut offline(&executable, &prefix)).contains(&format!("using {}", copy.display())));

    let mut bytes = fs::read(&copy).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&copy, bytes).unwrap();
    let printed = passes(&mut offline(&executable, &prefix));
    assert!(printed.contains("cannot get KCL's library") && printed.contains("FLATPLANE_KCL_LIBRARY"), "{printed}");
}

#[tokio::test]
async fn a_worker_that_does_not_start_is_named() {
    for program in ["/no/such/program", "/bin/sh"] {
        let worker_command = WorkerCommand { program: program.into(), arguments: vec!["-c".into(), "exit".into()] };
        let result = Evaluator::new(Settings { worker_command, ..settings() }).availability().await;
        assert!(matches!(&result, Err(Unavailable::Worker(text)) if text.contains(program)), "{result:?}");
    }
}
