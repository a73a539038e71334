amdil::kernel! {
    fn unwritten(n: u32, x: &mut [u32]) {
        STORE(x) 0, R0.x
        IF n > 0 { MOV R1.x, 1 }
        STORE(x) 1, R1.x
        MOV R2.x, 1
        FOR i IN 0..n {
            STORE(x) i, R2.x
            MOV R2.x, 1.0
        }
    }
}

fn main() {}
