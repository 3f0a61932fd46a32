"""Who runs which blocks depends on how fast the workers are, so it is tested on a clock that the test keeps."""

import heapq
import random
from collections import defaultdict
from types import SimpleNamespace

import pytest

from host_runtime.cluster import placement
from host_runtime.cluster.placement import ClusterShares
from host_runtime.launches.shares import IndependentShares

CORES, SLICE_S = 64, 0.25


@pytest.fixture
def play(monkeypatch):
    """Runs a launch on workers that take those seconds for a block. Returns the blocks that each ran, and the time."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(placement, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def run(shares, paces):
        began, answers, ran = clock.now, [], defaultdict(list)
        shares.grant(shares.wanted(), range(len(paces)))
        while True:
            for worker, share in enumerate(shares.per_worker):
                if not share.busy and shares.claim(worker, lambda other: shares.per_worker[other].busy):
                    share.busy, share.served_at = True, clock.now
                    blocks = share.unstarted[: max(int(SLICE_S / paces[worker]), 1)]
                    heapq.heappush(answers, (clock.now + len(blocks) * paces[worker], worker, blocks))
            if not answers:
                assert not shares.unstarted()
                return [ran[worker] for worker in range(len(paces))], clock.now - began
            clock.now, worker, blocks = heapq.heappop(answers)
            ran[worker] += blocks
            shares.per_worker[worker].busy = False
            shares.record(worker, SimpleNamespace(started=len(blocks), unfinished=0, may_draw=False, polling=False))

    return run


def on_one_machine(blocks, workers):
    return IndependentShares(blocks, CORES, workers, may_take_all=True)


def on_a_cluster(blocks, workers, layout=None, data_bytes=0):
    return ClusterShares(blocks, CORES, workers, layout, data_bytes, may_take_all=True)


anywhere = pytest.mark.parametrize("share_out", [on_one_machine, on_a_cluster])


@anywhere
def test_equal_workers_get_equal_ranges(play, share_out):
    ran, _ = play(share_out(16, 3), [0.001] * 3)
    assert ran == [list(range(6)), list(range(6, 11)), list(range(11, 16))]


@anywhere
def test_a_worker_ten_times_slower_runs_about_a_tenth_as_many(play, share_out):
    ran, seconds = play(share_out(1100, 2), [0.1, 0.01])
    assert len(ran[0]) == pytest.approx(100, rel=0.1) and seconds == pytest.approx(10, rel=0.1)


def test_blocks_stay_if_their_data_would_take_longer_to_move(play):
    paces = [0.012, 0.01]
    light, _ = play(on_a_cluster(1000, 2), paces)
    heavy, _ = play(on_a_cluster(1000, 2, data_bytes=10 << 30), paces)
    assert len(light[0]) < 500 and len(heavy[0]) == 500


def test_the_next_launch_runs_where_the_last_left_its_data(play):
    first = on_a_cluster(900, 3)
    before, _ = play(first, [0.01, 0.1, 0.01])
    after, _ = play(on_a_cluster(1800, 3, first.layout()), [1e-6] * 3)
    assert len(before[1]) < 100
    for old_blocks, new_blocks in zip(before, after, strict=True):
        assert sorted(new_blocks) == sorted(2 * block + half for block in old_blocks for half in (0, 1))


@anywhere
def test_each_block_runs_once_whatever_the_workers_speeds(play, share_out):
    choose = random.Random(1)
    for _ in range(200):
        blocks, paces = choose.randint(1, 400), [10 ** choose.uniform(-4, 0) for _ in range(choose.randint(1, 6))]
        ran, _ = play(share_out(blocks, len(paces)), paces)
        assert sorted(block for of_worker in ran for block in of_worker) == list(range(blocks))
