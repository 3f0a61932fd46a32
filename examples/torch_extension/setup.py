"""The same build as CMakeLists.txt: `python setup.py build_ext --build-lib build`, and `-D OVERRUNS` for the bug."""

import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext
from torch_npu.utils.cpp_extension import NpuExtension


class BuildAscendC(build_ext):
    """setuptools knows no Ascend C, so this runs the compiler itself."""

    def get_ext_filename(self, fullname):
        return f"{fullname}.so"

    def build_extension(self, extension):
        library = Path(self.get_ext_fullpath(extension.name))
        library.parent.mkdir(parents=True, exist_ok=True)
        command = ["bisheng", "--npu-arch=dav-3510", "-std=c++20", "-shared", "-fPIC", "-o", library]
        command += [f"-D{name}" for name, _ in self.define or ()]
        command += [f"-I{folder}" for folder in extension.include_dirs]
        command += [f"-L{folder}" for folder in extension.library_dirs]
        command += [f"-l{name}" for name in extension.libraries]
        subprocess.run([*command, *extension.sources], check=True)


setup(name="axpy", ext_modules=[NpuExtension("libaxpy", ["axpy.asc"])], cmdclass={"build_ext": BuildAscendC})
