//! The two targets. Each writes a kernel into an OpenCL binary of its own.

mod driver;
mod il;
mod vliw;

use amdil_core::targets::Payload;
pub use il::AmdIl;
pub use vliw::Vliw;

use crate::binary::{Binary, Error};
use crate::chip::Chip;

/// The binary for `chip` that has the kernel which `add` puts in it.
fn payload(chip: Chip, add: impl FnOnce(&mut Binary) -> Result<(), Error>) -> Result<Payload, String> {
    let mut binary = Binary::new(chip);
    let bytes = add(&mut binary).and_then(|()| binary.to_bytes()).map_err(Error::into_reason)?;
    Ok(Payload::Binary { bytes, option: chip.has_hsail().then_some("-legacy") })
}
