//! What a program cannot reach, and what happens where it cannot be confined.

use std::{env, fs, os::unix::fs::symlink, process};

use flatplane_kcl_eval::{Error, Evaluator, Options, Settings, Unavailable, library};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tempfile::tempdir;

use crate::{arguments, evaluator, inline, module, settings, text};

#[tokio::test]
async fn nothing_outside_the_module_can_be_read() {
    let (folder, evaluator) = (tempdir().unwrap(), evaluator());
    let (token, other, app) = (folder.path().join("token"), folder.path().join("other"), folder.path().join("app"));
    fs::write(&token, "hunter2").unwrap();
    // The same worker has just read this module for another program.
    let program = module(&other, &[("main.k", "a = 'hunter2'")]);
    assert_eq!(text(&evaluator, &program, &Options::default()).await, "a: hunter2");

    let program = module(&app, &[("main.k", "import file\na = file.read(option('path'))"), ("own", "mine")]);
    symlink(&token, app.join("link")).unwrap();
    assert_eq!(text(&evaluator, &program, &arguments(&[("path", "own")])).await, "a: mine");
    let parent = ["environ", "cmdline", "maps"].map(|entry| format!("/proc/{}/{entry}", process::id()));
    let through_parent = format!("/proc/{}/root{}", process::id(), token.display());
    let paths = [token.to_str().unwrap(), "../token", "link", "../other/main.k", "/proc/self/environ", &through_parent];
    for path in paths.into_iter().chain(parent.iter().map(String::as_str)) {
        let error = text(&evaluator, &program, &arguments(&[("path", path)])).await;
        assert!(error.contains("Permission denied") && !error.contains("hunter2"), "{path}: {error}");
    }

    let listing = inline(&format!("import file\na = file.glob('{}/*')", folder.path().display()));
    let listing = text(&evaluator, &listing, &Options::default()).await;
    assert!(listing.contains("Permission denied") && !listing.contains("token"), "{listing}");
}

#[tokio::test]
async fn nothing_can_be_written_even_in_the_module() {
    let (folder, evaluator) = (tempdir().unwrap(), evaluator());
    for call in [
        "write('new', '')",
        "write('old', '')",
        "append('old', 'x')",
        "delete('old')",
        "mv('old', 'new')",
        "mkdir('new')",
    ] {
        let program = module(folder.path(), &[("main.k", &format!("import file\nfile.{call}")), ("old", "kept")]);
        let error = text(&evaluator, &program, &Options::default()).await;
        assert!(error.contains("not permitted"), "{call}: {error}");
        assert_eq!(fs::read_to_string(folder.path().join("old")).unwrap(), "kept");
        assert!(!folder.path().join("new").exists());
    }
}

#[tokio::test]
async fn there_is_no_environment_and_no_name_resolves() {
    assert!(env::var_os("PATH").is_some());
    let code = "import file\nimport net\na = [file.read_env('PATH') or 'unset', net.fqdn('127.0.0.1'), net.fqdn('')]";
    assert_eq!(text(&evaluator(), &inline(code), &Options::default()).await, "a:\n- unset\n- '127.0.0.1'\n- ''");
}

/// Makes `call` fail as on an old kernel, in this thread and the workers that it starts.
fn take_away(call: i64) {
    let (rules, missing) = ([(call, Vec::new())].into(), SeccompAction::Errno(libc::ENOSYS.cast_unsigned()));
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, missing, env::consts::ARCH.try_into().unwrap());
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

#[test]
fn without_landlock_or_seccomp_programs_run_only_if_that_is_allowed() {
    let folder = tempdir().unwrap();
    let program = inline(&format!("import file\nfile.write('{}/new', '')", folder.path().display()));
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime().block_on(library::obtain()).unwrap();

    for (call, reason, refusal) in [
        (libc::SYS_landlock_create_ruleset, "Landlock is not available", "not permitted"),
        (libc::SYS_seccomp, "a seccomp filter cannot be installed", "Permission denied"),
    ] {
        let check = async {
            take_away(call);
            let strict = evaluator();
            let unavailable = strict.availability().await.unwrap_err();
            assert!(matches!(&unavailable, Unavailable::Confinement(text) if text.contains(reason)), "{unavailable}");
            assert_eq!(strict.run(&program, &Options::default()).await, Err(Error::Unavailable(unavailable)));

            let lenient = Evaluator::new(Settings { require_confinement: false, ..settings() });
            assert_eq!(text(&lenient, &inline("a = 1"), &Options::default()).await, "a: 1");
            // The half that is left still holds.
            let error = text(&lenient, &program, &Options::default()).await;
            assert!(error.contains(refusal), "{error}");
        };
        std::thread::scope(|scope| scope.spawn(|| runtime().block_on(check)).join().unwrap());
    }
}
