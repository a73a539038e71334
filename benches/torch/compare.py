"""Times ready kernels beside cuDNN, cuBLAS and CUB, through PyTorch, in one process.

    cargo build --release --example torch_bridge
    python3 benches/torch/compare.py target/release/examples/libtorch_bridge.so [CASE..]

The cases are attention, decode, gemm, gelu, cub and others. For cub, first build `cub.cu` as it says.
Each row is tab-separated: case, size, amdil, the peer's name, the peer, a ratio that is above 1 when amdil is faster,
and each side's error against `f64`.
"""

import ctypes
import statistics
import sys
from collections.abc import Callable

import torch  # type: ignore[import-not-found]
from torch.nn.attention import SDPBackend, sdpa_kernel  # type: ignore[import-not-found]

ROUNDS = 15
WARM_UPS = 3
# Each round is a batch of launches that takes about this long, so that the host's share of one does not count.
BATCH_SECONDS = 0.005


class Tensor(ctypes.Structure):
    """As in `bridge.rs`."""

    _fields_ = (
        ("address", ctypes.c_uint64),
        ("span", ctypes.c_size_t),
        ("sizes", ctypes.c_size_t * 4),
        ("strides", ctypes.c_size_t * 4),
    )


def described(tensor: torch.Tensor) -> Tensor:
    tensor = tensor[(None,) * (4 - tensor.dim())]
    span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return Tensor(tensor.data_ptr(), span, tuple(tensor.shape), tensor.stride())


def bound(library: ctypes.CDLL, name: str, numbers: list[int], tensors: list[torch.Tensor]) -> Callable[[], None]:
    """A function of the bridge with its arguments."""
    function, arguments = library[name], [ctypes.pointer(described(tensor)) for tensor in tensors]
    function.restype = ctypes.c_bool

    def call() -> None:
        if not function(*numbers, *arguments):
            raise RuntimeError(f"`{name}` failed")

    return call


def seconds_each(work: Callable[[], object], count: int) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    # The first keeps the device busy while the rest are queued.
    work()
    start.record()
    for _ in range(count):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / count


def race(*contenders: Callable[[], object]) -> list[float]:
    """The median seconds of each. They take turns, so that a change in the device's clock or heat falls on all."""
    count = max(1, round(BATCH_SECONDS / seconds_each(contenders[0], 1)))
    rounds = [[seconds_each(work, count) for work in contenders] for _ in range(WARM_UPS + ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds[WARM_UPS:], strict=True)]


def error(found: torch.Tensor, exact: torch.Tensor, most: float) -> float:
    relative = float((found.double() - exact).norm() / exact.norm())
    if not relative <= most:
        raise RuntimeError(f"wrong result: the error is {relative}")
    return relative


def report(case: str, size: str, peer: str, rates: list[float], unit: str, errors: list[float]) -> None:
    ours, theirs = rates
    shown = " ".join(f"{error:.1e}" for error in errors)
    print(f"{case}\t{size}\t{ours:.0f} {unit}\t{peer}\t{theirs:.0f} {unit}\t{ours / theirs:.3f}\t{shown}", flush=True)


def sampled_attention(tensors: list[torch.Tensor], rows: torch.Tensor, is_causal: bool) -> torch.Tensor:
    """The result for some queries of every head, in `f64`."""
    q, k, v = tensors
    k, v = (tensor.double().repeat_interleave(q.shape[1] // k.shape[1], 1) for tensor in (k, v))
    scores = q[:, :, rows].double() @ k.mT / q.shape[3] ** 0.5
    if is_causal:
        is_hidden = torch.arange(k.shape[2], device="cuda") > rows[:, None] + k.shape[2] - q.shape[2]
        scores.masked_fill_(is_hidden, -torch.inf)
    return scores.softmax(-1) @ v


def attention_case(library: ctypes.CDLL, shape: list[int], is_causal: bool, dtype: torch.dtype, method: int) -> None:
    batch, heads, tokens, size = shape
    inputs = [torch.randn(batch, tokens, heads, size, device="cuda", dtype=dtype).transpose(1, 2) for _ in range(3)]
    out = torch.full_like(inputs[0], torch.nan)
    ours = bound(library, "attention", [dtype == torch.bfloat16, is_causal, method], [*inputs, out])

    def theirs() -> torch.Tensor:
        return torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=is_causal)

    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        times, results = race(ours, theirs), [out, theirs()]
    rows = torch.arange(0, tokens, 61, device="cuda")
    exact = sampled_attention(inputs, rows, is_causal)
    errors = [error(result[:, :, rows], exact, torch.finfo(dtype).eps) for result in results]
    operations = 4 * batch * heads * tokens**2 * size / (2 if is_causal else 1)
    case = ["attention", "attention by lanes", "attention by fragments"][method]
    name = f"{dtype} {shape}{' causal' * is_causal}".removeprefix("torch.")
    report(case, name, "cuDNN", [operations / time / 1e12 for time in times], "TFLOPS", errors)


def attention(library: ctypes.CDLL) -> None:
    for shape in ([4, 16, 4096], [1, 16, 16384]):
        for size in (64, 128):
            for is_causal in (False, True):
                attention_case(library, [*shape, size], is_causal, torch.bfloat16, 0)


def others(library: ctypes.CDLL) -> None:
    """The other type and methods, and shapes that suit the kernels less."""
    attention_case(library, [4, 16, 4096, 128], False, torch.float16, 0)
    for shape in ([16, 16, 512, 128], [8, 12, 1000, 64], [1, 8, 2048, 128]):
        attention_case(library, shape, True, torch.bfloat16, 0)
    attention_case(library, [4, 16, 4096, 128], False, torch.bfloat16, 2)
    attention_case(library, [4, 16, 1024, 64], False, torch.bfloat16, 1)


def decode_case(library: ctypes.CDLL, key_heads: int, keys: int) -> None:
    q = torch.randn(1, 32, 1, 128, device="cuda", dtype=torch.bfloat16)
    cache = torch.randn(2, 1, key_heads, keys, 128, device="cuda", dtype=torch.bfloat16)
    out, copy = torch.full_like(q, torch.nan), torch.empty_like(cache)
    times = race(bound(library, "attention", [True, False, 0], [q, *cache, out]), lambda: copy.copy_(cache))
    exact = sampled_attention([q, *cache], torch.arange(1, device="cuda"), False)
    # A copy reads the cache and writes as much.
    rates = [passes * cache.nbytes / time / 1e9 for passes, time in zip((1, 2), times, strict=True)]
    errors = [error(out, exact, torch.finfo(out.dtype).eps)]
    report("one query", f"32 heads on {key_heads} of {keys} keys", "a copy", rates, "GB/s", errors)


def decode(library: ctypes.CDLL) -> None:
    for key_heads in (32, 8):
        decode_case(library, key_heads, 32768)


def gemm_case(library: ctypes.CDLL, kind: str, side: int) -> None:
    factor, result, most_error = {
        "bf16": (torch.bfloat16, torch.bfloat16, 3e-3),
        "fp8": (torch.float8_e4m3fn, torch.bfloat16, 1e-2),
        "int8": (torch.int8, torch.int32, 0.0),
        "tf32": (torch.float32, torch.float32, 2e-3),
    }[kind]
    a, b = ((torch.randn(side, side, device="cuda") * (25 if kind == "int8" else 1)).to(factor) for _ in range(2))
    c, theirs_c = (torch.zeros(side, side, device="cuda", dtype=result) for _ in range(2))
    one = torch.ones((), device="cuda")

    def theirs() -> torch.Tensor:
        if kind == "fp8":
            return torch._scaled_mm(a, b.T, one, one, out_dtype=result, use_fast_accum=True, out=theirs_c)
        return (torch._int_mm if kind == "int8" else torch.mm)(a, b.T, out=theirs_c)

    times = race(bound(library, "gemm", [["bf16", "fp8", "int8", "tf32"].index(kind)], [a, b, c]), theirs)
    exact = a.double() @ b.double().T
    errors = [error(found, exact, most_error) for found in (c, theirs_c)]
    peer = "cuBLASLt" if kind in ("fp8", "int8") else "cuBLAS"
    report(f"{kind} GEMM", str(side), peer, [2 * side**3 / time / 1e12 for time in times], "TFLOPS", errors)


def gemm(library: ctypes.CDLL) -> None:
    torch.backends.cuda.matmul.allow_tf32 = True
    for kind in ("bf16", "fp8", "int8", "tf32"):
        for side in (2048, 4096, 8192):
            gemm_case(library, kind, side)


def gelu(library: ctypes.CDLL) -> None:
    side = 4096
    a, b, c = (torch.randn(side, side, device="cuda", dtype=torch.bfloat16) / 8 for _ in range(3))
    bias = torch.randn(side, device="cuda", dtype=torch.bfloat16)

    def theirs() -> torch.Tensor:
        return torch._addmm_activation(bias, a, b.T, use_gelu=True)

    times = race(bound(library, "gelu", [], [a, b, bias, c]), theirs)
    exact = torch.nn.functional.gelu(a.double() @ b.double().T + bias, approximate="tanh")
    errors = [error(found, exact, 3e-3) for found in (c, theirs())]
    report("bias and GELU", str(side), "cuBLASLt", [2 * side**3 / time / 1e12 for time in times], "TFLOPS", errors)


def cub(library: ctypes.CDLL) -> None:
    peer, room = ctypes.CDLL("target/libcub.so"), torch.empty(1 << 28, device="cuda", dtype=torch.uint8)

    def call(name: str, first: torch.Tensor, second: torch.Tensor) -> None:
        function, addresses = peer[name], [ctypes.c_void_p(tensor.data_ptr()) for tensor in (room, first, second)]
        function.restype = ctypes.c_bool
        if not function(addresses[0], ctypes.c_size_t(room.numel()), *addresses[1:], first.numel()):
            raise RuntimeError(f"CUB's `{name}` failed")

    x = torch.randint(-(2**31), 2**31, [1 << 28], device="cuda", dtype=torch.int32)
    ours, theirs = torch.empty_like(x), torch.empty_like(x)
    times = race(bound(library, "scan", [], [x, ours]), lambda: call("scan", x, theirs))
    errors = [error(ours, theirs.double(), 0.0)]
    report("scan", "2^28", "CUB", [2 * x.nbytes / time / 1e9 for time in times], "GB/s", errors)

    keys, ours, theirs, spare = (tensor[: 1 << 26] for tensor in (x, ours, theirs, torch.empty_like(x)))
    sort = bound(library, "sort", [], [ours])

    def sort_ours() -> None:
        ours.copy_(keys)
        sort()

    # Each sort starts from a fresh copy of the keys, and the time of that copy is taken off.
    *times, copying = race(sort_ours, lambda: call("sort", theirs.copy_(keys), spare), lambda: spare.copy_(keys))
    errors = [error(ours, theirs.double(), 0.0)]
    report("sort", "2^26", "CUB", [keys.numel() / (time - copying) / 1e6 for time in times], "M keys/s", errors)


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    print(f"# {torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    for case in (attention, decode, gemm, gelu, cub, others):
        if case.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            case(library)
    bound(library, "finish", [], [])()


if __name__ == "__main__":
    main()
