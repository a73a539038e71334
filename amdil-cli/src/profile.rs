//! `amdil profile`.

use amdil_core::ir::Action;
use amdil_runtime::{Counts, Device, Finding, KernelProfile, LineProfile, Profiler};
use serde_json::{Value, json};

use crate::Outcome;
use crate::output::Output;
use crate::run::{self, Run};
use crate::targets::Choice;

#[derive(clap::Args)]
#[command(mut_arg("target", |target| target.required(false).help("Marks the lines that this target emulates")))]
pub struct Profile {
    #[command(flatten)]
    run: Run,
    /// Runs only this many groups, spread over the launch, and scales their counts up.
    #[arg(long, value_name = "GROUPS", conflicts_with = "save", value_parser = clap::value_parser!(u64).range(1..))]
    sample: Option<u64>,
    /// Prints JSON in place of the listing.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Option<Choice>,
}

impl Profile {
    pub fn execute(self) -> Outcome<Output> {
        let mut profiler = self.sample.map_or(Profiler::new(), |groups| Profiler::new().sample(groups));
        if let Some(choice) = &self.target {
            profiler = profiler.target(choice.target()?);
        }
        let mut prepared = self.run.prepare(|| Ok(Device::simulator()))?;
        if self.json && prepared.kernel.program().any(|action| matches!(action, Action::Print { .. })) {
            return Err(
                "the kernel's `PRINT` would put its lines among the JSON; take it out, or leave out `--json`".into()
            );
        }
        let device = prepared.device.clone();
        let (_, profile) = profiler.run(&device, || prepared.launch()).map_err(run::explain)?;
        let report = match self.json {
            true => format!("{:#}\n", json!({ "kernels": Vec::from_iter(profile.kernels.iter().map(kernel_json)) })),
            false => profile.to_string(),
        };
        Ok(prepared.with_saves(report))
    }
}

fn kernel_json(kernel: &KernelProfile) -> Value {
    json!({
        "name": kernel.name,
        "groups": kernel.groups,
        "groups_run": kernel.groups_run,
        "total": counts_json(kernel.total()),
        "lines": Vec::from_iter(kernel.lines.iter().map(line_json)),
        "findings": Vec::from_iter(kernel.findings().iter().map(finding_json)),
    })
}

fn line_json(line: &LineProfile) -> Value {
    json!({
        "file": line.file,
        "line": line.line,
        "text": line.text,
        "counts": counts_json(line.counts),
        "is_checked": line.is_checked,
        "is_emulated": line.is_emulated,
    })
}

fn counts_json(counts: Counts) -> Value {
    json!({
        "runs": counts.runs,
        "lanes": counts.lanes,
        "checks": counts.checks,
        "float_operations": counts.float_operations,
        "integer_operations": counts.integer_operations,
        "lds_passes": counts.lds_passes,
        "bank_conflicts": counts.bank_conflicts,
        "worst_conflict": counts.worst_conflict,
        "sectors": counts.sectors,
        "fewest_sectors": counts.fewest_sectors,
        "bytes_used": counts.bytes_used,
    })
}

fn finding_json(finding: &Finding) -> Value {
    json!({
        "file": finding.line.file,
        "line": finding.line.line,
        "problem": format!("{:?}", finding.problem),
        "seen": finding.to_string(),
        "cure": finding.problem.cure(),
        "cycles": finding.cycles,
    })
}
