"""spmd-ascend's stand-in for torch_npu. Importing it gives torch an emulated `npu` device."""

# ruff: noqa: E402, F401

import importlib.metadata
import importlib.util
import sys

if importlib.util.find_spec("spmd_ascend") is None:
    raise ImportError(
        f"this torch_npu is spmd-ascend's stand-in, and {sys.executable} does not have spmd-ascend: "
        "use the Python that has it, or a shell that `spmd-ascend env` has not set up"
    )

from spmd_ascend.torch_device import requirements

requirements.check()

from spmd_ascend.torch_device import installation, npu, profiler, refusals
from spmd_ascend.torch_device.formats import (
    Format,
    empty_with_format,
    get_npu_format,
    npu_format_cast,
    npu_format_cast_,
)

installation.install()
installation.make_importable(f"{__name__}.npu")
sys.modules[f"{__name__}.profiler"] = profiler

__version__ = importlib.metadata.version("torch_npu")
__getattr__ = refusals.missing_names("torch_npu", has_operators=True)

# How the vendor's operators are told of these types. Programs name them in tables and default arguments.
hifloat8, float8_e8m0fnu, float4_e2m1fn_x2 = 290, 293, 296
