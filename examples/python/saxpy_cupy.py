"""Runs amdil's saxpy on CuPy's arrays, knowing only what `amdil export` wrote.

amdil export examples/saxpy.rs --target cuda -o saxpy.json
python3 examples/python/saxpy_cupy.py saxpy.json
"""

import json
import sys
from pathlib import Path
from typing import Any

import cupy  # type: ignore[import-not-found]
import numpy as np


def by_value(argument: dict[str, Any], lanes: Any) -> Any:
    """A scalar or a vector, as CuPy passes it. NumPy has no `bf16`, so that is given as its bits."""
    name: str = argument["type"]
    lane = "u2" if name == "bf16" else f"{name[0]}{int(name[1:]) // 8}"
    return np.array([(lanes,)], [("lanes", lane, (argument["lanes"],))])


def launch(path: Path, items: int, given: dict[str, Any]) -> None:
    """Runs a kernel of one dimension on `items` work-items, in CuPy's current stream."""
    layout = json.loads(path.read_text())
    if layout["format"] != 1:
        raise ValueError(f"{path} is in a later format")
    (size,) = layout["group"]
    if layout["whole_groups"] and items % size != 0:
        raise ValueError(f"the range must be whole groups of {size}")

    arguments = []
    lengths = {}
    fault = cupy.zeros(1)
    for argument in layout["arguments"]:
        role, parameter = argument["role"], argument.get("parameter")
        if role in ("input", "output"):
            arguments.append(given[parameter])
            lengths[parameter] = given[parameter].size // argument["lanes"]
        elif role in ("fault", "zeros"):
            arguments.append(cupy.zeros(argument["bytes"], cupy.uint8))
            fault = arguments[-1] if role == "fault" else fault
        elif role == "value":
            arguments.append(by_value(argument, given[parameter]))
        elif role == "length":
            arguments.append(by_value(argument, lengths[parameter]))
        else:
            fixed = {"start": 0, "one": 1, "first_group": 0, "range": [items, 1, 1, 0]}
            arguments.append(by_value(argument, fixed[role]))

    kernel = cupy.RawModule(path=str(path.parent / layout["code"])).get_function(layout["entry"])
    shared_bytes = layout.get("shared_bytes", 0)
    if shared_bytes > 0:
        kernel.max_dynamic_shared_size_bytes = shared_bytes
    kernel((-(-items // size),), (size,), tuple(arguments), shared_mem=shared_bytes)
    if fault.any():
        raise IndexError(f"a check of `{layout['kernel']}` failed")


def main() -> None:
    layout = Path(sys.argv[1])
    x, y = cupy.arange(4000, dtype=cupy.float32), cupy.ones(4000, cupy.float32)
    launch(layout, 1000, {"a": 3.0, "x": x, "y": y})
    cupy.testing.assert_array_equal(y, 3 * x + 1)
    with np.testing.assert_raises(IndexError):
        launch(layout, 1001, {"a": 3.0, "x": x, "y": y})
    print("saxpy is right on CuPy's arrays, and one work-item too many is caught")


if __name__ == "__main__":
    main()
