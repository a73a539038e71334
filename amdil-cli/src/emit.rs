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
    /// Prints the IR as it is lowered for the target, in place of the target's code.
    #[arg(long, conflicts_with = "binary")]
    lowered: bool,
    /// The file to write, in place of standard output.
    #[arg(short, long)]
    output: Option<PathBuf>,
}

impl Emit {
    pub fn execute(self) -> Outcome<Output> {
        let bytes = if self.binary { self.binary()? } else { self.listings()?.into() };
        Ok(Output::to(self.output.as_deref(), bytes))
    }

    fn binary(&self) -> Outcome<Vec<u8>> {
        let target = self.target.target()?;
        let (Target::AmdIl(chip) | Target::Vliw(chip)) = target else {
            return Ok(self.kernels.one()?.binary(target)?);
        };
        let mut binary = Binary::new(chip);
        for (_, kernel) in self.kernels.all()? {
            let own = Binary::read(&kernel.binary(target)?)?;
            binary.append(&own).map_err(|error| format!("{error}; `--kernel` names one"))?;
        }
        Ok(binary.to_bytes()?)
    }

    fn listings(&self) -> Outcome<String> {
        let target = if self.lowered { Some(self.target.target()?) } else { self.target.target_or_ir()? };
        let mut listings = String::new();
        for (name, kernel) in self.kernels.all()? {
            let (comment, listing) = match target.filter(|_| !self.lowered) {
                None => ("//", kernel.ir_listing(target)?),
                Some(own @ (Target::AmdIl(_) | Target::Vliw(_) | Target::Spirv(_))) => (";", kernel.listing(own)?),
                Some(other) => ("//", kernel.listing(other)?),
            };
            listings += &format!("{comment} {}\n{listing}\n", name.escape_default());
        }
        Ok(listings)
    }
}
