"""Kernels that are tested for what is reported about them. Each is a file of its own, and a new file is a new test.

    // The last block wraps around to the first block's element.
    //
    // launch: number_blocks<<<300, 1, 0, stream>>>(zeros(1001))
    // finds: gm-race
    // says: both write gm[0]
    #include "shorthand.h"

    __global__ void number_blocks(int* gm)
    {
        gm[FIXED ? blockIdx.x : blockIdx.x % 299] = 1;  // HERE
    }

The comment at the top says what the bug is, and then has these lines:

    launch:   With all its parts. Each argument is a new allocation of n ints: zeros(n), unset(n) or freed(n).
    finds:    The kind of the one finding, which is also the file's folder. In the folder `sound` it is `nothing`.
    code:     The aclError that the host gets. It may be left out.
    says:     A phrase of the report. Lines that the report only quotes do not count. There may be several.
    message:  The report's first sentence, in which `...` stands for any text. There may be several.
    varies:   Why `check` may word this finding differently on two workers than on one. Few cases need it.

The finding must cite each line that ends in `// HERE`, and with FIXED as 1 the kernel must give no finding. The whole
report is kept in NAME.report, which `pytest --bless` writes. Blessing changes nothing that the case file asks for.

Builds are slow, so all the files of a suite are built as one unit, each in namespaces of its own.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import spmd_ascend

INCLUDE_DIR = Path(__file__).parent
KEYS = ("launch", "finds", "code", "says", "message", "varies")
ALLOCATION = r"(zeros|unset|freed)\((\d+)\)"
LAUNCH = re.compile(rf"(?P<kernel>\w+)<<<(?P<parts>[\d, ]+), stream>>>\((?P<arguments>(?:{ALLOCATION}(?:, )?)*)\)")


@dataclass(frozen=True)
class Case:
    file: Path
    name: str
    """Its path below its suite's folder, with no suffix."""

    def __str__(self):
        return self.name

    def values(self, key):
        """Those of the lines `// key: value` in the comment at the top."""
        comment = re.match(r"(//.*\n)*", self.file.read_text())[0]
        pairs = re.findall(r"^// (\w+): *(.*)", comment, re.MULTILINE)
        unknown = [name for name, _ in pairs if name not in KEYS]
        assert not unknown, f"{self.file}: `{unknown[0]}:` is none of {KEYS}"
        return [value for name, value in pairs if name == key]

    def value(self, key):
        values = self.values(key)
        assert len(values) == 1, f"{self.file} needs one line `// {key}: ...`"
        return values[0]

    @property
    def is_sound(self):
        return self.name.startswith("sound/")

    @property
    def snapshot(self):
        return self.file.with_suffix(".report")

    def namespace(self, fixed):
        return ("mended_" if fixed else "case_") + re.sub(r"\W", "_", self.name)

    def report(self, findings):
        """As a user would see it, who had built this file alone."""
        return "\n".join(map(str, findings)).replace(f"{self.namespace(fixed=False)}::", "")

    def assert_found(self, error):
        """The launch has raised one finding, of the right kind, which cites the guilty lines."""
        assert error, f"{self.file}: nothing was found"
        report, kind = self.report(error.findings), self.value("finds")
        assert self.name.startswith(f"{kind}/"), f"{self.file} belongs in the folder {kind}"
        assert [finding.kind for finding in error.findings] == [kind], report
        assert marked_lines(self.file), f"{self.file} has no line that ends in // HERE"
        assert marked_lines(self.file) <= cited_lines(self.file, error.findings), report
        for code in self.values("code"):
            assert error.code == int(code), report

    def assert_wording(self, finding):
        prefix = f"{self.namespace(fixed=False)}::"
        message = finding.message.replace(prefix, "")
        wording = "\n".join([message, *(detail.text.replace(prefix, "") for detail in finding.details)])
        for phrase in self.values("says"):
            assert phrase in wording
        for pattern in self.values("message"):
            assert re.fullmatch(".*".join(map(re.escape, pattern.split("..."))), message, re.DOTALL), message


def marked_lines(file):
    return {number for number, line in enumerate(file.read_text().splitlines(), 1) if line.endswith("// HERE")}


def cited_lines(file, findings):
    return {at.line for finding in findings for at in finding.locations if Path(at.file) == file}


def find_cases(folder):
    files = sorted(folder.rglob("*.asc"))
    assert files, f"{folder} has no cases"
    return [Case(file, str(file.relative_to(folder).with_suffix(""))) for file in files]


def compile_alone(file, **defines):
    return spmd_ascend.compile(file, defines=defines, include_dirs=[INCLUDE_DIR])


def allocate(rt, state, count):
    values = np.zeros(count, np.int32)
    pointer = rt.aclrtMalloc(values.nbytes)
    if state == "zeros":
        rt.aclrtMemcpy(pointer, values)
    return pointer


class Suite:
    """One build of many cases, with their mended twins."""

    def __init__(self, cases):
        # A header must first be included outside the namespaces. Its guard then makes the cases' own lines do nothing.
        includes = {line for case in cases for line in re.findall(r"^#include .*", case.file.read_text(), re.MULTILINE)}
        lines = sorted(includes)
        for case in cases:
            for fixed in [False] if case.is_sound else [False, True]:
                lines += [f"#define FIXED {int(fixed)}", f"namespace {case.namespace(fixed)} {{"]
                lines += [f'#include "{case.file}"', "}", "#undef FIXED"]
        self.module = spmd_ascend.compile(source="\n".join(lines) + "\n", include_dirs=[INCLUDE_DIR])

    def launch(self, rt, case, fixed=False):
        """Returns the AclError of the launch or of the wait for it, or None."""
        launch = LAUNCH.fullmatch(case.value("launch"))
        assert launch, f"{case.file}: a launch looks like `name<<<2, 64, 0, stream>>>(zeros(8))`"
        kernel = self.module[f"{case.namespace(fixed)}::{launch['kernel']}"]
        parts = [int(part) for part in launch["parts"].split(",")]
        wanted = re.findall(ALLOCATION, launch["arguments"])
        pointers = [allocate(rt, state, int(count)) for state, count in wanted]
        for pointer, (state, _) in zip(pointers, wanted, strict=True):
            if state == "freed":
                rt.aclrtFree(pointer)  # only now, so that no other argument can take its place
        stream = rt.aclrtCreateStream()
        try:
            kernel[*parts, stream](*pointers)
            rt.aclrtSynchronizeDevice()
        except spmd_ascend.AclError as error:
            return error
        finally:
            rt.aclrtDestroyStream(stream)
        return None
