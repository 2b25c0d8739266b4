//! Times `render` as a whole process, beside Crossplane's command with its functions already running.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use flatplane_object::yaml;
use flatplane_process::Child;

use crate::{Programs, contender::start_function, figures::percentile};

/// Which of a case's arguments names its functions.
const FUNCTIONS: usize = 2;

/// Crossplane's side: its two programs, and each function that a case has needed, with its address.
struct Peer<'a> {
    programs: &'a Programs,
    dir: &'a Path,
    functions: HashMap<String, (Child, String)>,
}

/// A Markdown table of the `cases`, each a folder whose file `args` has the arguments. `dir` gets the logs.
pub async fn table(cases: &[PathBuf], runs: usize, programs: &Programs, dir: &Path) -> Result<String> {
    fs::create_dir_all(dir)?;
    let mut peer = Peer { programs, dir, functions: HashMap::new() };
    let mut text = "| Case | Flatplane (ms) | Crossplane (ms) | Times as fast |\n|---|---|---|---|\n".to_owned();
    for case in cases {
        let args = fs::read_to_string(case.join("args")).with_context(|| format!("{}/args", case.display()))?;
        let args: Vec<&str> = args.split_whitespace().collect();
        let ours = time(Command::new(&programs.flatplane).arg("render").args(&args).current_dir(case), runs);
        let theirs = peer.command(case, &args).await.and_then(|mut command| time(&mut command, runs));
        let ratio = ours.as_ref().ok().zip(theirs.as_ref().ok()).map(|(ours, theirs)| theirs[1] / ours[1]);
        let [ours, theirs] = [ours, theirs].map(|it| match it {
            Ok([least, median, most]) => format!("{median:.1} ({least:.1}–{most:.1})"),
            Err(error) => error.to_string(),
        });
        let ratio = ratio.map(|ratio| format!("{ratio:.1}")).unwrap_or_default();
        text += &format!("| {} | {ours} | {theirs} | {ratio} |\n", case.display());
    }
    Ok(text)
}

/// The least, the median and the most milliseconds, after one run to warm up.
fn time(command: &mut Command, runs: usize) -> Result<[f64; 3]> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut once = || {
        let began = Instant::now();
        ensure!(command.status()?.success(), "it failed");
        Ok(began.elapsed().as_secs_f64() * 1000.0)
    };
    once()?;
    let times = (0..runs).map(|_| once()).collect::<Result<Vec<_>>>()?;
    Ok([0, 50, 100].map(|percent| percentile(&times, percent).unwrap_or_default()))
}

impl Peer<'_> {
    async fn command(&mut self, case: &Path, args: &[&str]) -> Result<Command> {
        let Programs { crossplane_cli: Some(cli), crossplane: Some(engine), .. } = self.programs else {
            anyhow::bail!("not given");
        };
        let (listed, rest) = args.split_at_checked(FUNCTIONS + 1).context("too few arguments")?;
        let (file, first) = listed.split_last().context("too few arguments")?;
        let mut text = String::new();
        for yaml::Document { object: mut function, .. } in yaml::read_objects(&fs::read(case.join(file))?)? {
            let package = function.text(&["spec", "package"]).unwrap_or_default();
            let name = package.rsplit('/').next().and_then(|it| it.split([':', '@']).next()).unwrap_or_default();
            let address = self.address(name).await?;
            for (key, value) in [("runtime", "Development"), ("runtime-development-target", address.as_str())] {
                function.set(&["metadata", "annotations", &format!("render.crossplane.io/{key}")], value);
            }
            text += &format!("---\n{}", yaml::to_string(function.as_value()));
        }
        let functions = self.dir.join("functions.yaml");
        fs::write(&functions, text)?;
        let mut command = Command::new(cli);
        command.arg("render").args(first).arg(functions).args(rest).arg("--crossplane-binary").arg(engine);
        command.current_dir(case);
        Ok(command)
    }

    async fn address(&mut self, name: &str) -> Result<String> {
        if let Some((_, address)) = self.functions.get(name) {
            return Ok(address.clone());
        }
        let started = start_function(name, self.programs, self.dir, None).await?;
        Ok(self.functions.entry(name.to_owned()).or_insert(started).1.clone())
    }
}
