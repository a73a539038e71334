//! Accesses that are relaxed, acquire or release.

use amdil::kernel;
use amdil_core::types::Scalar;

use crate::support::{column, compile, has_64_bit_atomics, offers, on_every_device, orders_groups};

#[test]
fn every_order_moves_what_a_plain_access_would() {
    for scalar in [Scalar::U32, Scalar::I32, Scalar::U64, Scalar::I64] {
        let kernel = compile(&format!(
            "#[group(4)] fn k(x: &mut [{scalar}]) {{
                LDS tile: [{scalar}; 4]
                LOAD.relaxed(x) R0.x, GID.x       STORE.release(tile) LID.x, R0.x
                ATOMIC_ADD.acquire(tile) R0.y, LID.x, 1
                LOAD.acquire(tile) R0.x, LID.x    STORE.relaxed(x) GID.x + 4, R0.x
                ATOMIC_XOR.release(x) _, GID.x + 4, R0.y
                ATOMIC_CAS.acquire.release(x) R0.z, GID.x, R0.y, 7
                LOAD.acquire.clip(x) R0.w, GID.x + 12  ADD R0.z, R0.z, R0.w
                STORE.release.clip(x) GID.x + 8, R0.z  STORE.relaxed.clip(x) GID.x + 12, R0.z }}"
        ));
        let first = [0, 5, scalar.mask(), scalar.mask() >> 1];
        let changed_bits = first.map(|bits| (bits.wrapping_add(1) ^ bits) & scalar.mask());
        on_every_device(|device| {
            let has_them = scalar.bytes() == 4 || has_64_bit_atomics(device);
            if !has_them || !offers(device, device.limits().has_device_fence, "ordered accesses") {
                return Ok(());
            }
            let mut columns = [column::upload(device, scalar, &[first, [9; 4], [9; 4]].concat())?];
            column::launch(device, &kernel, &[4], &mut columns, 0)?;
            assert_eq!(columns[0].bits()?, [[7; 4], changed_bits, first].concat(), "{scalar}");
            Ok(())
        });
    }
}

/// A group takes its place by a ticket, so the one that it waits for has surely started.
#[test]
fn groups_hand_a_running_sum_down_a_chain() {
    kernel! {
        #[group(32)]
        fn chained(x: &[u32], sums: &mut [u32], ready: &mut [u32]) {
            GDS tickets: [u32; 1]
            REG place: u32, at: u32, sum: u32, before: u32, flag: u32
            MOV place, 0
            IF LID.x == 0 { ATOMIC_ADD(tickets) place, 0, 1 }
            UNIFORM place, place
            MAD at, place, 32, LID.x
            LOAD(x) sum, at
            WAVE_SCAN sum, sum
            IF place > 0 {
                LOOP {
                    LOAD.acquire(ready) flag, place - 1
                    IF flag != 0 { BREAK }
                }
                MUL R0.x, place, 32
                LOAD(sums) before, R0.x - 1
                ADD sum, sum, before
            }
            STORE(sums) at, sum
            IF LID.x == 31 { STORE.release(ready) place, 1 }
        }
    }
    let x: Vec<u32> = (0..640).map(|i| i * i % 11).collect();
    let expected: Vec<u32> = (0..640).map(|last| x[..=last].iter().sum()).collect();
    on_every_device(|device| {
        if !offers(device, device.limits().has_device_fence, "ordered accesses") || !orders_groups(device) {
            return Ok(());
        }
        let mut sums = device.zeros(640)?;
        chained(device, 640, &device.upload(&x)?, &mut sums, &mut device.zeros(20)?)?;
        assert_eq!(sums.to_vec()?, expected);
        Ok(())
    });
}
