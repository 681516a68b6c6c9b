"""OpenCL files that describe their own launch, in the `// run:` line that README.md explains."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from launch import Argument, Launch, Local

BUFFER = re.compile(r"(?:in|out|inout):(\w+)\[(\d+)\](?:@(\S+?)\.\.(\S+))?$")


@dataclass
class Case:
    launch: Launch
    options: dict[str, str]


def load(path: Path) -> Case:
    line = next(line for line in path.read_text().splitlines() if line.startswith("// run:"))
    fields = dict(word.split("=", 1) for word in line.split()[2:])
    rng = np.random.default_rng(zlib.crc32(path.stem.encode()))
    args = [_argument(spec, rng) for spec in fields.pop("args").split(",")]
    local_size = _sizes(fields.pop("local")) if "local" in fields else None
    return Case(Launch(path, fields.pop("kernel"), args, _sizes(fields.pop("global")), local_size), fields)


def _sizes(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in text.split(","))


def _dtype(name: str) -> np.dtype:
    """Rust counts a type's bits, and numpy its bytes."""
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}")


def _argument(spec: str, rng: np.random.Generator) -> Argument:
    if match := BUFFER.match(spec):
        name, count, low, high = match.groups()
        if name == "f32":
            return rng.uniform(float(low or -4), float(high or 4), int(count)).astype(np.float32)
        whole = np.iinfo(_dtype(name))
        return rng.integers(int(low or whole.min), int(high or whole.max), int(count), _dtype(name), endpoint=True)
    name, value = spec.split(":")
    if name == "local":
        return Local(int(value))
    return np.array(float(value) if name == "f32" else int(value, 0), _dtype(name)).tobytes()


def mismatch(case: Case, expected: dict[int, np.ndarray], actual: dict[int, np.ndarray]) -> str | None:
    """The first difference beyond the case's tolerance, or None."""
    rtol, atol = float(case.options.get("rtol", 1e-5)), float(case.options.get("atol", 1e-4))
    slack = float(case.options.get("slack", 0))
    for i, want in expected.items():
        got = actual[i]
        if got.shape != want.shape:
            return f"argument {i} has {got.size} elements, not {want.size}"
        same = np.isclose(got, want, rtol, atol, equal_nan=True) if want.dtype.kind == "f" else got == want
        wrong = np.flatnonzero(~same)
        if wrong.size > slack * want.size:
            first = wrong[0]
            return f"argument {i}: {wrong.size} of {want.size} differ; [{first}] is {got[first]}, not {want[first]}"
    return None
