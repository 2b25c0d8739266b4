//! Lists the files under `runtimes/`, which the binary carries.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../runtimes");
    println!("cargo::rerun-if-changed=../../runtimes");
    let mut paths = Vec::new();
    for folder in fs::read_dir(&root)? {
        for file in fs::read_dir(folder?.path()).into_iter().flatten() {
            paths.push(file?.path());
        }
    }
    paths.sort();
    let mut list = String::from("&[\n");
    for path in paths.iter().filter(|path| path.is_file()) {
        let name = path.strip_prefix(&root)?.to_str().ok_or("a file's name is not UTF-8")?;
        if !name.contains("/.") {
            writeln!(
                list,
                r#"({name:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../runtimes/", {name:?}))),"#
            )?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("runtimes.rs"), list + "]")?)
}
