amdil::kernel! {
    fn fill<T in [f32, f64], const N in [16, 32]>(x: &mut [T]) { STORE(x) GID.x, N }
}

fn launch(device: &amdil::Device) -> amdil::Result<()> {
    fill::<f32, 8>(device, 1, &mut device.zeros(1)?)?;
    fill::<u32, 16>(device, 1, &mut device.zeros(1)?)?;
    Ok(())
}

fn main() {}
