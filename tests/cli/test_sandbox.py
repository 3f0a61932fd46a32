"""A program in a sandbox sees what it would see in a copy of the files, and the real ones stay as they are."""

import contextlib
import errno
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from processes import needs_tracing, with_small_disk
from programs import COMMAND, HEADERS, run

from host_runtime.errors import SetupError
from host_runtime.sandbox.launcher import Sandboxes

pytestmark = pytest.mark.full


def lay_out(top):
    for name in ("work/a/b", "work/empty", "data"):
        (top / name).mkdir(parents=True)
    for name in ("work/f", "work/a/f", "work/a/b/f", "data/f"):
        (top / name).write_text(name)
    (top / "work/relative").symlink_to("../data")
    (top / "work/absolute").symlink_to(top / "data/f")
    (top / "work/dangling").symlink_to("../data/new")
    (top / "work/loop").symlink_to("loop")


def state(top):
    def facts(path):
        status = path.lstat()
        return (
            status.st_mode,
            status.st_mtime_ns,
            status.st_ctime_ns,
            stat.S_ISREG(status.st_mode) and path.read_bytes(),
        )

    return {path: facts(path) for path in top.rglob("*")}


def sandboxed(words, folder):
    with contextlib.closing(Sandboxes()) as sandboxes, sandboxes.fresh() as sandbox:
        tracer, _ = sandbox.start(words, Path(words[0]), 1, (), cwd=folder, stdout=subprocess.PIPE, text=True)
        output, _ = tracer.communicate()
        sandbox.raise_refusal()
        return tracer.returncode, output


def assert_as_in_a_copy(top, words):
    needs_tracing()
    lay_out(top)
    before = state(top)
    result = sandboxed(words, top / "work")
    assert state(top) == before
    really = subprocess.run(words, cwd=top / "work", stdout=subprocess.PIPE, text=True)
    assert (really.returncode, really.stdout) == result and really.returncode == 0 and state(top) != before


RANDOM_CALLS = """
import os, random, sys
choose = random.Random(int(sys.argv[1])).choice
top = os.path.dirname(os.getcwd())
names = "f a a/f a/b a/b/f a/new new new/f empty empty/ relative relative/f relative/../work/f absolute dangling loop"
names = [*names.split(), "../data/f", top + "/work/a/f", top + "/data/new", "f/x", "missing/../f"]

def write(path, mode):
    with open(path, mode) as file:
        file.write(path)

def through_descriptor(path):
    os.fchmod(descriptor := os.open(path, os.O_RDONLY), choose([0o700, 0o755]))
    os.close(descriptor)

def in_folder(path):
    folder = os.open(path, os.O_DIRECTORY)
    os.close(os.open("made", os.O_CREAT | os.O_WRONLY, dir_fd=folder))
    return sorted(os.listdir(path))

def facts(path):
    status = os.lstat(path)
    return status.st_mode, os.path.isfile(path) and not os.path.islink(path) and status.st_size

calls = [
    *(lambda path, mode=mode: write(path, mode) for mode in ("w", "a", "x", "r+")),
    lambda path: open(path).read(),
    lambda path: sorted((entry.name, entry.is_symlink(), entry.is_dir()) for entry in os.scandir(path)),
    lambda path: os.rename(path, choose(names)),
    lambda path: os.symlink(choose(["f", "a", top + "/data"]), path),
    lambda path: os.link(path, choose(names), follow_symlinks=False),
    lambda path: os.truncate(path, 2),
    lambda path: os.chmod(path, 0o750),
    lambda path: os.utime(path, (1, 2)) or os.stat(path).st_mtime,
    os.mkdir, os.rmdir, os.unlink, os.readlink, os.path.realpath, facts, through_descriptor, in_folder,
]
for _ in range(150):
    call, path = choose(calls), choose(names)
    try:
        print(calls.index(call), path, call(path))
    except OSError as error:
        print(calls.index(call), path, "fails", isinstance(error, FileExistsError) and call is os.mkdir)
"""


@pytest.mark.parametrize("seed", range(12))
def test_random_calls(tmp_path, seed):
    assert_as_in_a_copy(tmp_path, [sys.executable, "-I", "-S", "-c", RANDOM_CALLS, str(seed)])


@pytest.mark.parametrize(
    "script",
    [
        "mkdir -p x/y && cd x/y && pwd -P && echo 1 > ../../../data/f && cat ../../absolute && ls -R ../..",
        "rm -r a ../data && ls . .. && mkdir a && ls a",
        "cp -a a c && mv a empty/d && sed -i s/work/play/ empty/d/f c/f && touch f && grep -r a c empty | sort",
        "printf '#!/bin/sh\\necho ran >> f' > s && chmod +x s && ./s && cat f > /dev/stdout && echo > /dev/null",
        "exec 3< f && echo new > /proc/self/fd/3 && cat f /proc/self/cwd/f",
        "for i in 1 2 3 4; do (echo $i > out$i) & done; wait; cat out*",
    ],
)
def test_the_processes_that_it_starts(tmp_path, script):
    assert_as_in_a_copy(tmp_path, [shutil.which("sh"), "-c", script])


def test_what_cannot_be_kept_apart_is_refused(tmp_path):
    needs_tracing()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SetupError, match="named pipe"):
        sandboxed([shutil.which("cat"), "pipe"], tmp_path)
    with pytest.raises(SetupError, match="socket"):
        sandboxed([sys.executable, "-c", "import socket; socket.socket(socket.AF_UNIX).bind('s')"], tmp_path)
    assert [entry.name for entry in tmp_path.iterdir()] == ["pipe"]


def test_sandboxes_do_not_show_in_a_listing_of_the_temporary_folder(tmp_path, monkeypatch):
    needs_tracing()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert sandboxed([shutil.which("sh"), "-c", "touch f; find . -type f"], tmp_path) == (0, "./f\n")
    assert not list(tmp_path.iterdir())


USES_A_FILE = """
int main(int, char** words) {
    static char bytes[1 << 21];
    FILE* file = fopen("data", words[1]);
    printf("%zu", *words[1] == 'r' ? fread(bytes, 1, sizeof bytes, file) : fwrite(bytes, 1, sizeof bytes, file));
    remove(words[2]);
}"""


@pytest.mark.parametrize(
    ("mode", "status", "said"), [("r", 0, "none fails"), ("a", 2, "its copy of"), ("w", 2, "the files that it writes")]
)
def test_a_full_disk_gives_no_other_verdict(tmp_path, mode, status, said):
    needs_tracing()
    (tmp_path / "small").mkdir()
    (tmp_path / "data").write_bytes(bytes(1 << 21))
    assert run(tmp_path, USES_A_FILE, "--seeds", "1", "--", mode, "data", command="stress").status == 0
    words = [*COMMAND, "stress", "op.asc", "--backend", "local", "--seeds", "2", "--workers", "1", "--", mode, "data"]
    small = with_small_disk(tmp_path / "small", "1m")
    done = subprocess.run([*small, "env", "TMPDIR=small", *words], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status and said in done.stderr
    assert status == 0 or os.strerror(errno.ENOSPC) in done.stderr


WITHOUT_PTRACE = """
import errno, os, sys
from host_runtime.sandbox import filters
filters.install(filters._whole(filters._for_calls([101], 0x5_0000 | errno.EPERM)))
os.execv(sys.argv[1], sys.argv[1:])
"""

READS_OR_WRITES = """
#include <thread>
int main(int, char** words) {
    std::thread([] { aclrtSetDevice(0); }).join();
    if (*words[1] == 's') system("echo > data");
    return fopen("data", *words[1] == 'w' ? "w" : "r") == nullptr;
}"""


@pytest.mark.parametrize(("act", "status"), [("read", 0), ("write", 2), ("start", 2)])
def test_without_ptrace_only_a_program_that_writes_is_refused(tmp_path, act, status):
    (tmp_path / "op.asc").write_text(HEADERS + READS_OR_WRITES)
    (tmp_path / "data").write_text("kept")
    words = [sys.executable, "-c", WITHOUT_PTRACE, *COMMAND, "stress", "op.asc", "--backend", "local", "--seeds", "2"]
    done = subprocess.run([*words, "--", act], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status and ("forbids ptrace" in done.stderr) == bool(status), done.stderr
    assert (tmp_path / "data").read_text() == "kept"
