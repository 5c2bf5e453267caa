"""Check the rules of docs/architecture.md on the headers, and exit with 1 if one is broken."""

import ctypes
import ctypes.util
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

HEADERS = Path(__file__).resolve().parent.parent / "include" / "attend"
LAYERS = "core runtime backend simd cpu cuda ops io text nn models train tasks".split()
SYSTEM = "runtime/system.hpp"
PROCESSOR = "runtime/processor.hpp"
MAY_CALL_SYSTEM = [SYSTEM, PROCESSOR, "core/aligned_buffer.hpp"]  # tensors ask for huge pages
C_LIBRARY = ctypes.CDLL(ctypes.util.find_library("c"))
# These hold what crosses between files with different instruction sets, or what nvcc compiles.
SHARED = {
    *(f"core/{name}.hpp" for name in "aligned_buffer eigen error index tensor".split()),
    *(f"backend/{name}.hpp" for name in "adamw_step dropout epilogue".split()),
    *("runtime/executor.hpp", "cuda/launchers.hpp", "cuda/stream.hpp"),
}
BEHIND_THE_TABLE = ["simd", "cpu/kernels/", "cpu/dispatch.hpp"]
FOREIGN_MACROS = "emit signals slots foreach forever near far pascal small hyper interface".split()
NOT_SYSTEM_CALLS = {"abs", "copysignf"}  # simd/'s and CUDA's own

# What a line must not do, how to spot it, and the places that may.
RULES = [
    (
        "uses an intrinsic or Eigen's internals",
        r"\b_mm\d*_|\basm\b|\b__m\d{3}|Eigen::internal|\beigen::",
        ["simd/", "core/target.hpp", PROCESSOR],
    ),
    (
        "tests the instruction set",
        r"#\s*(el)?if.*(AVX|NEON|VECTORIZE)",
        ["simd/", "core/eigen.hpp", "core/target.hpp"],
    ),
    ("goes around the table of kernels", r"attend/(simd|cpu/kernels)/|\b(simd|kernels)::", BEHIND_THE_TABLE),
    (
        "uses a name that is a macro of Qt or Windows",
        rf"\b({'|'.join(FOREIGN_MACROS)})\b(?![^\"]*\"[^\"]*$)",
        [],
    ),
    ("tests for CUDA", r"#\s*(el)?if.*CUDA", ["models/factory.hpp"]),
    ("needs CUDA's headers", r"#include <(cuda|cublas)|\.cuh", []),
    ("prints or exits", r"\bstd::(cout|cerr|clog)\b|\b(f?printf|puts|exit|abort)\(", []),
    ("uses the network", r"<(sys/socket\.h|netdb\.h|curl/)", []),
    (
        "includes a header of the system",
        r"#\s*include\s*<(?!\w+>|Eigen/|nlohmann/|cub/|cuda|cublas|(immintrin|cpuid|arm_neon)\.h)",
        MAY_CALL_SYSTEM,
    ),
    (
        "tests for the system",
        r"#\s*(el)?if.*(_WIN32|__linux__|__APPLE__|__GLIBC__|__unix__)",
        MAY_CALL_SYSTEM,
    ),
    ("uses a file descriptor", r"\b(O_[A-Z]+|STD[A-Z]+_FILENO)\b", [SYSTEM]),
    ("needs more than Eigen", r"nlohmann", ["io/", "text/"]),
]


def faults(header: Path) -> Iterator[str]:
    name = header.relative_to(HEADERS).as_posix()
    layer = name.split("/")[0].removesuffix(".hpp")
    if "/" in name and header not in reachable(HEADERS / f"{layer}.hpp"):
        yield f"{name}: is not reached from {layer}.hpp"
    if "/" in name and name not in SHARED:
        if "ATTEND_ISA" not in header.read_text() or HEADERS / "core/target.hpp" not in reachable(header):
            yield f"{name}: is not in the namespace ATTEND_ISA of core/target.hpp"
    for number, line in enumerate(header.read_text().splitlines(), 1):
        code = line.split("//")[0]
        included = re.match(r'#include "attend/(\w+)', code)
        if included and layer in LAYERS and LAYERS.index(included[1]) > LAYERS.index(layer):
            yield f"{name}:{number}: {layer}/ includes {included[1]}/, which is built on it"
        for fault, pattern, allowed in RULES:
            if re.search(pattern, code) and not name.startswith(tuple(allowed)):
                yield f"{name}:{number}: {fault}"


def bare_code(source: Path) -> str:
    """Without comments and strings."""
    return re.sub(r'//.*|"(\\.|[^"\\\n])*"', "", source.read_text())


@cache
def declared(source: Path) -> set[str]:
    """Roughly: the names that follow a type."""
    return set(re.findall(r"\b(?!return|else|throw)\w[\w:]*[>&*]* (\w+)(?=\(| =|[,;)])", bare_code(source)))


def system_calls(source: Path) -> Iterator[str]:
    """Calls into the C library without std::. Including system.hpp declares them, so they would compile."""
    name = source.relative_to(HEADERS).as_posix()
    if name in MAY_CALL_SYSTEM:
        return
    own = NOT_SYSTEM_CALLS.union(*map(declared, reachable(source) - {HEADERS / SYSTEM}))
    code = bare_code(source)
    for call in re.finditer(r"(?<![\w.>:])(::)?([a-z_]\w*)\(", code):
        if hasattr(C_LIBRARY, call[2]) and (call[1] or call[2] not in own):
            number = code.count("\n", 0, call.start()) + 1
            yield f"{name}:{number}: calls the system's {call[2]}"


@cache
def reachable(source: Path) -> set[Path]:
    """A file and everything of ours that it includes."""
    names = re.findall(r'#include "attend/(.+)"', source.read_text())
    return {source}.union(*(reachable(HEADERS / name) for name in names))


def main() -> int:
    found = [fault for header in sorted(HEADERS.rglob("*.hpp")) for fault in faults(header)]
    found += [fault for source in sorted(HEADERS.rglob("*.*")) for fault in system_calls(source)]
    print("\n".join(found) or "The layering rules hold.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
