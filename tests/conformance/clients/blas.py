"""Holds CLBlast's SAXPY, SGEMV and SGEMM on the driver against numpy."""

import ctypes
import functools
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

import harness
from arrays import DeviceArray, queue, sent

ROW_MAJOR, PLAIN, TRANSPOSED = map(ctypes.c_int, (101, 111, 112))
random = np.random.default_rng(1)


def values(*shape: int) -> harness.Array:
    return random.uniform(-1, 1, shape).astype(np.float32)


def call(routine: str, *arguments: ctypes.c_int | float | DeviceArray) -> None:
    """An `int` is a size, and an array stands for its buffer and an offset of zero."""
    passed: list[Any] = []
    for argument in arguments:
        if isinstance(argument, ctypes.c_int):
            passed.append(argument)
        elif isinstance(argument, int | float):
            passed.append(ctypes.c_size_t(argument) if isinstance(argument, int) else ctypes.c_float(argument))
        else:
            passed += [ctypes.c_void_p(argument.data.int_ptr), ctypes.c_size_t(0)]
    function = ctypes.CDLL("libclblast.so.1")[f"CLBlast{routine}"]
    status = function(*passed, ctypes.byref(ctypes.c_void_p(queue().int_ptr)), None)
    assert status == 0, f"{routine} gave status {status}"


def saxpy(n: int) -> None:
    x, y = values(n), values(n)
    result = sent(y)
    call("Saxpy", n, 2.5, sent(x), 1, result, 1)
    assert_allclose(result.get(), 2.5 * x + y, atol=1e-5)


def sgemv(m: int, n: int, transposed: bool) -> None:
    a = values(m, n)
    matrix = a.T if transposed else a
    x, y = values(matrix.shape[1]), values(matrix.shape[0])
    result = sent(y)
    call("Sgemv", ROW_MAJOR, TRANSPOSED if transposed else PLAIN, m, n, 1.5, sent(a), n, sent(x), 1, 0.5, result, 1)
    assert_allclose(result.get(), 1.5 * matrix @ x + 0.5 * y, atol=1e-3)


def sgemm(m: int, n: int, k: int, transposed: bool) -> None:
    a, b, c = values(m, k), values(k, n), values(m, n)
    stored, result = b.T.copy() if transposed else b, sent(c)
    layout = [ROW_MAJOR, PLAIN, TRANSPOSED if transposed else PLAIN]
    call("Sgemm", *layout, m, n, k, 1.5, sent(a), k, sent(stored), stored.shape[1], 0.5, result, n)
    assert_allclose(result.get(), 1.5 * a @ b + 0.5 * c, atol=1e-3)


# CLBlast has one kernel for sizes that its tiles divide, and another for the rest.
CASES: dict[str, harness.Case] = {
    "saxpy_even": functools.partial(saxpy, 4096),
    "saxpy_odd": functools.partial(saxpy, 1001),
    "sgemv_even": functools.partial(sgemv, 256, 256, False),
    "sgemv_odd": functools.partial(sgemv, 37, 53, False),
    "sgemv_even_transposed": functools.partial(sgemv, 256, 256, True),
    "sgemv_odd_transposed": functools.partial(sgemv, 37, 53, True),
    "sgemm_even": functools.partial(sgemm, 64, 64, 64, False),
    "sgemm_odd": functools.partial(sgemm, 37, 45, 29, False),
    "sgemm_odd_transposed": functools.partial(sgemm, 37, 45, 29, True),
}

if __name__ == "__main__":
    harness.main(CASES)
