"""One kernel launch, described once and run either by `vc4 run` or by PoCL."""

import functools
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

VC4 = os.environ.get("VC4", "target/release/vc4")
TIME_LIMIT_S = 60


@dataclass
class Local:
    size: int


Argument = np.ndarray | bytes | Local  # a buffer, a value, or local memory


@dataclass
class Launch:
    source: Path
    kernel: str
    args: list[Argument]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None
    offset: tuple[int, ...] | None = None
    options: str = ""


@dataclass
class Outcome:
    buffers: dict[int, np.ndarray]  # by argument position
    stats: dict[str, int] = field(default_factory=dict)

    @property
    def used_cpu(self) -> bool:
        return bool(self.stats.get("host_stores") or self.stats.get("host_items"))


class Failure(Exception):
    """The kernel did not build or did not run."""

    def __init__(self, message: str, status: int | None = 1) -> None:
        super().__init__(message)
        self.status = status


def build(source: Path, options: str, target: str) -> None:
    if target == "pocl":
        _pocl_program(source, options)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            _vc4("build", str(source), f"--target={target}", f"--options={options}", "-o", f"{scratch}/out")


def run(launch: Launch, target: str) -> Outcome:
    return _run_on_pocl(launch) if target == "pocl" else _run_on_vc4(launch, target)


def _vc4(*words: str) -> None:
    try:
        done = subprocess.run([VC4, *words], capture_output=True, text=True, errors="replace", timeout=TIME_LIMIT_S)
    except subprocess.TimeoutExpired:
        raise Failure(f"no answer in {TIME_LIMIT_S} s", None) from None
    if done.returncode:
        lines = done.stderr.strip().splitlines() or ["no message"]
        raise Failure(next((line for line in lines if line.startswith("error")), lines[0]), done.returncode)


def _run_on_vc4(launch: Launch, target: str) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        words = [
            "run",
            str(launch.source),
            f"--kernel={launch.kernel}",
            f"--target={target}",
            "--emulate",
            f"--options={launch.options}",
            f"--stats={scratch}/stats.json",
        ]
        for flag, sizes in (("global", launch.global_size), ("local", launch.local_size), ("offset", launch.offset)):
            if sizes:
                words.append(f"--{flag}={','.join(map(str, sizes))}")
        for i, arg in enumerate(launch.args):
            if isinstance(arg, np.ndarray):
                arg.tofile(f"{scratch}/{i}.bin")
                words.append(f"inout:{scratch}/{i}.bin")
            else:
                words.append(f"local:{arg.size}" if isinstance(arg, Local) else f"bytes:{arg.hex()}")
        _vc4(*words)
        return Outcome(
            {
                i: np.fromfile(f"{scratch}/{i}.bin", arg.dtype)
                for i, arg in enumerate(launch.args)
                if isinstance(arg, np.ndarray)
            },
            json.loads(Path(scratch, "stats.json").read_text()),
        )


@functools.cache
def _pocl_queue() -> cl.CommandQueue:
    pocl = next(platform for platform in cl.get_platforms() if platform.name == "Portable Computing Language")
    return cl.CommandQueue(cl.Context(pocl.get_devices()[:1]))


@functools.lru_cache(maxsize=8)
def _pocl_program(source: Path, options: str) -> cl.Program:
    try:
        program = cl.Program(_pocl_queue().context, source.read_text())
        program.build(options or "-w")
    except cl.Error as error:
        raise Failure(str(error).splitlines()[0]) from None
    return program


def _run_on_pocl(launch: Launch) -> Outcome:
    queue = _pocl_queue()
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    passed: list[Any] = [
        cl.Buffer(queue.context, flags, hostbuf=arg)
        if isinstance(arg, np.ndarray)
        else cl.LocalMemory(arg.size)
        if isinstance(arg, Local)
        else arg
        for arg in launch.args
    ]
    buffers = {i: np.empty_like(arg) for i, arg in enumerate(launch.args) if isinstance(arg, np.ndarray)}
    try:
        kernel = cl.Kernel(_pocl_program(launch.source, launch.options), launch.kernel)
        kernel(queue, launch.global_size, launch.local_size, *passed, global_offset=launch.offset)
        for i, buffer in buffers.items():
            cl.enqueue_copy(queue, buffer, passed[i])
    except (cl.Error, TypeError) as error:
        raise Failure(str(error).splitlines()[0]) from None
    return Outcome(buffers)
