"""Ray keeps to its own folder in TMPDIR, and none is started that nobody asked for."""

import contextlib
import os
import socket
import stat
import subprocess
import sys

import pytest
from programs import HEADERS

from host_runtime.errors import SetupError
from host_runtime.pools import private_ray

pytestmark = pytest.mark.full

SETTINGS = """
import os, pathlib, sys
from host_runtime.pools import private_ray
from host_runtime.cluster.driver import __main__ as driver

class Imported(Exception):
    pass

class Watcher:
    def find_spec(self, name, *_):
        if name == "ray":
            raise Imported

sys.meta_path.insert(0, Watcher())
try:
    private_ray.start_ray(pathlib.Path.cwd(), 1) if sys.argv[1] == "private" else driver._join("auto", print)
except Imported:
    sys.meta_path.pop(0)
from ray._private import auto_init_hook, ray_constants
print(ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV, auto_init_hook.enable_auto_connect)
"""


@pytest.mark.parametrize("driver", ["private", "joined"])
def test_a_driver_neither_packs_its_folder_for_uv_nor_starts_ray_by_itself(tmp_path, driver):
    """It stops at the import of Ray and reads the settings, as a Ray that had them wrong would fill the disk."""
    done = subprocess.run([sys.executable, "-c", SETTINGS, driver], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "False False\n", done.stderr


@pytest.mark.parametrize(
    ("version", "interfaces", "refusal"),
    [
        ("2.52.0", ["lo", "eth0"], None),
        ("2.61.3", ["lo", "eth0"], None),
        ("2.48.0", ["lo"], None),
        ("2.51.2", ["lo", "eth0"], "it has no tokens"),
        ("2.47.1", ["lo"], "only 2.48 to 2.61 are known to stay on loopback"),
        ("3.0.0.dev0", ["lo"], "only 2.48 to 2.61 are known to stay on loopback"),
    ],
)
def test_which_releases_may_be_private(monkeypatch, version, interfaces, refusal):
    monkeypatch.setattr(socket, "if_nameindex", lambda: list(enumerate(interfaces)))
    with pytest.raises(SetupError, match=refusal) if refusal else contextlib.nullcontext():
        private_ray.check_release(version)


SPILLS = """
from host_runtime.pools import keeper, private_ray

def drive(folder, connections):
    private_ray.start_ray(folder, cpus=1)
    import ray

    kept = [ray.put(bytes(private_ray.OBJECT_STORE_BYTES // 3)) for _ in range(4)]
    connections[0].send(b"stored")
    connections[0].recv(1)

keeper.keep(drive)
"""


def test_ray_spills_to_a_private_folder_of_a_long_tmpdir(tmp_path):
    folder = tmp_path / ("a long name " * 12)
    folder.mkdir()
    ours, theirs = zip(socket.socketpair(), socket.socketpair(), strict=True)
    numbers = [end.fileno() for end in theirs]
    words = [sys.executable, "-c", SPILLS, *map(str, numbers)]
    with subprocess.Popen(words, pass_fds=numbers, env=os.environ | {"TMPDIR": str(folder)}), ours[0], ours[1]:
        for end in theirs:
            end.close()
        assert ours[1].recv(6) == b"stored"
        (private,) = folder.iterdir()
        assert stat.S_IMODE(private.stat().st_mode) == 0o700
        assert list(private.glob("ray/session_2*/ray_spilled_objects*/*"))
    assert not list(folder.iterdir())


SHUTS_DOWN = """
import os, pathlib, sys, threading, time, numpy, spmd_ascend
from host_runtime.pools import private_ray

ops = spmd_ascend.compile(source=sys.argv[1])
del private_ray.DRIVER_SETTINGS["RAY_ENABLE_AUTO_CONNECT"]  # as in a user's own Ray
private_ray.start_ray(pathlib.Path(f"/proc/{os.getpid()}/cwd"), cpus=1)
import ray

ray.init = lambda: print("Ray is started again")
rt = spmd_ascend.Runtime(workers=1)
gm = rt.aclrtMalloc(1 << 20)
get, is_waiting = ray.get, threading.Event()


def slow_get(*references, **options):  # so that the shutdown comes while the runtime is within a call of Ray
    is_waiting.set()
    time.sleep(0.3)
    if not ray.is_initialized():
        print("the shutdown overtook a call")
    return get(*references, **options)


ops.endless[1, 1](gm)
ray.get = slow_get
is_waiting.wait()
ray.shutdown()
for call in (rt.aclrtSynchronizeDevice, lambda: rt.aclrtMemcpy(gm, numpy.ones(1 << 20, numpy.uint8))):
    try:
        call()
    except spmd_ascend.AclError as error:
        print("Ray was shut down" in str(error))
rt.close()
"""


def test_a_runtime_whose_ray_is_shut_down_fails_and_starts_no_other(tmp_path):
    source = HEADERS + "__global__ void endless(int* p) { for (;;) {} }"
    done = subprocess.run([sys.executable, "-c", SHUTS_DOWN, source], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "True\nTrue\n") and "Traceback" not in done.stderr, done.stderr
