//! The profile's bank conflicts and sectors, against Nsight Compute's counters on a GPU.
//!
//! This program starts itself again under `ncu`, to make the same launches there.

use std::process::Command;
use std::time::Duration;

use amdil::{Argument, Counts, Device, DriverKind, Kernel, Module};

use crate::measure::{Outcome, require};
use crate::tutorial;

const IS_UNDER_NSIGHT: &str = "AMDIL_UNDER_NSIGHT";
/// The conflicts of loads and of stores, and then their sectors.
const METRICS: [&str; 4] = [
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
];
const TOLERANCE: f64 = 0.05;
/// That of the square matrices.
const SIDE: usize = 128;
/// The floats in each buffer, which is enough for the longest stride.
const LEN: usize = 32 * SIDE * SIDE;

/// Each kernel, and its range.
pub fn launches() -> Outcome<Vec<(Kernel, Vec<usize>)>> {
    let module = Module::compile(include_str!("counters.kernel"))?;
    let mut all = Vec::new();
    for name in module.names() {
        let range = if name.starts_with("transpose") { vec![SIDE, SIDE / 4] } else { vec![SIDE * SIDE] };
        all.push((module.kernel(name)?, range));
    }
    for (name, share, _) in tutorial::PRODUCTS {
        all.push((tutorial::kernel(name)?, share.map(|share| SIDE / share).into()));
    }
    Ok(all)
}

/// Gives the time in the kernel. Each value is the side of a matrix, and only the last parameter is written.
pub fn launch(device: &Device, kernel: &Kernel, range: &[usize]) -> amdil::Result<Duration> {
    let (input, mut output, side) = (device.zeros::<f32>(LEN)?, device.zeros::<f32>(LEN)?, SIDE as u32);
    let (last, others) = kernel.program().parameters.split_last().expect("it has an output");
    let mut arguments = Vec::new();
    for parameter in others {
        arguments.push(match parameter.passing {
            amdil::Passing::Value => Argument::value(&side),
            _ => Argument::read(&input).regrouped(parameter.ty.lanes)?,
        });
    }
    arguments.push(Argument::write(&mut output).regrouped(last.ty.lanes)?);
    Ok(device.time(|| kernel.launch(device, range, &arguments))?.1.kernel)
}

/// The `METRICS` of each launch, in order.
fn measured() -> Outcome<Vec<[u64; 4]>> {
    let mut nsight = Command::new("ncu");
    nsight.args(["--csv", "--print-units", "base", "--clock-control", "none", "--metrics", &METRICS.join(",")]);
    let output = nsight.arg(std::env::current_exe()?).arg("nsight").env(IS_UNDER_NSIGHT, "1").output()?;
    let table = String::from_utf8(output.stdout)?;
    if !output.status.success() {
        return Err(format!("`ncu` failed:\n{table}").into());
    }
    let mut all: Vec<[u64; 4]> = Vec::new();
    for row in table.lines() {
        // A row starts with the number of its launch, and ends with a metric's name, unit and value.
        let cells: Vec<_> = row.trim_matches('"').split("\",\"").collect();
        let [launch, .., name, _, value] = cells[..] else { continue };
        let Some(metric) = METRICS.iter().position(|&known| known == name) else { continue };
        let launch: usize = launch.parse()?;
        all.resize(all.len().max(launch + 1), [0; 4]);
        all[launch][metric] = value.replace(',', "").parse()?;
    }
    Ok(all)
}

pub fn run(device: &Device) -> Outcome<()> {
    let launches = launches()?;
    if std::env::var_os(IS_UNDER_NSIGHT).is_some() {
        return Ok(launches.iter().try_for_each(|(kernel, range)| launch(device, kernel, range).map(drop))?);
    }
    if device.driver_kind() != DriverKind::Cuda || Command::new("ncu").arg("--version").output().is_err() {
        println!("# nsight needs CUDA, and `ncu` on the path");
        return Ok(());
    }
    let (measured, simulator) = (measured()?, Device::simulator());
    require(measured.len() == launches.len(), "Nsight Compute's number of launches")?;
    let mut agrees = true;
    for ((kernel, range), metrics) in launches.iter().zip(measured) {
        let Counts { bank_conflicts, sectors, .. } = simulator.profile(|| launch(&simulator, kernel, range))?.1.total();
        for (what, ours, theirs) in
            [("conflicts", bank_conflicts, metrics[0] + metrics[1]), ("sectors", sectors, metrics[2] + metrics[3])]
        {
            let ratio = if ours == theirs { 1.0 } else { ours as f64 / theirs as f64 };
            println!("nsight\t{}\t{ours} {what}\tNsight Compute\t{theirs}\t{ratio:.3}", kernel.variant_name());
            agrees &= (ratio - 1.0).abs() <= TOLERANCE;
        }
    }
    require(agrees, "the profile's counts")
}
