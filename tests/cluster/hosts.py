"""A real cluster: `ray start` on hosts that share a network, with no route out, and nothing else.

Each host has its own network, processes, /dev/shm and temporary folder. Only the head sees the sources and the cache.
"""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from processes import descendants, eventually, named
from programs import ROOT

ADDRESS = "10.77.0.1:6379"
HOLD = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sleep", "infinity"]
FOLDERS = [ROOT / "tests/cluster", ROOT / "tests", ROOT, os.environ.get("PYTHONPATH")]
PATH_OF_HELPERS = os.pathsep.join(map(str, filter(None, FOLDERS)))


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
            role = ["--head", "--include-dashboard=false", f"--temp-dir={self._folder}/private/ray"]
        else:
            role = [f"--address={ADDRESS}"]
        words = [f"--node-ip-address=10.77.0.{host + 1}", f"--num-cpus={min(host, 1)}", '--resources={"TPU": 0}']
        ray = [sys.executable, "-P", "-m", "ray.scripts.scripts", "start", "--object-store-memory=300000000"]
        self.must(host, *ray, "--num-gpus=0", *role, *words, **variables)

    def _is_sleeping(self, host):
        return Path(f"/proc/{self.init(host)}/comm").read_text() == "sleep\n"

    def python(self, program):
        return self.run(0, sys.executable, "-c", program, PYTHONPATH=PATH_OF_HELPERS)

    def start_python(self, program):
        return self.start(0, sys.executable, "-c", program, PYTHONPATH=PATH_OF_HELPERS)

    def shrink_disk(self, host, size):
        self.must(host, "mount", "-o", f"remount,size={size}", self._folder)

    def actors(self):
        return [actor for holder in self._holders for actor in named(holder.pid, "ray::NodeWorker")]

    def close(self):
        for holder in self._holders:
            holder.kill()
            holder.wait()


@contextlib.contextmanager
def started(count):
    """A head with no CPUs, and other hosts with one each."""
    if os.geteuid() != 0:
        pytest.skip("only root can make hosts out of namespaces")
    if not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        pytest.skip("hosts are made with ip, unshare and nsenter")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        made = Hosts(folder)
        try:
            for _ in range(count):
                made.add()
            yield made
        finally:
            made.close()
