"""The handler's side: one process imports it, and forks a worker whenever asked.

So what a module loads is loaded once and shared, as under Kubeless, and the server, which
has threads, never forks.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import inspect
import json
import marshal
import os
import re
import signal
import site
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import flatplane_bottle
from flatplane_bottle import Request

Answer = tuple[int, list[tuple[str, str]], bytes]
Handler = Callable[[dict[str, Any], dict[str, Any]], Any]
EVENT_HEADERS = ("event-id", "event-type", "event-time", "event-namespace")


def failure(status: int, text: str) -> Answer:
    return status, [("Content-Type", "text/plain; charset=utf-8")], text.encode()


def start_loader(timeout: float) -> tuple[int, socket.socket]:
    """Return its PID and its channel, on which it sends a byte once it has loaded."""
    ours, theirs = socket.socketpair()
    if pid := os.fork():
        theirs.close()
        return pid, ours
    ours.close()
    run_child(lambda: fork_workers(theirs, timeout))


def run_child(work: Callable[[], None]) -> NoReturn:
    """Run in a process group of its own, and never return into the parent's code."""
    try:
        # Not a session: the kernel hangs up on a stopped group whose parent dies.
        os.setpgid(0, 0)
        work()
        os._exit(0)
    except SystemExit as stop:
        print(stop, file=sys.stderr)
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
    finally:
        os._exit(1)


def load() -> Handler:
    volume = os.path.abspath(os.environ.get("KUBELESS_INSTALL_VOLUME", "/kubeless"))
    packages = os.path.join(volume, "_flatplane")
    os.chdir(volume)
    sys.path[:1] = [volume, packages]
    site.addsitedir(packages)
    inherited = filter(None, [volume, packages, os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join(inherited)
    if not importlib.util.find_spec("bottle"):
        sys.modules["bottle"] = flatplane_bottle
    module = importlib.import_module(os.environ["MOD_NAME"])
    name = os.environ["FUNC_HANDLER"]
    handler: Handler | None = getattr(module, name, None)
    if not callable(handler):
        sys.exit(f"error: {module!r} has no function {name!r}")
    return handler


def fork_workers(control: socket.socket, timeout: float) -> None:
    # The first line on standard output is the server's.
    stdout = os.dup(1)
    os.dup2(2, 1)
    handler = load()
    os.dup2(stdout, 1)
    os.close(stdout)
    context = {
        "function-name": getattr(handler, "__name__", os.environ["FUNC_HANDLER"]),
        "timeout": timeout,
        "runtime": os.environ.get("FUNC_RUNTIME"),
        "memory-limit": os.environ.get("FUNC_MEMORY_LIMIT"),
    }
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # The handler's module may have set a default timeout for sockets.
    control.settimeout(None)
    control.sendall(b"+")
    while fds := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=fds[0]) as channel, contextlib.suppress(OSError):
            if not os.fork():
                control.close()
                signal.signal(signal.SIGCHLD, on_child)
                run_child(lambda: work(channel, handler, context))


def work(channel: socket.socket, handler: Handler, context: dict[str, Any]) -> None:
    # The server learns of a crash when the channel closes, so no child may hold it.
    channel.set_inheritable(False)
    channel.settimeout(None)
    null, number = os.open(os.devnull, os.O_RDONLY), channel.fileno()
    os.register_at_fork(after_in_child=lambda: os.dup2(null, number, False))
    reader = channel.makefile("rb")
    channel.sendall(marshal.dumps(os.getpid()))
    while reader.peek(1):
        outcome = call(handler, Request(*marshal.load(reader)), dict(context))
        channel.sendall(marshal.dumps(outcome))
        del outcome


def call(
    handler: Handler, request: Request, context: dict[str, Any]
) -> tuple[Answer, bool]:
    try:
        try:
            # Kubeless compares the whole header, so with a charset the data stays bytes.
            is_json = request.get_header("content-type") == "application/json"
            event = {
                "data": request.json if is_json else request.body.read(),
                **{name: request.get_header(name) for name in EVENT_HEADERS},
                "extensions": {"request": request},
            }
            result = handler(event, context)
            if inspect.iscoroutine(result):
                result = importlib.import_module("asyncio").run(result)
        except Exception as error:
            if not is_response(error):
                raise
            result = error
        return encode(result), False
    except (Exception, SystemExit):  # noqa: BLE001
        traceback.print_exc()
        return failure(500, "Internal Server Error"), True


def is_response(value: object) -> bool:
    """Whether it is an HTTPResponse: ours, or the real bottle's if that is installed."""
    return all(hasattr(value, name) for name in ("status_code", "headerlist", "body"))


def encode(result: Any) -> Answer:
    """Turn a return value into a response, as bottle does."""
    status, headers, kind = 200, [], "text/html; charset=UTF-8"
    if is_response(result):
        status, result, listed = int(result.status_code), result.body, result.headerlist
        headers = [(f"{name!s}", f"{value!s}") for name, value in listed]
    elif isinstance(result, Exception):
        raise result
    if not 200 <= status <= 999:
        raise ValueError(f"{status} is not the status of a response")
    for name, value in headers:
        if not re.fullmatch(r"[!-9;-~]+", name) or re.search(
            "[\r\n\0\u0100-\U0010ffff]", value
        ):
            raise ValueError(f"the header {name!r} has a character that HTTP forbids")

    if hasattr(result, "read"):
        result = result.read()
    elif isinstance(result, Iterator):
        result = list(result)
    parts = result if isinstance(result, (list, tuple)) else [result or b""]
    if isinstance(result, dict) or not all(
        isinstance(part, (str, bytes, bytearray)) for part in parts
    ):
        kind, parts = "application/json", [json.dumps(result)]
    if all(name.lower() != "content-type" for name, _ in headers):
        headers.append(("Content-Type", kind))
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return status, headers, body
