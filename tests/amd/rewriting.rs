//! The source that `amdil lift` prints. The other tests of IL also run that of their own programs.

use amdil::{Argument, Module, f16};

use crate::{ONE_BUFFER, assert_refused, lift, natively, program, rewritten, run, with_its_source};

#[test]
fn a_loop_on_floats_has_no_casts_and_no_copies() {
    let records = "pointer:x:float:1:1:0:uav:11:4:RW value:by:float:1:1:16 value:n:i32:1:1:32";
    let body = "dcl_literal l0, 16, 1, 0.5, 0
imad r0.x, vAbsTid.x, l0.x, cb1[0].x
uav_raw_load_id(11) r1, r0.x
whileloop
ige r3.x, r4.x, cb1[2].x
break_logicalnz r3.x
mov r5, r1.wzyx
fma r2, r5, cb1[1].x, r2
iadd r4.x, r4.x, l0.y
endloop
mul_ieee r2.xy, r2, l0.z
uav_raw_store_id(11) mem0, r0.x, r2";
    insta::assert_snapshot!(lift(records, body).unwrap().rewritten().unwrap());
}

#[test]
fn a_word_is_read_as_any_type_on_any_path() {
    // The halves of a double are written apart, swapped in a loop, and read as a float and as an integer too.
    let body = "dcl_literal l0, 0x40000000, 0x40080000, 1, -1
        uav_raw_load_id(11) r1, cb1[0].x
        mov r2.x, l0.x
        mov r2.y, l0.y
        mov r2.zw, l0.w
        whileloop
          break_logicalz r1.x
          iadd r1.x, r1.x, l0.w
          mov r2, r2.yxzw
          cmov_logical r2.z, r1.x, l0.w, r1.y
        endloop
        d2f r3.x, r2.xy
        add r3.y, r2.x, r2.y
        ishr r3.z, r2.w, l0.z
        abs r3.w, r2.z
        uav_raw_store_id(11) mem0, cb1[0].x, r3";
    let kernel = lift(ONE_BUFFER, body).unwrap();
    let expected =
        |high: u64, low: u64| [(f64::from_bits(high << 32 | low) as f32).to_bits(), 4.125f32.to_bits(), !0, 1 << 30];
    natively(|device| {
        assert_eq!(run(device, &kernel, 1, &[2, 3 << 30, 0, 0])?, expected(0x4008_0000, 0x4000_0000));
        assert_eq!(run(device, &kernel, 1, &[3, 3 << 30, 0, 0])?, expected(0x4000_0000, 0x4008_0000));
        Ok(())
    });
}

#[test]
fn every_float_constant_keeps_its_bits() {
    // The third is not what its shortest form rounds to by way of an `f64`.
    let bits = [0xffc0_0001u32, 0x8000_0000, 0x15ae_43fd, 0xff80_0000];
    let [a, b, c, d] = bits;
    let body = format!(
        "dcl_literal l0, {a}, {b}, {c}, {d}\ndcl_literal l1, 16, 0, 0, 0\nuav_raw_store_id(11) mem0, cb1[0].x, l0
         iadd r0.x, cb1[0].x, l1.x\nuav_raw_store_id(11) mem0.xyz, r0.x, l0.yzw"
    );
    with_its_source(&lift("pointer:x:float:1:1:0:uav:11:4:RW", &body).unwrap(), |device, kernel| {
        let mut x = device.zeros::<f32>(7)?;
        kernel.launch(device, &[1], &[Argument::write(&mut x)])?;
        assert_eq!(x.to_pod_vec::<u32>()?, [a, b, c, d, b, c, d]);
        Ok(())
    });
}

#[test]
fn narrow_buffers_and_wide_values_keep_their_types() {
    let records = "pointer:x:i8:1:1:0:uav:9:1:RW pointer:h:half:1:1:16:uav:10:2:RW value:v:double:8:1:32";
    let body = "uav_raw_load_id(9) r0.x, cb1[0].x\nuav_raw_load_id(10) r1.x, cb1[1].x\niadd r1.x, r1.x, cb1[4].w
        uav_raw_store_id(9) mem0.x, cb1[0].x, r1.x\nuav_raw_store_id(10) mem0.x, cb1[1].x, r0.x";
    with_its_source(&lift(records, body).unwrap(), |device, kernel| {
        let (mut x, mut h) = (device.upload(&[-1i8, 1, -2, 2])?, device.upload(&[0x8403, 0x0605].map(f16::from_bits))?);
        let v = [0, 0, 0, 0, 0, 7 << 32, 0, 0].map(f64::from_bits);
        kernel.launch(device, &[1], &[Argument::write(&mut x), Argument::write(&mut h), Argument::value(&v)])?;
        assert_eq!((x.to_vec()?, h.to_pod_vec::<u16>()?), (vec![10, -124, 5, 6], vec![0x01ff, 0x02fe]));
        Ok(())
    });
}

#[test]
fn a_buffer_is_unsigned_only_if_an_atomic_needs_that() {
    let records = "pointer:a:i32:1:1:0:uav:9:4:RW pointer:b:i32:1:1:16:uav:10:4:RW pointer:c:float:1:1:32:uav:11:4:RW";
    let body =
        "uav_add_id(9) cb1[0].x, r0.x\nuav_umin_id(10) cb1[1].x, r0.x\nuav_read_xchg_id(11) r0.x, cb1[2].x, r0.x";
    let parameters = rewritten(&lift(records, body).unwrap()).parameters();
    assert!(parameters.iter().map(|it| &it.element).eq(["i32", "u32", "u32"]));
}

#[test]
fn any_name_in_the_metadata_stays_a_name() {
    let names = ["GID", "r0", "a.b", "a_b", "){}fn", "7", "é", "load", "self"];
    let record = |(at, name)| format!("value:{name}:u32:1:1:{}", 16 + 16 * at);
    let records: Vec<_> = names.into_iter().enumerate().map(record).collect();
    let sums: String = (1..=names.len()).map(|row| format!("iadd r0.x, r0.x, cb1[{row}].x\n")).collect();
    let body = format!("mov r0.x, vAbsTid.x\n{sums}uav_raw_store_id(11) mem0.x, cb1[0].x, r0.x");
    let text = program(&format!("{ONE_BUFFER} {}", records.join(" ")), &body).replace("_k_", "_main_");
    let kernel = Module::from_il(&text).unwrap().kernel("main").unwrap();
    let source = rewritten(&kernel);
    let found: Vec<_> = source.parameters().into_iter().map(|it| it.name).collect();
    assert_eq!((source.name(), found.join(" ").as_str()), ("main_", "x GID_ r0 a_b a_b_2 fn n7 n load_ self_"));
    let values: [u32; 9] = std::array::from_fn(|at| 1 << at);
    with_its_source(&kernel, |device, kernel| {
        let mut x = device.zeros::<u32>(1)?;
        let arguments: Vec<_> =
            [Argument::write(&mut x)].into_iter().chain(values.iter().map(Argument::value)).collect();
        kernel.launch(device, &[1], &arguments)?;
        assert_eq!(x.to_vec()?, [511]);
        Ok(())
    });
}

#[test]
fn il_that_passes_a_limit_of_the_language_is_refused() {
    let body = format!("{}fence_memory\n{}", "if_logicalnz vAbsTid.x\n".repeat(150), "endif\n".repeat(150));
    assert_refused(lift("", &body).unwrap().rewritten(), "the language cannot hold `k`");
    let indexed = "dcl_indexed_temp_array x0[20000]\nmov x0[vAbsTid.x], r0";
    assert_refused(lift("", indexed).unwrap().rewritten(), "its 20000 branches times its");
}
