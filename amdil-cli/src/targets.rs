//! The flags that choose a target.

use amdil_runtime::{Chip, PtxOptions, Target};
use clap::builder::PossibleValuesParser;

use crate::Outcome;

/// What `--target` calls the checked IR, which no driver takes.
const IR: &str = "ir";

#[derive(clap::Args)]
pub struct Choice {
    #[arg(long, value_parser = names(), ignore_case = true)]
    target: String,
    /// For `amd-il` and `vliw`: `cypress` unless another is named. `tahiti64` is Tahiti with 64-bit pointers.
    #[arg(long, requires = "target")]
    chip: Option<Chip>,
    /// For `cuda` and `ptx`: the compute capability, such as 80 for 8.0. It is 90 unless another is named.
    #[arg(long, requires = "target", value_parser = clap::value_parser!(u32).range(30..1000))]
    sm: Option<u32>,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(Target::ALL.iter().map(|target| target.name()).chain([IR]))
}

impl Choice {
    /// The target, or `None` for the checked IR.
    pub fn target_or_ir(&self) -> Outcome<Option<Target>> {
        let named = Target::ALL.iter().copied().find(|target| target.name().eq_ignore_ascii_case(&self.target));
        Ok(match (named, self.chip, self.sm) {
            (named, None, None) => named,
            (Some(Target::AmdIl(_)), Some(chip), None) => Some(Target::AmdIl(chip)),
            (Some(Target::Vliw(_)), Some(chip), None) => Some(Target::Vliw(chip)),
            (Some(Target::Ptx), None, Some(capability)) => Some(Target::PtxWith(PtxOptions::new(capability))),
            (Some(Target::PtxWith(_)), None, Some(capability)) => {
                Some(Target::PtxWith(PtxOptions::new(capability).for_cuda()))
            }
            _ => {
                let name = self.target.to_lowercase();
                return Err(format!(
                    "`--chip` is for `amd-il` and `vliw`, and `--sm` for `cuda` and `ptx`; this is `{name}`"
                )
                .into());
            }
        })
    }

    /// The target, where the result is for a driver.
    pub fn target(&self) -> Outcome<Target> {
        self.target_or_ir()?.ok_or_else(|| format!("no driver takes `{IR}`; it can only be listed, by `emit`").into())
    }
}
