amdil::kernel! {
    fn slots(x: &[u32], #[write_only] y: &mut [u32]) {
        STORE(x) 0, 1
        LOAD(y) R0.x, 0
        LOAD(2) R1.x, 0
        LOAD.unchecked(x) R2.x, 0
    }
}

fn main() {}
