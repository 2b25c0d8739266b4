//! Sources on this machine: what may be read, and noticing edits.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use flatplane_kcl::{Files, Spec};
use tempfile::TempDir;

use crate::fixture::{Loader, depending_on, module, spec, until_moved, write};

fn folder(files: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    write(folder.path(), files);
    let path = folder.path().canonicalize().unwrap();
    (folder, path)
}

fn at(root: &std::path::Path, path: &str) -> Spec {
    spec(format!("{}/{path}", root.display()))
}

#[tokio::test]
async fn reads_only_the_folders_that_the_operator_named_and_tells_nothing_of_others() {
    let (_folder, root) = folder(&[("open/main.k", "v = 1"), ("closed/main.k", "v = 2"), ("closed/kcl.mod", "")]);
    symlink(root.join("closed"), root.join("open/link")).unwrap();
    symlink(root.join("closed/absent"), root.join("open/dangling")).unwrap();
    let loader = Loader::of_files(Files::Under(vec![root.join("open")]));
    let allowed = loader.load(&at(&root, "open")).await.1.unwrap();
    assert_eq!(allowed.program.readable, [root.join("open")]);
    loader.refuses(&at(&root, "open/absent.k"), &["cannot read"]).await;

    let mut messages = Vec::new();
    for path in ["closed", "absent", "open/../closed", "open/link/main.k", "open/link/absent", "open/dangling"] {
        let (source, flag) = (at(&root, path), ["--kcl-source-dir"]);
        let dependency = depending_on(&format!("{{ path = '{}' }}", source.source));
        let settings = Spec { settings_files: vec![source.source.clone()], ..spec("v = 1") };
        for step in [source, dependency, settings] {
            messages.push(loader.refuses(&step, &flag).await);
        }
    }
    assert!(messages.chunks(3).all(|three| three == &messages[..3]), "{messages:#?}");
    loader.refuses(&spec(format!("git::file://{}/open", root.display())), &["may not be named here"]).await;
}

#[tokio::test]
async fn a_module_in_an_open_folder_cannot_name_a_closed_one() {
    let (_folder, root) = folder(&[
        ("kcl.mod", "not for us to read"),
        ("closed.k", "v = 2"),
        ("open/lone.k", "v = 1"),
        ("open/entry/kcl.mod", "[profile]\nentries = ['../../closed.k']"),
        ("open/dependency/kcl.mod", "[dependencies]\nup = { path = '../..' }"),
        ("open/linked/main.k", ""),
    ]);
    symlink(root.join("kcl.mod"), root.join("open/linked/kcl.mod")).unwrap();
    let loader = Loader::of_files(Files::Under(vec![root.join("open")]));
    assert!(loader.load(&at(&root, "open/lone.k")).await.1.is_ok());
    for name in ["entry", "dependency", "linked"] {
        loader.refuses(&at(&root, &format!("open/{name}")), &["--kcl-source-dir"]).await;
    }
}

#[tokio::test]
async fn an_edit_is_seen_at_once_and_ends_the_wait() {
    let dependency = "[dependencies]\nlib = { path = '../lib' }";
    let files = [
        ("app/kcl.mod", dependency),
        ("app/main.k", "import lib\nv = lib.v"),
        ("lib/kcl.mod", ""),
        ("lib/x.k", "v = 1"),
    ];
    let ((_folder, root), loader) = (folder(&files), Loader::of_files(Files::Any));
    let step = at(&root, "app");
    let before = loader.sources(&step).await;
    assert_eq!(before.iter().map(|source| source.name.as_str()).collect::<Vec<_>>(), [step.source.as_str(), "../lib"]);
    for value in 1..4 {
        write(&root, &[("lib/x.k", &format!("v = {value}"))]);
        assert_eq!(loader.v(&step).await, value);
    }
    until_moved(&before[1]).await;

    let (_copy, elsewhere) = folder(&files);
    assert_eq!(loader.sources(&at(&elsewhere, "app")).await[0].resolved, before[0].resolved);

    write(&root, &[("app/kcl.mod", "[broken")]);
    let (sources, loaded) = loader.load(&step).await;
    assert!(loaded.is_err());
    write(&root, &files);
    until_moved(&sources[0]).await;
}

#[tokio::test]
async fn a_mounted_config_map_is_followed_through_its_links() {
    let (_folder, root) = folder(&[("..1/main.k", "v = 1"), ("..2/main.k", "v = 2")]);
    symlink("..1", root.join("..data")).unwrap();
    symlink("..data/main.k", root.join("main.k")).unwrap();
    let (loader, steps) = (Loader::of_files(Files::Under(vec![root.clone()])), [at(&root, ""), at(&root, "main.k")]);
    for value in [1, 2] {
        fs::remove_file(root.join("..data")).unwrap();
        symlink(format!("..{value}"), root.join("..data")).unwrap();
        for step in &steps {
            assert_eq!(loader.v(step).await, value);
        }
    }
}

#[tokio::test]
async fn a_lone_file_brings_only_what_it_imports() {
    let (_folder, root) = folder(&[("main.k", "import lib\nv = lib.v"), ("lib.k", "v = 1"), ("diary/today", "")]);
    let (loader, step) = (Loader::of_files(Files::Any), at(&root, "main.k"));
    let program = async || loader.load(&step).await.1.unwrap().program;
    let first = program().await;
    assert_eq!(first.readable, [root.join("lib.k"), root.join("main.k")]);
    write(&root, &[("diary/today", "dear"), ("other.k", "")]);
    assert_eq!(program().await.identity, first.identity);
    write(&root, &[("lib.k", "v = 2")]);
    assert_ne!(program().await.identity, first.identity);

    write(&root, &[("main.k", "import file\nv = file.read('diary/today')")]);
    assert_eq!(loader.v(&step).await, "dear");
    write(&root, &[("diary/today", "diary")]);
    assert_eq!(loader.v(&step).await, "diary");
}

#[tokio::test]
async fn the_identity_covers_linked_folders_and_gits_own_files() {
    let (_folder, root) =
        folder(&[("app/kcl.mod", ""), ("app/main.k", "import lib\nv = lib.v"), ("shared/x.k", "v = 1")]);
    symlink("../shared", root.join("app/lib")).unwrap();
    let (loader, step) = (Loader::of_files(Files::Any), at(&root, "app"));
    assert_eq!(loader.v(&step).await, 1);
    write(&root, &[("shared/x.k", "v = 2")]);
    assert_eq!(loader.v(&step).await, 2);

    let (sources, before) = loader.load(&step).await;
    write(&root, &[("app/.git/HEAD", "")]);
    let (same, after) = loader.load(&step).await;
    assert_eq!(sources, same);
    assert_ne!(before.unwrap().program.identity, after.unwrap().program.identity);
}

#[tokio::test]
async fn runs_a_packed_module() {
    let (_folder, root) = folder(&[]);
    fs::write(root.join("lib.tgz"), module("lib", "", "v = 1").gzip().archive()).unwrap();
    let (loader, step) = (Loader::of_files(Files::Any), at(&root, "lib.tgz"));
    assert_eq!(loader.v(&step).await, 1);
    assert_eq!(loader.v(&depending_on(&format!("{{ path = '{}' }}", step.source))).await, 1);
}

#[tokio::test]
async fn reads_a_kcl_mod_as_windows_saves_it_or_says_why_not() {
    let text = "\u{feff}[profile]\r\nentries = [\"a.k\"]\r\n";
    let ((_folder, root), loader) =
        (folder(&[("kcl.mod", text), ("a.k", "v = 1"), ("b.k", "!")]), Loader::of_files(Files::Any));
    assert_eq!(loader.v(&at(&root, "")).await, 1);
    fs::write(root.join("kcl.mod"), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    loader.refuses(&at(&root, ""), &["kcl.mod:1: this is not UTF-8"]).await;
}

#[tokio::test]
async fn the_result_of_an_edit_that_came_after_the_load_does_not_outlast_the_edit() {
    let (_folder, root) = folder(&[("main.k", "v = 1")]);
    let (loader, step) = (Loader::of_files(Files::Any), at(&root, "main.k"));
    let loaded = loader.load(&step).await.1.unwrap();
    write(&root, &[("main.k", "v = 2")]);
    assert_eq!(&*loader.kcl.evaluator().run(&loaded.program, &loaded.options).await.unwrap().yaml, "v: 2");
    write(&root, &[("main.k", "v = 1")]);
    assert_eq!(loader.v(&step).await, 1);
}
