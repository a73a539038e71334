"""A Rust kernel as a PyTorch operator: on the current stream, and inside a CUDA graph.

cd examples/cuda/pytorch
cargo build --release
cp target/release/libamdil_torch.so amdil_torch.so
python3 swiglu.py
"""

import amdil_torch  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]


def forward(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return amdil_torch.forward(gate.contiguous(), up.contiguous())


def shape_only(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    """What `torch.compile` traces in place of the kernel."""
    return gate.new_empty(gate.shape)


swiglu = torch.library.custom_op("amdil::swiglu", forward, mutates_args=(), device_types="cuda")
swiglu.register_fake(shape_only)


def layer(x: torch.Tensor) -> torch.Tensor:
    """The operator between two of PyTorch's own. Both of its inputs start at odd elements."""
    doubled = 2 * x
    return swiglu(doubled[1:-2], doubled[3:]) + 1


def check(result: torch.Tensor, x: torch.Tensor) -> None:
    doubled = 2 * x.double()
    expected = torch.nn.functional.silu(doubled[1:-2]) * doubled[3:] + 1
    torch.testing.assert_close(result, expected.float())


def main() -> None:
    x = torch.randn(1 << 24, device="cuda")

    # This is also the first call, so even the building of the kernel is within the capture.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = layer(x)
    for _ in range(3):
        x.normal_()
        graph.replay()
        check(captured, x)

    check(layer(x), x)

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.normal_()
        check(layer(x), x)

    amdil_torch.check(x.device.index)
    print(f"swiglu is right on {torch.cuda.get_device_name()}: in a graph, on the default stream and on another")


if __name__ == "__main__":
    main()
