//! IL's binary form, from words that are put together here.

use amdil_catalyst::tokens::disassemble;

use crate::assert_refused;

const COMPUTE_SHADER: [u32; 2] = [0, 3 << 16 | 2 << 8];
const END: u32 = 40;
const MOV: u32 = 71;
const HAS_MODIFIER: u32 = 1 << 22;

const fn opcode(number: u32, control: u32) -> u32 {
    control << 16 | number
}

const fn register(file: u32, number: u32) -> u32 {
    file << 16 | number
}

const fn r(number: u32) -> u32 {
    register(4, number)
}

fn text(words: &[u32]) -> Result<String, String> {
    let text = disassemble(&[&COMPUTE_SHADER, words, &[END]].concat())?;
    Ok(text.strip_prefix("il_cs_2_0\n").and_then(|text| text.strip_suffix("\nend\n")).unwrap().to_owned())
}

#[test]
fn options_and_operands_are_spelled_as_text_has_them() {
    let indexed = register(30, 1) | 1 << 24 | 1 << 26;
    let cases: &[(&[u32], &str)] = &[
        (
            &[opcode(424, 10 | 1 << 10 | 5 << 12), 4, 64],
            "dcl_typeless_uav_id(10)_stride(4)_length(64)_access(read_only)",
        ),
        (&[opcode(225, 11 | 1 << 10 | 1 << 14), r(0), r(1)], "uav_raw_load_id(11)_cached_aligned r0, r1"),
        (&[317, r(0), r(1), r(2), r(3), r(4)], "ubit_insert r0, r1, r2, r3, r4"),
        (&[MOV, indexed, r(2) | HAS_MODIFIER, 0x1111, 3, r(0)], "mov x1[r2.y+3], r0"),
        (&[opcode(400, 1), r(0), r(1)], "lds_store_byte_id(1) r0, r1"),
        (
            &[opcode(220, 1), register(47, 0) | HAS_MODIFIER, 0b0101, r(0), r(0), r(1)],
            "lds_store_vec_id(1) mem0.xy__, r0, r0, r1",
        ),
        (&[opcode(233, 11), r(0), r(1)], "uav_add_id(11) r0, r1"),
        (&[opcode(218, 0b100_0111)], "fence_threads_lds_memory_gds"),
        (&[436, r(0), r(1), r(2) | HAS_MODIFIER, 0x10_5498], "i64mul r0, r1, r2.xy01_abs_neg(xy)"),
        (&[opcode(212, 2), 16, 4], "dcl_num_thread_per_group 16, 4"),
        (
            &[opcode(136, 2 | 1 << 8 | 1 << 13 | 1 << 15), 2 << 2, 0x00_fe_03, r(0), r(1)],
            "sample_resource(2)_sampler(1)_coordtype(unnormalized)_aoffimmi(1.5,-1.0,0.0) r0, r1",
        ),
        (
            &[opcode(128, 1 | 0x82 << 8), 5 << 20 | 4 << 29],
            "dcl_resource_id(1)_type(2d,unnorm)_fmtx(float)_fmty(unknown)_fmtz(unknown)_fmtw(uint)",
        ),
    ];
    for (words, expected) in cases {
        assert_eq!(text(words).as_deref(), Ok(*expected));
    }
}

#[test]
fn what_is_unknown_is_refused_by_its_name_or_number() {
    assert_refused(text(&[9999]), "at word 2 have the opcode 9999");
    assert_refused(text(&[37, r(0), r(1)]), "have `dsx`");
    assert_refused(text(&[opcode(MOV, 0x40), r(0), r(1)]), "the option bits 0x40 of `mov`");
    assert_refused(text(&[opcode(225, 3 << 10), r(0), r(1)]), "the option bits 0xc00 of `uav_raw_load`");
    assert_refused(text(&[MOV, register(63, 0), r(1)]), "the file of registers 63");
    assert_refused(text(&[MOV, r(0) | HAS_MODIFIER, 1 << 8, r(1)]), "a destination with the modifier 0x100");
    assert_refused(disassemble(&[0, COMPUTE_SHADER[1], MOV, r(0)]), "at word 2 are cut short");
}
