"""What the `npu_op_*` commands of toolkit/cmake/ASCOperators.cmake run. Each word after the step is `--key=value`.

- `generate` writes the aclnn headers and sources, while CMake configures.
- `origin` writes the source that says where the operators are, once all the project's commands have been seen.
- `pack` lays out the package, as files or as an installer.
"""

from __future__ import annotations

import io
import platform
import re
import shlex
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from host_runtime import limits
from host_runtime.errors import SetupError
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.vendor_flags import VendorFlags
from spmd_ascend.operators.aclnn import generated_code
from spmd_ascend.operators.aclnn.origins import KernelSetting, Origin
from spmd_ascend.toolkit import flags, home

_TEMPLATES = Path(__file__).parents[1] / "native/aclnn"
_FOR_THE_VENDORS_TOOLS = re.compile(
    r"--save-temp-files|-sanitizer|--(tiling_key|op_debug_config|kernel-template-input)=.*"
)
"""Options for kernels that only keep files, or choose which variants are built in advance."""


class _Words:
    def __init__(self, words: Sequence[str]) -> None:
        self.pairs = [word.removeprefix("--").partition("=")[::2] for word in words if word]

    def all(self, key: str) -> list[str]:
        return list(dict.fromkeys(value for name, value in self.pairs if name == key))

    def one(self, key: str) -> str:
        return "".join(self.all(key)[-1:])

    @property
    def work(self) -> Path:
        return Path(self.one("work"))

    @property
    def symbol(self) -> str:
        return generated_code.symbol_for(self.one("package"), self.one("folder"))


def _origin(words: _Words) -> Origin:
    """Of the host's options, only macros and folders reach the emulator's build of it."""
    given = [word for word in words.all("host-option") if word[2:] and word.startswith(("-I", "-D"))]
    folders = [word[2:] for word in given if word[1] == "I" and not Path(word[2:]).is_relative_to(home.path())]
    return Origin(
        words.one("folder"),
        include_dirs=tuple(str(Path(folder).absolute()) for folder in folders),
        defines=tuple(word[2:] for word in given if word[1] == "D"),
        chips=tuple(words.all("chip")),
        host_files=tuple(file for file in words.all("host-file") if Path(file).suffix in (".cpp", ".cc", ".cxx")),
        kernel_settings=tuple(_kernel_settings(words)),
    )


def _kernel_settings(words: _Words) -> list[KernelSetting]:
    settings, base, scope = [], Path(), KernelSetting("", ())
    for key, value in words.pairs:
        if key == "kernel-base":
            base = Path(value)
        elif key == "for":
            operator, *chips = value.split(",")
            scope = KernelSetting(operator, tuple(chips))
        elif key == "kernel-file":
            settings.append(scope._replace(file=str((base / value).resolve())))
        elif key == "kernel-option":
            options = (word for word in shlex.split(value) if not _FOR_THE_VENDORS_TOOLS.fullmatch(word))
            settings.append(scope._replace(options=tuple(options)))
    return settings


def _write_if_changed(file: Path, text: str) -> None:
    """Make would otherwise build again whatever includes it."""
    if not file.is_file() or file.read_text() != text:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def _generate(words: _Words) -> None:
    from spmd_ascend.operators.aclnn.catalogue import Catalogue  # slow to import

    origin, folder = _origin(words), Path(words.one("to"))
    catalogue = Catalogue([origin], VendorFlags())
    for operator in catalogue.operators_of(origin, catalogue.best_device([origin])):
        name, header = generated_code.header_name(operator.definition), generated_code.header(operator.definition)
        _write_if_changed(folder / name, header)
        _write_if_changed((folder / name).with_suffix(".cpp"), generated_code.source(operator.definition, words.symbol))
        _write_if_changed(words.work / "files/op_api/include" / name, header)


def _write_origin(words: _Words) -> None:
    origin = _origin(words)
    flags.parse([word for setting in origin.kernel_settings for word in setting.options])  # which refuses wrong ones
    for setting in origin.kernel_settings:
        if setting.file and not Path(setting.file).is_file():
            raise ValueError(f"the KERNEL_FILE of {setting.operator} does not exist: {setting.file}")
    (words.work / "origin.cpp").write_text(generated_code.origin_source(origin, words.symbol))


def _lay_out_vendor(words: _Words, top: Path) -> None:
    folder = top / "vendors" / words.one("package")
    shutil.copytree(words.work / "files", folder, dirs_exist_ok=True)
    for part, file in (("op_api/lib", Path(words.one("library"))), ("bin", _TEMPLATES / "set_env.bash")):
        (folder / part).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / part)


def _lay_out_library(words: _Words, top: Path) -> None:
    package, library = words.one("package"), Path(words.one("library"))
    shutil.copytree(words.work / "files/op_api/include", top / "include", dirs_exist_ok=True)
    values = {"PACKAGE": package, "LIBRARY": library.name, "KIND": words.one("type").lower(), "HOME": str(home.path())}
    text = re.sub(r"@(\w+)@", lambda match: values[match[1]], (_TEMPLATES / "config.cmake.in").read_text())
    _write_if_changed(top / "lib/cmake" / package / f"{package}-config.cmake", text)
    shutil.copy(library, top / "lib")


def _write_installer(words: _Words, folder: Path) -> None:
    archive = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(fileobj=archive, mode="w:gz") as tar:
        _lay_out_vendor(words, Path(scratch))
        tar.add(Path(scratch, "vendors"), "vendors")
    try:
        system = platform.freedesktop_os_release()["ID"]
    except OSError:
        system = "linux"
    folder.mkdir(parents=True, exist_ok=True)
    installer = folder / f"custom_opp_{system}_{platform.machine()}.run"
    installer.write_bytes((_TEMPLATES / "installer.sh").read_bytes() + archive.getvalue())
    installer.chmod(0o755)


def _pack(words: _Words) -> None:
    if words.one("installer-in"):
        _write_installer(words, Path(words.one("installer-in")))
    elif words.one("type") == "RUN":
        _lay_out_vendor(words, Path(words.one("to"), "packages"))
    else:
        _lay_out_library(words, Path(words.one("to")))


def main(step: str, *words: str) -> int:
    try:
        {"generate": _generate, "origin": _write_origin, "pack": _pack}[step](_Words(words))
    except CompileError as error:
        print(error, file=sys.stderr)
    except (ValueError, OSError, SetupError) as error:
        print(f"error: {error if isinstance(error, ValueError) else limits.explain(error)}", file=sys.stderr)
    else:
        return 0
    return 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
