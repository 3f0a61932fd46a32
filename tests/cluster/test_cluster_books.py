"""What needs no Ray: the table of pages, a node's cache, what a run says, and which nodes are fit."""

import ctypes
import io
import random
import re
from types import SimpleNamespace

import numpy as np
import pytest

from host_runtime.cluster import progress
from host_runtime.cluster.driver.commits import LongChain, PageTable, Reader
from host_runtime.cluster.driver.home import is_too_slow
from host_runtime.cluster.ledger import Account, Ledger
from spmd_ascend.compiler.toolchain import native_libraries
from workers import compatibility
from workers.abi import GM_BASE, PAGE_BYTES
from workers.cluster import pieces
from workers.cluster.messages import Orders
from workers.cluster.page_cache import PageCache
from workers.cluster.page_history import PageHistory
from workers.cluster.pieces import Change
from workers.cluster.team_file import TeamFile
from workers.protocol import Seconds

SIZE = 24


@pytest.fixture
def files():
    made = [TeamFile() for _ in range(3)]
    yield made
    for file in made:
        file.close()


@pytest.mark.parametrize("seed", range(12))
def test_a_page_and_its_copies_match_a_plain_log_of_writes(seed, files):
    """The table forgets what is covered, and flattens. That must not show, whichever launches are undone later."""
    choose, table = random.Random(seed), PageTable()
    applier = pieces.Applier(ctypes.CDLL(str(native_libraries.engine())))
    log, running, nodes = [], [], [(Reader(), PageCache(file, applier, 4), file) for file in files]

    def page_of(chain):
        page = np.zeros(PAGE_BYTES, np.uint8)
        for piece in chain:
            applier.apply(page, piece, piece.bytes_in())
        return page

    for number in range(1, 200):
        page, action = table.pages.get(GM_BASE), choose.random()
        if action < 0.15:
            running.append(table.attempt(number, SimpleNamespace(is_spread=True)))
        elif action < 0.3 and running:
            attempt = running.pop(choose.randrange(len(running)))
            if choose.random() < 0.5:
                table.undo(attempt, "lost")
                log = [(writer, piece) for writer, piece in log if writer is not attempt]
            table.settle(attempt.id)
        elif action < 0.4 and page and (entries := page.needed()):
            flat = pieces.plain(0, page_of(entry.piece for entry in entries).tobytes())
            table.replace_chain(LongChain(GM_BASE, page, page.undoings, entries), flat, None)
        else:
            attempt, start = choose.choice([None, *running]), choose.randrange(SIZE)
            piece = pieces.plain(start, choose.randbytes(choose.randint(1, SIZE - start)))
            table.commit([(Change(GM_BASE, piece._replace(is_dense=choose.random() < 0.8)), None)], attempt)
            log.append((attempt, piece))

        reader, cache, file = choose.choice(nodes)
        dropped, outdated = cache.learn(Orders(reader.take_dropped(), reader.take_outdated(table.serial)))
        cache.drop(dropped)
        cache.outdate(outdated)
        if not cache.is_current(GM_BASE):
            cache.learn(Orders(chains={GM_BASE: table.chain_for(reader, GM_BASE, 0)}))
            cache.make_room([GM_BASE])
            cache.load(GM_BASE, [source.piece.bytes_in() for source in cache.lacking(GM_BASE)])
        assert bytes(file.bytes_at(GM_BASE, SIZE)) == bytes(page_of(piece for _, piece in log)[:SIZE])

    for attempt in running:
        table.settle(attempt.id)
    table.commit([(Change(GM_BASE, pieces.fill(0, PAGE_BYTES, bytes(8))), None)])
    assert len(table.pages[GM_BASE].entries) == 1


@pytest.mark.parametrize(
    ("reads_atomics", "offset", "is_undone"), [(True, 0, True), (False, 0, False), (True, 4, False)]
)
def test_a_launch_that_may_have_seen_undone_atomics_is_undone_too(reads_atomics, offset, is_undone):
    table = PageTable()
    first = table.attempt(1, SimpleNamespace(is_spread=True))
    second = table.attempt(2, SimpleNamespace(is_spread=not reads_atomics))
    for attempt, start in ((first, 0), (second, offset)):
        table.commit([(Change(GM_BASE, pieces.plain(start, b"1234"), (start, start + 4)), None)], attempt)
    table.undo(first, "it moves")
    assert bool(second.undo_cause) == is_undone and len(table.needed(GM_BASE)) == (0 if is_undone else 1)


@pytest.mark.parametrize(
    ("nodes", "atomics", "processor_s", "seconds", "moves"),
    [
        (2, 500, 3.2, Seconds(computing=3.4, atomics=0.8), False),  # a ticket for each long block
        (2, 5000, 0.1, Seconds(computing=0.7, atomics=1.3), True),  # one for each thread
        (100, 5000, 0.1, Seconds(computing=0.7, atomics=30), True),
        (100, 5000, 30, Seconds(computing=30, atomics=270), False),  # mostly waiting, and still 10 times one node
        (2, 16, 0.0, Seconds(atomics=0.1), False),  # too early to tell
        (2, 500, 3.2, Seconds(computing=30, atomics=1), False),  # a busy machine
    ],
)
def test_when_atomics_move_a_launch_to_one_node(nodes, atomics, processor_s, seconds, moves):
    attempt = SimpleNamespace(atomics_at_home=atomics, processor_s=processor_s, seconds=seconds)
    assert is_too_slow(attempt, [1] * nodes) == moves


def test_reading_ahead_stops_short_of_the_end_of_a_nodes_share():
    history, pages, blocks_per_page = PageHistory(), 200, 16
    ahead = []
    for index in range(pages):
        page = GM_BASE + index * PAGE_BYTES
        ahead.append(history.pages_ahead(page, index * blocks_per_page + 1, (pages - index) * blocks_per_page - 1))
        history.note_loaded([page])
    assert ahead[0] == 0 and min(ahead[2:100]) == 32
    assert max(index + count for index, count in enumerate(ahead)) < pages


@pytest.mark.parametrize(("passes", "thrashes"), [(2, False), (3, True)])
def test_two_passes_over_more_than_the_cache_holds_are_not_thrashing(passes, thrashes):
    history = PageHistory()
    for page in [*range(GM_BASE, GM_BASE + 50 * PAGE_BYTES, PAGE_BYTES)] * passes:
        history.note_loaded([page])
        history.note_evicted([page])
    assert history.thrashes == thrashes


def table_of(**figures):
    ledger = Ledger()
    ledger.add_launch(Account(launches=1, **figures))
    return ledger.lines()


def test_the_table_of_a_run():
    fetched = {"table of gather": 3 << 30, "\x1b[2J": 5 << 20} | {f"x{index}": 1 << 10 for index in range(5)}
    seconds = Seconds(computing=6, fetching=2, committing=1, atomics=0.5)
    assert table_of(total_s=5, available_s=10, seconds=seconds, fetched=fetched, written={"x0": 1 << 20}) == [
        "1 launch took 5.00 s, and the host's copies 0.00 s",
        "  time of all workers            seconds       share",
        "    computing                       6.00         60%",
        "    fetching                        2.00         20%",
        "    committing                      1.00         10%",
        "    waiting for atomics             0.50          5%",
        "    idle                            0.50          5%",
        "  allocation                     fetched     written",
        "    table of gather              3.0 GiB           -",
        "    \\x1b[2J                      5.0 MiB           -",
        "    x0                           1.0 KiB     1.0 MiB",
        "    x1                           1.0 KiB           -",
        "    x2                           1.0 KiB           -",
        "    2 others                     2.0 KiB           -",
    ]


@pytest.mark.parametrize(
    ("figures", "advice"),
    [
        ({"seconds": Seconds(computing=9)}, None),
        ({"seconds": Seconds(fetching=0.9), "total_s": 0.5, "available_s": 1}, None),
        ({"seconds": Seconds(computing=4), "on_one_node_s": 4}, "more nodes would not help"),
        ({"seconds": Seconds(committing=6), "written": {"z": 9}, "copied_bytes": 9}, "--no-copies"),
        ({"seconds": Seconds(committing=6), "written": {"z": 9}}, "one machine"),
        ({"seconds": Seconds(fetching=6)}, "one machine"),
    ],
)
def test_advice_needs_figures_that_support_it(figures, advice):
    helps = [line for line in table_of(**{"total_s": 5, "available_s": 10} | figures) if "help:" in line]
    assert [advice in line for line in helps] == ([True] if advice else [])


def test_only_a_slow_start_shows_progress(capsys, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    shown = progress.StartProgress()
    for now[0], stage in ((1, "joining"), (3, None), (4, None), (5, "starting 2 workers"), (16, None)):
        if stage:
            shown.enter(stage)
        shown.show_if_due()
    assert capsys.readouterr().err.splitlines() == [
        "spmd-ascend: joining, after 3 s",
        "spmd-ascend: starting 2 workers, after 5 s",
        "spmd-ascend: starting 2 workers, after 16 s",
    ]


def test_only_a_long_launch_shows_progress(capsys):
    shown = progress.Progress("add", 100)
    for done, seconds in ((1, 0.5), (40, 10.2), (50, 14), (90, 21)):
        if shown.is_due(seconds):
            shown.show(done, seconds, thrashes=False)
    shown.clear()
    assert capsys.readouterr().err.splitlines() == [
        "spmd-ascend: add: 40 of 100 blocks after 10 s",
        "spmd-ascend: add: 90 of 100 blocks after 21 s",
    ]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("columns", "label"), [(100, "add[b]: 40 of 100 blocks after 3 s"), (42, "add[b]…")])
def test_a_terminal_gets_one_line_that_fits_and_is_erased(monkeypatch, columns, label):
    terminal = Terminal()
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", str(columns))
    shown = progress.Progress("add[b]", 100)
    assert not shown.is_due(1) and shown.is_due(3)
    shown.show(40, 3, thrashes=False)
    drawn = terminal.getvalue()
    visible = re.sub(r"\x1b\[[\d;]*[a-zA-Z]", "", drawn)
    assert visible.startswith(f"spmd-ascend: {label} ") and len(visible) < columns and "\n" not in visible
    assert drawn.endswith("\x1b[1G")  # back to the first column
    shown.clear()
    assert terminal.getvalue() == drawn + "\x1b[0K"


def test_a_node_is_refused_for_what_it_lacks(monkeypatch):
    flags = frozenset(compatibility._TARGETS["x86-64-v3"].split())
    own = compatibility.facts()._replace(cpu_flags=flags | {"avx512f"})
    monkeypatch.setattr(compatibility, "facts", lambda: own)
    assert compatibility.mismatch(own._replace(cpu_flags=flags)) is None
    assert compatibility.mismatch(own._replace(cpu_flags=flags - {"avx2"})).endswith("its CPU lacks avx2")
    assert "its CPU is aarch64" in compatibility.mismatch(own._replace(machine="aarch64"))
    assert "it has spmd-ascend 9.9" in compatibility.mismatch(own._replace(version="9.9", code="other"))
