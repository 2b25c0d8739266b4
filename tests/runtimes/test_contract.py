"""The contract of docs/handlers.md, against each real runtime, started as its runtime.yaml says."""

import http.client
import http.server
import os
import queue
import re
import signal
import subprocess
import tarfile
import tempfile
import threading
import time
import unittest
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
PATIENCE = 120
FORM = b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\none\r\n--b\r\n'
FORM += b'Content-Disposition: form-data; name="f"; filename="../x.bin"\r\n\r\n\xff\r\n--b--\r\n'
MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


class Function:
    """A source, mounted as a ConfigMap is, and its install volume."""

    def __init__(self, cleanup, language, files, **env):
        folder = tempfile.TemporaryDirectory()
        cleanup(folder.cleanup)
        root, self.runtime = Path(folder.name), HERE.parents[1] / "runtimes" / language
        ours = {f.name: f.read_text() for f in self.runtime.iterdir() if f.is_file()}
        for name, texts in {"server": ours, "source": files, "volume": {}}.items():
            (root / name / "..data").mkdir(parents=True)
            for file, text in texts.items():
                (root / name / "..data" / file).write_text(text)
                (root / name / "..data" / file).chmod(0o444)
                (root / name / file).symlink_to(f"..data/{file}")
        self.env = os.environ | {
            "FUNC_SERVER_DIR": f"{root}/server",
            "FUNC_SOURCE_DIR": f"{root}/source",
            "KUBELESS_INSTALL_VOLUME": f"{root}/volume",
            "MOD_NAME": "server",
            "FUNC_HANDLER": "Handle",
            "FUNC_RUNTIME": "old1.0",
            "FUNC_ADDRESS": "127.0.0.1",
            "FUNC_PORT": "0",
            "GOPROXY": "off",
            "PIP_NO_INDEX": "1",
            "npm_config_offline": "true",
            **env,
        }

    def command(self, key):
        spec = (self.runtime / "runtime.yaml").read_text()
        words = re.search(rf"{key}: \[(.*)\]", spec)[1].split(", ")
        return [re.sub(r"\$\((\w+)\)", lambda m: self.env[m[1]], w) for w in words]

    def run(self, key):
        options = {"capture_output": True, "text": True, "timeout": 600}
        return subprocess.run(self.command(key), env=self.env, check=False, **options)

    def prepare(self):
        done = self.run("prepare")
        assert done.returncode == 0, done.stdout + done.stderr
        return self


class Contract:
    @classmethod
    def setUpClass(cls):
        files = {cls.file: (HERE / "handlers" / cls.file).read_text(), cls.deps: ""}
        cls.function = Function(cls.addClassCleanup, cls.language, files).prepare()

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.threads = ThreadPoolExecutor(32)
        self.addCleanup(self.threads.shutdown)

    def start(self, function=None, **env):
        function, log = function or self.function, self.folder / "out"
        with log.open("w") as out, (self.folder / "err").open("w") as err:
            self.server = subprocess.Popen(
                function.command("command"),
                env=function.env | env,
                stdout=out,
                stderr=err,
            )
        self.addCleanup(self.server.wait, PATIENCE)
        self.addCleanup(self.server.send_signal, signal.SIGINT)
        until(lambda: "\n" in log.read_text() or self.server.poll() is not None)
        first = re.match(r"listening on 127\.0\.0\.1:(\d+)\n", log.read_text())
        self.assertTrue(first, (self.folder / "err").read_text())
        self.port = int(first[1])

    def request(self, path, body=None, headers=(), method="POST"):
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            client.request(method, path, body, dict(headers))
            response = client.getresponse()
            return response.status, response.read(), response.headers
        finally:
            client.close()

    def call(self, *args, **options):
        return self.request(*args, **options)[:2]

    def hold(self, count=1):
        """Start calls, and return once all are in the handler, with what lets them go."""
        arrived, release = queue.Queue(), threading.Event()

        class Gate(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                arrived.put(None)
                release.wait(PATIENCE)
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nheld")

        gate = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Gate)
        threading.Thread(target=gate.serve_forever, args=[0.02]).start()
        for cleanup in (gate.server_close, gate.shutdown, release.set):
            self.addCleanup(cleanup)
        url = f"http://127.0.0.1:{gate.server_port}/"
        calls = [self.threads.submit(self.call, "/wait", url) for _ in range(count)]
        for _ in calls:
            arrived.get(timeout=PATIENCE)

        def finish():
            release.set()
            self.assertEqual([c.result() for c in calls], [(200, b"held")] * count)

        return finish

    def test_event_context_and_response(self):
        self.start()
        about = self.call("/about?q=a+b", headers={"Event-Id": "7"}, method="GET")
        self.assertEqual(about, (200, b"7 Handle old1.0 a b"))
        self.assertEqual(self.call("/", iter([b"\xc3", b"\xa9"])), (200, "é".encode()))
        sent = self.call("/", '{"a":  1}', {"Content-Type": "application/json"})
        self.assertEqual(sent, (200, self.json))
        status, body, headers = self.request("/status")
        self.assertEqual((status, body, headers["X-Made"]), (201, b"made", "yes"))
        self.assertEqual(headers["Access-Control-Allow-Origin"], self.origin)
        asked = {"Access-Control-Request-Method": "PUT"}
        status, _, headers = self.request("/", None, asked, "OPTIONS")
        allowed = (status, headers["Access-Control-Allow-Methods"])
        self.assertEqual(allowed, (200, "PUT") if self.origin else (405, None))

    def test_state_outlasts_calls_and_errors_and_metrics_count_them(self):
        self.start()
        for count in range(1, 21):
            self.assertEqual(self.call("/count"), (200, b"%d" % count))
            self.assertEqual(self.call("/fail")[0], 500)
        self.assertEqual(self.call("/healthz", method="GET"), (200, b"OK"))
        metrics = self.call("/metrics", method="GET")[1].decode()
        label = f'method="{self.label}"'
        self.assertIn(f"function_calls_total{{{label}}} 40\n", metrics)
        self.assertIn(f"function_failures_total{{{label}}} 20\n", metrics)
        self.assertIn(f'duration_seconds_bucket{{{label},le="+Inf"}} 40\n', metrics)

    def test_a_crash_fails_only_its_request(self):
        self.start()
        finish = self.hold(3)
        self.assertEqual(self.call("/crash")[0], 500)
        finish()
        self.assertEqual(self.call("/", "on"), (200, b"on"))

    def test_a_timeout_stops_a_busy_handler_and_its_child(self):
        self.start(FUNC_TIMEOUT="4")
        note = self.folder / "pids"
        spin = self.threads.submit(
            self.call, "/spin", f"echo $$ $PPID >{note}; sleep 999"
        )
        pids = until(lambda: note.exists() and note.read_text().split())
        while not spin.done():
            self.assertEqual(self.call("/", "on"), (200, b"on"))
        self.assertEqual(spin.result()[0], 408)
        until(lambda: not any(map(running, pids)))
        self.assertEqual(self.call("/", "on"), (200, b"on"))

    def test_load_waits_for_a_bounded_pool(self):
        self.start(FUNC_CONCURRENCY="2")
        answers = list(self.threads.map(self.call, ["/count"] * 200))
        self.assertEqual({status for status, _ in answers}, {200})
        self.assertLessEqual(
            answers.count((200, b"1")), 2, "each process counts from 1"
        )

    def test_body_limit(self):
        self.start(REQ_MB_LIMIT="1", FUNC_MEMFILE_MAX=str(1 << 20))
        most = b"x" * (1 << 20)
        self.assertTrue(self.call("/", most) == (200, most))
        self.assertEqual(self.call("/", most + b"x")[0], 413)
        self.assertEqual(self.call("/", iter([most] * 8))[0], 413)

    def test_draining_accepts_and_says_close(self):
        self.start(FUNC_DRAIN_SECONDS="999")
        self.server.terminate()
        until(lambda: self.request("/", "on")[2]["Connection"] == "close")
        self.assertEqual(self.call("/", "on"), (200, b"on"))

    def test_draining_finishes_what_is_in_flight(self):
        def closed():
            try:
                self.call("/healthz", method="GET")
            except ConnectionError:
                return True

        self.start(FUNC_DRAIN_SECONDS="0")
        finish = self.hold(2)
        self.server.terminate()
        until(closed)
        finish()
        self.assertEqual(self.server.wait(PATIENCE), 0)

    def test_a_failed_start_names_its_cause(self):
        for files, handler, cause in [
            ({self.file: "package x\n)("}, "Handle", "(?i)syntax|expected"),
            ({self.file: (HERE / "handlers" / self.file).read_text()}, "Lost", "Lost"),
        ]:
            function = Function(
                self.addCleanup, self.language, files, FUNC_HANDLER=handler
            )
            done = function.run("prepare")
            done = done if done.returncode else function.run("command")
            self.assertNotEqual(done.returncode, 0)
            self.assertRegex("\n".join(done.stderr.splitlines()[-5:]), cause)

    def test_a_dependency_installs_after_a_failure(self):
        files, env, publish = self.dependency()
        function = Function(self.addCleanup, self.language, files, **env)
        failed = function.run("prepare")
        self.assertNotEqual(failed.returncode, 0)
        self.assertIn("greeting", failed.stderr)
        publish()
        self.start(function.prepare())
        self.assertEqual(self.call("/"), (200, b"hello"))


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


class Python(Contract, unittest.TestCase):
    language, file, deps = "python", "server.py", "requirements.txt"
    json, origin, label = b'{"a": 1}', None, "POST"

    def dependency(self):
        info = "greeting-1.dist-info"
        wheel = {
            "greeting.py": "TEXT = 'hello'",
            f"{info}/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            f"{info}/RECORD": "",
        }
        source = "import greeting\nHandle = lambda event, context: greeting.TEXT"
        return (
            {self.file: source, self.deps: "greeting==1"},
            {"PIP_FIND_LINKS": str(self.folder)},
            lambda: write_zip(self.folder / "greeting-1-py3-none-any.whl", wheel),
        )

    def test_upload(self):
        self.start()
        self.assertEqual(self.call("/upload", FORM, MULTIPART), (200, b"onex.bin\xff"))


class Node(Contract, unittest.TestCase):
    language, file, deps = "nodejs", "server.js", "package.json"
    json, origin, label = b'{"a":1}', "*", "server-POST"

    def dependency(self):
        def publish():
            package = self.folder / "package"
            package.mkdir()
            (package / "package.json").write_text(
                '{"name":"greeting","version":"1.0.0"}'
            )
            (package / "index.js").write_text("module.exports = 'hello'")
            with tarfile.open(self.folder / "greeting.tgz", "w:gz") as archive:
                archive.add(package, "package")

        deps = f'{{"dependencies": {{"greeting": "file:{self.folder}/greeting.tgz"}}}}'
        files = {
            self.file: "exports.Handle = () => require('greeting')",
            self.deps: deps,
        }
        return files, {"npm_config_cache": f"{self.folder}/cache"}, publish

    def test_a_multipart_body_is_left_to_the_handler(self):
        self.start()
        self.assertEqual(self.call("/upload", FORM, MULTIPART), (200, FORM))
        self.assertEqual(self.call("/", method="GET"), (200, b"{}"))


class Go(Contract, unittest.TestCase):
    language, file, deps = "go", "server.go", "go.mod"
    json, origin, label = b'{"a":  1}', "*", "POST"

    def dependency(self):
        name = "flatplane.test/greeting"

        def publish():
            versions = self.folder / name / "@v"
            versions.mkdir(parents=True)
            (versions / "v1.0.0.mod").write_text(f"module {name}\n")
            (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
            code = {f"{name}@v1.0.0/g.go": 'package greeting\nconst Text = "hello"'}
            write_zip(versions / "v1.0.0.zip", code)

        source = f"""package kubeless
            import (f "github.com/kubeless/kubeless/pkg/functions"; "{name}")
            func Handle(f.Event, f.Context) (string, error) {{ return greeting.Text, nil }}"""
        deps = f"module function\ngo 1.14\nrequire {name} v1.0.0\n"
        env = {
            "GOPROXY": self.folder.as_uri(),
            "GOSUMDB": "off",
            "GOFLAGS": "-modcacherw",
            "GOMODCACHE": f"{self.folder}/cache",
        }
        return {self.file: source, self.deps: deps}, env, publish
