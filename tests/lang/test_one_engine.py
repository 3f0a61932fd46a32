"""A kernel in Python runs under every tool, and each names its Python lines and names."""

import ast
import linecache
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from programs import COMMAND

import spmd_ascend
from spmd_ascend import lang as ac

full = pytest.mark.full

SCRIPT = """\
import numpy as np
import spmd_ascend
from spmd_ascend import lang as ac

@ac.simt_kernel
def scale(x: ac.gm[np.int32], factor: np.int32):
    product = factor * np.int32(ac.threadIdx.x)
    ac.asc_syncthreads()
    x[ac.blockIdx.x * 8 + ac.threadIdx.x] = product

with spmd_ascend.Runtime(backend="local", workers=1):
    scale[4, 8](x := np.zeros(32, np.int32), 3)
print(x.sum())
"""


def failure(launch, **options):
    """The first finding, and the lines that it cites in this file, without the launch's own."""
    with spmd_ascend.Runtime(backend="local", workers=1, **options), pytest.raises(spmd_ascend.AclError) as raised:
        launch()
    finding = raised.value.findings[0]
    assert {location.file for location in finding.locations} == {__file__}
    lines = [linecache.getline(*location).strip() for location in finding.locations]
    return finding, [line.removesuffix("  # HERE") for line in lines if line.endswith("# HERE")]


def test_a_race_names_the_python_lines_and_names():
    @ac.aicore
    def bump(counts):
        counts[1] += 1  # HERE

    @ac.simt_kernel
    def index(new: ac.gm[np.int32]):
        bump(new)  # HERE

    finding, cited = failure(lambda: index[2, 1](np.zeros(2, np.int32)), check=True)
    assert finding.kind == "gm-race" and "new[1]" in finding.message and "argument 1 of index," in str(finding)
    assert cited == ["counts[1] += 1", "bump(new)"]


@full
def test_an_array_in_ub_has_its_python_name_and_a_long_statement_its_own_line():
    @ac.simt_kernel
    def reading(out: ac.gm[np.int32]):
        register = ac.ubuf_array(np.int32, 8)  # HERE
        register[ac.threadIdx.x] = 1
        ac.asc_syncthreads()
        out[ac.threadIdx.x] = (  # fmt: skip
            register[ac.threadIdx.x]
            + register[ac.threadIdx.x + 1]  # HERE
            + register[0]
        )

    finding, cited = failure(lambda: reading[1, 8](np.zeros(8, np.int32)), check=True)
    assert finding.kind == "out-of-bounds" and "register[8]" in finding.message
    assert cited[0] == "+ register[ac.threadIdx.x + 1]"


@full
def test_buffers_have_their_python_names():
    @ac.vector_kernel
    def unsynchronised(x: ac.gm[np.float32]):
        ub, rows = ac.LocalMemAllocator[ac.Hardware.UB](), ac.GlobalTensor[np.float32]()
        staged = ub.Alloc[np.float32](8)
        rows.SetGlobalBuffer(x, 8)
        ac.DataCopy(staged, rows, 8)  # HERE
        ac.Abs(staged, staged, 8)  # HERE

    finding, cited = failure(lambda: unsynchronised[1](np.zeros(8, np.float32)), check=True)
    assert finding.kind == "pipe-race" and "staged" in finding.message and len(cited) == 2


@full
def test_a_variable_that_was_never_assigned_is_found():
    @ac.simt_kernel
    def choosing(x: ac.gm[np.int32]):
        if x[0] > 0:
            class_ = x[0]
        x[1] = class_  # HERE

    finding, cited = failure(lambda: choosing[1, 1](np.zeros(2, np.int32)), check=True)
    assert finding.kind == "uninitialized" and "class_" in str(finding) and cited == ["x[1] = class_"]


@ac.vector_kernel
def faulty(x: ac.gm[np.int32], case: int):
    zero = x[0]
    local = np.zeros(2, np.int32)
    assert case != 0, "it is 100% wrong"  # HERE
    assert case != 1, f"zero is {zero}"  # HERE
    if case == 2:
        x[1] = case // zero  # HERE
    if case == 3:
        x[1] = local[case]  # HERE
    for _ in range(0, 5, zero):  # HERE
        x[1] = 1


@full
@pytest.mark.parametrize(
    ("case", "message", "line"),
    [
        (0, "assertion failed: case != 0: it is 100% wrong", "assert case != 0"),
        (1, "assertion failed: case != 1", "assert case != 1"),
        (2, "integer division by zero", "x[1] = case // zero"),
        (3, "index < length", "x[1] = local[case]"),
        (4, "step != 0", "for _ in range"),
    ],
)
def test_what_python_would_raise_is_a_fault_at_its_line(case, message, line, capfd):
    finding, cited = failure(lambda: faulty[1](np.zeros(2, np.int32), case))
    assert message in finding.message and cited[0].startswith(line)
    assert capfd.readouterr().out == ("zero is 0\n" if case == 1 else "")


@full
def test_a_volatile_flag_hands_data_over(checked_rt):
    @ac.simt_kernel
    def handing(data: ac.gm[np.int32], flag: ac.gm[np.int32]):
        if ac.blockIdx.x == 1:
            data[0] = 7
            ac.asc_threadfence()
            ac.volatile(flag)[0] = 1
        else:
            while not ac.volatile(flag)[0]:
                pass
            data[1] = data[0]

    handing[2, 1](data := np.zeros(2, np.int32), np.zeros(1, np.int32))
    assert data.tolist() == [7, 7]


@ac.simt_kernel
def count(total: ac.gm[np.int32]):
    total[0] += max(total[1] // 2, 1)


@full
def test_seeds_strike_its_race():
    def total(rt):
        count[8, 1](value := np.zeros(2, np.int32))
        return int(value[0])

    outcomes = spmd_ascend.stress(total, 8, backend="local", workers=2)
    assert any(outcome.result < 8 for outcome in outcomes)
    races = [finding for outcome in outcomes for finding in outcome.findings if finding.kind == "gm-race"]
    assert "total[0] += max(total[1] // 2, 1)" in str(races[0])


@full
def test_the_profile_has_its_lines():
    with spmd_ascend.Runtime(backend="local", profile=True) as rt:
        count[1, 1](np.zeros(2, np.int32))
    lines = {(figures.file, figures.line) for figures in rt.profile["count"].lines}
    assert lines == {(__file__, count.__wrapped__.__code__.co_firstlineno + 2)}


@full
@pytest.mark.parametrize("name", ["<cell 3>", "/no/such/folder/1234.py"])
def test_a_notebooks_cell_is_quoted(name, monkeypatch):
    """IPython leaves the text of a cell in linecache, under a name of one of these forms."""
    cell = SCRIPT.replace("ac.blockIdx.x * 8 + ", "").replace("workers=1", "workers=1, check=True")
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(keepends=True), name))
    with pytest.raises(spmd_ascend.AclError, match=r"(?s):9 \| x\[ac.threadIdx.x\] = product.*:12 \| scale"):
        exec(compile(ast.parse(cell), name, "exec"), {"__name__": "__main__"})


@full
@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_gdb_stops_at_a_python_line(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    commands = "tbreak script.py:9 if blockIdx.x == 2 && threadIdx.x == 5\ncontinue\nprint product\ncontinue\n"
    words = [*COMMAND, "run", "script.py", "--gdb"]
    done = subprocess.run(words, cwd=tmp_path, input=commands, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "336\n")
    assert "$1 = 15" in done.stderr and "x[ac.blockIdx.x * 8 + ac.threadIdx.x] = product" in done.stderr


@full
def test_a_second_run_compiles_nothing(tmp_path):
    """It only has the preprocessor read the text, as for any source."""
    audit = "import sys\nsys.addaudithook(lambda event, about: event == 'subprocess.Popen' and print(*about[1]))\n"
    folder = tmp_path / 'a "b" \\ 数'
    folder.mkdir()
    (script := Path(folder, "script.py")).write_text(audit + SCRIPT)

    def compilations():
        done = subprocess.run([sys.executable, script], env=os.environ, capture_output=True, text=True, check=True)
        assert done.stdout.endswith("336\n")
        return [line for line in done.stdout.splitlines() if " clang " in line and " -E " not in line]

    assert compilations()
    assert compilations() == []
