//! Gates, roles and the barrier of a team.

use amdil::{FaultKind, kernel};

use crate::support::{fault, on_every_device, takes_slow_builds, with_older_chips};

#[test]
fn a_ring_carries_values_from_one_role_to_another() {
    kernel! {
        #[group(256)]
        fn relay(turns: u32, out: &mut [u32]) {
            LDS ring: [u32; 3 * 32], full: [Gate<1>; 3], empty: [Gate<4>; 3]
            DEF place(stage, lap, turn) {
                REM stage, turn, 3
                DIV lap, turn, 3
            }
            ROLE 0..1 REGISTERS 24 {
                IF WAVE != 2 { RET }
                FOR turn IN 0..turns {
                    place(R0.x, R0.y, turn)
                    AWAIT empty[R0.x], R0.y
                    MAD R1.x, R0.x, 32, LANE
                    MAD R1.y, turn, 100, LANE
                    STORE(ring) R1.x, R1.y
                    ARRIVE full[R0.x]
                }
            }
            ROLE 1..2 REGISTERS 256 {
                MOV R2.x, 0
                FOR turn IN 0..turns {
                    place(R0.x, R0.y, turn)
                    AWAIT full[R0.x], R0.y + 1
                    XOR R1.x, LANE, WAVE
                    MAD R1.x, R0.x, 32, R1.x
                    LOAD(ring) R1.y, R1.x
                    ARRIVE empty[R0.x]
                    MAD R2.x, R2.x, 3, R1.y
                }
                MAD R0.x, GROUP.x, 128, LID.x
                STORE(out) R0.x - 128, R2.x
            }
        }
    }
    let hash = |item: u32| (0..11).fold(0, |hash, turn| 3 * hash + 100 * turn + ((item % 32) ^ (4 + item % 128 / 32)));
    on_every_device(|device| {
        for device in &with_older_chips(device) {
            let mut out = device.zeros(256)?;
            relay(device, 512, 11, &mut out)?;
            assert_eq!(out.to_vec()?, Vec::from_iter((0..256).map(hash)));
        }
        Ok(())
    });
}

#[test]
fn each_team_passes_its_own_number_of_barriers() {
    kernel! {
        #[group(64, 4)]
        fn rotate(out: &mut [u32]) {
            LDS values: [u32; 256]
            REG place: u32, next: u32, own: u32
            MAD place, LID.y, 64, LID.x
            ADD next, place, 45
            REM next, next, 128
            MAD next, TEAM, 128, next
            MOV own, place
            MAD R0.x, TEAM, 2, 1
            FOR _ IN 0..R0.x {
                STORE(values) place, own
                TEAM_BARRIER
                LOAD(values) own, next
                TEAM_BARRIER
            }
            STORE(out) place, own
        }
    }
    let expected = Vec::from_iter((0..256).map(|place| place / 128 * 128 + (place + 45 * (1 + place / 128 * 2)) % 128));
    on_every_device(|device| {
        let mut out = device.zeros(256)?;
        rotate(device, [64, 4], &mut out)?;
        assert_eq!(out.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn a_gate_out_of_range_faults_and_stands_for_the_first() {
    kernel! {
        #[group(32)]
        fn stray(number: u32, out: &mut [u32]) {
            LDS gates: [Gate<1>; 2]
            ARRIVE gates[number + 1]
            AWAIT gates[0], 1
            STORE(out) LANE, 1
        }
    }
    on_every_device(|device| {
        for number in [1, u32::MAX].into_iter().filter(|_| takes_slow_builds(device)) {
            let mut out = device.zeros(32)?;
            stray(device, 32, number, &mut out)?;
            let index = Some(i128::from(number) + 1);
            assert!(matches!(fault(device).kind, FaultKind::OutOfRange { index: found, len: 2, .. } if found == index));
            assert_eq!(out.to_vec()?, [1; 32]);
        }
        Ok(())
    });
}
