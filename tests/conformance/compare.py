"""Runs OpenCL cases through `vc4` on both emulated targets, and compares every buffer with PoCL's."""

import argparse
import sys
from collections import Counter
from pathlib import Path

import cases
import launch


def attempt(case: cases.Case, expected: launch.Outcome, target: str) -> str:
    """Gives `right`, or what went wrong."""
    try:
        outcome = launch.run(case.launch, target)
    except launch.Failure as failure:
        return str(failure)
    if case.options.get("cpu") == "no" and outcome.used_cpu:
        return "the CPU did part of the work"
    if target == "drm" and "passes" in case.options:
        if outcome.used_cpu:
            return "the CPU did work that the passes were to do"
        if outcome.stats["passes"] > int(case.options["passes"]):
            return f"{outcome.stats['passes']} passes, where {case.options['passes']} are allowed"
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
    failed = results.total() - results["right"]
    print(f"{results['right']} right, {failed} failed")
    return int(failed > 0 or results["right"] == 0)


if __name__ == "__main__":
    sys.exit(main())
