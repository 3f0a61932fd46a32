"""However a run ends, it leaves nothing behind, and Ray never tries to leave the machine."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from processes import descendants, eventually, is_alive
from programs import COMMAND, ENDLESS, HEADERS, ROOT, sharers

pytestmark = pytest.mark.full


@pytest.mark.parametrize(
    ("backend", "moment", "ending"),
    [
        ("ray", "running", signal.SIGINT),
        ("ray", "starting", signal.SIGINT),
        ("ray", "running", signal.SIGKILL),
        ("local", "running", signal.SIGTERM),
        ("local", "running", signal.SIGKILL),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_nothing_is_left(tmp_path, backend, moment, ending):
    (tmp_path / "op.asc").write_text(HEADERS + ENDLESS)
    shared_before = set(Path("/dev/shm").iterdir())
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        tool = subprocess.Popen(
            [*COMMAND, "run", tmp_path / "op.asc", "--backend", backend, "--workers", "2"],
            env={**os.environ, "TMPDIR": scratch},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        try:
            if moment == "running":
                assert tool.stdout.readline() == "running\n"
            else:
                assert eventually(lambda: any(Path(scratch).glob("*/ray/session_*")))
            started = descendants(tool.pid)
            if ending == signal.SIGINT:
                os.killpg(tool.pid, ending)  # a terminal sends Ctrl-C to the whole group
            else:
                os.kill(tool.pid, ending)
            _, errors = tool.communicate(timeout=60)
        finally:
            tool.kill()
        if ending == signal.SIGKILL:
            assert eventually(lambda: not any(map(is_alive, started)))
        else:
            assert (tool.returncode, errors) == (128 + ending, f"spmd-ascend: interrupted by {ending.name}\n")
        assert len(started) >= 2 and not any(map(is_alive, started))
        assert not list(Path(scratch).iterdir())
    assert eventually(lambda: set(Path("/dev/shm").iterdir()) <= shared_before)


# Runs in a new network namespace. It has only loopback, so the kernel counts every try at another address as one with
# no route, and every query to a name server on loopback as one to a closed port.
WATCHER = """
import fcntl, json, pathlib, socket, struct, subprocess, sys

def tries():
    rows = [line.split() for line in pathlib.Path("/proc/net/snmp").read_text().splitlines()]
    tables = zip(rows[::2], rows[1::2])
    counts = {names[0] + name: value for names, values in tables for name, value in zip(names, values)}
    six = pathlib.Path("/proc/net/snmp6")
    counts |= dict(line.split() for line in six.read_text().splitlines()) if six.exists() else {}
    return sum(int(counts.get(name, 0)) for name in ("Ip:OutNoRoutes", "Udp:NoPorts", "Ip6OutNoRoutes", "Udp6NoPorts"))

fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
by_the_run = tries()
socket.socket(type=socket.SOCK_DGRAM).sendto(b"", ("127.0.0.1", 53))
print(json.dumps([done.returncode, done.stdout, done.stderr, by_the_run, tries()]))
"""


@pytest.mark.parametrize("where", [["--workers", "2"], ["--nodes", "2", "--workers", "1"]], ids=["private", "nodes"])
def test_a_run_on_ray_tries_nothing_beyond_loopback(tmp_path, where):
    isolated = ["unshare", "--net"]
    if os.geteuid() != 0:
        isolated.append("--map-root-user")
    if subprocess.run(["env", *isolated, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    command = [*COMMAND, "run", ROOT / "examples/vector_add.asc", *where, "--json", tmp_path / "report.json"]
    home = tmp_path / "home"
    home.mkdir()
    environment = {**os.environ, "HOME": str(home), "RAY_ADDRESS": "127.0.0.1:1", "RAY_USAGE_STATS_ENABLED": "1"}
    done = subprocess.run([*isolated, sys.executable, "-c", WATCHER, *command], capture_output=True, env=environment)
    status, printed, said, *tries = json.loads(done.stdout)
    assert (status, printed, tries) == (0, "SIMT: PASS\nSIMD: PASS\nhybrid: PASS\n", [0, 1]), said
    assert said.startswith("spmd-ascend: RAY_ADDRESS is set, and was not used")
    assert sharers(json.loads((tmp_path / "report.json").read_text())["launches"][0]["blocks_per_worker"], 256) == 2
    assert not list(home.iterdir())
