//! `RAW` lines, the register budget, and the report of what a driver used.
#![allow(unsafe_code, reason = "only an unsafe kernel may hold a raw line")]

use amdil::{Route, kernel};

use crate::support::on_every_device;

#[test]
fn a_raw_line_runs_on_its_target_and_the_fallback_elsewhere() {
    // The three differ, as a real kernel's must not, to show which ran.
    kernel! {
        unsafe fn mark(out: &mut [u32]) {
            REG d: u32
            RAW.ptx "add.u32 {}, {}, {};", d, GID.x, 100 {
                RAW.il "iadd {}, {}, {}", d, GID.x, 200 { ADD d, GID.x, 300 }
            }
            STORE(out) GID.x, d
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(3)?;
        // SAFETY: each line writes only its first operand.
        unsafe { mark(device, 3, &mut out)? };
        let first = match device.route() {
            Route::Ptx => 100,
            Route::AmdIl(_) => 200,
            _ => 300,
        };
        assert_eq!(out.to_vec()?, [first, first + 1, first + 2]);
        Ok(())
    });
}

#[test]
fn a_register_budget_changes_no_result_and_its_spills_are_reported() {
    kernel! {
        #[max_registers(BUDGET)]
        fn crowded<const BUDGET in [24, 128]>(rounds: u32, x: &mut [u32]) {
            LDS unused: [u32; 64]
            REG held: [u32; 64]
            STORE(unused) LID.x, 1
            UNROLL i IN 0..64 { LOAD(x) held[i], i }
            FOR round IN 0..rounds {
                UNROLL i IN 0..64 { MAD held[i], held[i], 3, held[(i + 1) % 64] }
            }
            UNROLL i IN 0..64 { STORE(x) i, held[i] }
        }
    }
    let start: Vec<u32> = (0..64).collect();
    let mut expected = start.clone();
    (0..5 * 64).for_each(|i| expected[i % 64] = expected[i % 64] * 3 + expected[(i + 1) % 64]);
    on_every_device(|device| {
        let (mut tight, mut loose) = (device.upload(&start)?, device.upload(&start)?);
        crowded::<24>(device, 1, 5, &mut tight)?;
        crowded::<128>(device, 1, 5, &mut loose)?;
        assert!(tight.to_vec()? == expected && loose.to_vec()? == expected);
        let [tight, loose] =
            [device.resources(crowded_description::<24>()?)?, device.resources(crowded_description::<128>()?)?];
        assert!(tight.lds_bytes >= 256, "{tight:?}");
        if device.route() == Route::Ptx {
            assert!(tight.registers == Some(24) && tight.spill_bytes > Some(0), "{tight:?}");
            assert!(loose.registers > Some(64) && loose.spill_bytes == Some(0), "{loose:?}");
        }
        Ok(())
    });
}
