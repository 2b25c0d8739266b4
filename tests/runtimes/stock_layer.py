"""Prints the path of a .tar.gz that stands in for a language's stock image.

Usage: stock_layer.py python|nodejs|go CACHE_FOLDER

It is made of this machine's interpreter, once for each version. Its programs are in
/usr/bin, so the image needs no environment of its own but the usual PATH.
"""

import fcntl
import hashlib
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

TOOLS = ("sh", "env", "cat", "chmod", "cp", "grep", "mkdir", "rm", "sleep")


def which(name):
    return Path(shutil.which(name) or sys.exit(f"{name} is not installed")).resolve()


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def tree(inside, folder, unused):
    names = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    return {
        f"{inside}/{n}": folder / n for n in names if not re.search(unused, f"/{n}")
    }


def python():
    stdlib = Path(sysconfig.get_path("stdlib"))
    inside = f"usr/{sys.platlibdir}/{stdlib.name}"
    unused = r"^/(test|idlelib|tkinter|site-packages|config-3.*)/|\.opt-\d|/_(tk|test)"
    files = tree(inside, stdlib, unused)
    pip = Path(output(sys.executable, "-c", "import pip; print(*pip.__path__)").strip())
    if not pip.name:
        sys.exit(f"{sys.executable} has no pip")
    # Debian's Python looks elsewhere than the others.
    debian = "deb_system" in sysconfig.get_scheme_names()
    packages = "usr/lib/python3/dist-packages" if debian else f"{inside}/site-packages"
    files |= tree(f"{packages}/pip", pip, r"\.exe$")
    return files | {"usr/bin/python3": Path(sys.executable).resolve()}, {}


def nodejs():
    files = tree("usr/lib/npm", which("npm").parents[1], r"^/(docs|man)/")
    links = {"usr/bin/npm": "../lib/npm/bin/npm-cli.js"}
    return files | {"usr/bin/node": which("node")}, links


def go():
    unused = (
        r"^/(api|doc|misc|test|src/cmd)/|/testdata/|_test\.go$|/gofmt$|/race/.*\.syso$"
        r"|^/pkg/tool/.*/(?!(asm|compile|link)$)[^/]*$"
    )
    files = tree("usr/lib/go", Path(output("go", "env", "GOROOT").strip()), unused)
    return files, {"usr/bin/go": "../lib/go/bin/go"}


def write(path, files, links):
    files |= {f"usr/bin/{name}": which(name) for name in TOOLS}
    programs = [f for name, f in files.items() if re.search(r"bin/\w+$|\.so$", name)]
    for library in re.findall(r"(/\S+) \(0x", output("ldd", *programs)):
        files[f"usr/lib/{Path(library).name}"] = Path(library)
    links |= {"bin": "usr/bin", "lib": "usr/lib", "lib64": "usr/lib"}
    folders = {str(folder) for name in files for folder in Path(name).parents[:-1]}
    with tarfile.open(path, "w:gz", compresslevel=1) as layer:
        for name in sorted({*folders, "tmp", *files, *links}):
            entry = tarfile.TarInfo(name)
            entry.mode = 0o1777 if name == "tmp" else 0o755
            if name in files:
                stat = files[name].stat()
                entry.size, entry.mtime = stat.st_size, int(stat.st_mtime)
                with files[name].open("rb") as content:
                    layer.addfile(entry, content)
            else:
                entry.type = tarfile.SYMTYPE if name in links else tarfile.DIRTYPE
                entry.linkname = links.get(name, "")
                layer.addfile(entry)


def main():
    language, cache = sys.argv[1], Path(sys.argv[2]).resolve()
    contents, version = {
        "python": (python, [sys.executable, "-VV"]),
        "nodejs": (nodejs, ["node", "--version"]),
        "go": (go, ["go", "version"]),
    }[language]
    key = hashlib.sha256(Path(__file__).read_bytes() + output(*version).encode())
    layer = cache / f"stock-{language}-{key.hexdigest()[:16]}.tar.gz"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"stock-{language}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not layer.exists():
            write(layer.with_suffix(".partial"), *contents())
            layer.with_suffix(".partial").rename(layer)
    print(layer)


if __name__ == "__main__":
    main()
