"""The stubs for editors: they have every name with a docstring, and mypy takes correct kernels and no misspelt ones."""

import ast
import re
import subprocess
import sys

import pytest
from programs import ROOT

from spmd_ascend import lang
from spmd_ascend.lang import api_names

CORRECT = """
import numpy as np

from spmd_ascend import lang as ac

TILE = 256
ZEROING = ac.Reg.MaskMergeMode.ZEROING
TO_HALF = ac.Reg.CastTrait(ac.Reg.RegLayout.ZERO, ac.Reg.SatMode.SAT, ZEROING, ac.RoundMode.CAST_RINT)


@ac.aicore
def next_tile(pipe: ac.TPipe, queue: ac.TQue, other: ac.TQueBind) -> ac.LocalTensor[np.float16]:
    pipe.InitBuffer(queue, 2, TILE * 2)
    both = queue.AllocTensor[np.float16]()
    both[0] = both[1] + both.GetValue(2)
    return both[TILE:]


@ac.simd_callee
def narrow(wide: ac.Reg.RegTensor[np.float32], mask: ac.MicroAPI.MaskReg, mode: ac.Reg.RoundMode) -> None:
    halves = ac.Reg.RegTensor[ac.half]()
    ac.MicroAPI.Cast[np.float16, np.float32, TO_HALF](halves, wide, mask)


@ac.simd_vf
def registers(at: ac.ubuf[np.float32]) -> None:
    pair = ac.Reg.RegTensor[np.int64, ac.Reg.RegTraitNumTwo]()
    ac.Reg.Duplicate(pair, 0)
    narrow(ac.vector_float(), ac.asc_create_mask_b32(ac.PAT_ALL), ac.RoundMode.CAST_RINT)


@ac.simt_callee
def wait_for(group: ac.cooperative_groups.thread_group) -> None:
    group.sync()


@ac.simt_vf
def threads(out: ac.gm[np.float32], first: np.uint32, scale: np.float32) -> None:
    at = first + ac.threadIdx.x * np.uint32(2)
    total = ac.expf(scale * out[ac.threadIdx.x]) * ac.ASCRT_PI_F
    total += 1
    pair = ac.make_half2(total, 0)
    pair = -(pair * pair + ac.half2(1, 2))
    out[at] = ac.__half2float(pair.x) + ac.Simt.Exp(total) + ac.float2(1, 2).y
    wait_for(ac.cooperative_groups.this_thread_block())
    wait_for(ac.cooperative_groups.tiled_partition[8](ac.cooperative_groups.this_thread_block()))


@ac.vector_kernel
def kernel(out: ac.gm[np.float32]) -> None:
    pipe, queue = ac.TPipe(), ac.TQue[ac.TPosition.VECIN, 1]()
    tile = next_tile(pipe, queue, queue)
    rows = ac.GlobalTensor[np.float32]()
    rows.SetGlobalBuffer(out + ac.GetBlockIdx() * TILE)
    params = ac.DataCopyExtParams(1, TILE * 4, 0, 0, 0)
    params.blockCount = 2
    ac.DataCopyPad(rows[ac.GetBlockIdx() :], tile.ReinterpretCast[np.float32](), params)
    ac.SetFlag[ac.HardEvent.V_MTE3](ac.GetTPipePtr().FetchEventID(ac.HardEvent.V_MTE3))
    ac.Mutex.Lock[ac.PIPE_V](ac.AllocMutexID())
    ac.asc_vf_call[threads](ac.dim3(8), out, 0, ac.NumericLimits[np.float32].Max())
    ac.assert_(ac.IsSameType[np.float16, ac.half].value and ac.Std.max(1, 2) > ac.int4b_t(1))
    scratch = ac.TBuf[ac.TPosition.VECCALC]().Get[ac.bfloat16_t]()
    ac.ReduceSum[np.float32, ac.Pattern.Reduce.AR](scratch, ac.LocalMemAllocator[ac.Hardware.UB]().Alloc[np.float32](8))
    trait = ac.TensorTrait[np.float32, ac.TPosition.VECIN, ac.Layout]()
    ac.printf("%d", trait.GetLayout())
"""

MISSPELT = [
    "ac.DataCpy",
    "ac.Reg.LoadAligned",
    "ac.MicroAPI.LoadAligned",
    "ac.TPosition.VECINN",
    "ac.threadIdx.w",
    "ac.TQue[ac.TPosition.VECIN, 1]().Enqueue",
    "ac.TQue[ac.TPosition.VECIN, 1]().AllocTensor[np.float16]().GetSise",
    "ac.GlobalTensor[np.float32]()[8:].SetBuffer",
    "ac.DataCopyExtParams().blockLength",
    "ac.LocalTensor[np.float32]().operand",
    "ac.Mmad",
]


def declared_in(scope):
    """Each name with its node and its docstring. That of a variable is the string after it."""
    for node, following in zip(scope.body, [*scope.body[1:], None], strict=True):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node, ast.get_docstring(node)
        elif isinstance(node, ast.AnnAssign):
            yield node.target.id, node, following.value.value


@pytest.fixture(scope="module")
def stub():
    return ast.parse((ROOT / "spmd_ascend/lang/__init__.pyi").read_text())


def test_the_stub_has_the_names_of_the_module(stub):
    imports = [alias for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names]
    exported = [alias.name for alias in imports if alias.asname == alias.name]
    assert sorted([*exported, *(name for name, _, _ in declared_in(stub))]) == sorted(dir(lang))
    (registers,) = (node for name, node, _ in declared_in(stub) if name == "Reg")
    assert [name for name, _, _ in declared_in(registers)] == api_names.names_in(("Reg",))


def test_every_name_has_a_docstring_with_nothing_internal(stub):
    for scope in ast.walk(stub):
        if isinstance(scope, ast.Module | ast.ClassDef):
            for name, _, docstring in declared_in(scope):
                assert "`" in docstring and not re.search("spmd|SPMD|std::", docstring), name


def test_a_docstring_has_the_family_and_the_forms(stub):
    docstrings = {name: docstring for name, _, docstring in declared_in(stub)}
    assert docstrings["SetFlag"] == "Synchronisation (basic API): `void SetFlag<HardEvent event>(int32_t id)`"
    assert docstrings["ldexpf"] == "`float` maths (SIMT API): `float ldexpf(float x, int exponent)`"
    assert "\nvoid DataCopy<T>(LocalTensor<T> to, GlobalTensor<T> from, uint32_t count)\n" in docstrings["DataCopy"]
    assert "\n// dst0 gets the low half of each product, and dst1 the high.\n" in docstrings["Mull"]


@pytest.mark.full
def test_mypy_takes_correct_kernels_and_no_misspelt_name(tmp_path):
    examples = [file for file in ROOT.glob("examples/*.py") if "import lang" in file.read_text()]
    (tmp_path / "correct.py").write_text(CORRECT)
    imports = ["import numpy as np", "from spmd_ascend import lang as ac"]
    (tmp_path / "misspelt.py").write_text("\n".join([*imports, *MISSPELT]))
    files = [*examples, tmp_path / "correct.py", tmp_path / "misspelt.py"]
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", tmp_path / "cache", *files]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = re.findall(r"(\w+\.pyi?):(\d+): error: .*\[(.*)\]", printed)
    assert errors == [("misspelt.py", str(line), "attr-defined") for line in range(3, 3 + len(MISSPELT))], printed
