//! Times amdil beside a peer, in one process: `cargo bench --bench peers [-- FILTER]`.
//!
//! Each row is tab-separated: case, size, amdil, the peer's name, the peer, and a ratio that is above 1 when
//! amdil is faster. A case whose peer is missing says so.

mod cublas;
mod launch;
mod measure;
#[path = "../../examples/sgemm/reference.rs"]
mod reference;
mod sanitizer;
mod saxpy;
mod sgemm;

use amdil::Device;
use measure::Outcome;

type Case = fn(&Device) -> Outcome<()>;

const CASES: [(&str, Case); 4] =
    [("sgemm", sgemm::run), ("saxpy", saxpy::run), ("launch", launch::run), ("sanitizer", sanitizer::run)];

fn main() -> Outcome<()> {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let device = Device::best()?;
    println!("# {device:?}\ncase\tsize\tamdil\tpeer name\tpeer\tratio");
    CASES.into_iter().filter(|(name, _)| name.contains(&filter)).try_for_each(|(_, case)| case(&device))
}
