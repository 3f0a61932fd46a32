"""How `spmd-ascend test` shows its progress and its table."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from host_runtime.findings import count, visible
from spmd_ascend.cli.terminal import say
from spmd_ascend.reports.case_table import CaseTable

_MOST_PASSES_LISTED = 60
_MOST_REASON = 200
_WIDTH_OF_A_LOG = 1000
_STYLES = {"passed": "green", "failed": "bold red", "suspect": "yellow", "error": "red", "skipped": "dim"}


@contextlib.contextmanager
def progress_bar(noun: str, total: int) -> Iterator[Callable[[str], None]]:
    """Only on a terminal. It is told the name of each step as that begins."""
    step = progress.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True))
    columns = noun, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn(), step
    if not sys.stderr.isatty():
        yield lambda name: None
        return
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task, done = bar.add_task("", total=total), itertools.count()
        yield lambda name: bar.update(task, completed=next(done), description=visible(name))


def show(cases: CaseTable) -> None:
    """A long table leaves out the cases that have passed."""
    passes = cases.counts["passed"]
    rows = [row for row in cases.rows if row.verdict != "passed" or passes <= _MOST_PASSES_LISTED]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in ("case", "inputs", "verdict", "why"):
        table.add_column(title, overflow="fold", no_wrap=title == "verdict")
    for row in rows:
        reason = row.reason if len(row.reason) <= _MOST_REASON else f"{row.reason[:_MOST_REASON]}..."
        verdict = Text(row.verdict, _STYLES[row.verdict])
        table.add_row(Text(visible(row.name)), Text(visible(row.inputs)), verdict, Text(visible(reason)))
    console = Console(stderr=True, width=None if sys.stderr.isatty() else _WIDTH_OF_A_LOG)
    with console.capture() as capture:
        console.print(table)
    if rows:
        with contextlib.suppress(OSError):
            print("\n".join(line.rstrip() for line in capture.get().splitlines()), file=sys.stderr, flush=True)
    if len(rows) < len(cases.rows):
        say(f"spmd-ascend: the table leaves out {count(passes, 'case')} that passed, which --json and --html list")
