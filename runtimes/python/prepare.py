"""Copies the source to the install volume, and installs its requirements there."""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def main() -> None:
    source = Path(os.environ["FUNC_SOURCE_DIR"])
    volume = Path(os.environ["KUBELESS_INSTALL_VOLUME"]).resolve()
    if source.samefile(volume):
        sys.exit("error: FUNC_SOURCE_DIR and KUBELESS_INSTALL_VOLUME are one folder")
    # A ConfigMap's entries are links into folders whose names begin with two dots.
    for entry in source.iterdir():
        if not entry.name.startswith("..") and entry.exists():
            target = volume / entry.name
            remove(target)
            if entry.is_dir():
                shutil.copytree(entry, target, symlinks=True)
            else:
                shutil.copy(entry, target)

    deps = Path(os.environ.get("KUBELESS_DEPS_FILE") or volume / "requirements.txt")
    if not deps.is_file() or not deps.read_bytes().strip():
        return
    packages = volume / "_flatplane"
    remove(packages)
    pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"]
    pip += ["--no-input", "--progress-bar=off", f"--target={packages}", "-r", str(deps)]
    # -I keeps a source file named like a module of the standard library away from pip.
    pip.insert(1, "-I")
    if subprocess.run(pip, cwd=volume, check=False).returncode:
        sys.exit(f"error: pip could not install {deps.name}")


if __name__ == "__main__":
    main()
