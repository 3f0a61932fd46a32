"""Runs on a cluster that `ray start` has made, from a head with no CPUs. `hosts` describes the machines."""

import json
import os
import shutil
import signal
from importlib import metadata

import pytest
from hosts import ADDRESS, started
from processes import descendants, eventually
from programs import COMMAND, ENDLESS, HEADERS, ROOT, sharers

pytestmark = pytest.mark.full

VECTOR_ADD = [*COMMAND, "run", ROOT / "examples/vector_add.asc"]
PASSED = "SIMT: PASS\nSIMD: PASS\nhybrid: PASS\n"


@pytest.fixture(scope="module")
def hosts():
    with started(3) as made:
        yield made


@pytest.mark.parametrize("address", [ADDRESS, "auto"])
def test_an_operator_runs_through_address(hosts, tmp_path, address):
    assert hosts.must(0, *VECTOR_ADD, "--address", address, "--json", tmp_path / "out.json") == PASSED
    assert sharers(json.loads((tmp_path / "out.json").read_text())["launches"][0]["blocks_per_node"], 256) == 2


def test_auto_does_not_follow_ray_address_to_a_ray_client(hosts):
    done = hosts.run(0, *VECTOR_ADD, "--address", "auto", RAY_ADDRESS="ray://10.77.0.1:10001")
    assert done.returncode == 2 and "RAY_ADDRESS is 'ray://10.77.0.1:10001', and must be" in done.stderr


def test_an_address_where_nothing_answers(hosts):
    done = hosts.run(0, *VECTOR_ADD, "--address", "10.77.0.99:6379")
    assert done.returncode == 2 and "cannot reach a Ray cluster at 10.77.0.99:6379" in done.stderr


def test_a_wrong_token_is_refused_by_a_ray_that_has_tokens(hosts):
    done = hosts.run(0, *VECTOR_ADD, "--address", ADDRESS, RAY_AUTH_TOKEN="another")
    if tuple(map(int, metadata.version("ray").split(".")[:2])) < (2, 52):
        assert done.stdout == PASSED
    else:
        assert done.returncode == 2 and f"cannot join the Ray cluster at {ADDRESS}" in done.stderr
        assert "token" in done.stderr.lower()


def test_killing_the_driver_leaves_no_actor(hosts, tmp_path):
    (tmp_path / "op.asc").write_text(HEADERS + ENDLESS)
    with hosts.start(0, *COMMAND, "run", tmp_path / "op.asc", "--address", "auto") as tool:
        assert tool.stdout.readline() == "running\n" and eventually(lambda: len(hosts.actors()) == 3)
        os.kill(descendants(tool.pid)[0], signal.SIGKILL)
    assert eventually(lambda: not hosts.actors())


BESIDE_OTHER_JOBS = f"""
import numpy, ray, spmd_ascend
from host_runtime.cluster.driver import survey
from processes import eventually
from programs import kernels

@ray.remote(num_cpus=1)
class Job:
    def wait(self):
        pass

def start_job():
    job = Job.remote()
    ray.get(job.wait.remote())
    return job

def has_free_cpus(count):
    return eventually(lambda: ray.available_resources().get("CPU", 0) == count)

ray.init(address="{ADDRESS}", log_to_driver=False)
ops = kernels("__global__ void fill(int* x) {{ x[blockIdx.x] = 1; }}")
assert has_free_cpus(2)
with spmd_ascend.Runtime():
    assert has_free_cpus(0)
assert has_free_cpus(2)

jobs = [start_job()]
assert has_free_cpus(1)
with spmd_ascend.Runtime() as rt:
    ops.fill[8, 1](numpy.zeros(8, numpy.int32))
    assert rt.launches[-1]["blocks_per_node"] == [8]

jobs.append(start_job())
assert has_free_cpus(0)
survey.CPU_PATIENCE_S = 1
try:
    spmd_ascend.Runtime()
except Exception as error:
    print(error)
"""


def test_actors_reserve_their_cpus_and_keep_off_those_of_other_jobs(hosts):
    done = hosts.python(BESIDE_OTHER_JOBS)
    assert done.returncode == 0, done.stderr
    assert "warning[node-unused]: 10.77.0." in done.stderr and "none of its CPUs is free" in done.stderr
    assert "no CPU of the cluster came free" in done.stdout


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
    assert eventually(lambda: stored_objects() == 1)
    rt.aclrtFree(x)
    assert chain.run(rt) == 0 and chain.nodes_used(rt) == [0, 1]
    assert eventually(lambda: stored_objects() == 0)

    assert chain.run(rt, halfway=lambda: subprocess.run("ip link set port2 down".split(), check=True)) == 1
    subprocess.run("ip link set port2 up".split(), check=True)
    assert chain.run(rt) == 0 and chain.nodes_used(rt) == [0]
assert ray.get(ray.put(1)) == 1
"""


def test_a_program_that_has_joined_the_cluster_survives_a_cut(hosts):
    done = hosts.python(IN_A_RAY_PROGRAM)
    assert done.returncode == 0, done.stderr
    assert "warning[node-lost]: node 1 (10.77.0.3) was given up" in done.stderr


def test_each_node_with_another_build_is_left_out(hosts, tmp_path):
    shutil.copytree(ROOT / "workers", tmp_path / "workers")
    with (tmp_path / "workers/protocol.py").open("a") as file:
        file.write("ANOTHER = True\n")
    for _ in range(2):
        hosts.add(PYTHONPATH=os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])))
    done = hosts.run(0, *VECTOR_ADD, "--address", ADDRESS)
    assert (done.returncode, done.stdout) == (0, PASSED)
    for address in ("10.77.0.4", "10.77.0.5"):
        assert f"warning[node-unused]: {address} is left out: it has spmd-ascend" in done.stderr
