"""A real cluster: `ray start` on hosts that share a network, with no route out, and nothing else.

Each host has its own network, processes, /dev/shm and temporary folder. Only the head sees the sources and the cache.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from processes import descendants, eventually, named
from programs import COMMAND, ENDLESS, HEADERS, ROOT, sharers

pytestmark = pytest.mark.full

ADDRESS = "10.77.0.1:6379"
HOLD = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sleep", "infinity"]


class Hosts:
    """Host 0 is the head, and has the switch."""

    def __init__(self, folder):
        self._folder, self._holders = folder, []
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        self._environment |= {"HOME": folder, "TMPDIR": folder, "RAY_USAGE_STATS_ENABLED": "0"}
        self._environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}

    def init(self, host):
        return descendants(self._holders[host].pid)[0]

    def enter(self, host):
        return ["nsenter", f"--target={self.init(host)}", "--net", "--mount", "--pid"]

    def start(self, host, *command, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
        return subprocess.Popen([*self.enter(host), *command], text=True, env=self._environment | variables, **pipes)

    def run(self, host, *command, **variables):
        command = [*self.enter(host), *command]
        return subprocess.run(command, capture_output=True, text=True, env=self._environment | variables, timeout=300)

    def must(self, host, *command, **variables):
        done = self.run(host, *command, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def add(self, **variables):
        host = len(self._holders)
        self._holders.append(subprocess.Popen(HOLD))
        assert eventually(lambda: named(self._holders[host].pid, "sleep") and self._is_sleeping(host))
        private = ["/dev/shm", self._folder]
        if host > 0:
            private += [os.environ["XDG_CACHE_HOME"], ROOT / "examples"]
        for folder in private:
            self.must(host, "mount", "-t", "tmpfs", "tmpfs", folder)
        # With this file, Ray does not look for a cloud.
        Path(f"/proc/{self.init(host)}/root{self._folder}/ray_bootstrap_config.yaml").write_text("{}\n")
        if host == 0:
            self.must(0, "ip", "link", "add", "eth0", "type", "bridge")
        else:
            cable = f"ip link add port{host} up master eth0 type veth peer eth0 netns".split()
            subprocess.run(["nsenter", f"--target={self.init(0)}", "--net", *cable, str(self.init(host))], check=True)
        self.must(host, "ip", "address", "add", f"10.77.0.{host + 1}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            self.must(host, "ip", "link", "set", device, "up")
        if host == 0:
            role = ["--head", "--include-dashboard=false", f"--temp-dir={self._folder}"]
        else:
            role = [f"--address={ADDRESS}"]
        words = [f"--node-ip-address=10.77.0.{host + 1}", f"--num-cpus={min(host, 1)}", '--resources={"TPU": 0}']
        ray = [sys.executable, "-P", "-m", "ray.scripts.scripts", "start", "--object-store-memory=300000000"]
        self.must(host, *ray, "--num-gpus=0", *role, *words, **variables)

    def _is_sleeping(self, host):
        return Path(f"/proc/{self.init(host)}/comm").read_text() == "sleep\n"

    def actors(self):
        return [actor for holder in self._holders for actor in named(holder.pid, "ray::NodeWorker")]

    def close(self):
        for holder in self._holders:
            holder.kill()
            holder.wait()


@pytest.fixture(scope="module")
def hosts():
    if os.geteuid() != 0:
        pytest.skip("only root can make hosts out of namespaces")
    if not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        pytest.skip("hosts are made with ip, unshare and nsenter")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        made = Hosts(folder)
        try:
            for _ in range(3):
                made.add()
            yield made
        finally:
            made.close()


def test_an_operator_runs_through_address(hosts, tmp_path):
    words = ["run", ROOT / "examples/vector_add.asc", "--address", ADDRESS, "--json", tmp_path / "out.json"]
    assert hosts.must(0, *COMMAND, *words) == "SIMT: PASS\nSIMD: PASS\nhybrid: PASS\n"
    assert sharers(json.loads((tmp_path / "out.json").read_text())["launches"][0]["blocks_per_node"], 256) == 2


def test_an_address_where_nothing_answers(hosts):
    done = hosts.run(0, *COMMAND, "run", ROOT / "examples/vector_add.asc", "--address", "10.77.0.99:6379")
    assert done.returncode == 2 and "cannot reach a Ray cluster at 10.77.0.99:6379" in done.stderr


def test_a_wrong_token_is_refused(hosts):
    words = ["run", ROOT / "examples/vector_add.asc", "--address", ADDRESS]
    done = hosts.run(0, *COMMAND, *words, RAY_AUTH_TOKEN="another")
    assert done.returncode == 2 and f"cannot join the Ray cluster at {ADDRESS}" in done.stderr
    assert "token" in done.stderr.lower()


def test_killing_the_driver_leaves_no_actor(hosts, tmp_path):
    (tmp_path / "op.asc").write_text(HEADERS + ENDLESS)
    with hosts.start(0, *COMMAND, "run", tmp_path / "op.asc", "--address", "auto") as tool:
        assert tool.stdout.readline() == "running\n" and eventually(lambda: len(hosts.actors()) == 2)
        os.kill(descendants(tool.pid)[0], signal.SIGKILL)
    assert eventually(lambda: not hosts.actors())


IN_A_RAY_PROGRAM = f"""
import subprocess, numpy, ray, spmd_ascend
from chain import Chain
from processes import eventually

def stored_objects():
    owned = ray._private.worker.global_worker.core_worker.get_all_reference_counts()
    references = [ray.ObjectRef(bytes.fromhex(name.decode())) for name in owned]
    locations = ray.experimental.get_local_object_locations(references)
    return sum(bool(location["node_ids"]) for location in locations.values())

ray.init(address="{ADDRESS}", log_to_driver=False)
chain = Chain()
with spmd_ascend.Runtime() as rt:
    x = rt.aclrtMalloc(8 << 20)
    for _ in range(3):
        rt.aclrtMemcpy(x, numpy.arange(1 << 20))
    assert eventually(lambda: stored_objects() == 4)
    rt.aclrtFree(x)
    assert chain.run(rt) == 0 and chain.nodes_used(rt) == [0, 1]
    assert eventually(lambda: stored_objects() == 0)

    assert chain.run(rt, halfway=lambda: subprocess.run("ip link set port2 down".split(), check=True)) == 1
    subprocess.run("ip link set port2 up".split(), check=True)
    assert chain.run(rt) == 0 and chain.nodes_used(rt) == [0]
assert ray.get(ray.put(1)) == 1
"""


def test_a_program_that_has_joined_the_cluster_survives_a_cut(hosts):
    path = os.pathsep.join(str(ROOT / folder) for folder in ("tests/cluster", "tests", "."))
    done = hosts.run(0, sys.executable, "-c", IN_A_RAY_PROGRAM, PYTHONPATH=path)
    assert done.returncode == 0, done.stderr
    assert "warning[node-lost]: node 1 (10.77.0.3) was given up" in done.stderr


def test_a_node_with_another_build_is_refused(hosts, tmp_path):
    shutil.copytree(ROOT / "workers", tmp_path / "workers")
    with (tmp_path / "workers/protocol.py").open("a") as file:
        file.write("ANOTHER = True\n")
    hosts.add(PYTHONPATH=str(tmp_path))
    done = hosts.run(0, *COMMAND, "run", ROOT / "examples/vector_add.asc", "--address", ADDRESS)
    assert done.returncode == 2 and "(10.77.0.4) cannot run kernels: it has spmd-ascend" in done.stderr
