//! NVIDIA's budget of registers binds the PTX target, and no other.

use amdil::{Error, Kernel, Target};

fn product(group: u32) -> Kernel {
    let text = format!(
        "#[group({group})] fn k() {{
            LDS t: [f16; 16384] REG d: [FragC<f32>; 32]
            UNROLL i IN 0..32 {{ VECMOV d[i], 0 }}
            GROUP_MMA d, t, 0, t, 0
        }}"
    );
    Kernel::from_text("test.kernel", &text, "k", 0).unwrap()
}

#[test]
fn only_ptx_refuses_a_product_that_a_large_group_has_no_registers_for() {
    let large = product(512);
    let Err(Error::Unsupported { reason, .. }) = large.listing(Target::Ptx) else { panic!("it is not refused") };
    assert!(reason.contains("needs 160 machine registers, and a work-item has 128"), "{reason}");
    assert!(reason.contains("GROUP_MMA d, t, 0, t, 0"), "{reason}");
    assert!(large.listing(Target::OpenClC).is_ok());
    assert!(product(256).listing(Target::Ptx).is_ok());
}
