"""The parts of a cluster that need no Ray: the table of pages, progress, and which nodes are fit."""

import ctypes
import io
import random
import re
from types import SimpleNamespace

import pytest

from host_runtime.cluster import progress
from host_runtime.cluster.driver.caches import Cache
from host_runtime.cluster.driver.commits import PageTable
from host_runtime.cluster.driver.pages import WHOLE_PAGE, Piece
from spmd_ascend.compiler.toolchain import native_libraries
from workers import compatibility, pieces
from workers.abi import GM_BASE, PAGE_BYTES

SIZE = 24


@pytest.mark.parametrize("seed", range(12))
def test_a_page_and_its_copies_match_a_plain_log_of_writes(seed):
    """The table forgets what is covered, and flattens. That must not show, whichever launches are undone later."""
    choose, table, applier = (
        random.Random(seed),
        PageTable(),
        pieces.Applier(ctypes.CDLL(str(native_libraries.engine()))),
    )
    log, running, copies = [], [], {Cache(): [] for _ in range(3)}

    def bytes_of(chain):
        return bytes(applier.page_of(chain)[:SIZE])

    for number in range(1, 200):
        page, action = table.pages.get(GM_BASE), choose.random()
        if action < 0.15:
            running.append(table.attempt(number, SimpleNamespace(defers_atomics=True)))
        elif action < 0.3 and running:
            attempt = running.pop(choose.randrange(len(running)))
            if choose.random() < 0.5:
                table.undo(attempt, "lost")
                log = [(writer, data) for writer, data in log if writer is not attempt]
            table.settle(attempt.id)
        elif action < 0.4 and page and (entries := page.needed()):
            data = pieces.run(0, applier.page_of(entry.piece.data for entry in entries))
            table.add_flattened(GM_BASE, page, page.undoings, entries, Piece(PAGE_BYTES, WHOLE_PAGE, True, data))
        else:
            attempt, start = choose.choice([None, *running]), choose.randrange(SIZE)
            end = choose.randint(start + 1, SIZE)
            data = pieces.run(start, choose.randbytes(end - start))
            change = pieces.Change(GM_BASE, len(data), (start, end))
            table.commit([(change, Piece(len(data), (start, end), choose.random() < 0.8, data))], attempt)
            log.append((attempt, data))
        cache = choose.choice(list(copies))
        supply, _ = table.supply(cache, GM_BASE, 0)
        copies[cache] = ([] if supply.from_zeros else copies[cache]) + supply.sources
        copies[cache] = [pieces.run(0, bytes_of(copies[cache]))]
        assert bytes_of(copies[cache]) == bytes_of(data for _, data in log)

    for attempt in running:
        table.settle(attempt.id)
    table.commit([(pieces.Change(GM_BASE, 16, WHOLE_PAGE), Piece(16, WHOLE_PAGE, True, b""))])
    assert len(list(table.pieces())) == 1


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
