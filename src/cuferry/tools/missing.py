"""Say what a file that does not parse is missing: a library, or a newer standard."""

import re
from collections import defaultdict
from collections.abc import Iterable

from cuferry.tools.findings import Unchecked
from cuferry.tools.report import counted

# As clang and g++ say it.
_NOT_FOUND = re.compile(r"'([^'\n]+)' file not found|fatal error: (\S+): No such file or directory")
# As `first_cause` says it, at the end of a reason.
_CAUSE = re.compile(r"(^|: )('[^'\n]+' file not found( \([^)\n]+\))?(; |\.$))+$")
NEWER_STANDARD = "c++20"
# What clang says of its features when it reads C++17.
_TOO_NEW = re.compile(
    r"unknown type name '(concept|requires|consteval|constinit|char8_t)'|undeclared identifier 'requires'"
    r"|'auto' not allowed in function prototype|'operator<=' cannot be|template parameter cannot have type"
    r"|named '(span|ranges|views|numbers|bit_cast|bit_ceil|bit_width|popcount|count[lr]_zero|has_single_bit"
    r"|lerp|midpoint|ssize|to_array|erase_if|format|source_location|jthread|atomic_ref|remove_cvref_t"
    r"|type_identity_t|is_constant_evaluated|\w*integral|floating_point|same_as|convertible_to|derived_from"
    r"|invocable|\w+_ordering)' in namespace 'std'|member named '(contains|starts_with|ends_with)' in 'std::"
)
_LIBRARIES = {
    "cuBLAS": r"cublas",
    "cuDNN Frontend": r"cudnn_frontend",
    "cuDNN": r"cudnn",
    "cuFFT": r"cufft",
    "cuRAND": r"curand",
    "cuSOLVER": r"cusolver",
    "cuSPARSE": r"cusparse",
    "CUTLASS": r"cutlass/|cute/",
    "NCCL": r"nccl",
    "NPP": r"npp",
    "NVML": r"nvml\.h",
    "NVRTC": r"nvrtc\.h",
    "NVTX": r"nvToolsExt|nvtx3/",
    "OptiX": r"optix",
    "the CUDA samples' Common folder": r"helper_(cuda|functions|math|timer|string|image|gl)\.h",
    "the CUDA profiler API": r"cuda_profiler_api\.h|cudaProfiler\.h",
    "Boost": r"boost/",
    "Eigen": r"Eigen/|eigen3/",
    "glm": r"glm/",
    "MATLAB": r"mex\.h|tmwtypes\.h",
    "MPI": r"mpi\.h",
    "OpenCV": r"opencv2?/",
    "OpenGL": r"GL/|GLFW/",
    "pybind11": r"pybind11/",
    "Python's headers": r"Python\.h",
    "PyTorch": r"torch/|ATen/|c10/",
    "the Windows SDK": r"[Ww]indows\.h",
}


def absent_headers(messages: Iterable[str]) -> list[str]:
    """The headers that a compiler's `messages` say it did not find."""
    found = (a or b for message in messages for a, b in _NOT_FOUND.findall(message))
    return list(dict.fromkeys(found))


def first_cause(errors: Iterable[str]) -> str:
    """Every header that was not found, since the other errors follow from that; or else the first error."""
    errors = list(errors)
    absent = [f"'{name}' file not found{_of_library(name)}" for name in absent_headers(errors)]
    if absent:
        return f"{'; '.join(absent)}."
    if any(map(_TOO_NEW.search, errors)):
        return f"{errors[0]}. If the file is C++20, end the command with `-- -std={NEWER_STANDARD}`."
    return next(iter(errors), "")


def for_other_causes(unchecked: Iterable[Unchecked]) -> list[Unchecked]:
    """Those of which `advice` does not say all that there is to say."""
    return [item for item in unchecked if not _CAUSE.search(item.reason)]


def advice(unchecked: Iterable[Unchecked]) -> list[str]:
    """Lines that name each missing library once, with its headers and the files that wait for it."""
    headers: dict[str, dict[str, None]] = defaultdict(dict)
    waiting: dict[str, dict[str, str]] = defaultdict(dict)
    for file, reason in unchecked:
        cause = _CAUSE.search(reason)
        for header in absent_headers([reason]):
            library = _library(header) or f"`{header}`"
            headers[library][header] = None
            waiting[library].setdefault(file, reason[: cause.start()] if cause else "")
    lines = []
    for library, files in sorted(waiting.items(), key=lambda item: -len(item[1])):
        names = "" if library.startswith("`") else f" ({', '.join(headers[library])})"
        lines.append(f"Not found: {library}{names}. {counted(len(files), 'file')} not fully checked:")
        lines += (f"  {file}: {what}" if what else f"  {file}" for file, what in files.items())
    return lines and [
        *lines,
        "Install what is missing, give its folder after `--`, as in `-- -Iinclude`, or name a build with -p.",
    ]


def _library(header: str) -> str:
    return next((name for name, start in _LIBRARIES.items() if re.match(start, header)), "")


def _of_library(header: str) -> str:
    return f" ({library})" if (library := _library(header)) else ""
