amdil::kernel! {
    fn after_return(n: u32) {
        IF GID.x >= n { RET }
        BARRIER
        BARRIER
    }

    fn after_break(x: &mut [u32]) {
        LOOP {
            BARRIER
            LOAD(x) R0.x, 0
            IF R0.x == 0 { BREAK }
        }
    }
}

fn main() {}
