import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from programs import COMMAND, run_files

import spmd_ascend
from host_runtime.errors import SetupError
from spmd_ascend.compiler.frontend import precompiled
from spmd_ascend.compiler.toolchain import cache

pytestmark = pytest.mark.full

MAIN = '#include <cstdio>\n#include "value.h"\nint main() { printf("%d", VALUE + EXTRA); }'


def test_a_build_is_reused_until_anything_that_it_read_changes(tmp_path):
    def output(extra=0):
        return run_files(tmp_path, "op.asc", "-I", "far", f"-DEXTRA={extra}").stdout

    def executables():
        return {file for file in cache.root().glob("builds/*/main") if os.fsencode(tmp_path) in file.read_bytes()}

    (tmp_path / "far").mkdir()
    (tmp_path / "op.asc").write_text(MAIN)
    header = tmp_path / "far/value.h"
    header.write_text("#define VALUE 1")
    assert output() == "1"
    built = executables()
    header.touch()
    assert output() == "1" and executables() == built

    stamp = header.stat()
    header.write_text("#define VALUE 2")
    os.utime(header, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert output() == "2"
    assert output(extra=10) == "12"
    built = executables()
    (tmp_path / "value.h").write_text("#define VALUE 3")
    assert output() == "3"

    (newest,) = executables() - built
    newest.write_bytes(b"damaged")
    assert output() == "3"


def test_parallel_runs_share_an_empty_cache(tmp_path):
    (tmp_path / "op.asc").write_text(MAIN)
    (tmp_path / "value.h").write_text("#define VALUE 4")
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def output(index):
        folder = tmp_path / str(index)
        folder.mkdir()
        return run_files(folder, tmp_path / "op.asc", "-DEXTRA=1", env=environment).stdout

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(output, range(4))) == ["5"] * 4
    left = [path.name for path in (tmp_path / "cache/spmd-ascend/builds").iterdir()]
    expected = ["engine", "shim", "narrow floats", "header aliases", "precompiled headers", "program"]
    assert len(left) == len(expected) and all(len(name) == 32 for name in left), left


def test_a_failed_build_leaves_nothing_and_old_builds_go(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(ZeroDivisionError):
        cache.entry("failed", lambda folder: 1 / 0)
    os.utime(cache.entry("old", Path.exists), (0, 0))
    cache.entry("new", Path.exists)
    assert [path.name for path in (cache.root() / "builds").iterdir()] == ["new"]


def test_locks_that_nobody_has_wanted_for_long_go(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    locks = cache.root() / "locks"
    for key in ("unused", "wanted again"):
        shutil.rmtree(cache.entry(key, Path.exists))
    for lock in locks.iterdir():
        os.utime(lock, (0, 0))

    def build_with_another_entry_inside(folder):
        cache.entry("inner", Path.exists)  # this prunes, while the outer lock is held
        assert {lock.name for lock in locks.iterdir()} - {"inner"} == {"wanted again"}

    cache.entry("wanted again", build_with_another_entry_inside)


def test_of_parallel_threads_only_one_builds(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    builds = []
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: cache.entry("key", builds.append), range(8)))
    assert len(builds) == len(folders) == 1


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(SetupError, match="XDG_CACHE_HOME moves it"):
        cache.entry("key", Path.exists)


def test_a_file_with_its_size_and_not_its_bytes_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in ("made", "listing"):
        folder = cache.entry("key", lambda into: (into / "made").write_text("whole"))
        (folder / name).write_bytes(b"\xff" * (folder / name).stat().st_size)
        assert (cache.entry("key", lambda into: (into / "made").write_text("again")) / "made").read_text() == "again"


def test_a_build_starts_again_if_the_cache_is_deleted_under_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    tries = []

    def build(folder):
        tries.append(folder)
        if len(tries) == 1:
            shutil.rmtree(cache.root())
        (folder / "made").write_text("whole")

    assert (cache.entry("key", build) / "made").read_text() == "whole" and len(tries) == 2


def test_a_full_cache_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def build(folder):
        (folder / "made").symlink_to("/dev/full")
        (folder / "made").write_text("too much")

    with pytest.raises(SetupError, match=r"cannot write the cache .*No space left"):
        cache.entry("key", build)


def test_kernels_still_launch_once_their_build_is_deleted(rt):
    ops, out = spmd_ascend.compile(source="__global__ void deleted(int* out) { *out = 7; }"), np.zeros(1, np.int32)
    shutil.rmtree(ops._program(ops._request.device).library.parent)
    ops.deleted[1, 1](out)
    assert out[0] == 7


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('# 1 "a.asc"\n#include <map>\n\n#include <acl/acl.h>\nint x;\n#include <set>', ["map", "acl/acl.h"]),
        ("#define NDEBUG\n#include <cassert>", []),
        ("#pragma pack(1)\n#include <map>", []),
    ],
)
def test_only_the_first_includes_are_precompiled(text, names):
    includes, rest = precompiled.split(text)
    assert includes == names and rest.count("\n") == text.count("\n")
    assert rest.count("#include") == 1


def test_only_the_macros_that_headers_name_matter_to_them(tmp_path):
    (tmp_path / "library.h").write_text("#if NAMED && MY_TILE && TILES\n#endif\nF(1)")
    mattering = ["NAMED=THROUGH", "THROUGH=1", "F(x)=x", "_RESERVED"]
    defines = [*mattering, "TILE=4", "G(x)=x", "ALONE"]
    assert list(precompiled.defines_that_matter(defines, [tmp_path / "library.h"])) == mattering
    assert list(precompiled.defines_that_matter(defines, [])) == defines


def test_builds_that_differ_in_the_users_own_macros_share_a_precompiled_header(tmp_path, rt, monkeypatch):
    (tmp_path / "op.asc").write_text("#include <cassert>\n__global__ void put(int* out) { *out = OWN_VALUE; }")
    used, find_header = [], precompiled._header

    def noting(flags, includes):
        used.append(find_header(flags, includes))
        return used[-1]

    monkeypatch.setattr(precompiled, "_header", noting)

    def header_for(**defines):
        out = np.zeros(1, np.int32)
        spmd_ascend.compile(tmp_path / "op.asc", defines=defines).put[1, 1](out)
        assert out[0] == defines["OWN_VALUE"] and used[-1].exists()
        return used[-1]

    assert header_for(OWN_VALUE=1) == header_for(OWN_VALUE=2) != header_for(OWN_VALUE=3, NDEBUG=None)


def test_a_build_follows_the_headers_of_a_library(tmp_path):
    (tmp_path / "system").mkdir()
    (tmp_path / "system/outer.h").write_text("#pragma once\n#include <inner.h>")

    def value(number, *flags):
        (tmp_path / "op.asc").write_text(f"#include <outer.h>\nint main() {{ return VALUE; }} // {number}")
        words = [*COMMAND, "cc", "op.asc", "-isystem", "system", *flags, "-o", "op"]
        subprocess.run(words, cwd=tmp_path, check=True)
        return subprocess.run([*COMMAND, "run", "--backend", "local", "./op"], cwd=tmp_path).returncode

    for number in (0, 30):
        (tmp_path / "system/inner.h").write_text(f"#define VALUE {number}")
        assert bool(value(number)) == bool(number)
    (tmp_path / "inner.h").write_text("#define VALUE 0")
    assert value(1, "-I.") == 0
