"""Writes the one layer of the function's image, a .tar.gz, to the path it is given.

It holds the Python that runs this, the packages of its virtual environment, the shared
libraries that they need, and the function. No base image is needed.
"""

import re
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

UNUSED = re.compile(
    r"/(test|idlelib|tkinter|ensurepip|lib2to3|site-packages|config-3[^/]*|pip|setuptools"
    r"|sitecustomize\.py|[^/]*\.opt-\d\.pyc|_(tkinter|test)[^/]*\.so)(/|$)"
)


def files():
    """Return where each file of the image comes from."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    here = Path(__file__).parent
    found = {Path("python/bin/python3"): Path(sys.executable).resolve()}
    for inside, folder in [
        (Path("python", sys.platlibdir, stdlib.name), stdlib),
        (Path("function"), Path(sysconfig.get_path("platlib"))),
    ]:
        for file in folder.rglob("*"):
            name = file.relative_to(folder)
            if file.is_file() and not UNUSED.search(f"/{name}"):
                found[inside / name] = file
    programs = [sys.executable, *(f for f in found.values() if f.suffix == ".so")]
    needed = subprocess.run(["ldd", *programs], capture_output=True, check=False).stdout
    for library in re.findall(r"(/\S+) \(0x", needed.decode()):
        found[Path("lib", Path(library).name)] = Path(library)
    return found | {Path("function", n): here / n for n in ("server.py", "packaged.py")}


def public(entry):
    """Let any user read it."""
    entry.uid, entry.gid, entry.uname, entry.gname, entry.mode = 0, 0, "", "", 0o755
    return entry


def main():
    """Write the layer."""
    found = files()
    folders = {folder for name in found for folder in name.parents[:-1]}
    with tarfile.open(sys.argv[1], "w:gz", compresslevel=1, dereference=True) as layer:
        for folder in sorted(folders):
            layer.add("/", folder, recursive=False, filter=public)
        for name, file in sorted(found.items()):
            layer.add(file, name, filter=public)
        link = tarfile.TarInfo("lib64")
        link.type, link.linkname = tarfile.SYMTYPE, "lib"
        layer.addfile(link)


if __name__ == "__main__":
    main()
