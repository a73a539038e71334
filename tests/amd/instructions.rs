//! IL's instructions and operands that amdil's own target never writes, against their known meanings.

use crate::{ONE_BUFFER, lift, natively, run};

const ONE: u32 = 1f32.to_bits();

fn floats(values: [f32; 4]) -> [u32; 4] {
    values.map(f32::to_bits)
}

fn doubles(low: f64, high: f64) -> [u32; 4] {
    [low.to_bits() as u32, (low.to_bits() >> 32) as u32, high.to_bits() as u32, (high.to_bits() >> 32) as u32]
}

/// Instructions, what `r1`, `r2`.. hold before, and what `r0` holds after. It starts as nines.
type Case<'a> = (&'a str, &'a [[u32; 4]], [u32; 4]);

fn check(cases: &[Case]) {
    let (mut body, mut memory) = ("dcl_literal l0, 9, 16, -1, 0\nmov r9, cb1[0].x\n".to_owned(), Vec::new());
    for (code, sources, _) in cases {
        for (number, source) in (1..).zip(*sources) {
            body += &format!("uav_raw_load_id(11) r{number}, r9.x\niadd r9, r9, l0.y\n");
            memory.extend(source);
        }
        body += &format!("mov r0, l0.x\n{code}\nuav_raw_store_id(11) mem0, r9.x, r0\niadd r9, r9, l0.y\n");
        memory.extend([0; 4]);
    }
    let kernel = lift(ONE_BUFFER, &body).unwrap();
    natively(|device| {
        let memory = run(device, &kernel, 1, &memory)?;
        let mut rows = memory.chunks(4);
        cases
            .iter()
            .for_each(|(code, sources, expected)| assert_eq!(rows.nth(sources.len()).unwrap(), expected, "{code}"));
        Ok(())
    });
}

#[test]
fn masks_and_swizzles_go_by_position() {
    let a: &[_] = &[[1, 2, 3, 4]];
    check(&[
        ("mov r0.__zw, r1.00xy", a, [9, 9, 1, 2]),
        ("mov r0.z, r1", a, [9, 9, 3, 9]),
        ("mov r0.xw, r1.y", a, [2, 9, 9, 2]),
        ("mov r0.x_01, r1.wzyx", a, [4, 9, 0, ONE]),
        ("mov r0.xy, r1.z1", a, [3, ONE, 9, 9]),
        ("mov r0, r1\nmov r0, r0.yzwx", a, [2, 3, 4, 1]),
        ("iadd r0, r1, r1.x_neg(yw)", a, [2, 1, 4, 3]),
        ("mov r0, r1_abs_neg(xz)", &[floats([1.0, -2.0, -3.0, 4.0])], floats([-1.0, 2.0, -3.0, 4.0])),
        (
            "dadd r0.__zw, r1.xyxy_neg(yw), r1.zwzw_abs",
            &[doubles(0.1, -3.0)],
            [9, 9, doubles(2.9, 0.0)[0], doubles(2.9, 0.0)[1]],
        ),
        ("isub r0, r1, r1.y", a, [!0, 0, 1, 2]),
        ("mul r0, r1, r0.0101", &[floats([f32::INFINITY, 2.0, -3.0, -0.0])], floats([0.0, 2.0, 0.0, 0.0])),
        ("mov r0, r1.zy", a, [3, 2, 2, 2]),
        ("imad r0, r1_neg(xz), r1.y, r1.w", a, [2, 8, -2i32 as u32, 12]),
        ("cmov_logical r0, r1.x0x0, r1_neg(xyzw), r1", a, [0x8000_0001, 2, 0x8000_0003, 4]),
        ("mov r0, r7", &[], [0; 4]),
        ("mov r0, cb0[5]", &[], floats([0.0, 0.5, 1.0, 2.0])),
        ("udiv r0, r1, cb0[10]", a, [!0; 4]),
    ]);
}

#[test]
fn bit_fields() {
    let (widths, offsets, value) = ([8, 4, 0, 40], [8, 28, 3, 36], [0xf234_8678; 4]);
    check(&[
        ("ubit_extract r0, r1, r2, r3", &[widths, offsets, value], [0x86, 0xf, 0, 0x67]),
        ("ibit_extract r0, r1, r2, r3", &[widths, offsets, value], [0xffff_ff86, !0, 0, 0x67]),
        (
            "ubit_insert r0, r1, r2, r3, r4",
            &[widths, offsets, [0x1ab; 4], value],
            [0xf234_ab78, 0xb234_8678, 0xf234_8678, 0xf234_8ab8],
        ),
        ("bfm r0, r1, r2", &[widths, offsets], [0xff00, 0xf000_0000, 0, 0xff0]),
        ("bfi r0, r1, r2, r3", &[[0xff00, 0, !0, 1], [0x1111; 4], [0x2222; 4]], [0x1122, 0x2222, 0x1111, 0x2223]),
        (
            "bitalign r0, r1, r2, r3",
            &[[0xa; 4], [0x8000_0010; 4], [0, 4, 31, 36]],
            [0x8000_0010, 0xa800_0001, 0x15, 0xa800_0001],
        ),
        (
            "bytealign r0, r1, r2, r3",
            &[[0x0a0b_0c0d; 4], [0x0102_0304; 4], [0, 1, 3, 5]],
            [0x0102_0304, 0x0d01_0203, 0x0b0c_0d01, 0x0d01_0203],
        ),
        ("i64mul r0, r1, r2", &[[3, 1, !0, !0], [1 << 31, 2, 5, 0]], [1 << 31, 0x8000_0007, -5i32 as u32, !0]),
        ("ffb_hi r0, r1", &[[0, 1, 0x100, !0]], [!0, 31, 23, 0]),
        ("ffb_lo r0, r1", &[[0, 1, 0x100, 1 << 31]], [!0, 0, 8, 31]),
        ("ffb_shi r0, r1", &[[0, !0, 0x100, !0x100]], [!0, !0, 23, 23]),
        ("icarry r0, r1, r2", &[[!0, !0, 1, 1 << 31], [1, 0, 2, 1 << 31]], [1, 0, 0, 1]),
        ("iborrow r0, r1, r2", &[[0, 1, 2, !0], [1; 4]], [1, 0, 0, 0]),
        ("umad24 r0, r1, r1.x, r1.y", &[[0x100_0002, 5, 0xff_ffff, 0]], [9, 15, 0x200_0003, 5]),
        ("imul24 r0, r1, r1.y", &[[0x100_0002, 5, 0xff_ffff, 0]], [10, 25, -5i32 as u32, 0]),
    ]);
}

#[test]
fn floats_and_doubles() {
    let (a, b) = (floats([0.0, 3.0, -1.25, 1.0]), floats([f32::INFINITY, 0.0, 0.0, 4.0]));
    check(&[
        ("mul r0, r1, r2", &[a, b], floats([0.0, 0.0, 0.0, 4.0])),
        ("mad r0, r1, r2, r1", &[a, b], floats([0.0, 3.0, -1.25, 5.0])),
        ("div_zeroop(infinity) r0, r1, r2", &[a, b], floats([0.0, f32::INFINITY, f32::NEG_INFINITY, 0.25])),
        ("div_zeroop(fltmax) r0, r1, r2", &[a, b], floats([0.0, f32::MAX, f32::MIN, 0.25])),
        ("div_zeroop(zero) r0, r1, r2", &[a, b], floats([0.0, 0.0, 0.0, 0.25])),
        ("frc r0, r1", &[a], floats([0.0, 0.0, 0.75, 0.0])),
        ("sub r0, r1, r1.y", &[a], floats([-3.0, 0.0, -4.25, -2.0])),
        ("dp3 r0.xw, r1, r2", &[a, b], [0, 9, 9, 0]),
        ("dp4_ieee r0, r1, r1\ndp2 r0.y, r1.zw, r1", &[a], floats([11.5625, 3.0, 11.5625, 11.5625])),
        ("f2f16_near r0, r1", &[a], [0, 0x4200, 0xbd00, 0x3c00]),
        ("f162f r0, r1", &[[0, 0x7_4200, 0xbd00, 0x3c00]], a),
        ("dfrac r0, r1.zwzw", &[doubles(1.0, -0.25)], doubles(0.75, 0.75)),
        ("dlt r0._y_w, r1.zw, r1.xy", &[doubles(1.0, -0.25)], [9, !0, 9, !0]),
        ("dsqrt r0.xy, r1\ndmin r0.zw, r1.xyxy, r1.zwzw", &[doubles(6.25, -1.0)], doubles(2.5, -1.0)),
        ("i64div r0, r1, r2", &[[-7i32 as u32, !0, 0, 1], [2, 0, 2, 0]], [-3i32 as u32, !0, 1 << 31, 0]),
    ]);
}

#[test]
fn exponents() {
    let signed = |values: [i32; 4]| values.map(i32::cast_unsigned);
    let (least, least_double) = (f32::from_bits(1), f64::from_bits(1));
    let kinds = floats([f32::NAN, f32::NEG_INFINITY, -0.0, 2.0]);
    check(&[
        ("frexp_mant r0, r1", &[floats([6.0, -least, 0.0, f32::INFINITY])], floats([0.75, -0.5, 0.0, f32::INFINITY])),
        ("frexp_exp r0, r1", &[floats([6.0, -least, 0.0, f32::INFINITY])], signed([3, -148, 0, 0])),
        (
            "fldexp r0, r1, r2",
            &[floats([3.0, least, 1.5, -1.0]), signed([4, 276, -149, i32::MAX])],
            floats([48.0, 2f32.powi(127), 2.0 * least, f32::NEG_INFINITY]),
        ),
        (
            "dldexp r0.xy, r1.xy, r2.x\ndldexp r0.zw, r1.zw, r2.y",
            &[doubles(-3.0, least_double), signed([-1075, 2000, 0, 0])],
            doubles(-2.0 * least_double, 2f64.powi(926)),
        ),
        ("dfrexp r0, r1", &[doubles(-40.0, 0.0)], [0, 6, 0, doubles(-0.625, 0.0)[1]]),
        (
            "dfrexp_mant r0.xy, r1\ndfrexp_exp r0.z, r1",
            &[doubles(least_double, 0.0)],
            [0, 0x3fe0_0000, -1073i32 as u32, 9],
        ),
        ("class r0, r1, r2", &[kinds, [2, 4, 32, 256]], [!0; 4]),
        ("class r0, r1, r2", &[kinds, [!2, !4, !32, !256]], [0; 4]),
        (
            "dclass r0.x, r1, r2.x\ndclass r0.y, r1, r2.y",
            &[doubles(least_double, 0.0), [128, !128, 0, 0]],
            [!0, 0, 9, 9],
        ),
    ]);
}

#[test]
fn the_parts_of_two_over_pi_add_up_to_it() {
    // The first is cut off, where the nearest double is rounded up. The second is what that leaves, to 53 bits.
    let first = std::f64::consts::FRAC_2_PI.next_down();
    let second = 0x0014_a7f0_9d5f_47d4_u64 as f64 * 2f64.powi(-106);
    let code = "dtrig_preop r0.xy, r1, r2.x\ndtrig_preop r0.zw, r1, r2.y";
    check(&[(code, &[doubles(1.0, 0.0), [0, 1, 0, 0]], doubles(first, second))]);
}

#[test]
fn atomics_and_parts_of_words() {
    // The last source is in memory just before `r9`, where `r8` points.
    let at =
        |code: &str| format!("iadd r8, r9, l0.y_neg(xyzw)\n{code}\nuav_raw_load_id(11) r1, r8.x\nmov r0._yzw, r1.xxyz");
    let cases = [
        ("uav_read_sub_id(11) r0.x, r8.x, l0.x", [10, 1, 2, 3]),
        ("uav_read_rsub_id(11) r0.x, r8.x, l0.y", [10, 6, 2, 3]),
        ("uav_min_id(11) r8.x, l0.z", [9, !0, 2, 3]),
        ("uav_uinc_id(11) r8.x, l0.x\nuav_read_uinc_id(11) r0.x, r8.x, l0.x", [0, 1, 2, 3]),
        ("uav_udec_id(11) r8.x, l0.y\nuav_read_udec_id(11) r0.x, r8.x, r1.y", [9, 2, 2, 3]),
        ("uav_xchg_id(11) r8.x, l0.x\nuav_read_inc_id(11) r0.x, r8.x, l0.y", [9, 10, 2, 3]),
        ("uav_store_byte_id(11) mem0.x, r8.x, l0.z\nuav_load_ubyte_id(11) r0.x, r8.x", [255, 255, 2, 3]),
        ("uav_read_cmp_xchg_id(11) r0.x, r8.x, l0.y, r1.x", [10, 16, 2, 3]),
        (
            "inegate r7, l0.z\niadd r7, r7, r8\nuav_byte_store_id(11) mem0.x, r7.x, l0.z\nuav_short_load_id(11) r0.x, r8.x",
            [0xffff_ff0a, 0xff0a, 2, 3],
        ),
        ("uav_raw_load_id(11) r0.__z_, r8.x\nmov r0.x, r0.z", [3, 10, 2, 3]),
    ];
    let cases = cases.map(|(code, expected)| (at(code), expected));
    check(&cases.each_ref().map(|(code, expected)| (code.as_str(), &[[10, 2, 3, 4]][..], *expected)));
}
