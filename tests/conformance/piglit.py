"""Runs piglit's OpenCL program tests, from Debian's package, through `vc4` and counts the passes."""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import launch

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "vc4-piglit")
TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "long": "i8",
    "ulong": "u8",
    "half": "f2",
    "float": "f4",
}
EXTENSIONS = {
    "cl_khr_byte_addressable_store",
    *(f"cl_khr_{space}_int32_{kind}_atomics" for space in ("global", "local") for kind in ("base", "extended")),
}
ARGUMENT = re.compile(r"(\d+)\s+(buffer\s+)?([a-z]+)(\d*)(?:\[(\d+)\])?\s+(.*?)(?:\s+tolerance\s+(\S+)(\s+ulp)?)?$")
Section = dict[str, list[str]]


def unpacked(cache: Path, patterns: str) -> Path:
    """Piglit's folder, with the files of Debian's package that match."""
    if not (found := list(cache.glob("usr/lib/*/piglit"))):
        cache.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            "apt-get download piglit && dpkg-deb --fsys-tarfile piglit_*.deb"
            f" | tar x --wildcards {patterns} && rm piglit_*.deb",
            shell=True,
            cwd=cache,
            check=True,
        )
        return unpacked(cache, patterns)
    return found[0]


def suite() -> Path:
    return unpacked(CACHE, "'*/tests/cl/program/*' '*/generated_tests/cl/*'")


def sections(path: Path) -> list[Section]:
    """The [config] section, then each [test]."""
    text = path.read_text()
    if path.suffix == ".cl":
        text = text.partition("/*!")[2].partition("!*/")[0]
    found: list[Section] = []
    for line in re.sub(r"\\[ \t]*\n", " ", re.sub(r"#.*", "", text)).splitlines():
        if line.strip().startswith("["):
            found.append({})
        elif ":" in line:
            key, value = line.split(":", 1)
            found[-1].setdefault(key.strip(), []).append(value.strip())
    return found


def number(word: str, dtype: np.dtype) -> float | int:
    if dtype.kind == "f":
        return float.fromhex(word) if "0x" in word.lower() else float(word)
    value = {"true": 1, "false": 0}[word] if word in ("true", "false") else int(word, 16 if "x" in word.lower() else 10)
    return value % (1 << 8 * dtype.itemsize)


class Value:
    """One arg_in or arg_out line. Three-element vectors take the room of four."""

    def __init__(self, line: str) -> None:
        if not (match := ARGUMENT.match(line)):
            raise ValueError(f"not an argument: {line}")
        index, buffer, name, width, count, values, tolerance, ulp = match.groups()
        self.index, self.is_buffer, self.ulp = int(index), bool(buffer), bool(ulp)
        self.tolerance = float(tolerance or 0)
        dtype, self.width, count = np.dtype(TYPES[name]), int(width or 1), int(count or 1)
        self.data = np.zeros((count, 4 if self.width == 3 else self.width), dtype)
        words = values.split()
        self.is_null = words[0].lower() == "null"
        if not self.is_null and words[0].lower() not in ("random", "rnd"):
            words = words[1:] if words[0].lower() in ("repeat", "rpt") else words
            with np.errstate(over="ignore"):
                flat = np.array([number(w, dtype) for w in words], "f8" if dtype.kind == "f" else "u8").astype(dtype)
            self.data[:, : self.width] = np.resize(flat, (count, self.width))

    def argument(self) -> launch.Argument:
        if self.is_null:  # piglit's spelling of a local buffer
            return launch.Local(self.data.nbytes)
        return self.data.ravel() if self.is_buffer else self.data.tobytes()

    def mismatch(self, raw: np.ndarray) -> str | None:
        want = self.data[:, : self.width].ravel()
        got = raw.view(self.data.dtype).reshape(self.data.shape)[:, : self.width].ravel()
        if want.dtype.kind == "f":
            with np.errstate(all="ignore"):
                allowed = self.tolerance * (np.spacing(np.abs(want)).astype("f8") if self.ulp else 1)
                # An expected NaN accepts anything: several of them are wrong, and PoCL fails those.
                same = (got == want) | np.isnan(want) | (np.abs(got.astype("f8") - want) <= allowed)
        else:
            same = np.abs(got.astype(object) - want.astype(object)) <= self.tolerance
        wrong = np.flatnonzero(~same.astype(bool))
        return f"argument {self.index}[{wrong[0]}] is {got[wrong[0]]}, not {want[wrong[0]]}" if wrong.size else None


def applies(settings: dict[str, str], test: Section) -> bool:
    """Leaves out what an OpenCL 1.2 device without images, doubles or half arithmetic skips."""
    lines = " ".join(test.get("arg_in", []) + test.get("arg_out", []))
    return (
        set(settings.get("require_device_extensions", "").split()) <= EXTENSIONS
        and int(settings.get("clc_version_min", 10)) <= 12 <= int(settings.get("clc_version_max", 12))
        and not {"device_regex", "platform_regex", "need_image_support", "expect_test_fail"} & settings.keys()
        and not re.search(r"\b(double|image|sampler)", lines)
    )


class Verdict(NamedTuple):
    fault: str | None
    used_cpu: bool = False


def check(path: Path, settings: dict[str, str], test: Section, target: str) -> Verdict:
    source = path.parent / settings.get("program_source_file", path.name)
    options = settings.get("build_options", "")
    if not test:
        should_fail = settings.get("expect_build_fail") == "true"
        try:
            launch.build(source, options, target)
        except launch.Failure as failure:
            return Verdict(None if should_fail and failure.status == 1 else str(failure))
        return Verdict("it builds, and should not" if should_fail else None)
    expected = [Value(line) for line in test.get("arg_out", [])]
    args: dict[int, launch.Argument] = {value.index: np.zeros_like(value.data).ravel() for value in expected}
    args |= {value.index: value.argument() for value in map(Value, test.get("arg_in", []))}
    dimensions = int(settings.get("dimensions", 1))
    sizes = [
        tuple(map(int, settings[key].split()[:dimensions])) if key in settings else None
        for key in ("global_size", "local_size", "global_offset")
    ]
    job = launch.Launch(
        source,
        settings["kernel_name"],
        [args[i] for i in sorted(args)],
        sizes[0] or (1,) * dimensions,
        sizes[1],
        sizes[2],
        options,
    )
    try:
        outcome = launch.run(job, target)
    except launch.Failure as failure:
        return Verdict(str(failure))
    faults = (value.mismatch(outcome.buffers[value.index]) for value in expected)
    return Verdict(next(filter(None, faults), None), outcome.used_cpu)


def tests_in(root: Path, pattern: str) -> Iterator[tuple[Path, dict[str, str], Section]]:
    """Each test that applies: its file, its settings and its own section."""
    for path in sorted(root.rglob("*")):
        is_wanted = re.search(pattern, str(path.relative_to(root))) and "should-skip" not in path.name
        if is_wanted and path.suffix in (".cl", ".program_test") and (found := sections(path)):
            for test in found[1:] or [{}]:
                settings = {key: values[-1] for key, values in (found[0] | test).items()}
                if applies(settings, test):
                    yield path, settings, test


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only files whose path matches this regular expression")
    parser.add_argument("--target", default="firmware", choices=["firmware", "drm", "pocl"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run every Nth test")
    parser.add_argument("--min", type=float, default=100, metavar="PERCENT", help="exit 1 below this pass rate")
    cli = parser.parse_args()

    target: str = cli.target
    root = suite()
    tests = list(tests_in(root, cli.pattern))[:: cli.every]

    passed, total, needed_cpu = Counter[str](), Counter[str](), 0
    with ThreadPoolExecutor(1 if target == "pocl" else os.cpu_count()) as pool:
        for (path, settings, _), (fault, used_cpu) in zip(
            tests, pool.map(lambda test: check(test[0], test[1], test[2], target), tests), strict=True
        ):
            group = str(path.parent.relative_to(root))
            total[group] += 1
            passed[group] += fault is None
            needed_cpu += used_cpu
            if fault:
                print(f"FAIL {path.name} [{settings.get('name', '')}]: {fault}", flush=True)
    for group in total:
        print(f"{passed[group]:5} / {total[group]:<5} {group}")
    rate = 100 * passed.total() / max(total.total(), 1)
    print(f"piglit on {target}: {passed.total()} of {total.total()} pass ({rate:.1f}%), {needed_cpu} needed the CPU")
    return int(rate < cli.min)


if __name__ == "__main__":
    sys.exit(main())
