"""Holds OpenCV's operations on a `UMat`, which run on the driver, against the same on its CPU path."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import harness

# OpenCV's own cache of binaries would outlast a change to the driver.
os.environ["OPENCV_OPENCL_CACHE_ENABLE"] = "0"
os.environ["OPENCV_OPENCL_DEVICE"] = "vc4:GPU:"

import cv2  # noqa: E402

# The same calls take arrays and `UMat`s, which its overloads cannot say.
cv: Any = cv2
Image: TypeAlias = Any
HEIGHT, WIDTH = 48, 64
random = np.random.default_rng(1)


def picture(*channels: int) -> Image:
    """Smooth shapes with some noise, so that there are edges to find."""
    coarse = random.integers(0, 256, (6, 8, *channels), np.uint8)
    smooth = cv.resize(coarse, (WIDTH, HEIGHT), interpolation=cv.INTER_CUBIC)
    return cv.add(smooth, random.integers(0, 8, smooth.shape, np.uint8))


gray, other, colour, rgba = picture(), picture(), picture(3), picture(4)
real, real_other = (image.astype(np.float32) / 255 for image in (gray, other))
pairs = np.dstack([real, real_other])
mask = (other > 128).astype(np.uint8)
nv12 = np.vstack([gray, other[: HEIGHT // 2]])
table = random.integers(0, 256, 256, np.uint8)
rows, columns = np.indices(gray.shape, np.float32)
turn = cv.getRotationMatrix2D((30, 20), 20, 1.1)
tilt = np.array([[1, 0.1, -2], [0.05, 0.9, 3], [0.001, 0.002, 1]])
box, disc = np.ones((3, 3), np.uint8), cv.getStructuringElement(cv.MORPH_ELLIPSE, (5, 5))
sharpen = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)
taps = np.array([1, 4, 6, 4, 1], np.float32) / 16


class Operation(NamedTuple):
    call: Callable[..., Any]
    inputs: list[Image]
    # The largest difference: in levels for integers, and as a share of the largest value for floats.
    tolerance: float = 0
    # The share of the elements that may differ by more.
    slack: float = 0


def convert(code: int, image: Image, tolerance: float = 0) -> Operation:
    return Operation(lambda a: cv.cvtColor(a, code), [image], tolerance)


def resize(size: tuple[int, int], how: int, image: Image, tolerance: float) -> Operation:
    return Operation(lambda a: cv.resize(a, size, interpolation=how), [image], tolerance)


def morphology(how: int, shape: Image) -> Operation:
    return Operation(lambda a: cv.morphologyEx(a, how, shape), [gray])


def match(how: int, tolerance: float) -> Operation:
    return Operation(lambda a, b: cv.matchTemplate(a, b, how), [gray, gray[10:18, 20:28].copy()], tolerance)


def in_place(a: Image, b: Image) -> Image:
    total = cv.add(a, b)
    return cv.subtract(total, b, total)


def part(image: Image) -> Image:
    return cv.UMat(image, (3, 40), (5, 50)) if isinstance(image, cv.UMat) else image[3:40, 5:50]


OPERATIONS = {
    "bgr_to_gray": convert(cv.COLOR_BGR2GRAY, colour),
    "gray_to_bgr": convert(cv.COLOR_GRAY2BGR, gray),
    "bgr_to_rgba": convert(cv.COLOR_BGR2RGBA, colour),
    "rgba_to_bgr": convert(cv.COLOR_RGBA2BGR, rgba),
    "bgr_to_hsv": convert(cv.COLOR_BGR2HSV, colour),
    "hsv_to_bgr": convert(cv.COLOR_HSV2BGR, cv.cvtColor(colour, cv.COLOR_BGR2HSV), 1),
    "bgr_to_ycrcb": convert(cv.COLOR_BGR2YCrCb, colour),
    "bgr_to_lab": convert(cv.COLOR_BGR2Lab, colour, 1),
    "nv12_to_bgr": convert(cv.COLOR_YUV2BGR_NV12, nv12, 1),
    "resize_nearest": resize((40, 30), cv.INTER_NEAREST, colour, 0),
    "resize_linear": resize((100, 70), cv.INTER_LINEAR, gray, 1),
    "resize_half": resize((32, 24), cv.INTER_AREA, rgba, 1),
    "resize_area": resize((25, 19), cv.INTER_AREA, gray, 1),
    "pyramid_down": Operation(cv.pyrDown, [gray], 1),
    "pyramid_up": Operation(cv.pyrUp, [gray], 1),
    "warp_affine": Operation(lambda a: cv.warpAffine(a, turn, (WIDTH, HEIGHT)), [gray], 1),
    "warp_perspective": Operation(lambda a: cv.warpPerspective(a, tilt, (WIDTH, HEIGHT)), [gray], 1),
    "flip_rows": Operation(lambda a: cv.flip(a, 0), [gray]),
    "flip_columns": Operation(lambda a: cv.flip(a, 1), [rgba]),
    "transpose": Operation(cv.transpose, [real]),
    "blur": Operation(lambda a: cv.blur(a, (5, 5)), [gray], 1),
    "gaussian": Operation(lambda a: cv.GaussianBlur(a, (5, 5), 1.2), [gray], 1),
    "gaussian_float": Operation(lambda a: cv.GaussianBlur(a, (7, 7), 2), [real], 1e-5),
    "median_3": Operation(lambda a: cv.medianBlur(a, 3), [gray]),
    "median_5": Operation(lambda a: cv.medianBlur(a, 5), [gray]),
    "bilateral": Operation(lambda a: cv.bilateralFilter(a, 5, 30, 3), [gray], 1),
    "filter_2d": Operation(lambda a: cv.filter2D(a, -1, sharpen), [gray]),
    "separable": Operation(lambda a: cv.sepFilter2D(a, cv.CV_32F, taps, taps), [gray], 1e-5),
    "sobel": Operation(lambda a: cv.Sobel(a, cv.CV_16S, 1, 0), [gray]),
    "scharr": Operation(lambda a: cv.Scharr(a, cv.CV_32F, 0, 1), [real], 1e-5),
    "laplacian": Operation(lambda a: cv.Laplacian(a, cv.CV_16S, ksize=5), [gray]),
    "erode": morphology(cv.MORPH_ERODE, box),
    "dilate": morphology(cv.MORPH_DILATE, disc),
    "open": morphology(cv.MORPH_OPEN, box),
    "gradient": morphology(cv.MORPH_GRADIENT, box),
    "canny": Operation(lambda a: cv.Canny(a, 60, 150), [gray], 0, 0.002),
    "harris": Operation(lambda a: cv.cornerHarris(a, 3, 3, 0.04), [gray], 1e-4),
    "threshold": Operation(lambda a: cv.threshold(a, 100, 255, cv.THRESH_BINARY)[1], [gray]),
    "in_range": Operation(lambda a: cv.inRange(a, (20, 30, 40), (200, 180, 220)), [colour]),
    "look_up": Operation(cv.LUT, [gray, table]),
    "histogram": Operation(lambda a: cv.calcHist([a], [0], None, [256], [0, 256]), [gray]),
    "equalize": Operation(cv.equalizeHist, [gray], 1),
    "clahe": Operation(lambda a: cv.createCLAHE(2, (2, 2)).apply(a), [gray], 1),
    "integral": Operation(cv.integral, [gray]),
    "integral_squares": Operation(lambda a: cv.integral2(a, sdepth=cv.CV_32S, sqdepth=cv.CV_32F), [gray], 1e-4),
    "sum": Operation(cv.sumElems, [colour]),
    "count_non_zero": Operation(cv.countNonZero, [mask]),
    "min_max": Operation(cv.minMaxLoc, [real + rows / 1e3 + columns / 1e5]),
    "mean_deviation": Operation(lambda a, m: cv.meanStdDev(a, mask=m), [gray, mask], 1e-5),
    "norm": Operation(lambda a, m: cv.norm(a, cv.NORM_L2, m), [real, mask], 1e-5),
    "reduce_rows": Operation(lambda a: cv.reduce(a, 0, cv.REDUCE_SUM, dtype=cv.CV_32S), [gray]),
    "reduce_columns": Operation(lambda a: cv.reduce(a, 1, cv.REDUCE_MAX), [real]),
    "normalize": Operation(lambda a: cv.normalize(a, None, 0, 1, cv.NORM_MINMAX), [real * 3 + 1], 1e-5),
    "match_squares": match(cv.TM_SQDIFF, 1e-5),
    "match_correlation": match(cv.TM_CCORR_NORMED, 1e-4),
    "match_coefficient": match(cv.TM_CCOEFF, 1e-3),
    "gemm": Operation(lambda a, b, c: cv.gemm(a, b, 2, c, 0.5), [real, real_other.T.copy(), real[:, :48].copy()], 1e-5),
    "dft": Operation(cv.dft, [pairs], 1e-5),
    "dft_real": Operation(lambda a: cv.dft(a, flags=cv.DFT_COMPLEX_OUTPUT), [real], 1e-5),
    "dft_inverse": Operation(lambda a: cv.idft(a, flags=cv.DFT_SCALE), [pairs], 1e-5),
    "add_weighted": Operation(lambda a, b: cv.addWeighted(a, 0.3, b, 0.6, 4), [gray, other], 1),
    "difference": Operation(cv.absdiff, [gray, other]),
    "multiply": Operation(cv.multiply, [real, real_other], 1e-6),
    "masked_and": Operation(lambda a, b, m: cv.bitwise_and(a, b, cv.add(a, b), m), [gray, other, mask]),
    "compare": Operation(lambda a, b: cv.compare(a, b, cv.CMP_GT), [gray, other]),
    "scale_absolute": Operation(lambda a: cv.convertScaleAbs(a, alpha=200, beta=-50), [real], 1),
    "magnitude": Operation(cv.magnitude, [real, real_other], 1e-5),
    "exponential": Operation(cv.exp, [real], 1e-5),
    "split_merge": Operation(lambda a: cv.merge(cv.split(a)[::-1]), [colour]),
    "in_place": Operation(in_place, [gray, other]),
    "region": Operation(lambda a, b: cv.add(part(a), part(b)), [gray, other]),
}


def arrays(result: object) -> list[harness.Array]:
    if isinstance(result, tuple):
        return [array for each in result for array in arrays(each)]
    return [np.squeeze(result.get() if isinstance(result, cv.UMat) else np.asarray(result))]


def check(operation: Operation) -> None:
    assert "VideoCore" in cv.ocl.Device.getDefault().name()
    expected = arrays(operation.call(*operation.inputs))
    found = arrays(operation.call(*map(cv.UMat, operation.inputs)))
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        scale = np.abs(theirs).max() if theirs.dtype.kind == "f" else 1
        errors = np.abs(ours.astype(float) - theirs)
        wrong = np.mean(~(errors <= operation.tolerance * scale))
        assert wrong <= operation.slack, f"{wrong:.2%} differ, by up to {errors.max() / scale:.3g}"


if __name__ == "__main__":
    harness.main({name: functools.partial(check, operation) for name, operation in OPERATIONS.items()})
