"""A simulated CUDA driver, which runs the real kernel sources on the CPU.

GPURED_SIMULATOR_CFLAGS adds compiler flags for the kernels, such as a sanitizer's.
"""

import contextlib
import ctypes
import hashlib
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

from gpured._runtime import cuda

HERE = Path(__file__).parent
KERNELS = HERE.parents[1] / "kernels"
IS_SUPPORTED = platform.system() == "Linux" and platform.machine() == "x86_64"
# Most kernels run for less time than they take to compile, which these passes add half as much to.
SKIPPED_PASSES = """
    asynchronous-unwind-tables cprop-registers dse forward-propagate guess-branch-probability
    if-conversion if-conversion2 ipa-modref ipa-pure-const move-loop-invariants reorder-blocks
    shrink-wrap thread-jumps tree-bit-ccp tree-ch tree-copy-prop tree-dominator-opts tree-dse
    tree-forwprop tree-fre tree-loop-optimize tree-pta tree-reassoc tree-sink tree-slsr tree-sra
"""
KERNEL_FLAGS = [
    "-O1",
    *(f"-fno-{name}" for name in SKIPPED_PASSES.split()),
    "-Dalways_inline=unused",  # forced inlining takes a third of the compile time
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    *os.environ.get("GPURED_SIMULATOR_CFLAGS", "").split(),
]
# Every variant of every kernel reads these alike, so they are compiled once.
PRECOMPILED = "cuda/intrinsics.cuh", "halves.h", "opcodes.h", "operations.h"
ENTRY = """
const char sim_entry_name[] = "{0}";
const size_t sim_argument_bytes = sizeof(gr_launch);
const int sim_operands = GR_OPERANDS;
unsigned long long sim_context_id;
void sim_entry(const gr_launch *launch) {{ {0}(*launch); }}
"""
TEXTS = ctypes.POINTER(ctypes.c_char_p)
COMPILER = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int, TEXTS, TEXTS
)
NVRTC_ERROR_COMPILATION = 6


def run_compiler(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    command = [os.environ.get("CC", "cc"), "-std=gnu11", "-shared", "-fPIC", "-pipe", *arguments]
    return subprocess.run(command, capture_output=True, env=environment, check=False)


def build_folder():
    """A folder for this version of the simulator, which later runs reuse."""
    sources = [path.read_bytes() for path in sorted([*HERE.glob("*.*"), *KERNELS.rglob("*.h")])]
    digest = hashlib.sha256(repr((sources, KERNEL_FLAGS)).encode()).hexdigest()[:16]
    folder = HERE.parents[1] / "build" / "simulator" / digest
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def build_library(folder):
    library = folder / "libsimulated_cuda.so"
    if not library.exists():
        draft = folder / f"draft-{os.getpid()}"
        built = run_compiler("-O2", "-g", f"-I{KERNELS}", *HERE.glob("*.c"), "-o", draft, "-ldl")
        assert built.returncode == 0, built.stderr.decode()
        draft.replace(library)
    return library


def unpack_sources(parent, files):
    """A folder of the files that NVRTC would be given, which processes may race to make."""
    files = files | {
        b"cuda/intrinsics.cuh": (HERE / "intrinsics.cuh").read_bytes(),
        b"common.h": "".join(f'#include "{name}"\n' for name in PRECOMPILED).encode(),
    }
    folder = parent / hashlib.sha256(b"".join(files.values())).hexdigest()[:16]
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            draft = Path(scratch, "draft")
            for name, text in files.items():
                (draft / name.decode()).parent.mkdir(parents=True, exist_ok=True)
                (draft / name.decode()).write_bytes(text)
            built = run_compiler(*KERNEL_FLAGS, f"-I{draft}", f"-I{HERE}", draft / "common.h")
            assert built.returncode == 0, built.stderr.decode()
            with contextlib.suppress(OSError):
                draft.rename(folder)
    return folder


class Simulator:
    def __init__(self):
        self.folder = build_folder()
        self.path = str(build_library(self.folder))
        self.library = ctypes.CDLL(self.path)
        self.compilations = 0
        self.images = {}
        self.callback = COMPILER(self.compile)
        slot = ctypes.c_void_p.in_dll(self.library, "sim_compile")
        slot.value = ctypes.cast(self.callback, ctypes.c_void_p).value
        self.runtime = self.new_runtime()

    def new_runtime(self, nvrtc=None, cache=None):
        """A driver that has yet to be opened, with no kernels or buffers of its own."""
        return cuda.Runtime(self.path, nvrtc or self.path, str(cache or self.folder))

    def variable(self, name):
        return ctypes.c_longlong.in_dll(self.library, f"sim_{name}")

    @contextlib.contextmanager
    def changed(self, **values):
        before = {name: self.variable(name).value for name in values}
        for name, value in values.items():
            self.variable(name).value = value
        try:
            yield
        finally:
            for name, value in before.items():
                self.variable(name).value = value

    def compile(self, program, source, count, texts, names):
        self.compilations += 1
        image, log = self.images.get(source) or self.build(source, count, texts, names)
        self.images[source] = image, log
        output = len(image).to_bytes(8, "little") + image if image else log + b"\0"
        self.library.sim_set_output(ctypes.c_void_p(program), output, ctypes.c_size_t(len(output)))
        return 0 if image else NVRTC_ERROR_COMPILATION

    def build(self, source, count, texts, names):
        sources = unpack_sources(self.folder, dict(zip(names[:count], texts[:count], strict=True)))
        kernel = re.findall(r'#include "(.*\.cu)"', source.decode())[0]
        entry = re.findall(r"GR_\w*KERNEL (\w+)", (sources / kernel).read_text())[0]
        with tempfile.TemporaryDirectory() as folder:
            main, library = Path(folder, "main.c"), Path(folder, "kernel.so")
            main.write_text('#include "common.h"\n' + source.decode() + ENTRY.format(entry))
            flags = *KERNEL_FLAGS, f"-I{sources}", f"-I{HERE}"
            built = run_compiler(*flags, main, "-o", library, "-lm")
            return b"" if built.returncode else library.read_bytes(), built.stderr
