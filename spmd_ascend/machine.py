"""The workers and the memory that a run needs, for the command line and for Runtime alike."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import BinaryIO, NamedTuple

from host_runtime import limits
from host_runtime.background import Background
from host_runtime.cluster.ledger import Ledger
from host_runtime.cluster.memory import ClusterMemory
from host_runtime.cluster.options import AUTO, ClusterOptions, check_nodes, parse_cache, split_address
from host_runtime.cluster.pool import ClusterPool, has_joined_cluster
from host_runtime.cluster.progress import say
from host_runtime.device import Device
from host_runtime.gm.memory import Memory
from host_runtime.pools.debugger import DebuggedPool
from host_runtime.pools.pool import BACKENDS, OneWorker, WorkerPool
from host_runtime.scheduling.seeded import MAX_SEED
from spmd_ascend.compiler.toolchain import clang, native_libraries
from workers.protocol import Setup

_OWN_DESCRIPTORS, _RAY_DESCRIPTORS, _WORKER_DESCRIPTORS = 24, 96, 20


def check_seed(seed: int | None) -> int | None:
    if seed is not None and (isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED):
        raise ValueError(f"seed is {seed!r}, and must be a whole number from 0 to {MAX_SEED}")
    return None if seed is None else int(seed)


@functools.cache
def _say_ray_address_is_unused() -> None:
    say("RAY_ADDRESS is set, and was not used: to run on that cluster, give `auto` as the address")


class Placement(NamedTuple):
    """Where the user has asked to run. None stands for a setting that was not given."""

    backend: str | None = None
    workers: int | None = None
    address: str | None = None
    nodes: int | None = None
    node_cache: int | str | None = None
    copies: bool = True

    def over(self, other: Placement) -> Placement:
        """These settings, and of the other's all that fit with them."""
        if self.backend == "local":
            other = Placement(workers=other.workers)
        elif self.address or self.nodes:
            other = other._replace(backend=None, address=None, nodes=None)
        defaults = Placement()
        return other._replace(
            **{name: value for name, value in self._asdict().items() if value != getattr(defaults, name)}
        )


@dataclass(frozen=True)
class Deployment:
    """Where to run. `workers` is for each node, and is None only on a cluster whose nodes decide.

    With `gdb_input`, one local worker runs under gdb, which reads from that descriptor.
    """

    backend: str
    workers: int | None
    cluster: ClusterOptions | None
    gdb_input: int | None = None

    @property
    def descriptors(self) -> int:
        """The most that one process of the run opens, if each worker runs a seed of its own."""
        nodes = self.cluster.nodes if self.cluster else None
        workers = (self.workers or 1) * (nodes or 1)
        return (_RAY_DESCRIPTORS if self.backend == "ray" else _OWN_DESCRIPTORS) + _WORKER_DESCRIPTORS * workers

    @classmethod
    def choose(cls, device: Device, placement: Placement, at_most: int | None = None) -> Deployment:
        """Checks the user's settings, and fills in the defaults. `at_most` is how many workers the run can use."""
        backend, workers, address, nodes, node_cache, copies = placement
        backend = "ray" if backend is None else backend
        if backend not in BACKENDS:
            raise ValueError(f"backend is {backend!r}, and must be {' or '.join(map(repr, BACKENDS))}")
        if workers is not None and (
            isinstance(workers, bool) or not isinstance(workers, int) or not 1 <= workers <= device.cores
        ):
            raise ValueError(f"workers is {workers!r}, and must be 1 to {device.cores}, the cores of {device.name}")
        if address not in (None, AUTO):
            split_address(str(address))
        if check_nodes(nodes) and address:
            raise ValueError("nodes starts a cluster and address joins one: give only one of them")
        if (nodes or address) and backend != "ray":
            raise ValueError(f"a cluster needs the backend 'ray', and backend is {backend!r}")
        on_cluster = bool(nodes or address) or (backend == "ray" and has_joined_cluster())
        if not on_cluster and (node_cache is not None or not copies):
            raise ValueError("the node cache and copies are settings of a cluster: give nodes or address too")
        if backend == "ray" and not address and not has_joined_cluster() and os.environ.get("RAY_ADDRESS"):
            _say_ray_address_is_unused()
        if workers is None and (nodes or not on_cluster):
            workers = min(max(limits.cpu_count() // (nodes or 1), 1), device.cores)
        if at_most and workers:
            workers = min(workers, at_most)
        elif at_most == 1:
            workers = 1
        cluster = ClusterOptions(address, nodes, workers, parse_cache(node_cache), copies) if on_cluster else None
        return cls(backend, workers, cluster)

    @classmethod
    def under_gdb(cls, gdb_input: int) -> Deployment:
        return cls("local", 1, None, gdb_input)


class Machine:
    """The workers and the engine that they load. They start in the background, while the caller compiles.

    `on_demand` is for a run that may never need them. Then they start when they are first given memory.
    """

    def __init__(self, device: Device, deployment: Deployment, on_demand: bool = False) -> None:
        self._device, self._deployment, self._ledger = device, deployment, Ledger()
        self._resources, self._running = contextlib.ExitStack(), contextlib.ExitStack()
        self._lock = threading.Lock()
        self._pool = None if on_demand else self._start()

    def _start(self) -> WorkerPool:
        deployment = self._deployment
        limits.fill_standard_descriptors()
        limits.require_descriptors(deployment.descriptors)
        clang.find()
        with contextlib.ExitStack() as stack:
            self._engine = stack.enter_context(Background()).submit(native_libraries.engine)
            pool: WorkerPool
            if deployment.cluster:
                pool = ClusterPool(deployment.cluster, self._device.cores)
            elif deployment.gdb_input is not None:
                pool = DebuggedPool(deployment.gdb_input)
            else:
                pool = BACKENDS[deployment.backend](deployment.workers or 1)
            stack.enter_context(self._running).callback(pool.close)
            self._resources.push(stack.pop_all())
        return pool

    def _ready_pool(self) -> WorkerPool:
        """On a cluster, this waits until the workers have started."""
        with self._lock:
            pool = self._pool = self._pool or self._start()
            if isinstance(pool, ClusterPool) and not pool.links:
                pool.start(os.fsencode(self._engine.result()))
            return pool

    @property
    def process_ids(self) -> list[int]:
        return self._pool.process_ids if self._pool else []

    def count_workers(self) -> int:
        """Only a cluster that is joined has to be asked, so no other machine starts for this."""
        cluster, workers = self._deployment.cluster, self._deployment.workers
        if self._pool is None and workers and (cluster is None or cluster.nodes):
            return workers * (cluster.nodes or 1) if cluster else workers
        return self._ready_pool().worker_count

    def open(self, seeded: bool) -> tuple[Memory, WorkerPool]:
        """For one run. A seeded run has one worker, so that nothing depends on their timing."""
        opened = self._resources.enter_context(self.one_worker(0) if seeded else self.all_workers())
        self._resources.push(self._running)  # kernels must not outlive their memory
        return opened

    def all_workers(self) -> contextlib.AbstractContextManager[tuple[Memory, WorkerPool]]:
        """Resets the workers, and gives them a new, empty GM."""
        return self._connected(self._ready_pool())

    def one_worker(self, index: int) -> contextlib.AbstractContextManager[tuple[Memory, WorkerPool]]:
        """Resets that one worker, and gives it a new, empty GM of its own."""
        return self._connected(OneWorker(self._ready_pool(), index))

    @contextlib.contextmanager
    def _connected(self, pool: WorkerPool) -> Iterator[tuple[Memory, WorkerPool]]:
        own = self._pool
        if isinstance(own, ClusterPool):
            memory: Memory = ClusterMemory(self._device, own, self._ledger, uses_whole_nodes=pool is own)
        else:
            memory = Memory(self._device)
            memory.defers_poison = not isinstance(own, DebuggedPool)  # gdb would stop at each first touch
        with contextlib.closing(memory), self._open_engine() as engine:
            pool.connect(Setup(f"/proc/{os.getpid()}/fd/{engine.fileno()}".encode(), memory.path))
            yield memory, pool

    def _open_engine(self) -> BinaryIO:
        """The cache may be deleted at any time, and a worker that replaces a lost one must still find the engine."""
        built = self._engine.result()
        return (built if built.exists() else native_libraries.engine()).open("rb")

    def close(self) -> None:
        self._resources.close()
        self._ledger.print_once()
