amdil::kernel! {
    fn syntax(x: &mut [f32x4]) {
        LOAD(x) R1, GID.x ; fetch one vector
        VECMLU R2, R1, R1
        VECADD R3, R2
        STORE(x) GID.x, R3
    }
}

// The launcher exists all the same, so this adds no error.
fn main() -> amdil::Result<()> {
    let device = amdil::Device::simulator();
    syntax(&device, 1, &mut device.zeros(1)?)?.wait()
}
