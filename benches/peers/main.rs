//! Times amdil beside a peer, in one process: `cargo bench --bench peers [-- FILTER..]`.
//!
//! Each row is tab-separated: case, size, amdil, the peer's name, the peer, and a ratio that is above 1 when
//! amdil is faster. A case whose peer is missing says so.

mod bandwidth;
mod cholesky;
mod clblast;
mod cuda;
mod data;
mod foreign;
mod gemm;
mod launch;
mod measure;
mod nsight;
mod openblas;
mod pipeline;
mod pool;
mod profiling;
mod programs;
mod raw_dispatch;
mod raw_launch;
#[path = "../../examples/sgemm/reference.rs"]
mod reference;
mod sanitizer;
mod shapes;
mod transfer;
mod tutorial;
mod twins;
mod waves;

use amdil::Device;
use measure::Outcome;

type Case = fn(&Device) -> Outcome<()>;

/// A filter picks the cases that have it as a word of their names.
const CASES: [(&str, Case); 32] = [
    ("sgemm", gemm::sgemm),
    ("dgemm", gemm::dgemm),
    ("bf16gemm", gemm::bf16_gemm),
    ("f16gemm", gemm::f16_gemm),
    ("cholesky", cholesky::run),
    ("sum", bandwidth::sum),
    ("dot", bandwidth::dot),
    ("axpy", bandwidth::axpy),
    ("gemv", bandwidth::gemv),
    ("transpose", bandwidth::transpose),
    ("programs montgomery", programs::montgomery),
    ("programs quantised", programs::quantised),
    ("programs fft", programs::transforms),
    ("programs normalise", programs::normalise),
    ("programs nbody", programs::nbody),
    ("shapes", shapes::random_ones),
    ("awkward", shapes::awkward_ones),
    ("mma", shapes::by_mma),
    ("sweep", gemm::sweep),
    ("drivers", gemm::drivers),
    ("launch", raw_launch::launches),
    ("launch", launch::run),
    ("dispatch", raw_dispatch::run),
    ("graph", raw_launch::replays),
    ("pool", pool::run),
    ("pipeline", pipeline::run),
    ("transfer", transfer::run),
    ("tutorial", tutorial::run),
    ("waves", waves::run),
    ("sanitizer", sanitizer::run),
    ("profile", profiling::run),
    ("nsight", nsight::run),
];

fn main() -> Outcome<()> {
    #[expect(unsafe_code, reason = "OpenBLAS is set up through the environment")]
    // SAFETY: no thread has been started.
    unsafe {
        openblas::choose_kernels();
    }
    let filters: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_picked =
        |name: &str| filters.is_empty() || filters.iter().any(|filter| name.split(' ').any(|word| word == filter));
    if !CASES.iter().any(|(name, _)| is_picked(name)) {
        return Err(format!("no case matches; the cases are {}", CASES.map(|(name, _)| name).join(" ")).into());
    }
    let device = Device::best()?;
    println!("# {device:?}, {}\ncase\tsize\tamdil\tpeer name\tpeer\tratio", device.driver());
    CASES.into_iter().filter(|(name, _)| is_picked(name)).try_for_each(|(_, case)| case(&device))
}
