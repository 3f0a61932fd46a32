"""What `--operator` gives to a caller's build: headers and an object, or a whole toolkit that has them installed."""

from __future__ import annotations

from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.compiler.toolchain import cache
from spmd_ascend.compiler.vendor_flags import VendorFlags
from spmd_ascend.operators.aclnn import generated_code, origins
from spmd_ascend.operators.aclnn.catalogue import Catalogue
from spmd_ascend.toolkit import home
from spmd_ascend.toolkit.flags import Flags, Input

_PACKAGE = "opp/vendors/customize"
_OTHER_NAMES = (f"{_PACKAGE}/op_api/lib/libopapi.so", "lib64/libopapi.so", f"lib64/{origins.LIBRARY}")


class GivenOperators:
    """Those of `--operator`, on that device or else on the best for them. Raises ValueError or CompileError."""

    def __init__(self, catalogue: Catalogue, device: Device | None) -> None:
        self._origins = catalogue.given
        self.device = device or catalogue.best_device(self._origins)
        self._packaged = [
            (origin, [operator.definition for operator in catalogue.operators_of(origin, self.device)])
            for origin in self._origins
        ]
        self._headers = generated_code.headers(self._packaged)

    def files(self) -> tuple[Path, Path]:
        """The folder of their headers, and the object that has their functions."""
        folder = generated_code.built(self._packaged)
        return folder / generated_code.INCLUDE, folder / generated_code.OBJECT

    def toolkit(self) -> home.Variables:
        """Each set of origins has a toolkit of its own, so shells with different operators leave each other alone."""
        folder = home.path() / "operators" / cache.digest(self._origins)[:12]
        library = f"{_PACKAGE}/{origins.LIBRARY_IN_PACKAGE}"
        headers, libraries = folder / _PACKAGE / "op_api/include", (folder / library).parent
        variables = home.variables(folder).with_lists(
            ASCEND_CUSTOM_OPP_PATH=[folder / _PACKAGE],
            CPLUS_INCLUDE_PATH=[headers],
            CXXFLAGS=["-g1"],  # so that reports name a caller's lines
            LD_LIBRARY_PATH=[libraries, folder / "lib64"],
        )
        texts = {f"{_PACKAGE}/op_api/include/{name}": text for name, text in self._headers.items()}
        texts[f"{_PACKAGE}/bin/set_env.bash"] = variables.shell_lines()
        links = dict.fromkeys(_OTHER_NAMES, folder / library)
        home.ensure_copy(folder, variables, texts, links, {library: self.files()[1]})
        return variables


def add_to(flags: Flags) -> None:
    """Turns the `--operator` of `cc` into its other flags. Ascend C that names no chip gets the operators'."""
    given = origins.given(flags.operators, flags.include_dirs, flags.defines, flags.for_the_device.words)
    catalogue = Catalogue(given, flags.for_the_device, flags.strict)
    operators = GivenOperators(catalogue, None)
    headers, functions = operators.files()
    flags.include_dirs.append(headers)
    flags.for_the_device = VendorFlags((f"--npu-arch=dav-{operators.device.arch}",)).followed_by(flags.for_the_device)
    flags.files_of_operators += catalogue.user_files
    if flags.makes != "object" and flags.files:
        flags.inputs.append(Input(str(functions)))
