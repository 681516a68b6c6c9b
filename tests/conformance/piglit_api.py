"""Runs piglit's tests of the OpenCL API on the driver and on PoCL. Each that passes there must pass here."""

import os
import re
import subprocess
import sys
from pathlib import Path

from piglit import CACHE, unpacked

POCL = "/etc/OpenCL/vendors/pocl.icd"
TIME_LIMIT_S = 120


def suite() -> Path:
    return unpacked(CACHE.with_name("vc4-piglit-api"), "'*/bin/cl-*' '*/libpiglitutil.so*' '*/libpiglitutil_cl.so*'")


def run(test: Path, **variables: str) -> tuple[str, str]:
    """The result, and all that the test printed."""
    environment = {**os.environ, "LD_LIBRARY_PATH": str(suite() / "lib"), **variables}
    done = subprocess.run(test, env=environment, capture_output=True, text=True, timeout=TIME_LIMIT_S)
    results = re.findall(r'PIGLIT: \{"result": "(\w+)"', done.stdout)
    return results[-1] if results else "crash", done.stdout + done.stderr


def main() -> None:
    tests = sorted(test for kind in ("api", "custom") for test in suite().glob(f"bin/cl-{kind}-*"))
    passed = failed = 0
    for test in tests:
        ours, output = run(test)
        if ours == "pass":
            passed += 1
            continue
        theirs = run(test, OCL_ICD_VENDORS=POCL)[0]
        needs_images = ours == "skip" and ("image" in test.name or "sampler" in test.name)
        is_wrong = ours == "crash" or theirs == "pass" and not needs_images
        failed += is_wrong
        print(f"{test.name}: {ours} here, {theirs} on PoCL", output if is_wrong else "")
    print(f"{passed} of {len(tests)} pass, and {failed} fail that must not")
    sys.exit(failed > 0 or passed == 0)


if __name__ == "__main__":
    main()
