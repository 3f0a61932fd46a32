"""Reads the command line of the vendor's compiler. Each flag is honoured, known to be harmless, or refused by name."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spmd_ascend.compiler import vendor_flags
from spmd_ascend.compiler.vendor_flags import VendorFlags

_LIBRARIES = {"-shared": "shared", "--shared": "shared", "-lib": "archive", "--cce-build-static-lib": "archive"}

_WITH_VALUE = (
    *("-isystem", "-iquote", "-idirafter", "-include", "-Xlinker", "-MF", "-MT", "-MQ"),
    *("-o", "-x", "-I", "-L", "-l", "-D", "-U", "-z"),
)
_LONG_WITH_VALUE = (*vendor_flags.CHIP_OPTIONS, "--run-mode", "--gcc-toolchain", "-mllvm", "--operator")

# They change how the vendor's code is made or reported, and not what a program does.
_HARMLESS = re.compile(
    r"--enable-simt|--run-mode=(npu|cpu|sim)|--gcc-toolchain=.*|--sanitizer|--cce-(simd-vf-fusion(=\w+)?|res-usage)"
    r"|-v|-pipe|-m64|-flto(=\w+)?|-fno-(fat-)?lto(-objects)?|--cce-fatobj-link|--cce-soc-core-type=VecCore"
    r"|-mllvm=-(api-deps-filter|cce-aicore-(addr-transform|jump-expand|(function-)?stack-size)(=\w+)?)"
    r"|-mllvm=-cce-aicore-(record-overflow=\w+|dcci-insert-for-scalar=false)"
    r"|--cce-(simd-at-voss|enable-oom|enable-sanitizer)(=\w+)?|--cce-auto-sync-log=.*"
    r"|-mllvm=-(cce-aicore-hoist-movemask|cce-vf-[\w-]+)(=\w+)?"
    # LLVM's own options for a pass that only optimises.
    r"|-mllvm=(?!-cce)[\w-]*(licm|cse|sink|sched|unroll|vectoriz|slp|inlin|tail-|lsr|gvn|peephole)[\w-]*(=\w+)?"
)
# These change no result of a correct program. For other files than Ascend C, they go to g++.
_CODE_FLAG = re.compile(
    r"-O[0-3sgz]?|-g(gdb)?[0-3]?|-gdwarf(-\d)?|-w|-pedantic|-W(?!l,|a,|p,)\S*|-mtune=\S+"
    r"|-f(no-)?(PIC|pic|PIE|pie|common|omit-frame-pointer|strict-aliasing|stack-protector\S*|color-diagnostics"
    r"|diagnostics-\S+|function-sections|data-sections|inline|unroll-loops)|-ffp-contract=off"
)
_LANGUAGE_FLAG = re.compile(rf"{vendor_flags.LANGUAGE_FLAG.pattern}|-fvisibility\S*|-pthread")
_OLDER_STANDARD = re.compile(r"-std=(c|gnu)\+\+(11|14)")
_LINK_FLAG = re.compile(r"-Wl,.*|-rdynamic|-s|-pie|-no-pie|-static-lib(stdc\+\+|gcc)")
_LINKER_OUTPUT = re.compile(r"-o|--output|--?(Map|dependency-file|out-implib)")


class UsageError(ValueError):
    """The command line cannot be followed."""


@dataclass
class Input:
    """A source file has a `language`. Anything else is a word for the linker."""

    word: str
    language: str = ""


@dataclass
class Flags:
    inputs: list[Input] = field(default_factory=list)
    output: Path | None = None
    makes: str = "executable"
    for_the_device: VendorFlags = field(default_factory=VendorFlags)
    defines: list[str] = field(default_factory=list)
    include_dirs: list[Path] = field(default_factory=list)
    include_flags: list[str] = field(default_factory=list)
    language: list[str] = field(default_factory=list)
    host_macros: list[str] | None = None
    """The -D and -U after -forward-options-to-host-compiler, if that was given."""
    cpu: str | None = None
    code_flags: list[str] = field(default_factory=list)
    strict: bool = False
    operators: list[Path] = field(default_factory=list)
    files_of_operators: list[Path] = field(default_factory=list)
    lists_headers: bool = False
    headers_file: Path | None = None
    headers_targets: list[str] = field(default_factory=list)
    has_phony_headers: bool = False

    @property
    def files(self) -> list[str]:
        """The inputs that are not options for the linker."""
        return [given.word for given in self.inputs if not given.word.startswith("-")]

    @property
    def debug(self) -> bool:
        """Whether it asks for debug information, and for no optimisation."""
        levels = [flag for flag in self.code_flags if flag.startswith("-O")]
        is_optimised = bool(levels) and levels[-1] != "-O0"
        return not is_optimised and any(flag.startswith("-g") and flag != "-g0" for flag in self.code_flags)

    def linker_outputs(self) -> Iterator[tuple[str, Path]]:
        """Each option after -Wl or -Xlinker that makes the linker write a file, with that file."""
        words = []
        for given in self.inputs:
            if given.word.startswith("-Wl,"):
                words += given.word.split(",")[1:]
            elif given.word != "-Xlinker":
                words.append(given.word)
        for word, following in zip(words, [*words[1:], ""], strict=True):
            option, _, file = word.partition("=")
            if _LINKER_OUTPUT.fullmatch(option):
                yield option, Path(file or following)


def _expanded(words: Sequence[str]) -> Iterator[str]:
    """Each @FILE is replaced by the words in that file."""
    for word in words:
        if not word.startswith("@"):
            yield word
            continue
        try:
            yield from shlex.split(Path(word[1:]).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot read the flags in {word[1:]}: {error}") from None


def _pairs(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each flag with its value, and each file as a value with no flag."""
    rest = _expanded(words)
    for word in rest:
        if word in (*_WITH_VALUE, *_LONG_WITH_VALUE):
            if (value := next(rest, None)) is None:
                raise UsageError(f"{word} needs a value")
            yield (f"{word}={value}", "") if word in _LONG_WITH_VALUE else (word, value)
        elif word != "-lib" and (flag := next((name for name in _WITH_VALUE if word.startswith(name)), None)):
            yield flag, word.removeprefix(flag)
        else:
            yield (word, "") if word.startswith("-") else ("", word)


def _vendor_flag(flag: str) -> VendorFlags:
    try:
        return VendorFlags.taken_from([flag])[0]
    except ValueError as error:
        raise UsageError(str(error)) from None


def _language_of(file: str) -> str:
    suffix = Path(file).suffix
    if suffix in (".aicpu", ".cce", ".cu"):
        raise UsageError(f"{file} is not emulated: only Ascend C for vector cores is")
    return {".asc": "asc", ".c": "c"}.get(suffix, "c++" if suffix in (".cpp", ".cc", ".cxx", ".C") else "")


def parse(words: Sequence[str]) -> Flags:
    flags, language = Flags(), "none"
    for flag, value in _pairs(words):
        if not flag:
            own = _language_of(value)
            is_binary = bool(re.search(r"\.(o|a|so[.\d]*)$", value))
            flags.inputs.append(Input(value, own if language == "none" or is_binary else language))
        elif flag == "-x":
            if (language := "asc" if value == "cce" else value) not in ("asc", "c++", "c", "none"):
                raise UsageError(f"-x {value} is not emulated: only asc, cce, c++ and c are")
        elif flag in ("-l", "-L"):
            flags.inputs.append(Input(flag + value))
        elif flag in ("-Xlinker", "-z") or _LINK_FLAG.fullmatch(flag):
            flags.inputs += map(Input, filter(None, (flag, value)))
        else:
            _set(flags, flag, value)
    return flags


def _macro_name(define: str) -> str:
    return re.split(r"[=(]", define)[0]


def escaped_for_make(name: str) -> str:
    return re.sub(r"[ #]", r"\\\g<0>", name).replace("$", "$$")


def _set(flags: Flags, flag: str, value: str) -> None:
    match flag:
        case "-o":
            flags.output = Path(value)
        case "-c" | "-dc":
            flags.makes = "object"
        case _ if flag in _LIBRARIES:
            if flags.makes != "object":
                flags.makes = _LIBRARIES[flag]
        case "-forward-options-to-host-compiler":
            flags.host_macros = flags.host_macros or []
        case "-D" | "-U" if flags.host_macros is not None:
            flags.host_macros.append(flag + value)
        case "-D":
            flags.defines.append(value)
            flags.language = [earlier for earlier in flags.language if earlier != f"-U{_macro_name(value)}"]
        case "-U":
            flags.defines = [define for define in flags.defines if _macro_name(define) != value]
            flags.language.append(f"-U{value}")
        case "-I":
            flags.include_dirs.append(Path(value).absolute())
        case "-isystem" | "-iquote" | "-idirafter":
            flags.include_flags += [flag, str(Path(value).absolute())]
        case "-include":
            flags.include_flags += [flag, str(Path(value).absolute()) if Path(value).exists() else value]
        case "--strict":
            flags.strict = True
        case _ if flag.startswith("--operator="):
            flags.operators.append(Path(flag.removeprefix("--operator=")))
        case "-MD" | "-MMD":
            flags.lists_headers = True
        case "-MF":
            flags.headers_file = Path(value)
        case "-MT":
            flags.headers_targets.append(value)
        case "-MQ":
            flags.headers_targets.append(escaped_for_make(value))
        case "-MP":
            flags.has_phony_headers = True
        case _ if flag.startswith("-march="):
            flags.cpu = flag.removeprefix("-march=")
        case _ if _LANGUAGE_FLAG.fullmatch(flag):
            flags.language.append(flag)
        case _ if vendor_flags.changes_behaviour(flag):
            flags.for_the_device = flags.for_the_device.followed_by(_vendor_flag(flag))
        case _ if _CODE_FLAG.fullmatch(flag) or _OLDER_STANDARD.fullmatch(flag):
            flags.code_flags.append(flag)
        case _ if not _HARMLESS.fullmatch(flag):
            raise UsageError(f"the flag {flag} is not emulated")
