//! `function run`, with this machine's interpreters.

use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use super::*;

/// Makes a wheel, and an archive with a handler that needs it.
const PACK: &str = r#"
import zipfile
with zipfile.ZipFile("word-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("word.py", "WORD = 'Hej'")
    wheel.writestr("word-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: word\nVersion: 1\n")
    wheel.writestr("word-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("word-1.dist-info/RECORD", "")
with zipfile.ZipFile("source.zip", "w") as source:
    source.writestr("m.py", "import os, word\ndef h(e, c): return f'{word.WORD} {os.environ[\"WHO\"]} {os.getpid()}'")
"#;

fn names(dir: &Path) -> Vec<String> {
    let names = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name != "cache" && !name.ends_with(".log")).collect();
    names.sort();
    names
}

/// Serves a handler whose answer ends with its process id, calls it, and presses Ctrl-C. Returns all else it said.
fn serve(shell: &Shell, flags: &str) -> (String, String) {
    let (before, cache) = (names(&shell.dir), shell.dir.join("cache"));
    let line = format!("function run --port 0 {flags}");
    let variables = [("FLATPLANE_CACHE_DIR", cache.to_str().unwrap().to_owned())];
    let mut process = Process::start_with(&shell.dir, &line.split_whitespace().collect::<Vec<_>>(), &variables);
    let output = until(|| process.output(), |it| it.contains("listening on") || it.contains("error:"));
    let port = output.lines().find_map(|line| line.strip_prefix("listening on 127.0.0.1:")).expect(&output);
    let (status, body) = http_get(&format!("127.0.0.1:{port}"), "/");
    assert_eq!(status, 200, "{}", process.output());
    let (answer, worker) = body.trim().rsplit_once(' ').unwrap();

    process.signal(Signal::INT);
    assert!(process.exit().success(), "{}", process.output());
    let state = || fs::read_to_string(format!("/proc/{}/stat", worker.parse::<u32>().unwrap())).unwrap_or_default();
    until(state, |state| state.is_empty() || state.contains(") Z "));
    assert_eq!((names(&shell.dir), names(&cache.join("run"))), (before, vec!["0.lock".to_owned()]));
    (answer.to_owned(), output)
}

#[test]
fn python_comes_from_an_archive_with_a_dependency() {
    let shell = Shell::new("run-python");
    assert!(Command::new("python3").args(["-c", PACK]).current_dir(&shell.dir).status().unwrap().success());
    shell.write("needs.txt", "word==1");
    let env = format!("-e PIP_NO_INDEX=1,PIP_FIND_LINKS={},A=Ada,WHO=$(A)$$(A)", shell.dir.display());
    let (answer, _) = serve(&shell, &format!("-r python3.8 --handler m.h -f source.zip -d needs.txt {env}"));
    assert_eq!(answer, "Hej Ada$(A)");
}

#[test]
fn node_js_comes_from_a_manifest_that_flags_override() {
    let shell = Shell::new("run-node");
    let function = |name: &str| {
        let source = format!("exports.h = (e, c) => `{name} ${{c.timeout}} ${{c['memory-limit']}} ${{process.pid}}`");
        let spec = json!({"runtime": "nodejs14", "handler": "m.h", "function": source, "networkPolicy": {}});
        json!({"apiVersion": "kubeless.io/v1beta1", "kind": "Function", "metadata": {"name": name}, "spec": spec})
    };
    shell.write("all.yaml", format!("{}\n---\n{}", function("a"), function("b")));
    shell.fails("function run -m all.yaml", "name one of its functions: a, b");
    let (answer, output) = serve(&shell, "b -m all.yaml --timeout 7 --memory 64Mi --secrets db");
    assert_eq!(answer, "b 7 64Mi");
    assert_mentions(&output, &["no effect without a cluster: networkPolicy, volumes, resources, volumeMounts"]);
}

#[test]
fn go_is_compiled() {
    let shell = Shell::new("run-go");
    let source = r#"package kubeless
        import ("fmt"; "os"; "github.com/kubeless/kubeless/pkg/functions")
        func H(e functions.Event, c functions.Context) (string, error) { return fmt.Sprintln(c.Runtime, os.Getpid()), nil }"#;
    shell.write("m.go", source);
    assert_eq!(serve(&shell, "-r go1.14 --handler m.H -f m.go").0, "go1.14");
}

#[test]
fn a_missing_interpreter_and_a_broken_handler_are_named() {
    let shell = Shell::new("run-broken");
    for (runtime, program) in [("python", "python3"), ("nodejs", "node"), ("go", "go")] {
        shell.fails(&format!("function run -r {runtime} --handler m.H -f m.py"), &format!("{program} is not on PATH"));
    }
    shell.write("m.py", "import nothing_of_the_kind");
    let args = ["function", "run", "-r", "python", "--handler", "m.h", "-f", "m.py", "--port", "0"];
    let mut process = Process::start_with(&shell.dir, &args, &[("FLATPLANE_CACHE_DIR", "cache".to_owned())]);
    assert!(!process.exit().success());
    assert_mentions(&process.output(), &["nothing_of_the_kind", "error: the server failed"]);
}
