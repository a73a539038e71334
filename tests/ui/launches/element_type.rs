use amdil::{Buffer, Device, Result};

amdil::kernel! {
    fn copy(x: &[f32], y: &mut [f32]) {
        LOAD(x) R0.x, GID.x
        STORE(y) GID.x, R0.x
    }
}

fn launch(device: &Device, x: Buffer<u32>, mut y: Buffer<[f32; 4]>) -> Result<()> {
    copy(device, 1, &x, &mut y)?;
    Ok(())
}

fn main() {}
