"""The files that --html, --sarif, --baseline and --write-baseline name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from host_runtime.findings import Severity
from spmd_ascend import outputs
from spmd_ascend.reports.gate import Gate

if TYPE_CHECKING:
    from spmd_ascend.reports.baseline import Run
    from spmd_ascend.reports.results import Results


@dataclass(frozen=True)
class ReportFiles:
    """`prefix` is what the options start with. Files that `are_shared` collect many runs, such as ctest's."""

    html: Path | None
    sarif: Path | None
    baseline: Path | None
    new_baseline: Path | None
    prefix: str = "--"
    are_shared: bool = False

    def outputs(self) -> dict[str, Path]:
        """By their options."""
        named = {"html": self.html, "sarif": self.sarif, "write-baseline": self.new_baseline}
        return {self.prefix + name: file for name, file in named.items() if file}

    def check(self, inputs: Sequence[Path]) -> None:
        """Raises OutputError unless the outputs can be written, and would replace nothing of the user's."""
        kept = [*inputs, *filter(None, [self.baseline])]
        if self.html:
            outputs.check_html_output(self.html, kept, f"{self.prefix}html")
        if self.sarif:
            outputs.check_json_output(self.sarif, kept, f"{self.prefix}sarif")
        if self.new_baseline:
            self._check_new_baseline(self.new_baseline, inputs)

    def _check_new_baseline(self, file: Path, inputs: Sequence[Path]) -> None:
        from spmd_ascend.reports.baseline import Baseline, BaselineError  # most runs need none

        option = f"{self.prefix}write-baseline"
        outputs.check_updatable(file, inputs, option)
        try:
            if file.exists():
                Baseline.read(file)
        except BaselineError as error:
            raise outputs.OutputError(f"{option} would replace {file}, but {error}") from None

    def gate(self, fail_on: Severity, strict: bool) -> Gate:
        """Raises ValueError if the baseline cannot be read."""
        if self.baseline is None:
            return Gate(fail_on, None, self.new_baseline is not None, strict)
        from spmd_ascend.reports.baseline import Baseline

        return Gate(fail_on, Baseline.read(self.baseline), self.new_baseline is not None, strict)

    def write_baseline(self, runs: Sequence[Run]) -> None:
        from spmd_ascend.reports.baseline import Baseline

        if file := self.new_baseline:
            option = f"{self.prefix}write-baseline"
            outputs.update(file, lambda earlier: Baseline.parse(file, earlier).text_after(runs), option)

    def write_sarif(self, results: Results) -> None:
        from spmd_ascend.reports import sarif

        if self.sarif and self.are_shared and outputs.can_be_updated(self.sarif):
            outputs.update(self.sarif, lambda earlier: sarif.text_of(results, earlier), f"{self.prefix}sarif")
        elif self.sarif:
            outputs.write(self.sarif, sarif.text_of(results), f"{self.prefix}sarif")

    def write_page(self, results: Results) -> None:
        if self.html is None:
            return
        from spmd_ascend.reports.page import shared_page, whole_page  # their libraries are slow to import

        if self.are_shared and outputs.can_be_updated(self.html):
            outputs.update(self.html, lambda earlier: shared_page.with_run(results, earlier), f"{self.prefix}html")
        else:
            outputs.write(self.html, whole_page.text_of(results), f"{self.prefix}html")
