amdil::kernel! {
    fn endless() {
        UNROLL i IN 0..4000000000 { MOV R0.x, 1 }
    }
}

fn main() {}
