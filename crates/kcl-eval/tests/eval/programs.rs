//! Entries, packages, options and KCL's own errors.

use std::fs;

use flatplane_kcl_eval::{Error, Options, Program};
use tempfile::tempdir;

use crate::{arguments, evaluator, inline, module, text};

#[tokio::test]
async fn inline_code_gets_its_arguments_and_may_print() {
    let program = inline("print('hello')\nn = option('params').n + 1\nname = option('name')");
    let output = evaluator().run(&program, &arguments(&[("params", r#"{"n":1}"#), ("name", "é")])).await.unwrap();
    assert_eq!((&*output.yaml, &*output.log, output.repeatable), ("'n': 2\nname: é", "hello\n", true));
}

#[tokio::test]
async fn inline_code_imports_packages_even_those_named_like_folders_of_the_machine() {
    let folder = tempdir().unwrap();
    module(&folder.path().join("a"), &[("main.k", "import usr.deep\nv = deep.v + 1")]);
    module(&folder.path().join("b"), &[("deep/main.k", "v = 1")]);
    let packages = [("etc".to_owned(), folder.path().join("a")), ("usr".to_owned(), folder.path().join("b"))].into();
    let program = Program { packages, ..inline("import etc\nv = etc.v") };
    assert_eq!(text(&evaluator(), &program, &Options::default()).await, "v: 2");
}

#[tokio::test]
async fn a_module_imports_and_reads_its_own_files() {
    let folder = tempdir().unwrap();
    let main = "import file\nimport sub\na = sub.a\nb = file.read('data.txt')\nc = file.glob('*.txt')";
    let files = [("main.k", main), ("sub/kcl.mod", ""), ("sub/a.k", "a = 1"), ("data.txt", "text")];
    let program = module(folder.path(), &files);
    assert_eq!(text(&evaluator(), &program, &Options::default()).await, "a: 1\nb: text\nc:\n- data.txt");
}

#[tokio::test]
async fn each_option_reaches_the_library() {
    let (evaluator, none) = (evaluator(), Options::default);
    let program = inline("b = None\na = 4294967296\n_c = 3");
    for (options, expected) in [
        (none(), "b: null\na: 4294967296"),
        (Options { sort_keys: true, ..none() }, "a: 4294967296\nb: null"),
        (Options { disable_none: true, ..none() }, "a: 4294967296"),
        (Options { show_hidden: true, ..none() }, "b: null\na: 4294967296\n_c: 3"),
        (Options { path_selectors: vec!["a".into()], ..none() }, "4294967296\n"),
        (Options { overrides: vec!["a=1".into()], ..none() }, "b: null\na: 1"),
    ] {
        assert_eq!(text(&evaluator, &program, &options).await, expected);
    }
    let sum = inline("a = 2147483647\nb = a + 1");
    let strict = text(&evaluator, &sum, &Options { strict_range_check: true, debug: true, ..none() }).await;
    assert!(strict.contains("overflow"), "{strict}");
}

#[tokio::test]
async fn overrides_never_reach_the_files() {
    let (folder, evaluator) = (tempdir().unwrap(), evaluator());
    let options = Options { overrides: vec!["app.size=2".into()], debug: true, ..Options::default() };
    for program in [inline("app = {size = 1}"), module(folder.path(), &[("main.k", "app = {size = 1}")])] {
        assert_eq!(text(&evaluator, &program, &options).await, "app:\n  size: 2");
    }
    assert_eq!(fs::read_to_string(folder.path().join("main.k")).unwrap(), "app = {size = 1}");
}

#[tokio::test]
async fn an_error_keeps_its_file_line_and_text() {
    let folder = tempdir().unwrap();
    for (code, message) in [
        ("a = 1\nassert a == 2, 'a is wrong'", "a is wrong"),
        ("a = 1\nb: str = 1", "expected str, got int(1)"),
        ("a = 1\nb = = 1", "expected"),
        ("\nimport missing", "missing"),
    ] {
        let labels = vec![(folder.path().to_owned(), "oci://example.org/app:1".to_owned())];
        let on_disk = Program { labels, ..module(folder.path(), &[("main.k", code)]) };
        for (program, place) in [(inline(code), "prog.k:2"), (on_disk, " oci://example.org/app:1/main.k:2")] {
            let result = evaluator().run(&program, &Options::default()).await;
            let Err(Error::Kcl(error)) = &result else { panic!("{result:?}") };
            assert!(error.contains(place) && error.contains(message), "{error}");
            assert!(!error.contains('\x1b') && !error.contains(folder.path().to_str().unwrap()), "{error}");
            assert_eq!(evaluator().run(&program, &Options::default()).await, result);
        }
    }
}

#[tokio::test]
async fn deep_but_finite_recursion_works() {
    let program = inline("f = lambda n: int -> int {\n    0 if n == 0 else 1 + f(n - 1)\n}\ndepth = f(1000)");
    assert_eq!(text(&evaluator(), &program, &Options::default()).await, "depth: 1000");
}
