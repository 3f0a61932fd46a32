"""What Python and C++ share is declared once, in Python."""

import ctypes
import subprocess
import sys

import pytest
from programs import ROOT

from spmd_ascend.compiler.toolchain import clang
from workers import abi, protocol


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("module", "header"),
    [
        ("workers.abi", "workers/native/include/spmd/abi/generated.h"),
        ("workers.message_structs", "workers/native/engine/messages.h"),
    ],
)
def test_the_generated_headers_are_current(module, header):
    assert (ROOT / header).read_text() == python("-m", module), f"run: python -m {module} > {header}"


def test_cpp_lays_structures_out_as_python_does():
    structures = [kind for kind in ctypes.Structure.__subclasses__() if kind.__module__ == abi.__name__]
    assert structures
    claims = []
    for structure in structures:
        name = f"spmd::{structure.__name__}"
        claims.append(f"sizeof({name}) == {ctypes.sizeof(structure)}")
        for field, _ in structure._fields_:
            claims.append(f"__builtin_offsetof({name}, {field}) == {getattr(structure, field).offset}")
    source = '#include "spmd/abi/generated.h"\n' + "".join(f"static_assert({claim});\n" for claim in claims)
    done = clang.find().cxx("-fsyntax-only", "-", text=source.encode())
    assert done.returncode == 0, done.stderr.decode()


def test_the_shared_declarations_import_nothing_slow():
    imported = python("-c", "import sys, workers.abi; print(*sys.modules)").split()
    assert "workers.abi" in imported
    assert not {"numpy", "msgpack", "workers.cpp_declarations"} & set(imported)


SPEC = protocol.LaunchSpec(
    library=b"/tmp/kernel.so",
    entry="a name of more than 31 letters, which has a longer tag",
    unit=-70000,
    per_thread=True,
    lockstep=False,
    grid=(3, 300, 70000),
    threads=(32, 1, 1),
    arguments=bytes(range(256)),
    static_offsets=tuple(range(20)),
    ub_bytes=1 << 18,
    dynamic_start=64,
    declared_end=128,
    usable_end=256,
    device=15,
    may_wait=False,
    seed=0,
    checked=True,
    orders_blocks=False,
    static_arrays=((0, 32), (32, 8)),
    has_atomics=False,
    tiling_key=(1 << 64) - 1,
    profile=protocol.ProfileSpec(1, 2, 3, 4, 5, 6, 7),
)
SLICE = protocol.Slice(-1, SPEC, 8, (5, 200), 50_000_000, 0, True, (), ((1, 2),), (9,))


@pytest.mark.parametrize("request_", [protocol.Setup(b"engine.so", "/proc/1/fd/2"), SLICE], ids=["setup", "slice"])
def test_a_request_comes_back_as_it_was_sent(request_):
    received = protocol.unpack_request(protocol.pack(request_))
    assert repr(received) == repr(request_)


@pytest.mark.parametrize("cause", ["", "short", "né" * 40_000], ids=len)
def test_a_failure_is_known_by_its_kind(cause):
    packed = protocol.pack_failure(cause)
    assert protocol.is_failure(packed) and protocol.unpack(packed) == cause
    assert not protocol.is_failure(protocol.pack([cause]))


def test_a_message_with_as_many_fields_as_a_request_is_not_one():
    with pytest.raises(ValueError, match="not a request"):
        protocol.unpack_request(protocol.pack(protocol.Hello(1, 2)))


def test_the_engine_reads_a_slice_and_writes_a_result(tmp_path):
    (tmp_path / "main.cpp").write_text(f"""
        #include <iostream>
        #include <iterator>
        #include "{clang.DEVICE_NATIVE}/engine/messages.h"
        int main()
        {{
            using namespace spmd::message;
            const auto slice = unpacked<Slice>(std::string(std::istreambuf_iterator<char>(std::cin), {{}}));
            const LaunchSpec& spec = slice.spec;
            Record record{{}};
            record.kind = spec.entry;
            record.numbers = {{slice.launch_id, spec.unit, spec.grid.z, int64_t(spec.tiling_key), slice.abandoned[0]}};
            record.block = spec.profile->launch_events;
            record.threads.assign(spec.static_offsets.begin(), spec.static_offsets.end());
            for (auto [start, bytes] : spec.static_arrays) record.frames.insert(record.frames.end(), {{start, bytes}});
            record.text.data.assign(spec.arguments.begin(), spec.arguments.end());
            SliceResult result{{}};
            result.faulted = spec.seed == 0;
            result.records = {{record}};
            result.output = {{{{slice.blocks.second, spec.library}}}};
            std::cout << packed(result);
        }}""")
    tools = clang.find()
    clang.must(tools.cxx("-fPIC", "-c", tmp_path / "main.cpp", "-o", tmp_path / "main.o"), "compile")
    clang.must(tools.link(tmp_path / "main", tmp_path / "main.o"), "link")

    answer = subprocess.run(tmp_path / "main", input=protocol.pack(SLICE), capture_output=True, check=True).stdout

    result = protocol.unpack_result(answer)
    numbers = (-1, -70000, 70000, -1, 9)
    assert result.records == [(SPEC.entry, numbers, 7, SPEC.static_offsets, (0, 32, 32, 8), SPEC.arguments)]
    assert (result.faulted, result.polling, result.output, result.traffic) == (
        True,
        False,
        ((200, SPEC.library),),
        None,
    )
