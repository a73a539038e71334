//! What an OpenCL kernel takes beside buffers, values and images: constant data, constant buffers, counters and structs.

use amdil::{Argument, Chip, Device, Module};
use amdil_catalyst::Binary;

use crate::support::fault;
use crate::{ONE_BUFFER, assert_refused, lift, natively, program, run, with_its_source};

/// Each work-item adds a lane of the row of `cb2` that its element names, and a word of the data among the buffers.
const READS_DATA: &str = "dcl_literal l0, 4, 2, 0, 0
dcl_cb cb2[2]
imad r9.x, vAbsTid.x, l0.x, cb1[0].x
uav_raw_load_id(11) r1.x, r9.x
imad r2.x, r1.x, l0.x, cb0[8].x
uav_raw_load_id(9) r2.x, r2.x
iadd r2.x, r2.x, cb2[r1.x].y
uav_raw_store_id(11) mem0.x, r9.x, r2.x
;#DATASTART:2:32
;#v4i32:0:4:1:10:3:4
;#u8:20:2:ff:1
;#DATAEND:2
;#DATASTART:12
;#i16:0:4:7:0:0:1
;#DATAEND";

const HAS_DATA: &str = "memory:datareqd cbid:9";

#[test]
fn constant_data_is_read_from_comments_and_checked() {
    let kernel = lift(&format!("{ONE_BUFFER} {HAS_DATA}"), READS_DATA).unwrap();
    natively(|device| {
        assert_eq!(run(device, &kernel, 2, &[0, 1])?, [0x17, 0x1_01ff]);
        assert!(run(device, &kernel, 1, &[2]).is_err());
        assert_eq!(fault(device).kind.to_string(), "index 8 is out of range for `cb2`, whose length is 8");
        Ok(())
    });
}

#[test]
fn a_binary_keeps_constant_data_in_its_symbols() {
    let mut binary = Binary::new(Chip::CYPRESS);
    binary.add_il(&program(&format!("{ONE_BUFFER} {HAS_DATA}"), READS_DATA)).unwrap();
    assert!(binary.data().values().map(Vec::len).eq([12, 32]));
    let kernel = Module::from_binary(&binary.to_bytes().unwrap()).unwrap().kernel("k").unwrap();
    assert_eq!(run(&Device::simulator(), &kernel, 2, &[0, 1]).unwrap(), [0x17, 0x1_01ff]);
}

#[test]
fn data_that_is_missing_damaged_or_too_large_is_refused() {
    lift("", ";#DATASTART:2:4\n;#no kernel needs this").unwrap();
    assert_refused(lift(HAS_DATA, ""), "needs constant data, which this IL lacks");
    assert_refused(lift(HAS_DATA, ";#DATASTART:2:4\n;#i32:4:1:0"), ":3: this line of constant data is malformed");
    assert_refused(lift(HAS_DATA, ";#DATASTART:2:4\n;#i32:0:1:zz"), ":3: this line of constant data is malformed");
    assert_refused(lift(HAS_DATA, ";#DATASTART:2:99999999999"), "more than 1048576 bytes of data");
}

#[test]
fn a_constant_pointer_may_have_a_constant_buffer_that_ends_within_a_row() {
    let body = "dcl_cb cb2[4096]\ndcl_literal l0, 1, 0, 0, 0\niadd r0.x, cb1[1].x, l0.x
        add r0, cb2[0], cb2[r0.x]\nuav_raw_store_id(11) mem0, cb1[0].x, r0";
    let kernel = lift("pointer:x:float:1:1:0:uav:11:4:RW pointer:c:float:1:1:16:hc:2:4:RO", body).unwrap();
    with_its_source(&kernel, |device, kernel| {
        let (mut x, c) = (device.zeros::<f32>(4)?, device.upload(&[1f32, 2.0, 3.0, 4.0, 50.0, 60.0])?);
        kernel.launch(device, &[1], &[Argument::write(&mut x), Argument::read(&c)])?;
        assert_eq!(x.to_vec()?, [51.0, 62.0, 3.0, 4.0]);
        Ok(())
    });
}

#[test]
fn counters_hand_out_places() {
    let body = "dcl_literal l0, 4, 0, 0, 0\nappend_buf_alloc_id(0) r0.x\nappend_buf_consume_id(1) r1.x
        imad r0.x, r0.x, l0.x, cb1[0].x\nuav_raw_store_id(11) mem0.x, r0.x, r1.x";
    let kernel = lift(&format!("{ONE_BUFFER} counter:up:32:0:1:16 counter:down:32:1:1:32"), body).unwrap();
    with_its_source(&kernel, |device, kernel| {
        let (mut x, mut up, mut down) = (device.zeros::<u32>(102)?, device.upload(&[2u32])?, device.upload(&[500u32])?);
        kernel.launch(device, &[100], &[&mut x, &mut up, &mut down].map(Argument::write))?;
        let mut found = x.to_vec()?;
        found[2..].sort();
        assert!(found.into_iter().eq([0, 0].into_iter().chain(401..=500)));
        assert_eq!((up.to_vec()?, down.to_vec()?), (vec![102], vec![400]));
        Ok(())
    });
}

#[test]
fn a_struct_by_value_is_a_buffer_of_its_bytes() {
    let records = format!("{ONE_BUFFER} value:s:struct:20:1:16 value:odd:struct:3:1:48");
    let body = "mov r0.x, vAbsTid.x\nmov r1.x, cb1[r0.x + 1].x\nmov r1.y, cb1[3].x
        dcl_literal l0, 8, 0, 0, 0\nimad r0.x, r0.x, l0.x, cb1[0].x\nuav_raw_store_id(11) mem0.xy, r0.x, r1";
    with_its_source(&lift(&records, body).unwrap(), |device, kernel| {
        let (mut x, s, odd) =
            (device.zeros::<u32>(4)?, device.upload(&[1u32, 2, 3, 4, 5])?, device.upload(&[6u8, 7, 8])?);
        kernel.launch(device, &[2], &[Argument::write(&mut x), Argument::read(&s), Argument::read(&odd)])?;
        assert_eq!(x.to_vec()?, [1, 0x08_0706, 5, 0x08_0706]);
        Ok(())
    });
}
