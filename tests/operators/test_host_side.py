"""What a host side is given, what it can set, and how its mistakes are reported."""

import dataclasses
import os
import shutil
import signal
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from host_runtime.errors import CallError
from host_runtime.findings import source_line
from spmd_ascend import device_profiles
from spmd_ascend.compiler.toolchain import cache
from spmd_ascend.operators.calls import Call, Refused, Tensor, Tiling
from spmd_ascend.operators.definition import Attribute, Presence
from spmd_ascend.operators.element_types import BY_NAME
from spmd_ascend.operators.host_side import connection
from spmd_ascend.operators.host_side.process import HostSide
from spmd_ascend.operators.project import Project

FOLDER = Path(__file__).parent / "host_sides"
FILES = (FOLDER / "Neighbour/neighbour.cpp", *sorted(FOLDER.glob("Probe/op_host/*.cpp")))
PROBE = Project(FOLDER / "Probe", FILES, (), (), ())
FLOAT, HALF, INT8, INT32, INT64 = (BY_NAME[name] for name in ("float32", "float16", "int8", "int32", "int64"))

ECHO = Call(
    inputs=((), (Tensor((2, 3), FLOAT), Tensor((5,), FLOAT)), (Tensor((2,), INT32, 0, struct.pack("2i", 1, 42)),)),
    outputs=((Tensor((2, 3), FLOAT),), (Tensor((), HALF),) * 3),
    attributes=(True, -(2**40), 0.25, "naïve", (False, True), (), (1.0, 1e99), ((), (6,))),
)


@pytest.fixture(scope="module")
def probe():
    host_side = HostSide(PROBE, device_profiles.load("ascend910b"))
    yield host_side
    host_side.close()


def misbehave(host_side, how, length=4):
    tensors = ((Tensor((length,), FLOAT),),)
    return host_side.tile("Misbehave", Call(tensors, tensors, (how,)))


def key_of(host_side, *arguments):
    return host_side.tile("Keyed", Call((), (), (arguments,))).key


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_the_definition_has_all_combinations_of_its_lists(probe):
    assert [definition.name for definition in probe.definitions] == ["Echo", "Misbehave", "Keyed", "Neighbour"]
    echo = probe.definitions[0]
    first, many, axes, same, rest = echo.parameters
    assert first.types == many.types == same.types == (FLOAT, FLOAT, INT8, INT8)
    assert (axes.types, rest.types) == ((INT32, INT64, INT32, INT64), (HALF,) * 4)
    assert (first.formats, axes.formats) == ((2,) * 4, (0,) * 4)
    assert [given.presence for given in echo.inputs] == [Presence.OPTIONAL, Presence.DYNAMIC, Presence.REQUIRED]
    assert [given.is_value_dependent for given in echo.inputs] == [True, False, True]
    assert [given.is_array_in_aclnn for given in echo.inputs] == [False, False, True]
    assert (same.shape_follows, same.shape_is_computed, rest.shape_is_computed) == ("first", False, True)
    assert same.initial_values == (b"\3" * 4, b"\3" * 4, b"\3", b"\3")
    assert rest.initial_values == (np.float16(1.5).tobytes(),) * 4
    assert source_line(echo.location) == b"OP_ADD(Echo);"
    assert echo.attributes == (
        Attribute("flag", "bool", False),
        Attribute("count", "int", None),
        Attribute("scale", "float", 0.1),
        Attribute("text", "string", "mean"),
        Attribute("flags", "list_bool", (True, False)),
        Attribute("counts", "list_int", (-1,)),
        Attribute("scales", "list_float", (0.3,)),
        Attribute("rows", "list_list_int", ((1,), (2, 3))),
    )


def test_a_chip_has_its_own_config(probe):
    assert (probe.definitions[0].settings, probe.definitions[2].settings) == ({}, {"from": "elsewhere"})
    echo = HostSide(PROBE, device_profiles.load("ascend950")).definitions[0]
    assert (echo.chips, echo.settings) == (("ascend910_93", "ascend910_95"), {"opFile.value": "echo_apt"})
    assert echo.inputs[0].presence is Presence.OPTIONAL
    assert echo.outputs[0].types == (BY_NAME["bfloat16"],) * 2


def test_the_users_files_are_listed_and_ours_are_not(probe):
    assert sorted(probe.user_files) == sorted(map(str, [*FILES, FOLDER / "Probe/op_host/probe_tiling.h"]))


def test_tiling_sees_the_call_and_the_chip_and_parses_once(probe):
    text = "sizes 6 -1 5 -1, list of 2, stride 3, axes 42 DT_INT32 NCHW 8, "
    text += f"attributes 1 {-(2**40)} 0.25 naïve 1 0 inf 6 77 1"
    cores = device_profiles.load("ascend910b").cores
    expected = Tiling(cores, 2**64 - 2, text.encode(), 2**40, 192 * 1024 - 256, schedule_mode=1)
    assert [probe.tile("Echo", ECHO) for _ in range(2)] == [expected] * 2

    with_first = dataclasses.replace(ECHO, inputs=((Tensor((), FLOAT),), *ECHO.inputs[1:]))
    assert probe.tile("Echo", with_first).data.startswith(b"sizes 1 1 5 -1,")


def test_inference_tells_what_was_not_set_from_a_scalar(probe):
    assert probe.infer_shapes("Echo", ECHO) == (((2, 3),), ((), None, (42, -1)))
    assert probe.infer_largest_shapes("Echo", ECHO) == ((None,), ((6,), None, None))
    assert probe.infer_types("Echo", ECHO) == ((None,), (None, INT32, None))
    assert probe.infer_shapes("Misbehave", Call(((),), ((Tensor((), FLOAT),),), ("",))) == ((None,),)


def test_what_a_host_side_cannot_hold_is_named(probe):
    with pytest.raises(ValueError, match="26 dimensions, and the most is 25"):
        probe.tile("Misbehave", Call(((Tensor((1,) * 26, FLOAT),),), ((),), ("",)))
    with pytest.raises(ValueError, match=f"{2**63} does not fit"):
        key_of(probe, 1, 2**63)


@pytest.mark.parametrize("how", ["save", "in place", "shared"])
def test_the_kernels_structs_have_the_layout_of_the_saved_bytes(probe, how):
    structs = " ".join(probe.kernel_structs("Misbehave", 0).replace(" = {}", "").split())
    assert structs == (
        "struct Part { int8_t small; uint64_t count; }; "
        "struct Whole { uint16_t mode; Part part; float scales[3]; SoftMaxTiling softmax; }; "
        "using compile_with_tiling_or_REGISTER_TILING_DEFAULT = Whole;"
    )
    part = np.dtype([("small", "i1"), ("count", "u8")], align=True)
    whole = np.dtype([("mode", "u2"), ("part", part), ("scales", "f4", 3), ("softmax", "u4", 16)], align=True)
    (saved,) = np.frombuffer(misbehave(probe, how).data, whole)
    assert (saved["mode"], saved["part"].item(), saved["softmax"][1]) == (1, (-3, 1000), 9)
    assert saved["scales"].tolist() == [0.5, 1.5, 2.5]


def test_a_key_may_have_a_struct_of_its_own(probe):
    assert probe.kernel_structs("Misbehave", 7).endswith("DEFAULT = Part;\n")
    assert "DEFAULT" not in probe.kernel_structs("Echo", 7)


def test_a_template_key_has_values_and_indices_from_bit_0_up(probe):
    assert key_of(probe, 0, 0, 30, 5) == 0
    assert key_of(probe, 1, 27, 20, 101) == 1 | 27 << 1 | 2 << 9 | 4 << 11
    assert key_of(probe, 0, 0, 40, 1) == 3 << 9 | 5 << 11


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ((0, 0, 30, 8), "it gives mixed the value 8, and ASCENDC_TPL_ARGS_DECL has only 5 to 7, 100 to 101, 1"),
        ((2, 0, 30, 5), "it gives flag the value 2, and ASCENDC_TPL_ARGS_DECL has only 0, 1"),
        ((0, 0, 50, 5), "the value 50 of listed needs more than the 2 bits that it is declared with"),
        ((0,), "it gives 1 template arguments, and ASCENDC_TPL_ARGS_DECL has 4"),
    ],
)
def test_a_key_that_cannot_be_packed_is_reported(probe, arguments, problem):
    with pytest.raises(CallError) as caught:
        key_of(probe, *arguments)
    (finding,) = caught.value.findings
    assert (caught.type, finding.message) == (CallError, f"the tiling of Keyed cannot make its key: {problem}")
    assert b"ASCENDC_TPL_SEL_PARAM" in source_line(finding.locations[0])


@pytest.mark.parametrize(
    ("how", "error", "kind", "words"),
    [
        ("refuse", Refused, "tiling", "has refused the call\n  it logged no error, and returned GRAPH_FAILED at"),
        ("log", Refused, "tiling", "has refused the call\n  rank 9 is too high\n"),
        ("status", Refused, "tiling", "has refused the call\n  it logged no error\n"),
        ("no blocks", CallError, "tiling", "has not set the number of blocks"),
        ("zero blocks", CallError, "tiling", "has set the number of blocks to 0"),
        ("no size", CallError, "tiling", "has not called SetDataSize"),
        ("too much", CallError, "tiling", "has 262145 bytes of data, and the most is 262144"),
        ("overrun", CallError, "tiling", "went beyond the 262144 bytes"),
        ("null", CallError, "crash", "it used a null pointer"),
        ("divide", CallError, "crash", "it divided an integer by zero"),
        ("abort", CallError, "crash", "was ended by SIGABRT"),
        ("throw", CallError, "crash", "threw std::out_of_range: vector"),
        ("greedy", CallError, "crash", "may have 4 GiB of memory"),
        ("exit", CallError, "crash", "has ended its process"),
        ("recurse", CallError, "crash", "its stack overflowed"),
        ("device", CallError, "crash", "it touched the data of x, which is on the device"),
        ("function", CallError, "link", "uses DefinedNowhere(int), but none of the files defines it"),
        ("variable", CallError, "link", "uses kDefinedNowhere, but none"),
        ("cube", CallError, "unsupported", "needs CoreMemType::L1, which is not emulated"),
    ],
)
def test_a_failure_is_reported_at_its_line_and_the_next_call_works(probe, how, error, kind, words):
    with pytest.raises(CallError) as caught:
        misbehave(probe, how)
    (finding,) = caught.value.findings
    assert (caught.type, finding.kind) == (error, kind)
    assert finding.message.startswith("the tiling of Misbehave ")
    assert words in str(finding)
    (location,) = finding.locations
    assert f'"{how}"'.encode() in source_line(location)
    assert misbehave(probe, "nothing") == Tiling(1, 0, b"", 0)


def test_other_failures(probe):
    with pytest.raises(CallError, match="has ended its process"):
        misbehave(probe, "vanish")
    with pytest.raises(CallError, match=r"(?s)Neighbour has no tiling function for ascend910b.*OP_ADD\(Neighbour\)"):
        probe.tile("Neighbour", Call((), (), ()))
    with pytest.raises(Refused, match=r"keyed\.cpp"):
        key_of(probe)


def test_a_call_whose_outputs_are_empty_needs_no_blocks(probe):
    assert misbehave(probe, "no blocks", length=0).blocks == 0


def test_on_a_310b_tiling_may_read_any_input():
    host_side = HostSide(PROBE, device_profiles.load("ascend310b"))
    (x,) = host_side.definitions[1].inputs
    assert (x.is_value_dependent, x.is_array_in_aclnn) == (True, False)


def test_what_it_prints_reaches_pythons_streams(probe, capsys):
    assert misbehave(probe, "print").blocks == 1
    assert capsys.readouterr() == ("x" * 200_000 + "\ufffd", "to stderr")


def test_an_endless_tiling_ends_at_the_time_limit(probe, monkeypatch):
    misbehave(probe, "nothing")
    monkeypatch.setattr(connection, "TIME_LIMIT_S", 0.5)
    with pytest.raises(CallError) as caught:
        misbehave(probe, "endless")
    (finding,) = caught.value.findings
    assert (finding.kind, finding.message) == ("timeout", "the tiling of Misbehave has not returned in 0.5 s")
    assert b'"endless"' in source_line(finding.locations[0])


def test_ctrl_c_ends_an_endless_tiling(probe, monkeypatch):
    class InterruptedOutput:
        def write(self, text):
            signal.default_int_handler(signal.SIGINT, None)

    process_id = misbehave(probe, "process").key
    monkeypatch.setattr(sys, "stdout", InterruptedOutput())
    with pytest.raises(KeyboardInterrupt):
        misbehave(probe, "endless")
    assert not is_running(process_id)
    assert misbehave(probe, "nothing").blocks == 1


def test_threads_share_one_process_which_outlives_them(probe):
    probe.close()
    started = []
    thread = threading.Thread(target=lambda: started.append(misbehave(probe, "process").key))
    thread.start()
    thread.join()
    with ThreadPoolExecutor(4) as pool:
        keys = list(pool.map(lambda number: key_of(probe, 0, number, 30, 5), range(200)))
    assert keys == [number << 1 for number in range(200)]
    assert [misbehave(probe, "process").key] == started


def test_it_outlasts_the_cache(probe, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    probe.close()
    assert misbehave(probe, "nothing").blocks == 1
    shutil.rmtree(cache.root())
    with pytest.raises(CallError, match='how == "divide"'):
        misbehave(probe, "divide")


@pytest.mark.full
def test_the_process_ends_with_its_parent_even_in_an_endless_tiling(probe):
    script = (
        "from test_host_side import *\n"
        "host_side = HostSide(PROBE, device_profiles.load('ascend910b'))\n"
        "print(misbehave(host_side, 'process').key, flush=True)\n"
        "misbehave(host_side, 'endless')\n"
    )
    environment = os.environ | {"PYTHONPATH": str(FOLDER.parent)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE) as parent:
        process_id = int(parent.stdout.readline())
        assert parent.stdout.readline().startswith(b"looping")
        assert is_running(process_id)
        parent.kill()
    deadline = time.monotonic() + 30
    while is_running(process_id) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(process_id)
