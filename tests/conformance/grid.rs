//! What passes between groups: `GDS`, fences and `GRID_BARRIER`.

use amdil::{Device, kernel};

use crate::support::{fault, offers, on_every_device, orders_groups};

#[test]
fn the_last_group_to_take_a_ticket_sees_what_the_others_fenced() {
    kernel! {
        fn total(x: &[u32], parts: &mut [u32], out: &mut [u32]) {
            GDS tickets: [u32; 1]
            LOAD(x) R0.x, GID.x
            STORE(parts) GID.x, R0.x
            BARRIER
            IF LID.x == 0 {
                FENCE
                ATOMIC_ADD(tickets) R1.x, 0, 1
                ADD R1.x, R1.x, 1
                IF R1.x == GROUPS.x {
                    FENCE
                    MOV R2.x, 0
                    FOR i IN 0..RANGE.x {
                        LOAD(parts) R2.y, i
                        ADD R2.x, R2.x, R2.y
                    }
                    STORE(out) 0, R2.x
                }
            }
        }
    }
    on_every_device(|device| {
        if !orders_groups(device) || !offers(device, device.limits().has_device_fence, "`FENCE`") {
            return Ok(());
        }
        // The second launch shows that GDS starts as zeros each time.
        for len in [64 * 300, 64 * 7] {
            let (x, mut out) = (device.upload(&(1..=len).collect::<Vec<u32>>())?, device.zeros(1)?);
            total(device, len as usize, &x, &mut device.zeros(len as usize)?, &mut out)?;
            assert_eq!(out.to_vec()?, [len * (len + 1) / 2]);
        }
        Ok(())
    });
}

#[test]
fn gds_is_checked_like_any_memory() {
    kernel! {
        fn beyond() {
            GDS cells: [u32; 63]
            STORE(cells) GID.x, 1
        }
    }
    on_every_device(|device| {
        beyond(device, 64)?;
        assert_eq!(fault(device).kind.to_string(), "index 63 is out of range for `cells`, whose length is 63");
        Ok(())
    });
}

kernel! {
    /// Each step moves one half of `x` to the other, reversed and one greater.
    #[resident]
    fn reverse(steps: u32, x: &mut [u32], counts: &mut [u32]) {
        REG half: u32
        DIV half, x.len, 2
        FOR step IN 0..steps {
            AND R0.x, step, 1
            MUL R0.x, R0.x, half
            FOR i IN GID.x..half STEP RANGE.x {
                ADD R1.x, R0.x, i
                LOAD(x) R1.y, R1.x
                ADD R1.y, R1.y, 1
                SUB R1.x, x.len, R1.x
                STORE(x) R1.x - 1, R1.y
            }
            GRID_BARRIER
        }
        IF LID.x == 0 {
            ATOMIC_ADD(counts) _, 0, 1
            ATOMIC_MAX(counts) _, 1, GROUPS.x
            ATOMIC_ADD(counts) _, 2, GROUP.x
        }
    }
}

fn reverses(device: &Device, half: u32, launches: u32) -> amdil::Result<()> {
    let mut x = device.upload(&(0..2 * half).collect::<Vec<_>>())?;
    let mut sizes = std::collections::BTreeSet::new();
    for _ in 0..launches {
        let mut counts = device.zeros(3)?;
        reverse(device, 4, &mut x, &mut counts)?;
        let counts = counts.to_vec()?;
        sizes.insert(counts[0]);
        assert!(counts[0] > 0 && counts == [counts[0], counts[0], (0..counts[0]).sum()], "{counts:?}");
    }
    println!("groups that ran together: {sizes:?}");
    assert!(x.to_vec()?[..half as usize].iter().zip(4 * launches..).all(|(&found, expected)| found == expected));
    Ok(())
}

#[test]
fn a_grid_barrier_orders_all_the_groups_that_run() {
    on_every_device(|device| if orders_groups(device) { reverses(device, 50_000, 2) } else { Ok(()) });
}

#[test]
fn a_thousand_resident_launches_end_while_every_core_is_busy() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    for _ in 0..std::thread::available_parallelism().unwrap().get() {
        std::thread::spawn(|| {
            while !IS_OVER.load(Relaxed) {
                std::hint::spin_loop()
            }
        });
    }
    let outcome = std::panic::catch_unwind(|| {
        on_every_device(|device| match device.kind() != amdil::DeviceKind::Simulator && orders_groups(device) {
            true => reverses(device, 300, 1000),
            false => reverses(&Device::simulator(), 300, 1),
        });
    });
    IS_OVER.store(true, Relaxed);
    outcome.unwrap();
}

#[test]
fn groups_that_end_early_hold_nobody_up() {
    kernel! {
        #[resident]
        fn uneven(passed: &mut [u32]) {
            REM R0.x, GROUP.x, 3
            FOR step IN 0..5 {
                IF R0.x != 0 && step == R0.x { RET }
                GRID_BARRIER
                IF GID.x == 0 { ATOMIC_ADD(passed) _, 0, 1 }
            }
        }
    }
    on_every_device(|device| {
        let mut passed = device.zeros(1)?;
        uneven(device, &mut passed)?;
        assert_eq!(passed.to_vec()?, [5]);
        Ok(())
    });
}
