//! `BITCAST` between different numbers of lanes.

use amdil_core::types::{Scalar, Type};

use crate::support::{column, compile, has_type, on_every_device};

const TYPES: [Scalar; 7] =
    [Scalar::F8e4m3, Scalar::F16, Scalar::Bf16, Scalar::U32, Scalar::F32, Scalar::I64, Scalar::F64];

/// `bytes` as lanes of `scalar`, low byte first.
fn lanes_of(bytes: &[u8], scalar: Scalar) -> Vec<u64> {
    bytes
        .chunks(scalar.bytes())
        .map(|lane| lane.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
        .collect()
}

#[test]
fn lanes_regroup_as_they_lie_in_memory() {
    // None of these makes a NaN or a subnormal in any type.
    let bytes: Vec<u8> = (0..24).map(|n| 0x21 + 3 * n + 0x80 * (n % 3 / 2)).collect();
    for (from, to) in TYPES.into_iter().flat_map(|from| TYPES.map(|to| (from, to))) {
        let [narrow, wide] = [8, 16].map(|size| [from, to].map(|scalar| Type::new(scalar, size / scalar.bytes())));
        let kernel = compile(&format!(
            "fn k(x: &[{from}], out: &mut [{to}]) {{
                REG a: {}, b: {}, c: {}, d: {}
                LOAD(x) a, 0  BITCAST.{to} b, a  STORE(out) 0, b
                LOAD(x) c, {}  BITCAST.{to} d, c  STORE(out) {}, d }}",
            narrow[0], narrow[1], wide[0], wide[1], narrow[0].lanes, narrow[1].lanes
        ));
        let expected = lanes_of(&bytes, to);
        on_every_device(|device| {
            if !has_type(device, from) || !has_type(device, to) {
                return Ok(());
            }
            let out = column::upload(device, to, &vec![0; expected.len()])?;
            let mut columns = [column::upload(device, from, &lanes_of(&bytes, from))?, out];
            column::launch(device, &kernel, &[1], &mut columns, 0)?;
            assert_eq!(columns[1].bits()?, expected, "{from} to {to}");
            Ok(())
        });
    }
}

#[test]
fn a_register_can_be_regrouped_in_place_and_in_any_order() {
    amdil::kernel! {
        fn in_place(word: u32, out: &mut [u32]) {
            MOV R0.x, word
            BITCAST.bf16 R0.xy, R0.x
            VECADD R0.xy, R0.xy, [1.0, 2.0]
            BITCAST.u32 R0.x, R0.yx
            BITCAST.u32 R0.zy, 0x1111_2222_3333_4444
            STORE(out) 0, R0.xyz
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(3)?;
        // 1 in the low half and 4 in the high become 6 and 2.
        in_place(device, 1, 0x4080_3f80, &mut out)?;
        assert_eq!(out.to_vec()?, [0x4000_40c0, 0x1111_2222, 0x3333_4444]);
        Ok(())
    });
}
