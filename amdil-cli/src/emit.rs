//! `amdil emit`.

use std::path::PathBuf;

use amdil_runtime::amd::Binary;
use amdil_runtime::{Chip, Target};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::kernels::Kernels;
use crate::{Outcome, files};

#[derive(clap::Args)]
pub struct Emit {
    #[command(flatten)]
    kernels: Kernels,
    #[arg(long, value_parser = target_parser(), ignore_case = true)]
    target: Target,
    /// For `amd-il` and `vliw`: `cypress` unless another is named. `tahiti64` is Tahiti with 64-bit pointers.
    #[arg(long)]
    chip: Option<Chip>,
    /// Writes what a driver is given: for `amd-il` and `vliw`, an OpenCL ELF with every kernel.
    #[arg(long, requires = "output")]
    binary: bool,
    /// The file to write, in place of standard output.
    #[arg(short, long)]
    output: Option<PathBuf>,
}

fn target_parser() -> impl TypedValueParser<Value = Target> {
    let named = |name: String| Target::ALL.iter().copied().find(|target| target.name().eq_ignore_ascii_case(&name));
    PossibleValuesParser::new(Target::ALL.iter().map(|target| target.name()))
        .try_map(move |name| named(name).ok_or("unknown target"))
}

impl Emit {
    pub fn execute(self) -> Outcome<Vec<u8>> {
        let target = match (self.target, self.chip) {
            (Target::AmdIl(_), Some(chip)) => Target::AmdIl(chip),
            (Target::Vliw(_), Some(chip)) => Target::Vliw(chip),
            (target, None) => target,
            (target, Some(_)) => return Err(format!("`--chip` is for `amd-il` and `vliw`, not for `{target}`").into()),
        };
        let bytes = match (target, self.binary) {
            (Target::AmdIl(chip) | Target::Vliw(chip), true) => {
                let mut binary = Binary::new(chip);
                for (_, kernel) in self.kernels.all()? {
                    binary
                        .add(&kernel.generate(target)?.1)
                        .map_err(|error| format!("{error}; `--kernel` names one"))?;
                }
                binary.to_bytes()?
            }
            (_, true) => self.kernels.one()?.binary(target)?,
            (_, false) => {
                let comment = if matches!(target, Target::AmdIl(_) | Target::Vliw(_)) { ";" } else { "//" };
                let mut listings = String::new();
                for (name, kernel) in self.kernels.all()? {
                    listings += &format!("{comment} {}\n{}\n", name.escape_default(), kernel.listing(target)?);
                }
                listings.into()
            }
        };
        files::deliver(self.output.as_deref(), bytes)
    }
}
