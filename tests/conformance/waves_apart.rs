//! Waves that take their own ways through a kernel, and that wait for one another.

use amdil::kernel;

use crate::support::on_every_device;

fn sum_of_wave(item: u32) -> u32 {
    (item & !31..=item | 31).sum()
}

#[test]
fn one_wave_sums_while_another_has_left() {
    kernel! {
        #[group(128)]
        fn roles(out: &mut [u32]) {
            IF WAVE == 3 { RET }
            IF WAVE == 0 {
                WAVE_ADD R0.x, GID.x
            } ELSE IF WAVE == 1 {
                WAVE_SCAN R0.x, 2
            } ELSE {
                WAVE_SHUFFLE R0.x, GID.x, 5
            }
            STORE(out) GID.x, R0.x
        }
    }
    let expected = |item: u32| [sum_of_wave(item), 2 * (item % 32 + 1), (item & !31) + 5, 0][item as usize % 128 / 32];
    on_every_device(|device| {
        let mut out = device.zeros(256)?;
        roles(device, 256, &mut out)?;
        assert_eq!(out.to_vec()?, (0..256).map(expected).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn each_wave_goes_round_as_often_as_its_row_is_long() {
    kernel! {
        #[group(96)]
        fn rows(lengths: &[u32], out: &mut [u32]) {
            LDS totals: [u32; 3]
            REG row: u32, len: u32, total: u32, part: u32, is_done: bool
            DIV row, GID.x, 32
            LOAD(lengths) len, row
            MOV total, 0
            FOR round IN 0..len {
                WAVE_ADD part, GID.x
                ADD total, total, part
                GT is_done, total, 20000
                WAVE_ANY is_done, is_done
                IF is_done { BREAK }
            }
            IF LANE == 0 { STORE(totals) WAVE, total }
            BARRIER
            SUB row, 2, WAVE
            LOAD(totals) total, row
            STORE(out) GID.x, total
        }
    }
    let lengths = [3, 0, 100, 1, 2, 50];
    let total = |row: u32| {
        let part = sum_of_wave(32 * row);
        part * lengths[row as usize].min(20000 / part + 1)
    };
    let expected: Vec<_> = (0..192).map(|item| total(item / 96 * 3 + 2 - item % 96 / 32)).collect();
    on_every_device(|device| {
        let mut out = device.zeros(192)?;
        rows(device, 192, &device.upload(&lengths)?, &mut out)?;
        assert_eq!(out.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn a_wave_barrier_orders_a_waves_own_lds() {
    kernel! {
        #[group(96)]
        fn rotated(out: &mut [u32]) {
            LDS tile: [u32; 96]
            REG value: u32, next: u32
            MOV value, LID.x
            ADD next, LANE, 1
            AND next, next, 31
            MAD next, WAVE, 32, next
            FOR round IN 0..WAVE {
                STORE(tile) LID.x, value
                WAVE_BARRIER
                LOAD(tile) value, next
                WAVE_BARRIER
            }
            STORE(out) GID.x, value
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(96)?;
        rotated(device, 96, &mut out)?;
        assert_eq!(out.to_vec()?, (0..96).map(|item| (item & !31) + (item + item / 32) % 32).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn a_match_finds_the_lanes_with_the_same_value() {
    kernel! {
        fn matches<T in [i32, u64]>(x: &[T], out: &mut [u32]) {
            LOAD(x) R0.x, GID.x
            WAVE_MATCH R0.x, R0.x
            STORE(out) GID.x, R0.x
        }
    }
    let keys: Vec<u64> = (0..64).map(|item| item * item % 7).collect();
    let mask = |item: usize| (0..32).map(|lane| u32::from(keys[(item & !31) + lane] == keys[item]) << lane).sum();
    let expected: Vec<u32> = (0..64).map(mask).collect();
    on_every_device(|device| {
        let mut out = device.zeros(64)?;
        matches::<i32>(
            device,
            64,
            &device.upload(&keys.iter().map(|&key| -(key as i32)).collect::<Vec<_>>())?,
            &mut out,
        )?;
        assert_eq!(out.to_vec()?, expected);
        // Some differ only in the high word, and some only in the low.
        let wide: Vec<_> = keys.iter().map(|&key| ((key / 2) << 32) + key % 2).collect();
        matches::<u64>(device, 64, &device.upload(&wide)?, &mut out)?;
        assert_eq!(out.to_vec()?, expected);
        Ok(())
    });
}

/// The later wave is the producer, so that a device that ran the waves in order would never end.
#[test]
fn a_wave_waits_for_another_through_a_ring() {
    kernel! {
        #[group(64)]
        fn ring(rounds: u32, out: &mut [u32]) {
            LDS stages: [u32; 64], counts: [u32; 2]
            REG seen: u32, at: u32, value: u32, total: u32
            DEF await(counter, least) {
                LOOP {
                    LOAD.acquire(counts) seen, counter
                    WAVE_MIN seen, seen
                    IF seen >= least { BREAK }
                }
            }
            DEF announce(counter, count) {
                WAVE_BARRIER
                IF LANE == 0 { STORE.release(counts) counter, count }
            }
            IF LID.x < 2 { STORE(counts) LID.x, 0 }
            BARRIER
            MOV total, 0
            FOR round IN 0..rounds {
                AND at, round, 1
                MAD at, at, 32, LANE
                ADD R0.x, round, 1
                IF WAVE == 1 {
                    MAX R0.y, round, 1
                    SUB R0.y, R0.y, 1
                    await(1, R0.y)
                    MAD value, round, 100, LANE
                    STORE(stages) at, value
                    announce(0, R0.x)
                } ELSE {
                    await(0, R0.x)
                    XOR at, at, 31
                    LOAD(stages) value, at
                    MAD total, total, 3, value
                    announce(1, R0.x)
                }
            }
            STORE(out) GID.x, total
        }
    }
    let consumed = |lane: u32| (0..7).fold(0, |total, round| 3 * total + 100 * round + (lane ^ 31));
    let expected: Vec<_> = (0..128).map(|item| if item % 64 < 32 { consumed(item % 32) } else { 0 }).collect();
    on_every_device(|device| {
        let mut out = device.zeros(128)?;
        ring(device, 128, 7, &mut out)?;
        assert_eq!(out.to_vec()?, expected);
        Ok(())
    });
}

/// Intel's CPU driver gets this wrong after a barrier for the whole group.
#[test]
fn a_negated_float_is_each_work_items_own_after_a_wave_barrier() {
    kernel! {
        fn negate(x: &mut [f32]) {
            LOAD(x) R0.x, GID.x
            FLOOR R0.x, -R0.x
            WAVE_BARRIER
            STORE(x) GID.x, R0.x
        }
    }
    on_every_device(|device| {
        let mut x = device.upload(&Vec::from_iter((0..64u8).map(|item| f32::from(item) + 0.5)))?;
        negate(device, 64, &mut x)?;
        assert_eq!(x.to_vec()?, Vec::from_iter((1..=64u8).map(|item| -f32::from(item))));
        Ok(())
    });
}

/// Intel's CPU driver crashed on just this shape.
#[test]
fn a_wave_votes_after_several_barriers_while_the_other_leaves() {
    kernel! {
        #[group(16, 4)]
        fn vote(words: &[u32], flags: &[bool], out: &mut [bool]) {
            LDS pairs: [u32x2; 13]
            REG item: u32, place: u32, index: u32, same: u32, turn: u32, word: u32x2, flag: boolx8
            ADD turn, WAVE, GROUP.x
            MAD item, GID.y, RANGE.x, GID.x
            MAD place, LID.y, 16, LID.x
            LOAD(words) word, item
            LOAD(flags) flag, item
            FOR at IN place..13 STEP 64 { STORE(pairs) at, word }
            BARRIER
            UNIFORM same, 3u32
            UNIFORM flag.y, flag.y
            BARRIER
            STORE.clip(pairs) place, word.x
            BARRIER
            IF turn < 2 {
                IF turn != 0 { RET }
                WAVE_ALL flag.w, flag.x
            }
            MUL index, item, 8
            STORE(out) index, flag
        }
    }
    let flags: Vec<_> = (0..72).map(|at| at % 3 != 0).collect();
    let expected =
        |at: usize| at < 32 * 8 && [flags[at / 8 + at % 8], flags[1], false][[0, 1, 0, 2, 0, 0, 0, 0][at % 8]];
    on_every_device(|device| {
        let mut out = device.zeros(64 * 8)?;
        vote(device, [16, 4], &device.zeros(65)?, &device.upload(&flags)?, &mut out)?;
        assert_eq!(out.to_vec()?, (0..64 * 8).map(expected).collect::<Vec<_>>());
        Ok(())
    });
}
