//! The four lines that the notation grew from, run and then listed as PTX.

use amdil::{Device, Target, kernel};

kernel! {
    /// Slot 0 is `out` and slot 1 is `table`. The index is a float, as a texture coordinate was.
    fn four_lines(out: &mut [f32], table: &[f32x4], bias: f32x4) {
        CVT.f32 R0.x, GID.x
        VECMOV  R3, bias

        LOAD(1) R1, R0.x
        VECMUL R2, R1, R0.x
        VECADD R4, R3, R2
        MUL R5.x, R4.y, R2.z

        STORE(0) GID.x, R5.x
    }
}

fn main() -> amdil::Result<()> {
    let device = Device::best()?;
    let table = device.upload(&[[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0], [9.0, 10.0, 11.0, 12.0]])?;
    let mut out = device.zeros(3)?;
    four_lines(&device, 3, &mut out, &table, [0.5; 4])?;
    let out = out.to_vec()?;
    assert_eq!(out, [0.0, (0.5 + 6.0) * 7.0, (0.5 + 20.0) * 22.0]);
    println!("{}\n{out:?} on {device:?}", four_lines_description()?.listing(Target::Ptx)?);
    Ok(())
}
