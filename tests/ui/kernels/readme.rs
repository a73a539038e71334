use amdil::{Device, kernel};

kernel! {
    /// y = a·x + y
    #[group(64)]
    pub fn saxpy(a: f32, x: &[f32x4], y: &mut [f32x4]) {
        LOAD(x)  R1, GID.x
        LOAD(y)  R2, GID.x
        MUL      R1, R1, a
        VECADD   R2, R2, R1
        STORE(y) GID.x, R2
    }
}

fn main() -> amdil::Result<()> {
    let device = Device::best()?;
    let x = device.upload(&[[1.0f32; 4]; 1000])?;
    let mut y = device.upload(&[[2.0f32; 4]; 1000])?;
    saxpy(&device, 1000, 3.0, &x, &mut y)?;
    assert_eq!(y.to_vec()?[999], [5.0; 4]);
    Ok(())
}
