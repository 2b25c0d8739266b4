"""unpack.py, run as its init container runs it."""

import hashlib
import http.server
import io
import subprocess
import sys
import tarfile
import tempfile
import threading
import unittest
import zipfile
from pathlib import Path

UNPACK = Path(__file__).resolve().parents[2] / "runtimes/unpack.py"


def tar(*entries, compression="gz"):
    """Bytes make a file, and a string a link."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}") as archive:
        for name, content in entries:
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def zipped(name, content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return out.getvalue()


class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        known = self.headers["Authorization"] == "Basic bWU6c2VjcmV0"
        found = known and self.path == "/f"
        self.wfile.write(b"HTTP/1.0 %d X\r\n\r\ncode" % (200 if found else 404))


class Unpack(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.root / "out"

    def unpack(self, kind, content, **settings):
        (self.root / "in").write_bytes(content)
        settings = {"FILE": self.root / "in", "FORMAT": kind, "NAME": "a/f"} | settings
        env = {f"SOURCE_{name}": value for name, value in settings.items()}
        env["FUNC_SOURCE_DIR"] = self.out
        done = subprocess.run(
            [sys.executable, UNPACK],
            env=env,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, 1 if done.stderr else 0)
        return done.stderr

    def test_every_format_with_a_checksum_and_deps(self):
        deps = self.root / "go.mod"
        deps.write_text("deps")
        sources = [("file", b"code"), ("zip", zipped("a/f", b"code"))]
        for compression in ("gz", "bz2", "xz"):
            entries = [("./a/g", b"code"), ("a/f", "g")]
            sources.append(("compressedtar", tar(*entries, compression=compression)))
        for kind, content in sources:
            checksum = f"sha256:{hashlib.sha256(content).hexdigest()}"
            self.assertEqual(
                self.unpack(kind, content, CHECKSUM=checksum, DEPS=deps), ""
            )
            self.assertEqual((self.out / "a/f").read_text(), "code")
            self.assertEqual((self.out / "go.mod").read_text(), "deps")
            (self.out / "a/f").unlink()

    def test_a_refusal_names_its_cause_and_writes_nothing(self):
        for kind, content, settings, cause in [
            ("file", b"", {"CHECKSUM": "sha256:" + "0" * 64}, "is sha256:e3b0"),
            ("file", b"", {"CHECKSUM": "md5:00"}, "not sha256"),
            ("zip", b"text", {}, "not a valid zip"),
            ("compressedtar", b"text", {}, "not a valid compressedtar"),
            ("zip", zipped("../../f", b""), {}, "outside"),
            ("zip", zipped("f", bytes(9999)), {"MAX_BYTES": "999"}, "larger than 999"),
            ("compressedtar", tar((f"{self.root}/f", b"")), {}, "outside"),
            ("compressedtar", tar(("a", "b/.."), ("b", ".")), {}, "outside"),
            ("compressedtar", tar(("a", "../.."), ("a/f", b"")), {}, "exists"),
        ]:
            self.assertRegex(
                self.unpack(kind, content, **settings), f"^error: .*{cause}"
            )
            self.assertEqual({p.name for p in self.root.rglob("*")}, {"in", "out"})

    def test_a_url_is_fetched_with_credentials_that_no_message_shows(self):
        site = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Site))
        threading.Thread(target=site.serve_forever).start()
        self.addCleanup(site.shutdown)
        base = f"http://me:secret@127.0.0.1:{site.server_port}"
        self.assertEqual(self.unpack("file", b"", URL=f"{base}/f"), "")
        self.assertEqual((self.out / "a/f").read_text(), "code")
        for tail, cause in [
            ("/?secret", "404"),
            ("/a secret", "URL"),
            ("secret", "URL"),
        ]:
            message = self.unpack("file", b"", URL=base + tail)
            self.assertIn(cause, message)
            self.assertNotIn("secret", message)
