//! Ranges, built-in registers and arguments.

use amdil::{DeviceKind, bf16, f16, kernel};

use crate::support::{fault, offers, on_every_device};

#[test]
fn built_in_registers_describe_the_launch() {
    kernel! {
        #[group(6, 4, 2)]
        fn describe(out: &mut [u32]) {
            MAD R0.x, GID.z, RANGE.y, GID.y
            MAD R0.x, R0.x, RANGE.x, GID.x
            MUL R0.x, R0.x, 16
            STORE(out) R0.x, GID
            STORE(out) R0.x + 3, LID
            STORE(out) R0.x + 6, GROUP
            STORE(out) R0.x + 9, GROUPS
            STORE(out) R0.x + 12, WAVE
            STORE(out) R0.x + 13, LANE
            STORE(out) R0.x + 14, out.len
            CVT.u32 R0.y, out.len64
            STORE(out) R0.x + 15, R0.y
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros::<[u32; 16]>(13 * 5 * 3)?;
        describe(device, [13, 5, 3], &mut out.view_mut()?)?;
        for (item, found) in (0..).zip(out.to_vec()?) {
            let (x, y, z) = (item % 13, item / 13 % 5, item / 65);
            let place = x % 6 + y % 4 * 6 + z % 2 * 24;
            assert_eq!(
                found,
                [x, y, z, x % 6, y % 4, z % 2, x / 6, y / 4, z / 2, 3, 2, 2, place / 32, place % 32, 3120, 3120]
            );
        }
        Ok(())
    });
}

#[test]
fn a_launch_that_the_driver_splits_keeps_its_indexes() {
    kernel! {
        #[group(1, 2)]
        fn tall(out: &mut [u32x4]) {
            VECMOV R0.xy, GROUP.yz
            MOV R0.z, GROUPS.y
            MOV R0.w, GID.y
            STORE(out) GID.y, R0
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(140_001)?;
        tall(device, [1, 140_001], &mut out)?;
        assert!(out.to_vec()?.into_iter().eq((0..140_001).map(|y| [y / 2, 0, 70_001, y])));
        Ok(())
    });
}

#[test]
fn the_longest_range_runs_each_work_item_once() {
    kernel! {
        /// The group does not divide 2^32, so the `GID` of the padding wraps round to small numbers.
        #[group(1000)]
        fn ends(counts: &mut [u32]) {
            ADD R0.x, GID.x, 1000
            IF R0.x < 2000 { ATOMIC_ADD(counts) _, R0.x, 1 }
        }
    }
    on_every_device(|device| {
        // Four billion work-items take the simulator and Oclgrind too long.
        let range =
            if device.kind() == DeviceKind::Simulator || device.name().contains("Oclgrind") { 1001 } else { u32::MAX };
        if offers(device, device.limits().group_size >= 1000, "groups of 1,000") {
            let mut counts = device.zeros(2000)?;
            ends(device, range as usize, &mut counts)?;
            assert!(counts.to_vec()?.into_iter().eq((0..2000u32).map(|at| u32::from(at.wrapping_sub(1000) < range))));
        }
        Ok(())
    });
}

#[test]
fn arguments_of_every_size_arrive_intact() {
    kernel! {
        fn echo(
            a: u32, first: &mut [u64], b: u64, c: f16, d: i32x4, flags: [bool; 4], second: &mut [f32], e: f32x16,
            f: bool, g: bf16x2, h: u64x16, i: i64
        ) {
            CVT.u64 R0.x, a
            MOV R0.y, b
            CVT.u64 R0.z, f
            BITCAST.u64 R0.w, i
            STORE(first) 0, R0
            STORE(first) 4, h
            STORE(second) 0, e
            VECCVT.f32 R1, d
            VECSELECT R1, flags, R1, 0.5
            STORE(second) 16, R1
            CVT.f32 R1.x, c
            VECCVT.f32 R1.yz, g
            STORE(second) 20, R1.xyz
        }
    }
    on_every_device(|device| {
        let (mut first, mut second) = (device.zeros(20)?, device.zeros(23)?);
        let (e, h) = (std::array::from_fn(|lane| lane as f32), std::array::from_fn(|lane| u64::MAX - lane as u64));
        let (c, g, flags) =
            (f16::from_f32(1.5), [bf16::from_f32(-2.0), bf16::from_f32(256.0)], [true, false, true, true]);
        echo(device, 1, 7, &mut first, 1 << 40, c, [-1, -2, -3, -4], flags, &mut second, e, true, g, h, -9)?;
        assert_eq!(first.to_vec()?, [&[7, 1 << 40, 1, -9i64 as u64], &h[..]].concat());
        assert_eq!(second.to_vec()?, [&e[..], &[-1.0, 0.5, -3.0, -4.0, 1.5, -2.0, 256.0]].concat());
        Ok(())
    });
}

#[test]
fn empty_things_succeed_and_do_nothing() {
    kernel! {
        fn copy(x: &[f32], y: &mut [f32]) {
            LOAD(x) R0.x, GID.x
            STORE(y) GID.x, R0.x
        }
    }
    on_every_device(|device| {
        let (x, mut y, mut one) = (device.upload::<f32>(&[])?, device.zeros(0)?, device.upload(&[1.0])?);
        copy(device, 0, &x, &mut y)?.wait()?;
        y.write(&[])?;
        y.copy_from(&one.slice(1..)?)?;
        assert_eq!(y.slice(..)?.to_vec()?, []);
        copy(device, 1, &x, &mut one)?;
        assert_eq!(fault(device).kind.to_string(), "index 0 is out of range for `x`, whose length is 0");
        assert_eq!(one.to_vec()?, [0.0]);
        Ok(())
    });
}

#[test]
fn the_end_of_a_buffer_over_four_gibibytes_is_reached() {
    kernel! {
        fn last(bytes: &mut [u8]) {
            MOV R0.x, bytes.len64
            STORE(bytes) R0.x - 1, 7
            MOV R0.y, u32::MAX
            STORE(bytes) R0.y + 1, 8
        }
        fn word(at: u32, words: &mut [u8x4]) { STORE(words) at, [1, 2, 3, 4] }
        fn short_length(bytes: &mut [u8]) { STORE(bytes) 0, bytes.len }
    }
    const LEN: usize = (1 << 32) + 8;
    on_every_device(|device| {
        // A CPU's driver would fill that much of the host's memory. The simulator touches only what is used.
        let has_room = device.kind() != DeviceKind::Cpu && device.limits().buffer_bytes >= LEN as u64;
        if !offers(device, has_room, "buffers over 4 GiB") {
            return Ok(());
        }
        let mut bytes = device.zeros::<u8>(LEN)?;
        word(device, 1, (1 << 30) + 1, &mut bytes.view_mut()?)?;
        last(device, 1, &mut bytes)?;
        assert_eq!(bytes.slice(LEN - 9..)?.to_vec()?, [0, 8, 0, 0, 0, 1, 2, 3, 7]);
        assert!(short_length(device, 1, &mut bytes).unwrap_err().to_string().contains("use `bytes.len64`"));
        Ok(())
    });
}
