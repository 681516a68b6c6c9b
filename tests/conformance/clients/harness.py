"""Runs a client's cases on the driver, and counts their launches from their profiles."""

import argparse
import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

# The driver reads it when it opens the device.
os.environ["VC4_PROFILE"] = "1"

Array = NDArray[Any]
Case = Callable[[], None]
FAILURE = "vc4-opencl: "
LAUNCH = "kernel `"


def traced(case: Case) -> tuple[list[str], str]:
    """The driver's lines about launches and failures, and the case's own error or nothing."""
    error, saved = "", os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as captured:
        os.dup2(captured.fileno(), 2)
        try:
            case()
        except Exception:
            error = traceback.format_exc()
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        captured.seek(0)
        return [line for line in captured.read().splitlines() if line.startswith((FAILURE, LAUNCH))], error


def main(cases: dict[str, Case]) -> None:
    """A case fails if it raises an error, if the driver reports one, or if nothing was launched."""
    parser = argparse.ArgumentParser()
    parser.add_argument("pattern", nargs="?", default="", help="run the cases whose names match")
    parser.add_argument("--min-gpu", type=float, default=0, help="the least percentage of launches wholly on the GPU")
    arguments = parser.parse_args()
    chosen = {name: case for name, case in cases.items() if re.search(arguments.pattern, name)}
    passed = launched = shared = 0
    for name, case in chosen.items():
        start = time.monotonic()
        lines, error = traced(case)
        launches = [line for line in lines if line.startswith(LAUNCH)]
        on_cpu = [line.split("`")[1] for line in launches if "CPU" in line.split("`")[2]]
        error += "".join(f"{line}\n" for line in lines if line not in launches)
        if not launches:
            error += "nothing was launched\n"
        note = f", {len(on_cpu)} with the CPU ({', '.join(sorted(set(on_cpu)))})" if on_cpu else ""
        took = time.monotonic() - start
        print(f"{'FAIL' if error else 'pass'} {name}: {len(launches)} launches{note}, {took:.1f} s\n{error}", end="")
        sys.stdout.flush()
        passed, launched, shared = passed + (not error), launched + len(launches), shared + len(on_cpu)
    percentage = 100 * (launched - shared) / max(launched, 1)
    print(f"{passed} of {len(chosen)} pass")
    print(f"{launched - shared} of {launched} launches ({percentage:.1f}%) are wholly on the GPU")
    sys.exit(not chosen or passed < len(chosen) or percentage < arguments.min_gpu)
