"""Runs amdil's saxpy from PyOpenCL, knowing only what `amdil export` wrote.

amdil export examples/saxpy.rs --target opencl-c -o saxpy.json
python3 examples/python/saxpy.py saxpy.json
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray


def dtype(argument: dict[str, Any]) -> np.dtype[Any]:
    """NumPy's type for one lane of the argument. It has no `bf16`, so that is given as its bits."""
    name: str = argument["type"]
    return np.dtype("u2" if name == "bf16" else f"{name[0]}{int(name[1:]) // 8}")


def launch(queue: cl.CommandQueue, path: Path, items: list[int], given: dict[str, Any]) -> None:
    """Runs the kernel on `items` work-items along each axis. The arrays that it writes are changed in place."""
    layout, context = json.loads(path.read_text()), queue.context
    if layout["format"] != 1:
        raise ValueError(f"{path} is in a later format")
    padded = [-(-count // size) * size for count, size in zip(items, layout["group"], strict=True)]
    if layout["whole_groups"] and padded != items:
        raise ValueError(f"the range must be whole groups of {layout['group']}")
    if 0 in items:
        return
    code = (path.parent / layout["code"]).read_bytes()
    if layout["is_source"]:
        program = cl.Program(context, code.decode()).build("-w -cl-std=CL1.2")
    else:
        program = cl.Program(context, [queue.device], [code]).build()

    arguments: list[Any] = []
    results: list[tuple[NDArray[Any], cl.Buffer]] = []
    fault = np.zeros(1, np.uint8)
    for argument in layout["arguments"]:
        role = argument["role"]
        if role in ("fault", "zeros"):
            host: NDArray[Any] = np.zeros(argument["bytes"], np.uint8)
            fault = host if role == "fault" else fault
        elif role in ("input", "output"):
            host = given[argument["parameter"]]
            if host.dtype != dtype(argument) or not host.flags.c_contiguous:
                raise TypeError(f"`{argument['parameter']}` must be a contiguous array of {argument['type']}")
        else:
            value = {"start": 0, "one": 1, "range": [*items, 1, 1][:3] + [0]}.get(role)
            if role == "length":
                value = given[argument["parameter"]].size // lanes_of(layout, argument["parameter"])
            value = given[argument["parameter"]] if value is None else value
            if np.asarray(value).dtype.kind == "f" and dtype(argument).kind != "f":
                raise TypeError(f"`{argument['parameter']}` is a {argument['type']}, which is given as an integer")
            arguments.append(np.array(value, dtype(argument)).tobytes())
            continue
        buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
        arguments.append(buffer)
        results += [(host, buffer)] if role in ("output", "fault") else []

    cl.Kernel(program, layout["entry"])(queue, tuple(padded), tuple(layout["group"]), *arguments)
    for host, buffer in results:
        cl.enqueue_copy(queue, host, buffer)
    if fault.any():
        raise IndexError(f"a check of `{layout['kernel']}` failed")


def lanes_of(layout: dict[str, Any], parameter: str) -> int:
    """The lanes in an element of a buffer, whose own argument comes before its length."""
    return int(next(it["lanes"] for it in layout["arguments"] if it.get("parameter") == parameter))


def main() -> None:
    queue, layout = cl.CommandQueue(cl.create_some_context(interactive=False)), Path(sys.argv[1])
    x, y = np.arange(4000, dtype=np.float32), np.ones(4000, np.float32)
    launch(queue, layout, [1000], {"a": 3.0, "x": x, "y": y})
    np.testing.assert_array_equal(y, 3 * x + 1)
    with np.testing.assert_raises(IndexError):
        launch(queue, layout, [1001], {"a": 3.0, "x": x, "y": y})
    print(f"saxpy is right on {queue.device.name}, and one work-item too many is caught")


if __name__ == "__main__":
    main()
