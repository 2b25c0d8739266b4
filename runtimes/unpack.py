"""Fills FUNC_SOURCE_DIR with a function's source, from a URL or a file.

A URL may hold a password or a token, so messages name only its host.
"""

from __future__ import annotations

import base64
import hashlib
import http.client
import lzma
import os
import re
import shutil
import stat
import sys
import tarfile
import tempfile
import urllib.error
import urllib.parse
import urllib.request
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

MAX_ENTRIES = 200_000
SILENCE_SECONDS = 60


class Refusal(Exception):
    """Why the source cannot be used, in words for its author."""


class Budget:
    """Counts bytes as they are written, since an archive's own sizes may lie."""

    def __init__(self, what: str) -> None:
        limit = os.environ.get("SOURCE_MAX_BYTES") or str(1 << 30)
        if not limit.isdecimal():
            raise Refusal(f"SOURCE_MAX_BYTES must be a number, not {limit!r}")
        self.what, self.limit, self.used = what, int(limit), 0

    def copy(self, source: IO[bytes], target: IO[bytes]) -> None:
        while chunk := source.read(1 << 16):
            self.used += len(chunk)
            if self.used > self.limit:
                raise Refusal(f"{self.what} is larger than {self.limit} bytes")
            target.write(chunk)


class Folder:
    """Writes only below its root. Links are made last, so no write follows one."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.budget = Budget("the unpacked source")
        self.entries = 0
        self.links: dict[Path, str] = {}

    def place(self, name: str) -> Path:
        relative = PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts:
            raise Refusal(f"{name!r} is outside the source folder")
        self.entries += 1
        if self.entries > MAX_ENTRIES:
            raise Refusal(f"the archive has more than {MAX_ENTRIES} entries")
        return self.root / relative

    def directory(self, name: str) -> None:
        self.place(name).mkdir(parents=True, exist_ok=True)

    def file(self, name: str, content: IO[bytes], mode: int = 0) -> None:
        path = self.place(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.links.pop(path, None)
        with path.open("wb") as target:
            self.budget.copy(content, target)
        path.chmod(0o755 if mode & 0o111 else 0o644)

    def link(self, name: str, target: str) -> None:
        path = self.place(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.links[path] = target

    def make_links(self) -> None:
        # Every parent is a real folder by now. A link can change where an earlier
        # one leads, so they are judged once all exist.
        for path, target in self.links.items():
            path.symlink_to(target)
        for path in self.links:
            if not Path(os.path.realpath(path)).is_relative_to(self.root):
                name = str(path.relative_to(self.root))
                raise Refusal(f"the link {name!r} leads outside the source folder")


class Redirects(urllib.request.HTTPRedirectHandler):
    """Keeps a password for the origin that it was meant for."""

    def redirect_request(
        self,
        req: urllib.request.Request,
        fp: IO[bytes],
        code: int,
        msg: str,
        headers: http.client.HTTPMessage,
        newurl: str,
    ) -> urllib.request.Request | None:
        old, new = map(urllib.parse.urlsplit, (req.full_url, newurl))
        if new.scheme not in ("http", "https"):
            return None
        request = super().redirect_request(req, fp, code, msg, headers, newurl)
        if request and old[:2] != new[:2]:
            request.remove_header("Authorization")
        return request


def download(url: str, target: IO[bytes]) -> None:
    try:
        parts = urllib.parse.urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise Refusal("the source's URL is not a valid http or https URL")
    user, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    request.add_header("User-Agent", "flatplane")
    if user:
        pair = urllib.parse.unquote_to_bytes(user if ":" in user else f"{user}:")
        request.add_header("Authorization", f"Basic {base64.b64encode(pair).decode()}")
    try:
        opener = urllib.request.build_opener(Redirects)
        with opener.open(request, timeout=SILENCE_SECONDS) as response:
            Budget("the download").copy(response, target)
            if not response.length:
                return
            cause = "the connection closed early"
    except urllib.error.HTTPError as error:
        cause = f"HTTP {error.code} {http.client.responses.get(error.code, '')}"
    except OSError as error:
        cause = str(error.reason if isinstance(error, urllib.error.URLError) else error)
    except (ValueError, http.client.HTTPException) as error:
        cause = type(error).__name__  # The text of these quotes the URL.
    raise Refusal(f"cannot download the source from {host}: {cause}")


def verify(source: IO[bytes], checksum: str) -> None:
    if not re.fullmatch(r"sha256:[0-9a-fA-F]{64}", checksum):
        raise Refusal(f"the checksum {checksum!r} is not sha256: and 64 hex digits")
    digest = hashlib.sha256()
    while chunk := source.read(1 << 16):
        digest.update(chunk)
    found = f"sha256:{digest.hexdigest()}"
    if found != checksum.lower():
        raise Refusal(f"the source's checksum is {found}, not {checksum}")


def unzip(source: IO[bytes], folder: Folder) -> None:
    with zipfile.ZipFile(source) as archive:
        for entry in archive.infolist():
            # Some Windows tools write their own separator, which unzip accepts.
            name = entry.filename
            name = name.replace("\\", "/") if entry.create_system == 0 else name
            mode = entry.external_attr >> 16
            if entry.flag_bits & 1:
                raise Refusal(f"{name!r} is encrypted")
            with archive.open(entry) as content:
                if name.endswith("/"):
                    folder.directory(name)
                elif stat.S_ISLNK(mode):
                    folder.link(name, os.fsdecode(content.read(4096)))
                else:
                    folder.file(name, content, mode)


def untar(source: IO[bytes], folder: Folder) -> None:
    with tarfile.open(fileobj=source) as archive:
        for entry in archive:
            if entry.isdir():
                folder.directory(entry.name)
            elif entry.issym():
                folder.link(entry.name, entry.linkname)
            elif content := archive.extractfile(entry):
                folder.file(entry.name, content, entry.mode)
            else:
                raise Refusal(f"{entry.name!r} is not a file, a folder or a link")


def extract(source: IO[bytes], folder: Folder) -> None:
    kind = os.environ.get("SOURCE_FORMAT") or "file"
    damage = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)
    try:
        if kind == "file":
            folder.file(required("SOURCE_NAME"), source)
        elif kind == "zip":
            unzip(source, folder)
        elif kind == "compressedtar":
            untar(source, folder)
        else:
            raise Refusal(f"the format {kind!r} is not file, zip or compressedtar")
    except (*damage, EOFError, KeyError, NotImplementedError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise Refusal(f"the source is not a valid {kind} archive: {cause}") from None


def required(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise Refusal(f"{name} is not set")


def unpack() -> None:
    root = Path(required("FUNC_SOURCE_DIR"))
    root.mkdir(parents=True, exist_ok=True)
    url = os.environ.get("SOURCE_URL")
    # Staging leaves nothing after a refusal, and no link for a second run to follow.
    with (
        (
            tempfile.TemporaryFile() if url else open(required("SOURCE_FILE"), "rb")
        ) as source,
        tempfile.TemporaryDirectory(prefix="..unpack", dir=root) as stage,
    ):
        if url:
            download(url, source)
        if checksum := os.environ.get("SOURCE_CHECKSUM"):
            source.seek(0)
            verify(source, checksum)
        source.seek(0)
        folder = Folder(Path(stage))
        extract(source, folder)
        if deps := os.environ.get("SOURCE_DEPS"):
            with open(deps, "rb") as content:
                folder.file(Path(deps).name, content)
        folder.make_links()
        for entry in list(folder.root.iterdir()):
            target = root / entry.name
            if target.is_dir() and not target.is_symlink():
                shutil.rmtree(target)
            target.unlink(missing_ok=True)
            entry.rename(target)


if __name__ == "__main__":
    try:
        unpack()
    except (Refusal, OSError) as failure:
        sys.exit(f"error: {failure}")
