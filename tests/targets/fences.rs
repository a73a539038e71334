//! A fence in OpenCL C must reach the whole device once AMD's compiler has been at it.

use amdil::Target;

use crate::support::{amdgpu, compile};

/// Each chip, and what must stand in its code for a fence of the device's scope. Its first-level caches must forget
/// what they hold. A gfx942 has several second-level caches too, and must wait until its own is written back.
const FENCES: [(&str, &[&str]); 4] = [
    ("gfx90a", &["s_waitcnt vmcnt(0)", "buffer_wbinvl1_vol"]),
    ("gfx942", &["buffer_wbl2 sc1", "s_waitcnt vmcnt(0)"]),
    ("gfx1030", &["s_waitcnt_vscnt null, 0x0", "buffer_gl1_inv"]),
    ("gfx1100", &["s_waitcnt_vscnt null, 0x0", "buffer_gl1_inv"]),
];

/// Asserts that a fence stands between the kernel's only store of four words and the next atomic.
fn assert_fenced(text: &str) {
    let source = compile(text).listing(Target::OpenClC).unwrap();
    for (chip, wanted) in FENCES {
        // The driver is asked for 2.0, and an exported kernel may be built as 1.2.
        for language in ["CL2.0", "CL1.2"] {
            let Some(code) = amdgpu::compile(&source, chip, language) else { return };
            let store = ["global_store_dwordx4", "global_store_b128"].iter().find_map(|it| code.split_once(it));
            let (between, _) = store.expect("a wide store").1.split_once("global_atomic").expect("an atomic after it");
            let mut rest = between;
            for instruction in wanted {
                let found = rest.split_once(instruction);
                rest = found.unwrap_or_else(|| panic!("{chip} in {language} lacks `{instruction}`:{between}")).1;
            }
        }
    }
}

#[test]
fn a_fence_stands_between_a_store_and_its_flag() {
    assert_fenced(
        "fn k(x: &mut [u32], flag: &mut [u32]) { VECMOV R0, GID.x  STORE(x) GID.x, R0  FENCE  ATOMIC_XCHG(flag) _, 0, 1 }",
    );
    assert_fenced(
        "fn k(x: &mut [u32x4], flag: &mut [u32]) { STORE(x) GID.x, GID.x  FENCE  ATOMIC_XCHG(flag) _, 0, 1 }",
    );
}

#[test]
fn a_grid_barrier_fences_before_it_arrives() {
    assert_fenced("#[resident] fn k(x: &mut [u32x4]) { STORE.clip(x) GID.x, GID.x  GRID_BARRIER }");
}
