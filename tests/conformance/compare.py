"""Runs OpenCL cases through `vc4` on both emulated targets, and compares every buffer with PoCL's."""

import argparse
import sys
from collections import Counter
from pathlib import Path

import cases
import launch


def attempt(case: cases.Case, expected: launch.Outcome, target: str) -> str:
    """Gives `right`, `refused` where the case allows that, or what went wrong."""
    try:
        outcome = launch.run(case.launch, target)
    except launch.Failure as failure:
        may_refuse = target == "drm" and case.options.get("drm") != "yes"
        return "refused" if may_refuse and failure.status == launch.UNSUPPORTED_ON_TARGET else str(failure)
    if case.options.get("cpu") == "no" and (outcome.stats["host_stores"] or outcome.stats.get("host_items")):
        return "the CPU did part of the work"
    return cases.mismatch(case, expected.buffers, outcome.buffers) or "right"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="cases, or folders of them")
    paths: list[Path] = parser.parse_args().paths

    results = Counter[str]()
    for file in (file for path in paths for file in (sorted(path.glob("*.cl")) if path.is_dir() else [path])):
        case = cases.load(file)
        expected = launch.run(case.launch, "pocl")
        for target in ("firmware", "drm"):
            result = attempt(case, expected, target)
            results[result] += 1
            print(f"{file.stem:28}{target:10}{result}", flush=True)
    failed = results.total() - results["right"] - results["refused"]
    print(f"{results['right']} right, {results['refused']} refused, {failed} failed")
    return int(failed > 0 or results["right"] == 0)


if __name__ == "__main__":
    sys.exit(main())
