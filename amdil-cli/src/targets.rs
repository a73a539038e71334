//! The flags that choose a target.

use amdil_runtime::{Chip, PtxOptions, Target};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::Outcome;

#[derive(clap::Args)]
pub struct Choice {
    #[arg(long, value_parser = target_parser(), ignore_case = true)]
    target: Target,
    /// For `amd-il` and `vliw`: `cypress` unless another is named. `tahiti64` is Tahiti with 64-bit pointers.
    #[arg(long)]
    chip: Option<Chip>,
    /// For `ptx`: the compute capability, such as 80 for 8.0. It is 90 unless another is named.
    #[arg(long, value_parser = clap::value_parser!(u32).range(30..1000))]
    sm: Option<u32>,
}

fn target_parser() -> impl TypedValueParser<Value = Target> {
    let named = |name: String| Target::ALL.iter().copied().find(|target| target.name().eq_ignore_ascii_case(&name));
    PossibleValuesParser::new(Target::ALL.iter().map(|target| target.name()))
        .try_map(move |name| named(name).ok_or("unknown target"))
}

impl Choice {
    pub fn target(&self) -> Outcome<Target> {
        Ok(match (self.target, self.chip, self.sm) {
            (target, None, None) => target,
            (Target::AmdIl(_), Some(chip), None) => Target::AmdIl(chip),
            (Target::Vliw(_), Some(chip), None) => Target::Vliw(chip),
            (Target::Ptx, None, Some(capability)) => Target::PtxWith(PtxOptions::new(capability)),
            (target, ..) => {
                return Err(
                    format!("`--chip` is for `amd-il` and `vliw`, and `--sm` for `ptx`; this is `{target}`").into()
                );
            }
        })
    }
}
