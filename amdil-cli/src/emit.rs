//! `amdil emit`.

use std::path::PathBuf;

use amdil_catalyst::Binary;
use amdil_runtime::Target;

use crate::Outcome;
use crate::kernels::Kernels;
use crate::output::Output;
use crate::targets::Choice;

#[derive(clap::Args)]
pub struct Emit {
    #[command(flatten)]
    kernels: Kernels,
    #[command(flatten)]
    target: Choice,
    /// Writes what a driver is given: for `amd-il` and `vliw`, an OpenCL ELF with every kernel.
    #[arg(long, requires = "output")]
    binary: bool,
    /// The file to write, in place of standard output.
    #[arg(short, long)]
    output: Option<PathBuf>,
}

impl Emit {
    pub fn execute(self) -> Outcome<Output> {
        let target = self.target.target()?;
        let bytes = match (target, self.binary) {
            (Target::AmdIl(chip) | Target::Vliw(chip), true) => {
                let mut binary = Binary::new(chip);
                for (_, kernel) in self.kernels.all()? {
                    let own = Binary::read(&kernel.binary(target)?)?;
                    binary.append(&own).map_err(|error| format!("{error}; `--kernel` names one"))?;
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
        Ok(Output::to(self.output.as_deref(), bytes))
    }
}
