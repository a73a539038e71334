//! Hand-written IL: its control, its memory, its arguments, and what is refused.

use amdil::{Argument, Device, FaultKind, Module, Passing, f16};

use crate::support::fault;
use crate::{ONE_BUFFER, assert_refused, lift, natively, program, run};

const HEAD: &str = "dcl_literal l0, 0, 1, 2, 4\nimad r9.x, vAbsTid.x, l0.w, cb1[0].x";

/// Each work-item finds the first multiple of 4 above its element, in a function that returns from a nest of loops,
/// and doubles it in a macro whose registers and literal have the numbers of the caller's.
const CALLS: &str = "uav_raw_load_id(11) r1.x, r9.x
call 5
mcall(3) (r2.x, r2._y__), (r1.x)
iadd r1.x, r2.x, r2.y
iadd r1.x, r1.x, l0.y
uav_raw_store_id(11) mem0.x, r9.x, r1.x
endmain
func 5
ret_logicalz r1.x
whileloop
  whileloop
    iadd r1.x, r1.x, l0.y
    umod r2.x, r1.x, l0.z
    continue_logicalnz r2.x
    umod r2.x, r1.x, l0.w
    break_logicalnz r2.x
    ret_dyn
  endloop
endloop
ret
endfunc
mdef(3)_out(2)_in(1)
dcl_literal l0, 100, 100, 100, 100
mov r9, in0
iadd out0, r9, l0
mov out1, r9
mend";

#[test]
fn functions_share_registers_and_macros_do_not() {
    let kernel = lift(ONE_BUFFER, &format!("{HEAD}\n{CALLS}")).unwrap();
    natively(|device| {
        assert_eq!(run(device, &kernel, 4, &[0, 1, 4, 7])?, [101, 109, 117, 117]);
        Ok(())
    });
}

#[test]
fn a_switch_falls_through_and_is_left_by_each_kind_of_exit() {
    // Each round adds to `r2`, and counts `r1` down.
    let body = "dcl_literal l1, 10, 100, 1000, -1
        uav_raw_load_id(11) r1.x, r9.x
        whileloop
          break_logicalz r1.x
          iadd r1.x, r1.x, l1.w
          switch r1.x
            case 4
              iadd r2.x, r2.x, l1.z
              continue
            default
              iadd r2.x, r2.x, l1.y
            case 1
              iadd r2.x, r2.x, l1.x
              break
            case 7
              ret_dyn
            case 0
          endswitch
          iadd r2.x, r2.x, l0.y
        endloop
        uav_raw_store_id(11) mem0.x, r9.x, r2.x";
    let kernel = lift(ONE_BUFFER, &format!("{HEAD}\n{body}")).unwrap();
    natively(|device| {
        assert_eq!(run(device, &kernel, 6, &[0, 1, 2, 3, 5, 8])?, [0, 1, 12, 123, 1234, 8]);
        Ok(())
    });
}

#[test]
fn a_branch_can_compare_floats() {
    let body = "dcl_literal l1, 1.0, 3.0, 0.5, 0
        uav_raw_load_id(11) r1.x, r9.x
        utof r1.x, r1.x
        whileloop
          breakc_relop(ge) r2.x, r1.x
          add r2.x, r2.x, l1.x
          continuec_relop(eq) r2.x, l1.y
          ifc_relop(gt) r2.x, l1.x
            iadd r3.x, r3.x, l0.w
          else
            iadd r3.x, r3.x, l0.y
          endif
        endloop
        uav_raw_store_id(11) mem0.x, r9.x, r3.x";
    let kernel = lift(ONE_BUFFER, &format!("{HEAD}\n{body}")).unwrap();
    natively(|device| {
        assert_eq!(run(device, &kernel, 5, &[0, 1, 2, 3, 4])?, [0, 1, 5, 5, 9]);
        Ok(())
    });
}

#[test]
fn bytes_and_vectors_go_through_lds_and_a_fence_on_it_orders_a_large_group() {
    let body = "dcl_num_thread_per_group 128\ndcl_lds_id(1) 160\ndcl_literal l1, 127, 128, 0x8001, 144
        lds_store_byte_id(1) vTidInGrp.x, vTidInGrp.x
        if_logicalz vTidInGrp.x
          lds_store_vec_id(1) mem0, l1.y, l0.x, l0
          lds_store_short_id(1) l1.w, l1.z
        endif
        fence_lds
        ixor r1.x, vTidInGrp.x, l1.x
        lds_load_ubyte_id(1) r1.x, r1.x
        lds_load_vec_id(1) r2, l1.y, l0.x
        lds_load_short_id(1) r3.x, l1.w
        imad r1.x, r1.x, r2.w, r3.x
        uav_raw_store_id(11) mem0.x, r9.x, r1.x";
    let kernel = lift(ONE_BUFFER, &format!("{HEAD}\n{body}")).unwrap();
    let expected: Vec<_> = (0..128).map(|item| (4 * (127 - item) - 0x7fff_i32).cast_unsigned()).collect();
    natively(|device| {
        assert_eq!(run(device, &kernel, 128, &[0; 128])?, expected);
        Ok(())
    });
}

#[test]
fn gds_is_shared_by_the_launch_and_private_memory_by_nobody() {
    let body = "dcl_wavesize 64\ndcl_gds_id(0) 4\ndcl_typeless_uav_id(8)_stride(4)_length(16)_access(private)
        gds_read_add_id(0) r1.x, l0.x, l0.y
        uav_raw_load_id(11) r2.x, r9.x
        uav_raw_store_id(8) mem0.x, r2.x, l0.w
        uav_byte_store_id(8) mem0.x, l0.y, l0.y
        uav_raw_load_id(8) r3, l0.x
        imad r3.x, r3.y, l0.z, r3.x
        ishl r1.x, r1.x, l0.w
        ishl r1.x, r1.x, l0.w
        imad r1.x, r1.x, l0.w, r3.x
        uav_raw_store_id(11) mem0.x, r9.x, r1.x";
    let kernel = lift(ONE_BUFFER, &format!("{HEAD}\n{body}")).unwrap();
    let offsets: Vec<_> = (0..130).map(|item| item % 3 * 4).collect();
    natively(|device| {
        let found = run(device, &kernel, 130, &offsets)?;
        let mut tickets: Vec<_> = found.iter().map(|word| word >> 10).collect();
        tickets.sort();
        assert!(tickets.into_iter().eq(0..130));
        assert!(found.iter().enumerate().all(|(item, word)| word & 1023 == [260, 264, 256][item % 3]));
        assert!(run(device, &kernel, 1, &[16]).is_err());
        assert_eq!(fault(device).kind.to_string(), "index 4 is out of range for `stack`, whose length is 4");
        Ok(())
    });
}

#[test]
fn a_file_saved_on_any_system_gives_the_same_result() {
    let clean = program(ONE_BUFFER, &format!("{HEAD}\n{CALLS}"));
    let variants = [
        format!("\u{feff}{}\r\n", clean.replace('\n', "\r\n\r\n")),
        clean.replace('\n', "\r"),
        clean.replace(' ', "\t"),
        clean.to_uppercase(),
    ];
    for text in variants {
        let module = Module::from_il(&text).unwrap();
        assert_eq!(
            run(&Device::simulator(), &module.kernel(&module.names()[0]).unwrap(), 2, &[1, 4]).unwrap(),
            [109, 117]
        );
    }
}

#[test]
fn an_array_of_registers_is_indexed_and_checked() {
    let body =
        "dcl_indexed_temp_array x0[3]\nmov x0[2], l0.w\nmov x0[vAbsTid.x].x___, l0.y\nuav_raw_load_id(11) r1.x, r9.x
                uav_raw_store_id(11) mem0.x, r9.x, x0[r1.x + 1].x";
    let kernel = lift(ONE_BUFFER, &format!("{HEAD}\n{body}")).unwrap();
    natively(|device| {
        assert_eq!(run(device, &kernel, 3, &[1, 0, 0])?, [4, 1, 0]);
        assert!(run(device, &kernel, 1, &[2]).is_err());
        assert_eq!(fault(device).kind.to_string(), "an index is past the end of an array of registers");
        Ok(())
    });
}

#[test]
fn an_address_finds_its_buffer_in_a_shared_uav() {
    let records = ["a:u32:1:1:0", "b:u32:1:1:16", "c:u32:1:1:32", "out:u32:1:1:48"]
        .map(|it| format!("pointer:{it}:uav:11:4"))
        .join(" ");
    // Work-item 0 reads `a` and the others `c`. All read `b` through a pointer that has been through LDS.
    let body = "dcl_literal l0, 0, 1, 2, 4\ndcl_lds_id(1) 256\nimul r0.x, vAbsTid.x, l0.w
        cmov_logical r1.x, r0.x, cb1[2].x, cb1[0].x\niadd r1.x, r1.x, r0.x\nuav_raw_load_id(11) r1.x, r1.x
        lds_store_id(1) r0.x, cb1[1].x\nlds_load_id(1) r2.x, r0.x\nuav_raw_load_id(11) r2.x, r2.x
        iadd r1.x, r1.x, r2.x\niadd r0.x, r0.x, cb1[3].x\nuav_raw_store_id(11) mem0.x, r0.x, r1.x";
    let kernel = lift(&records, body).unwrap();
    assert!(kernel.parameters().iter().map(|it| it.passing).eq([
        Passing::Read,
        Passing::Read,
        Passing::Read,
        Passing::ReadWrite
    ]));
    natively(|device| {
        let (a, b, c) = (device.upload(&[1u32; 999])?, device.upload(&[10u32])?, device.upload(&[100u32, 200])?);
        let mut out = device.zeros::<u32>(3)?;
        kernel.launch(
            device,
            &[3],
            &[Argument::read(&a), Argument::read(&b), Argument::read(&c), Argument::write(&mut out)],
        )?;
        let found = fault(device);
        assert_eq!(
            (found.kind.to_string().as_str(), found.at.line),
            ("index 2 is out of range for `c`, whose length is 2", 7)
        );
        assert_eq!(out.to_vec()?, [11, 210, 10]);
        Ok(())
    });
}

#[test]
fn any_size_of_access_works_on_any_element() {
    let records = "pointer:bytes:u8:1:1:0:uav:9:1:RW pointer:wide:u64:1:1:16:uav:10:8:RW";
    // It reads the word round its last byte, as AMD's compiler does, and writes the high half of an element.
    let body = "dcl_literal l0, 5, 12, 4, 0\niadd r0, l0.x, cb1[0].x\nuav_raw_load_id(9) r1.x, r0.x
        iadd r2, l0.yzzz, cb1[1].x\nuav_raw_store_id(10) mem0.x, r2.x, r1.x
        uav_raw_load_id(10) r1.x, r2.y\nuav_raw_store_id(9) mem0.x, cb1[0].x, r1.x";
    let kernel = lift(records, body).unwrap();
    natively(|device| {
        let (mut bytes, mut wide) =
            (device.upload(&[9u8, 0, 0, 0, 0, 1, 2, 9])?, device.upload(&[0x0403_0201u64 << 32, 7])?);
        kernel.launch(device, &[1], &[Argument::write(&mut bytes.slice_mut(1..7)?), Argument::write(&mut wide)])?;
        assert_eq!((bytes.to_vec()?, wide.to_vec()?[1]), (vec![9, 1, 2, 3, 4, 1, 2, 9], 0x0201 << 32 | 7));
        Ok(())
    });
}

#[test]
fn values_are_packed_four_lanes_to_a_row() {
    let records = format!("{ONE_BUFFER} value:c:i8:8:1:16 value:s:u16:3:1:48 value:h:half:1:1:64 value:l:i64:4:1:80");
    let body = "mov r0.x, cb1[2].x\nmov r0.yz, cb1[3].xxyy\niadd r0.w, cb1[4].x, cb1[6].w\nuav_raw_store_id(11) mem0, cb1[0].x, r0";
    let kernel = lift(&records, body).unwrap();
    natively(|device| {
        let mut x = device.zeros::<u32>(4)?;
        let (c, s, h, l) = ([0i8, 0, 0, 0, 1, 2, -1, 4], [5u16, 6, 7, 0], f16::ONE, [0i64, 0, 0, 1 << 32]);
        kernel.launch(
            device,
            &[1],
            &[
                Argument::write(&mut x),
                Argument::value(&c),
                Argument::value(&s),
                Argument::value(&h),
                Argument::value(&l),
            ],
        )?;
        assert_eq!(x.to_vec()?, [0x04ff_0201, 0x6_0005, 7, 0x3c01]);
        Ok(())
    });
}

#[test]
fn a_barrier_that_only_some_reach_is_a_fault_and_not_a_hang() {
    let body = "dcl_num_thread_per_group 4\nuav_raw_load_id(11) r1.x, r9.x\nif_logicalnz r1.x\nfence_threads_lds
                uav_raw_store_id(11) mem0.x, r9.x, l0.w\nendif";
    let kernel = lift(ONE_BUFFER, &format!("{HEAD}\n{body}")).unwrap();
    natively(|device| {
        assert_eq!(run(device, &kernel, 8, &[1, 2, 3, 1, 0, 0, 0, 0])?, [4, 4, 4, 4, 0, 0, 0, 0]);
        assert!(run(device, &kernel, 4, &[1, 1, 0, 1]).is_err());
        let found = fault(device);
        assert!(
            matches!(found.kind, FaultKind::Undefined(_)) && (found.at.line, found.at.work_item[0]) == (6, 2),
            "{found}"
        );
        Ok(())
    });
}

#[test]
fn the_sanitizer_sees_a_race_in_il() {
    let kernel = lift(ONE_BUFFER, "uav_raw_store_id(11) mem0.x, cb1[0].x, vAbsTid.x").unwrap();
    assert_refused(run(&Device::simulator(), &kernel, 2, &[0]), "a data race on element 0 of `x`\n  at <IL text>:2");
}

#[test]
fn what_cannot_run_is_an_error_with_its_line() {
    let cases = [
        ("sample_resource(0)_sampler(0) r0, r1", "no image is in resource 0"),
        ("sample_g_resource(0)_sampler(0) r0, r1, r2, r3", "is not an IL instruction that amdil can run"),
        ("dsx r0, r1", "`dsx` is not an IL instruction that amdil can run"),
        ("gds_load_id(1) r0, r1", "has no GDS"),
        ("append_buf_alloc_id(0) r0.x", "no argument is a counter"),
        ("case 1", "not directly in a `switch`"),
        ("switch r0.x", "has no `endswitch`"),
        ("mov g[0], r0", "only a program with no metadata"),
        ("discard_logicalz r0.x", "is not an IL instruction"),
        ("uav_raw_load_id(11)_frobbed r0, r1", "is not an IL instruction"),
        ("add_sat r0, r1, r1", "`add_sat` is not"),
        ("fence_memory_gws", "is not an IL instruction"),
        ("mov r0, r1_bias", "cannot apply `_bias`"),
        ("mov r0, r1_neg(foo)", "cannot apply `_neg(foo)`"),
        ("ixor r0, r1, r1_neg(xyzw)", "cannot apply `_neg(xyzw)`"),
        ("uav_raw_store_id(11) mem0.x000, r0, r1", "starts with its mask"),
        ("uav_raw_store_id(11) r0.x, r0, r1", "starts with its mask"),
        ("mcall(1) (r0), (r1)\nmdef(1)_out(1)_in(2)\nmend", "macro 1 has `_out(1)_in(2)`"),
        ("whileloop r9\nendloop", "takes 0 operands"),
        ("iadd(7) r0, r0, r0", "is not an IL instruction"),
        ("mov r0, r1.xq", "no valid swizzle"),
        ("mov r0.yx, r1", "no valid write mask"),
        ("mov r0, l5", "`l5` is not declared"),
        ("mov r0, cb1[1]", "no argument is in row 1"),
        ("mov r0, cb2[0]", "`cb2` has neither an argument nor constant data"),
        ("mov l0, r0", "`l0` is not a register"),
        ("iadd r0, r1", "takes 3 operands, found 2"),
        ("dadd r0.yz, r1, r1", "goes to `xy`, `zw` or both"),
        ("uav_raw_load_id(3) r0, r1", "no argument is in UAV 3"),
        ("uav_raw_load_addr(64)_id(11) r0, r1", "64bitABI"),
        ("lds_load_id(1) r0, r1", "has no LDS"),
        ("break", "outside a loop"),
        ("endif", "closes nothing"),
        ("whileloop", "has no `endloop`"),
        ("call 9", "function 9 is not defined"),
    ];
    for (line, says) in cases {
        assert_refused(lift(ONE_BUFFER, &format!("nop\n{line}")), says);
        assert_refused(lift(ONE_BUFFER, &format!("nop\n{line}")), "--> <IL text>:3:1");
    }
    assert_refused(lift("", ";DEBUGSTART\n.section x\nfrob\n;DEBUGEND"), "`frob` is not");
    assert_refused(
        lift(
            "",
            "mcall(1) (), ()\nfunc 2\nmov r0, l0\nendfunc\nmdef(1)_out(0)_in(0)\ndcl_literal l0, 0, 0, 0, 0\ncall 2\nmend",
        ),
        "`l0` is not declared",
    );
    assert_refused(lift("", "call 1\nfunc 1\ncall 1\nendfunc"), "recursive");
    assert_refused(
        lift("pointer:x:u32:1:1:0:uav:11:4:RO", "uav_add_id(11) cb1[0].x, r0"),
        "which the metadata calls read-only",
    );
    assert_refused(lift("pointer:x:u32", ""), "<IL text>:6: this `pointer` record is malformed");
    assert_refused(lift("image:i:2DA:RO:0:1:0", ""), "`i` is a `2DA` image");
    assert_refused(Module::from_il("il_cs_2_0\nend").unwrap().kernel("main"), "does not list a kernel's arguments");
    assert_refused(Module::from_il("il_ps_2_0\ndcl_outlet o0\nend").unwrap().kernel("main"), "`dcl_outlet` is not");
    assert_refused(lift("", "div_zeroop(inf_else_max) r0, r1, r2"), "or not with these options");
    assert_eq!(lift("", "dcl_max_thread_per_group 32").unwrap().group(), [32]);
    assert_refused(Module::from_il("il_vs_2_0\nend"), "this is a vertex shader");
    assert_refused(lift("", "switch r0.x\ncase 1\ncase 1\nendswitch"), "already has this label");
}

#[test]
fn il_past_a_limit_is_refused() {
    assert_refused(lift("", &("whileloop\n".repeat(10_000) + &"endloop\n".repeat(10_000))), "more than 210 deep");
    let doubling: String = (0..60).map(|n| format!("func {n}\ncall {0}\ncall {0}\nendfunc\n", n + 1)).collect();
    assert_refused(
        lift("", &format!("call 0\n{doubling}func 60\n{}endfunc", "ret\n".repeat(50_000))),
        "expands to more than 1000000 statements",
    );
    assert_refused(lift("", "dcl_indexed_temp_array x0[4000000000]\nmov r0, x0[r0.x]"), "more than 65536 registers");
    assert_refused(lift("", "dcl_lds_id(1) 4000000000"), "bytes of LDS");
    assert_refused(lift("", "dcl_num_thread_per_group 65536, 65536, 1"), "a group has 1 to 1024 work-items");
}

#[test]
fn no_prefix_or_slip_of_a_program_panics() {
    let (text, mut random) = (program(ONE_BUFFER, &format!("{HEAD}\n{CALLS}")), fastrand::Rng::with_seed(2));
    let lifts = |text: &str| Module::from_il(text).and_then(|module| module.kernel("k")).is_ok();
    assert!((0..text.len() - 1).all(|length| !lifts(&text[..length])));
    let slip = |_| {
        let (mut slipped, at) = (text.clone(), random.usize(..text.len()));
        slipped.replace_range(at..=at, ["", "0", "w", ".", "_", "(", "[", ",", "\n", "é"][random.usize(..10)]);
        lifts(&slipped)
    };
    assert!((500..4500).contains(&(0..5000).map(slip).filter(|&lifted| lifted).count()));
}
