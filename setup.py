"""Builds the extension. It needs a C compiler and NumPy's headers, and nothing of CUDA."""

import hashlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = sorted(path for path in Path("kernels").rglob("*") if path.is_file())
SOURCES = sorted(str(path) for path in Path("csrc").rglob("*.c"))
HEADERS = sorted(str(path) for path in Path("csrc").rglob("*") if path.suffix in (".h", ".inc"))
# What is compiled again for wider x86-64 vectors, by their bits, and with what flags.
# csrc/cpu/features.c chooses at run time.
VECTOR_LOOPS = ["interpreter", "moving", "folds", "stretches", "short_rows", "exact_folds", "isa"]
AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
X86_BUILDS = {256: (["loops", *VECTOR_LOOPS], AVX2), 512: (VECTOR_LOOPS, AVX512)}

# These follow CFLAGS, so nothing there can change the arithmetic.
FLAGS = [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-fopenmp-simd",
    "-fvisibility=hidden",
    "-pthread",
]
# Python's own flags vary, and debug information doubles the time. CFLAGS may override these.
# Alignment keeps a loop's speed from changing with the size of unrelated code.
OPTIMISATION = ["-O3", "-g0", "-falign-functions=64"]


def embedded_kernels() -> str:
    """C source that holds every file under kernels/, for NVRTC."""
    names = [path.relative_to("kernels").as_posix() for path in KERNELS]
    texts = [path.read_bytes() for path in KERNELS]
    digest = hashlib.sha256(repr((names, texts)).encode()).hexdigest()
    literals = ("".join(f"\\{byte:03o}" for byte in text) for text in texts)
    return "\n".join(
        [
            '#include "cuda/embedded.h"',
            f"const int gr_embedded_count = {len(names)};",
            f'const char gr_embedded_digest[] = "{digest}";',
            'const char *const gr_embedded_names[] = {"' + '", "'.join(names) + '"};',
            'const char *const gr_embedded_texts[] = {"' + '",\n"'.join(literals) + '"};\n',
        ]
    )


class BuildExtension(build_ext):
    """Compiles the sources in parallel, and the loops for each instruction set."""

    def targets_x86_64(self) -> bool:
        """Only the compiler knows, since it may be building for another machine."""
        command = [*self.compiler.compiler_so, "-dM", "-E", "-x", "c", os.devnull]
        return b" __x86_64__ " in subprocess.check_output(command)

    def build_extension(self, ext: Extension) -> None:
        temporary = Path(self.build_temp)
        temporary.mkdir(parents=True, exist_ok=True)
        embedded = temporary / "embedded.c"
        embedded.write_text(embedded_kernels())
        flags = [*OPTIMISATION, *os.environ.get("CFLAGS", "").split(), *FLAGS]
        jobs = [(source, "portable", []) for source in SOURCES]
        if self.targets_x86_64():
            jobs += [
                (f"csrc/cpu/{name}.c", str(bits), [f"-DGR_VECTOR_BITS={bits}", *extra])
                for bits, (names, extra) in X86_BUILDS.items()
                for name in names
            ]
        jobs.sort(key=lambda job: not job[0].startswith("csrc/cpu/"))  # the slowest first
        # Only the binding sees Python's headers, so a compiler's cache can share the other objects
        # between Pythons.
        python_headers = [*self.compiler.include_dirs, numpy.get_include()]
        self.compiler.set_include_dirs(["csrc", "kernels"])

        def compile_one(source: str, folder: str, extra: list[str]) -> str:
            (built,) = self.compiler.compile(
                [source],
                output_dir=str(temporary / folder),
                include_dirs=python_headers if source.startswith("csrc/python/") else [],
                extra_postargs=flags + extra,
            )
            return str(built)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            ext.extra_objects = list(pool.map(compile_one, *zip(*jobs, strict=True)))
        sources, ext.sources = ext.sources, [str(embedded)]
        ext.extra_compile_args = flags
        super().build_extension(ext)
        ext.sources = sources


setup(
    cmdclass={"build_ext": BuildExtension},
    ext_modules=[
        Extension(
            "gpured._core",
            sources=SOURCES,
            depends=[*HEADERS, *map(str, KERNELS)],
            libraries=["m", "dl"],
            extra_link_args=["-pthread"],
        )
    ],
)
