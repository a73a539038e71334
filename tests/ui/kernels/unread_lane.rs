#![deny(deprecated)]

amdil::kernel! {
    fn forgot(x: &[f32], y: &mut [f32]) {
        LOAD(x) R1, GID.x
        STORE(y) GID.x, R1.x
    }
}

fn main() {}
