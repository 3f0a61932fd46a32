"""Programs that call operators through their aclnn functions, with --operator."""

import shlex
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from programs import COMMAND, run_files

from host_runtime.aclrt import acl_types
from host_runtime.findings import Location
from spmd_ascend.cli import options, replays
from spmd_ascend.compiler.toolchain import native_libraries
from spmd_ascend.operators.aclnn import generated_code, signatures
from spmd_ascend.operators.aclnn.origins import KernelSetting, Origin
from spmd_ascend.operators.definition import Attribute, Definition, Parameter, Presence
from spmd_ascend.operators.element_types import BY_NAME

HERE = Path(__file__).parent
SCENES = HERE / "callers/scenes.cpp"
OPERATORS = ["--operator", HERE / "projects/Assorted", "--operator", HERE / "projects/Blend"]


def parameter(name, presence=Presence.REQUIRED, element="float32", **others):
    return Parameter(name, presence, (BY_NAME[element],), (2,), **others)


def definition(inputs, outputs, attributes=()):
    return Definition("Conv2DOp", tuple(inputs), tuple(outputs), tuple(attributes), (), Location("op.cpp", 1))


def spelled(phase):
    return phase.name, [f"{argument.c_type} {argument.name}" for argument in phase.arguments]


def test_the_arguments_follow_the_manual():
    inputs = [
        parameter("running_mean"),
        parameter("bias", Presence.OPTIONAL),
        parameter("xs", Presence.DYNAMIC),
        parameter("mask", element="bool", is_array_in_aclnn=True),
    ]
    made = definition(inputs, [parameter("running_mean"), parameter("y")], [Attribute("negative_slope", "float")])
    with_arrays, with_tensors = map(spelled, signatures.first_phases(made))
    start = ["aclTensor* runningMeanRef", "const aclTensor* biasOptional", "const aclTensorList* xs"]
    end = ["double negativeSlope", "const aclTensor* yOut"]
    assert with_arrays == ("aclnnConv2DOpGetWorkspaceSize", [*start, "const aclBoolArray* mask", *end])
    assert with_tensors == ("aclnnConv2DOpTensorGetWorkspaceSize", [*start, "const aclTensor* mask", *end])
    assert generated_code.header_name(made) == "aclnn_conv2_d_op.h"


def test_a_header_refuses_an_attribute_that_aclnn_cannot_pass():
    made = definition([parameter("x")], [parameter("y")], [Attribute("pads", "list_list_int")])
    assert generated_code.header(made).startswith('#error "Conv2DOp has no aclnn function: its attribute pads')


def test_an_origin_of_format_1_is_read():
    stored = (
        b'{"format": 1, "folder": "/op", "include_dirs": ["/inc"], "defines": ["A=1"], "flags": ["-fwrapv"], '
        b'"chips": ["ascend910b"], "host_files": ["/op/h.cpp"], "kernel_settings": [["ALL", [], "", ["-g"]]]}'
    )
    setting = KernelSetting("ALL", (), options=("-g",))
    origin = Origin("/op", ("/inc",), ("A=1",), ("-fwrapv",), ("ascend910b",), ("/op/h.cpp",), (setting,))
    assert Origin.from_json(stored) == Origin.from_json(origin.as_json().encode()) == origin
    with pytest.raises(ValueError, match="a later spmd-ascend"):
        Origin.from_json(stored.replace(b'"format": 1', b'"format": 2'))


def test_the_shim_defines_every_call_that_the_headers_declare():
    with native_libraries.shim().open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        defined = {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}
    calls = [name for header in acl_types.OPERATOR_HEADERS for name in acl_types.calls_in(header)]
    assert "aclCreateTensor" in calls and set(calls) <= defined


def scene(folder, name, *words, command="check"):
    return run_files(folder, SCENES, *OPERATORS, *words, "--", name, command=command)


def line_of(mark, file=SCENES):
    (number,) = [number for number, line in enumerate(file.read_text().splitlines(), 1) if line.endswith(f"// {mark}")]
    return number


def test_every_kind_of_argument_reaches_the_operator(tmp_path):
    done = scene(tmp_path, "arguments")
    assert (done.status, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        "defaults: 35427 35426",
        "version: 9721 9722",
        "empty: 0",
        "picked: 2 4",
        "listed: 2 4",
        "shape: 1 2",
        "in place: -1 0 0",
    ]


@pytest.mark.full
def test_an_executor_repeats_and_a_graph_captures_one(tmp_path):
    done = scene(tmp_path, "repeats", "--kernel", "blend")
    assert (done.status, done.stdout) == (0, "first: 5001\nmoved: 5005\nreplayed: 35020\n"), done.stderr


@pytest.mark.full
def test_an_operator_runs_by_its_name(tmp_path):
    done = scene(tmp_path, "by_name")
    assert (done.status, done.stdout) == (0, "by name: 3 5\n"), done.stderr


@pytest.mark.full
def test_check_sees_a_race_between_two_calls(tmp_path):
    done = scene(tmp_path, "races")
    assert done.status == 66
    assert line_of("RACES") in done.lines_of("stream-race")


MISTAKES = [
    ("STRIDED", 161002, "x is int32[2] with the strides [2], and a view that is not contiguous is not emulated"),
    ("NULL", 161001, "x is null"),
    ("DESTROYED", 161002, "x has been destroyed"),
    ("TYPE", 161002, "Blend has no variant for x: float32"),
    ("LARGE", 161002, "x takes 4000 bytes from byte 0 of an allocation that has 20"),
    ("INDEX", 161002, "the index 1 stands for no tensor"),
    ("OTHER", 161002, "the executor is one of Blend"),
    ("USED", 161002, "the executor has been used"),
    ("REFUSED", 561002, "the tiling of Pick has refused the call"),
    ("ABSENT", 161001, "start is null"),
    ("NO_KERNEL", 561003, "ASCENDC_TPL_SEL does not list"),
    ("SMALL", 161002, "and the operator needs"),
    ("CRASHES", 561002, "the tiling of Pick"),
    ("UNKNOWN", 100024, "there is no operator Nothing"),
]


@pytest.mark.full
def test_each_mistake_has_its_status_and_a_report_with_its_line(tmp_path):
    done = scene(tmp_path, "mistakes")
    assert done.stdout.split() == [str(status) for _, status, _ in MISTAKES], done.stderr
    assert done.status == 66
    lines = {}
    for (mark, _, words), finding in zip(MISTAKES, done.report["findings"], strict=True):
        assert words in finding["message"]
        lines[mark] = {(Path(at["file"]).name, at["line"]) for at in finding["locations"]}
        assert (SCENES.name, line_of(mark)) in lines[mark]
    assert (SCENES.name, line_of("USES")) in lines["USED"]
    assert (SCENES.name, line_of("DESTROYS")) in lines["DESTROYED"]
    assert "assorted.cpp" in dict(lines["CRASHES"])


def test_the_replay_command_of_stress_has_the_operators():
    stressed = options.parse(["stress", "main.cpp", "--operator", "my op", "--operator=-other"])
    replayed = options.parse(shlex.split(replays.replay_command(stressed, 3))[1:])
    assert replayed.operators == [Path("my op"), Path("-other")]


def test_a_missing_header_names_the_option(tmp_path):
    done = run_files(tmp_path, SCENES)
    assert done.status == 2
    assert "aclnn_blend.h was not found: give its operator's folder with --operator" in done.stderr


def test_no_report_replaces_a_file_of_the_operator(tmp_path):
    settings = tmp_path / "Op/op_host/config/binary.json"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"kept": 1}')
    done = run_files(tmp_path, SCENES, "--operator", "Op", "--json", settings)
    assert done.status == 2 and "which is one of the inputs" in done.stderr
    assert settings.read_text() == '{"kept": 1}'


@pytest.mark.parametrize("words", [["env"], ["cc", SCENES], ["run", SCENES]])
def test_a_folder_that_is_no_operator_is_refused(tmp_path, words):
    done = subprocess.run([*COMMAND, *words, "--operator", tmp_path], capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{tmp_path} is no operator project" in done.stderr
