amdil::kernel! {
    DEF halve(d) {
        MUL d, d, 0.5
    }

    fn expanded<const N in [4, 8]>() {
        REG count: u32, acc: [f32; 4]
        MOV count, 1
        UNROLL i IN 0..3 { halve(count) }
        UNROLL i IN 0..N { MOV acc[i], 0.0 }
    }
}

fn main() {}
