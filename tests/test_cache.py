import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from programs import run_files

from host_runtime.errors import SetupError
from spmd_ascend.compiler import cache

MAIN = '#include <cstdio>\n#include "value.h"\nint main() { printf("%d", VALUE + EXTRA); }'


def executables():
    return set(cache.root().glob("builds/*/main"))


def test_a_build_is_reused_until_anything_that_it_read_changes(tmp_path):
    def output(extra=0):
        return run_files(tmp_path, "op.asc", "-I", "far", f"-DEXTRA={extra}").stdout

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
    assert len(left) == 4 and all(len(name) == 32 for name in left), left  # engine, shim, narrow floats, program


def test_a_failed_build_leaves_nothing_and_old_builds_go(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(ZeroDivisionError):
        cache.entry("failed", lambda folder: 1 / 0)
    os.utime(cache.entry("old", Path.exists), (0, 0))
    cache.entry("new", Path.exists)
    assert [path.name for path in (cache.root() / "builds").iterdir()] == ["new"]


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(SetupError, match="XDG_CACHE_HOME moves it"):
        cache.entry("key", Path.exists)
