"""The processes that run the handler, one call each at a time, as the server sees them."""

from __future__ import annotations

import contextlib
import marshal
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from flatplane_worker import Answer, failure

MAX_WAITING = 1024
IDLE_SECONDS = 60


class Busy(Exception):
    """No slot came free."""


def kill_tree(root: int) -> None:
    """Kill a process's group, and those of its descendants that left the group."""
    with contextlib.suppress(OSError):
        os.killpg(root, signal.SIGSTOP)
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            parent = (stat / "stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(stat.name))
    doomed = [root]
    for pid in doomed:
        doomed += children.pop(pid, [])
        for target in (-pid, pid):
            with contextlib.suppress(OSError):
                os.kill(target, signal.SIGKILL)


class Worker:
    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self.reader = channel.makefile("rb")
        self.pid: int = marshal.load(self.reader)
        self.used = time.monotonic()

    def exited(self) -> bool:
        """An idle worker's channel is readable only at its end."""
        poll = select.poll()
        poll.register(self.channel, select.POLLIN)
        return bool(poll.poll(0))

    def kill(self) -> None:
        kill_tree(self.pid)
        self.reader.close()
        self.channel.close()


class Pool:
    """Reuses the worker that was used last, so that sequential calls share state."""

    def __init__(self, loader: int, control: socket.socket, size: int) -> None:
        self.loader, self.control = loader, control
        self.slots = threading.Semaphore(size)
        self.places = threading.Semaphore(size + MAX_WAITING)
        self.lock = threading.Lock()
        self.idle: list[Worker] = []
        self.workers: set[Worker] = set()

    def await_loader(self) -> None:
        if not self.control.recv(1):
            code = os.waitstatus_to_exitcode(os.waitpid(self.loader, 0)[1])
            sys.exit(f"error: the handler did not load (exit status {code})")

    @contextlib.contextmanager
    def slot(self, timeout: float) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            for semaphore, patience in ((self.places, 0), (self.slots, timeout)):
                if not semaphore.acquire(timeout=patience):
                    raise Busy
                held.callback(semaphore.release)
            yield

    def call(
        self, environ: dict[str, str], body: bytearray, timeout: float
    ) -> tuple[Answer, bool]:
        """Return the answer, and whether the call failed. The caller holds a slot."""
        worker = None
        try:
            worker = self.take()
            worker.channel.settimeout(timeout)
            worker.channel.sendall(marshal.dumps((environ, body)))
            outcome: tuple[Answer, bool] = marshal.load(worker.reader)
        except (OSError, EOFError, ValueError) as error:
            if worker:
                self.retire(worker)
            if isinstance(error, socket.timeout):
                print(f"the handler was stopped after {timeout:g} s", file=sys.stderr)
                return failure(408, "Timeout while processing the function"), True
            print(f"the handler's process ended: {error}", file=sys.stderr)
            return failure(500, "Internal Server Error"), True
        with self.lock:
            worker.used = time.monotonic()
            self.idle.append(worker)
        return outcome

    def take(self) -> Worker:
        with self.lock:
            while self.idle:
                if not (worker := self.idle.pop()).exited():
                    return worker
                self.retire(worker)
            ours, theirs = socket.socketpair()
            with theirs:
                socket.send_fds(self.control, [b"+"], [theirs.fileno()])
        worker = Worker(ours)
        self.workers.add(worker)
        return worker

    def retire(self, worker: Worker) -> None:
        self.workers.discard(worker)
        worker.kill()

    def tidy(self) -> None:
        """Retire spare workers, and reap the orphans that PID 1 inherits."""
        with self.lock:
            stale = time.monotonic() - IDLE_SECONDS
            while len(self.idle) > 1 and self.idle[0].used < stale:
                self.retire(self.idle.pop(0))
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            if pid == self.loader:
                sys.exit("error: the process that loaded the handler ended")

    def close(self) -> None:
        for pid in (*(worker.pid for worker in self.workers.copy()), self.loader):
            kill_tree(pid)
