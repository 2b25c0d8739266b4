"""A script that shows what a function's process has. The test defines TCP, UDP and OURS."""

# ruff: noqa: F821
import os
import socket
from pathlib import Path

if not state.get("calls"):
    image_file, new_file = Path("/function/server.py"), Path("/tmp/left")
    state["untouched"] = image_file.stat().st_size > 0 and not new_file.exists()
    image_file.write_text("")
    new_file.write_text("")
    Path("/dev/null").write_text("gone")
state["calls"] = state.get("calls", 0) + 1

sent = os.urandom(3_000_001)
with socket.create_connection(("host.docker.internal", TCP)) as stream:
    stream.sendall(sent)
    stream.shutdown(socket.SHUT_WR)
    received = stream.makefile("rb").read()
with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
    datagrams.connect(("host.docker.internal", UDP))
    datagrams.send(b"ping")
    answer = datagrams.recv(64).decode()

status = [line.split(":\t") for line in Path("/proc/1/status").read_text().splitlines()]
given = Path("/proc/1/environ").read_text().split("\0")[:-1]
opened = [os.readlink(fd) for fd in Path("/proc/1/fd").iterdir() if fd.exists()]
show(
    calls=state["calls"],
    who=[os.getuid(), os.getgid(), os.getcwd()],
    processes=[name for name in os.listdir("/proc") if name.isdigit()],
    environment=dict(p.split("=", 1) for p in given if not p.startswith("PATH=")),
    capabilities=dict(f for f in status if f[0].startswith(("Cap", "NoNewPrivs"))),
    devices=sorted(os.listdir("/dev")),
    ours=[name for name in opened if name.endswith("xr.yaml")]
    + [name for name in (OURS, "/usr/bin") if os.path.exists(name)],
    untouched=state["untouched"],
    echoed=[received == sent, answer],
)
