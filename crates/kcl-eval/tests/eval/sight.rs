//! What a program can see, held against what the library gives when the rest is left out.

use flatplane_kcl_eval::{Evaluator, Options, Program, Sight};
use serde_json::{Map, Value, json};
use tempfile::tempdir;

use crate::{arguments, evaluator, inline, module, text};

const OPTIONS: [&str; 3] = ["params", "env", "resource_list"];
const PARAMS: [&str; 5] = ["oxr", "ocds", "ctx", "ctxé", "missing"];

/// `options` with every argument, or with those in `sight`.
fn given(options: &Options, sight: Option<&Sight>) -> Options {
    let params = PARAMS.iter().filter(|&&key| key != "missing" && sight.is_none_or(|sight| sight.sees_param(key)));
    let params = Value::from(params.map(|&key| (key.to_owned(), json!({key: 1}))).collect::<Map<_, _>>()).to_string();
    let mut all = vec![("params", params.as_str()), ("env", r#"{"A":"b"}"#), ("resource_list", params.as_str())];
    all.retain(|(name, _)| sight.is_none_or(|sight| sight.sees_option(name)));
    Options { arguments: arguments(&all).arguments, ..options.clone() }
}

/// What is seen, as the headings of `sight.txt` put it, after checking that it is enough.
async fn seen(evaluator: &Evaluator, program: &Program, options: &Options) -> String {
    let sight = evaluator.sight(program, options).await;
    let whole = evaluator.run(program, &given(options, None)).await.unwrap_or_else(|e| panic!("{program:?}: {e}"));
    assert_eq!(text(evaluator, program, &given(options, Some(&sight))).await, *whole.yaml, "{program:?}");
    let list = |names: &[&str], sees: &dyn Fn(&str) -> bool| match sees("anything") {
        true => "*".to_owned(),
        false => names.iter().copied().filter(|name| sees(name)).collect::<Vec<_>>().join(" "),
    };
    let options = list(&OPTIONS, &|name| sight.sees_option(name));
    format!("{options} | {}", list(&PARAMS, &|key| sight.sees_param(key))).trim().to_owned()
}

#[tokio::test]
async fn leaving_out_what_is_not_seen_changes_nothing() {
    let evaluator = evaluator();
    for case in include_str!("sight.txt").split("\n=== ").skip(1) {
        let (expected, code) = case.split_once('\n').unwrap();
        assert_eq!(seen(&evaluator, &inline(code), &Options::default()).await, expected, "{code}");
    }
}

#[tokio::test]
async fn options_that_reveal_more_widen_the_sight() {
    let (evaluator, none) = (evaluator(), Options::default);
    let program = inline("_p = option('params')\na = _p.oxr");
    for (options, expected) in [
        (Options { overrides: vec!["a=1".into()], ..none() }, "params | oxr"),
        (Options { overrides: vec!["a=option('env')".into()], ..none() }, "* | *"),
        (Options { overrides: vec!["a=len(_p)".into()], ..none() }, "params | *"),
        (Options { show_hidden: true, ..none() }, "params | *"),
        (Options { path_selectors: vec!["a".into()], ..none() }, "params | *"),
    ] {
        assert_eq!(seen(&evaluator, &program, &options).await, expected);
    }
}

#[tokio::test]
async fn other_files_packages_and_links_count() {
    let folder = tempdir().unwrap();
    let (app, package) = (folder.path().join("app"), folder.path().join("package"));
    module(&package, &[("a.k", "import .b as other\na = other.b"), ("b.txt", "b = option('params').ctx")]);
    std::os::unix::fs::symlink("b.txt", package.join("b.k")).unwrap();
    std::os::unix::fs::symlink(".", package.join("again")).unwrap();
    let main = "import sub\nimport package\na = [sub.a, package.a]";
    let files = [("main.k", main), ("sub/a.k", "_p = option('params')"), ("sub/b.k", "a = _p.ocds")];
    let program = Program { packages: [("package".to_owned(), package)].into(), ..module(&app, &files) };
    assert_eq!(seen(&evaluator(), &program, &Options::default()).await, "params | ocds ctx");
}
