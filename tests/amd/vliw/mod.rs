//! Evergreen and Cayman machine code: against AMD's binaries, against LLVM, and against the hardware's rules.

mod llvm;
mod rules;
mod samples;
mod target;

use amdil::{Chip, Device, Kernel, Route, Target};
use amdil_catalyst::Binary;
use amdil_catalyst::vliw::Executable;

fn chips() -> [Chip; 2] {
    ["cypress", "cayman"].map(|name| name.parse().unwrap())
}

fn machine(chip: Chip) -> Device {
    Device::simulator().with_route(Route::Vliw(chip)).unwrap()
}

/// The kernel's machine code, as it is read back from its binary.
fn read_back(kernel: &Kernel, chip: Chip) -> Executable {
    Binary::read(&kernel.binary(Target::Vliw(chip)).unwrap()).unwrap().kernel(None).unwrap().executable().unwrap()
}
