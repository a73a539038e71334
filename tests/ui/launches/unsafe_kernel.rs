amdil::kernel! {
    unsafe fn fill(x: &mut [u32]) { STORE.unchecked(x) GID.x, 1 }
}

fn main() -> amdil::Result<()> {
    let device = amdil::Device::simulator();
    fill(&device, 1, &mut device.zeros(1)?)?.wait()
}
