"""Holds pyopencl's arrays, elementwise kernels, reductions and scans on the driver against numpy."""

import functools
import os
from typing import Any, TypeAlias

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import harness

# Its own cache of binaries would outlast a change to the driver.
os.environ["PYOPENCL_NO_CACHE"] = "1"

import pyopencl  # noqa: E402
import pyopencl.algorithm  # noqa: E402
import pyopencl.array  # noqa: E402
import pyopencl.clmath  # noqa: E402
import pyopencl.clrandom  # noqa: E402
import pyopencl.elementwise  # noqa: E402
import pyopencl.reduction  # noqa: E402
import pyopencl.scan  # noqa: E402

# Much of it has no annotations.
cl: Any = pyopencl
DeviceArray: TypeAlias = Any
COUNT = 3001
random = np.random.default_rng(1)
x, y = random.uniform(0.5, 2, (2, COUNT)).astype(np.float32)
whole = random.integers(-1000, 1000, COUNT, np.int32)
order = random.permutation(COUNT).astype(np.int32)


@functools.cache
def queue() -> pyopencl.CommandQueue:
    devices = [device for platform in cl.get_platforms() if platform.name == "vc4" for device in platform.get_devices()]
    return pyopencl.CommandQueue(cl.Context(devices))


def sent(array: harness.Array) -> DeviceArray:
    return cl.array.to_device(queue(), array)


def arithmetic() -> None:
    a, b = sent(x), sent(y)
    assert_allclose((2 * a + b / a - a * a + 9).get(), 2 * x + y / x - x * x + 9, rtol=1e-5)


def in_place() -> None:
    a = sent(whole)
    a += a
    a *= sent(order)
    assert_array_equal(a.get(), 2 * whole * order)


def integers() -> None:
    for kind in ("uint8", "int16", "int64"):
        a, b = whole.astype(kind), order.astype(kind)
        assert_array_equal(((sent(a) * sent(b)) ^ sent(a)).get(), (a * b) ^ a)


def slices() -> None:
    a, expected = sent(whole), whole.copy()
    a[1001:2000] = a[3:1002] + a[2001:3000]
    expected[1001:2000] = whole[3:1002] + whole[2001:3000]
    a[:500] += a[2500:3000]
    expected[:500] += expected[2500:3000]
    assert_array_equal(a.get(), expected)


def creation() -> None:
    assert_array_equal(cl.array.arange(queue(), 5, 900, 3, dtype=np.int32).get(), np.arange(5, 900, 3))
    assert_array_equal(cl.array.zeros(queue(), 77, np.int16).fill(7).get(), np.full(77, 7))
    assert_array_equal(sent(x * 100).astype(np.int32).get(), (x * 100).astype(np.int32))


def choices() -> None:
    a, b = sent(x), sent(y)
    assert_array_equal(cl.array.if_positive(a > b, a, b).get(), np.maximum(x, y))
    assert_array_equal(cl.array.take(a, sent(order)).get(), x[order])


def functions() -> None:
    for name in ("sqrt", "exp", "log", "sin", "tanh", "floor"):
        assert_allclose(getattr(cl.clmath, name)(sent(x)).get(), getattr(np, name)(x), rtol=1e-5, atol=1e-6)


def complex_numbers() -> None:
    z = (x + 1j * y).astype(np.complex64)
    assert_allclose((sent(z) * sent(z).conj() + sent(z)).get(), z * z.conj() + z, rtol=1e-5)


def elementwise() -> None:
    parameters = "float k, const float *a, const int *b, float *out"
    kernel = cl.elementwise.ElementwiseKernel(queue().context, parameters, "out[i] = k * a[i] + abs(b[i])")
    out = cl.array.empty(queue(), COUNT, np.float32)
    kernel(3, sent(x), sent(whole), out)
    assert_allclose(out.get(), 3 * x + abs(whole), rtol=1e-6)


def sums() -> None:
    assert cl.array.sum(sent(whole)).get() == whole.sum()
    assert_allclose(cl.array.dot(sent(x), sent(y)).get(), x @ y, rtol=1e-5)


def extremes() -> None:
    assert (cl.array.min(sent(x)).get(), cl.array.max(sent(whole)).get()) == (x.min(), whole.max())


def reduction() -> None:
    kernel = cl.reduction.ReductionKernel(queue().context, np.int32, "0", "a ^ b", "v[i] * i", "const int *v")
    assert kernel(sent(whole)).get() == np.bitwise_xor.reduce(whole * np.arange(COUNT, dtype=np.int32))


def inclusive_scan() -> None:
    assert_array_equal(cl.array.cumsum(sent(whole)).get(), whole.cumsum())


def exclusive_scan() -> None:
    a = sent(whole)
    cl.scan.ExclusiveScanKernel(queue().context, np.int32, "a + b", "0")(a)
    assert_array_equal(a.get(), whole.cumsum() - whole)


def compaction() -> None:
    kept, count, _ = cl.algorithm.copy_if(sent(whole), "ary[i] > 300")
    assert_array_equal(kept.get()[: count.get()], whole[whole > 300])


def random_numbers() -> None:
    values = cl.clrandom.rand(queue(), COUNT, np.float32).get()
    assert 0 <= values.min() and values.max() <= 1 and abs(values.mean() - 0.5) < 0.05


CASES = [arithmetic, in_place, integers, slices, creation, choices, functions, complex_numbers, elementwise]
CASES += [sums, extremes, reduction, inclusive_scan, exclusive_scan, compaction, random_numbers]

if __name__ == "__main__":
    harness.main({case.__name__: case for case in CASES})
