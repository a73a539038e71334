amdil::kernel! {
    fn types(a: f32, x: &[f32x4], n: &[u32]) {
        LOAD(x) R1, GID.x
        LOAD(n) R2.x, GID.x
        MUL R3, R1, a
        VECADD R4, R1, R2.x
        VECMOV R5.xy, R1
        ADD R6.x, R2.x, 0.5
        SQRT R7.x, R2.x
        VECADD R8, R3, R4
    }
}

fn main() {}
