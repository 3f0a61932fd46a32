"""A maintainer can see the IR after each pass."""

import subprocess
import sys

import pytest

from spmd_ascend.cli import show_passes

pytestmark = pytest.mark.full

PROGRAM = """
__global__ __vector__ void on_the_scalar_unit(int* out)
{
    *out = VALUE;
}

__global__ void as_threads(int* out)
{
    out[threadIdx.x] = VALUE;
}
"""


@pytest.fixture
def source(tmp_path):
    file = tmp_path / "two.asc"
    file.write_text(PROGRAM)
    return file


def steps_in(folder):
    """The text of each file, in order, by its name without the number."""
    return {file.stem.partition("-")[2]: file.read_text() for file in sorted(folder.iterdir())}


def first_with(text, steps):
    return next((step for step, ir in steps.items() if text in ir), None)


def test_each_file_shows_what_its_pass_has_added(source, tmp_path):
    command = [sys.executable, "-P", "-m", "spmd_ascend.cli.show_passes", source, tmp_path / "ir", "-DVALUE=4711"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.split() == sorted(map(str, (tmp_path / "ir").iterdir()))
    steps = steps_in(tmp_path / "ir")
    assert first_with("store i32 4711", steps) == "device-input"
    assert first_with("call void @spmd_launch(", steps) == "host-entries.make_host_stubs"
    assert first_with("call void @spmd_thread_loop(", steps) == "vector-vector_entries.add"
    assert first_with("call ptr @spmd_scalar_target(", steps) == "scalar-scalar_cache.instrument"
    assert first_with("call i8 @spmd_on_access(", steps) is None


@pytest.mark.parametrize(
    ("flag", "call", "step"),
    [
        ("--check", "call i8 @spmd_on_access(", "vector-access_checks.instrument"),
        ("--seed", "call void @spmd_may_switch(", "vector-switch_points.instrument"),
        ("--profile", "call void @spmd_profile_touch_memory(", "vector-profile_hooks.instrument"),
        ("--cluster", "call void @spmd_will_store(ptr %arrayidx", "vector-store_marks.instrument"),
    ],
)
def test_a_variant_has_its_own_passes(source, tmp_path, flag, call, step):
    assert show_passes.main([str(source), str(tmp_path / "ir"), "-DVALUE=1", flag]) == 0
    assert first_with(call, steps_in(tmp_path / "ir")) == step


def test_a_mistake_is_reported_for_the_chosen_device(source, tmp_path, capsys):
    assert show_passes.main([str(source), str(tmp_path / "ir"), "-DVALUE=1", "--device", "ascend910b"]) == 1
    assert "threadIdx is for SIMT code" in capsys.readouterr().err


def test_a_folder_with_files_in_it_is_left_as_it_is(source, tmp_path, capsys):
    with pytest.raises(SystemExit):
        show_passes.main([str(source), str(tmp_path)])
    assert "is not empty" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]
