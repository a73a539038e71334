//! Branches, loops, barriers, `UNIFORM` and `ASSERT`.

use amdil::{FaultKind, f16, kernel};

use crate::support::{fault, on_every_device};

#[test]
fn work_items_take_their_own_paths() {
    kernel! {
        fn paths(out: &mut [u32]) {
            REG n: u32, sum: u32, is_odd: bool
            MOV n, GID.x
            MOV sum, 0
            IF n == 13 { RET }
            WHILE n > 1 && !(sum >= 1000) {
                AND R0.x, n, 1
                NE is_odd, R0.x, 0
                IF is_odd && (n < 20 || n == 27) {
                    MAD n, n, 3, 1
                } ELSE IF is_odd {
                    BREAK
                } ELSE {
                    SHR n, n, 1
                }
                FOR i IN 0..n STEP 3 {
                    IF i == 6 { CONTINUE }
                    IF i > 12 { BREAK }
                    LOOP {
                        ADD sum, sum, i
                        IF sum != 9 { BREAK }
                    }
                    IF sum == 57 {
                        STORE(out) GID.x, 5757
                        RET
                    }
                }
            }
            STORE(out) GID.x, sum
        }
    }
    fn plain(item: u32) -> u32 {
        let (mut n, mut sum) = (item, 0);
        while n > 1 && sum < 1000 && item != 13 {
            n = match n % 2 {
                0 => n / 2,
                _ if n < 20 || n == 27 => 3 * n + 1,
                _ => break,
            };
            for i in (0..n.min(13)).step_by(3).filter(|&i| i != 6) {
                sum += if sum + i == 9 { 2 * i } else { i };
                if sum == 57 {
                    return 5757;
                }
            }
        }
        if item == 13 { u32::MAX } else { sum }
    }
    on_every_device(|device| {
        let mut out = device.upload(&[u32::MAX; 100])?;
        paths(device, 100, &mut out)?;
        assert_eq!(out.to_vec()?, (0..100).map(plain).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
#[expect(deprecated, reason = "that is how a macro warns, here of the step of 0")]
fn a_for_loop_never_wraps_and_reads_its_bounds_once() {
    kernel! {
        fn count<T in [u32, i32, u64, i64]>(bounds: &[[T; 4]], out: &mut [[T; 2]]) {
            LOAD(bounds) R0, GID.x
            REG seen: [T; 2]
            VECMOV seen, R0.w
            FOR i IN R0.x..R0.y STEP R0.z {
                ADD seen.x, seen.x, 1
                MOV seen.y, i
                VECMOV R0, 1.0
            }
            FOR i IN T::MAX - 4..T::MAX STEP 3 { ADD seen.x, seen.x, 100 }
            FOR i IN 5..5 { ADD seen.x, seen.x, 1000 }
            FOR i IN 0..5 STEP -1 { ADD seen.x, seen.x, 1000 }
            STORE(out) GID.x, seen
        }
    }
    macro_rules! check {
        ($device:expr, $($ty:ty),*) => {$({
            let (min, max) = (<$ty>::MIN, <$ty>::MAX);
            let bounds = [[0, 10, 3], [7, 7, 1], [9, 2, 1], [0, 5, 0], [max - 5, max, 2], [max - 1, max, max], [min, max, max], [min, min + 2, 1], [1, 9, !0]];
            let expected = bounds.map(|[start, end, step]: [$ty; 3]| {
                let values: Vec<_> = if step > 0 { (start..end).step_by(step as usize).collect() } else { Vec::new() };
                [values.len() as $ty + 200, values.last().copied().unwrap_or(0)]
            });
            let mut out = $device.zeros(bounds.len())?;
            count::<$ty>($device, bounds.len(), &$device.upload(&bounds.map(|[start, end, step]| [start, end, step, 0]))?, &mut out)?;
            assert_eq!(out.to_vec()?, expected, stringify!($ty));
        })*};
    }
    on_every_device(|device| {
        check!(device, u32, i32, u64, i64);
        Ok(())
    });
}

#[test]
fn a_tree_reduction_sums_each_group() {
    kernel! {
        #[group(128)]
        fn sum(x: &[u32], out: &mut [u32]) {
            LDS partial: [u32; 128]
            REG half: u32
            LOAD(x) R0.x, GID.x
            STORE(partial) LID.x, R0.x
            MOV half, 64
            WHILE half > 0 {
                BARRIER
                IF LID.x < half {
                    ADD R0.y, LID.x, half
                    LOAD(partial) R0.y, R0.y
                    ADD R0.x, R0.x, R0.y
                    STORE(partial) LID.x, R0.x
                }
                SHR half, half, 1
            }
            IF LID.x == 0 { STORE(out) GROUP.x, R0.x }
        }
    }
    let x: Vec<u32> = (0..384).map(|i| i * i).collect();
    on_every_device(|device| {
        let mut out = device.zeros(3)?;
        sum(device, 384, &device.upload(&x)?, &mut out)?;
        assert_eq!(out.to_vec()?, x.chunks(128).map(|group| group.iter().sum()).collect::<Vec<u32>>());
        Ok(())
    });
}

#[test]
fn a_barrier_orders_buffers_in_loops_that_groups_run_differently() {
    kernel! {
        /// Each group rotates its part of `x` once for each group before it.
        fn rotate(skip: u32, x: &mut [u32]) {
            IF GROUP.x == skip { RET }
            ADD R0.x, LID.x, 1
            AND R0.x, R0.x, 63
            MAD R0.x, GROUP.x, 64, R0.x
            FOR round IN 0..GROUP.x {
                LOAD(x) R0.y, R0.x
                BARRIER
                STORE(x) GID.x, R0.y
                BARRIER
                IF LID.x > 5 { CONTINUE }
                MOV R0.y, 0
            }
        }
    }
    on_every_device(|device| {
        let mut expected: Vec<u32> = (0..256).collect();
        let mut x = device.upload(&expected)?;
        rotate(device, 256, 2, &mut x)?;
        expected[64..128].rotate_left(1);
        expected[192..].rotate_left(3);
        assert_eq!(x.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn uniform_lets_any_value_steer_a_barrier() {
    kernel! {
        #[group(8, 4)]
        fn steered(out: &mut [u32x4], halves: &mut [f16]) {
            REG wide: u64x8, is_first: bool
            VECCVT.u64 wide, GID.x
            UNIFORM wide, wide
            UNIFORM R0.xy, GID.yx
            EQ is_first, GID.y, 0
            UNIFORM is_first, is_first
            MOV R0.z, 0
            FOR i IN 0..R0.x {
                BARRIER
                ADD R0.z, R0.z, 1
            }
            IF is_first { BARRIER  ADD R0.z, R0.z, 100 }
            CVT.u32 R0.w, wide[7]
            MAD R1.x, GID.y, 16, GID.x
            STORE(out) R1.x, R0
            CVT.f16 R1.y, R1.x
            UNIFORM R1.y, R1.y
            STORE(halves) R1.x, R1.y
        }
    }
    on_every_device(|device| {
        let (mut out, mut halves) = (device.zeros(128)?, device.zeros(128)?);
        steered(device, [16, 8], &mut out, &mut halves)?;
        for (item, (found, half)) in (0..).zip(out.to_vec()?.into_iter().zip(halves.to_vec()?)) {
            let (x, y) = (item % 16 / 8 * 8, item / 16 / 4 * 4);
            assert_eq!((found, half), ([y, x, if y == 0 { 100 } else { y }, x], f16::from_f32((y * 16 + x) as f32)));
        }
        Ok(())
    });
}

#[test]
fn work_items_still_branch_apart_after_a_barrier_under_a_branch() {
    kernel! {
        #[group(8)]
        fn inside(a: u32, y: &mut [u32]) {
            IF a > 2 {
                BARRIER
                STORE.clip(y) LID.x, 1
            }
        }
        #[group(8)]
        fn after_return(a: u32, y: &mut [u32]) {
            IF a < 2 { RET }
            BARRIER
            IF LID.x < 3 { STORE(y) LID.x, 2 }
            IF LID.x == 1 { STORE(y) 4, 3 }
        }
    }
    on_every_device(|device| {
        let mut y = device.zeros(8)?;
        inside(device, 8, 3, &mut y.slice_mut(..3)?)?;
        assert_eq!(y.to_vec()?, [1, 1, 1, 0, 0, 0, 0, 0]);
        after_return(device, 8, 3, &mut y)?;
        assert_eq!(y.to_vec()?, [2, 2, 2, 0, 3, 0, 0, 0]);
        Ok(())
    });
}

#[test]
fn a_failed_assertion_is_a_fault_and_the_kernel_runs_on() {
    kernel! {
        fn careful(most: u32, out: &mut [u32]) {
            ASSERT GID.x <= most || GID.x > 5 && out.len > 0
            STORE(out) GID.x, 1
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(8)?;
        careful(device, 8, 5, &mut out)?.wait()?;
        out.write(&[0; 8])?;
        careful(device, 8, 4, &mut out)?;
        let found = fault(device);
        assert_eq!((found.kind, found.at.work_item), (FaultKind::Assertion, [5, 0, 0]));
        assert!(found.at.instruction.starts_with("ASSERT GID.x <= most"));
        assert_eq!(out.to_vec()?, [1; 8]);
        Ok(())
    });
}

#[test]
fn a_loop_may_pass_its_barrier_by_or_hold_one_that_nothing_reaches() {
    kernel! {
        #[group(4)]
        fn sometimes(n: u32, y: &mut [u32]) {
            MOV R0.x, 0
            FOR i IN 0..n {
                FOR j IN 0..i {
                    IF j == 1 { BARRIER  ADD R0.x, R0.x, 100 }
                    ADD R0.x, R0.x, 1
                }
            }
            FOR i IN 0..LID.x {
                ADD R0.x, R0.x, 1000
                CONTINUE
                BARRIER
            }
            STORE(y) LID.x, R0.x
        }
    }
    on_every_device(|device| {
        let mut y = device.zeros(4)?;
        sometimes(device, 4, 4, &mut y)?;
        assert_eq!(y.to_vec()?, [206, 1206, 2206, 3206]);
        Ok(())
    });
}

#[test]
fn loops_nest_as_deep_as_the_limit_says() {
    const DEPTH: usize = 98;
    let (heads, ends) = ("FOR i IN 0..n { ".repeat(DEPTH), "}".repeat(DEPTH));
    let kernel = crate::support::compile(&format!("fn k(n: u32, y: &mut [u32]) {{ {heads} STORE(y) 0, 7 {ends} }}"));
    on_every_device(|device| {
        let mut y = device.zeros::<u32>(1)?;
        kernel.launch(device, &[1], &[amdil::Argument::value(&1u32), amdil::Argument::write(&mut y)])?;
        assert_eq!(y.to_vec()?, [7]);
        Ok(())
    });
}

#[test]
fn a_negated_float_is_each_work_items_own_after_a_barrier() {
    kernel! {
        #[group(2)]
        fn negate(x: &[f32], floats: &mut [f32x2], wholes: &mut [i32]) {
            LOAD(x) R0.x, GID.x
            FLOOR R1.x, -R0.x
            MUL R1.y, R0.x, -1.0
            CEIL R1.y, R1.y
            CVT.i32 R2.x, -R0.x
            BARRIER
            STORE(floats) GID.x, R1.xy
            STORE(wholes) GID.x, R2.x
        }
    }
    on_every_device(|device| {
        let (mut floats, mut wholes) = (device.zeros(2)?, device.zeros(2)?);
        negate(device, 2, &device.upload(&[2.5, 3.5])?, &mut floats, &mut wholes)?;
        assert_eq!((floats.to_vec()?, wholes.to_vec()?), (vec![[-3.0, -2.0], [-4.0, -3.0]], vec![-2, -3]));
        Ok(())
    });
}

#[test]
fn a_load_keeps_its_value_over_barriers_though_the_memory_changes() {
    kernel! {
        #[group(64)]
        fn keep<const IS_IN_LOOP in [false, true]>(rounds: u32, x: &mut [u32], out: &mut [u32]) {
            LDS tile: [u32; 64]
            REG shared: u32, listed: u32, pair: u32x2
            DEF load_and_overwrite() {
                STORE(tile) LID.x, LID.x
                STORE(x) LID.x, 9
                BARRIER
                LOAD(tile) shared, LID.x
                LOAD(x) listed, LID.x
                LOAD(tile) pair, 3
                BARRIER
                STORE(tile) LID.x, 1000
                STORE(x) LID.x, 2000
                BARRIER
                STORE(out) LID.x, shared
                STORE(out) LID.x + 64, listed
                MUL pair.x, pair.x, pair.y
                STORE(out) LID.x + 128, pair.x
            }
            // PoCL is given barriers in a loop in another form.
            IF IS_IN_LOOP { FOR _ IN 0..rounds { load_and_overwrite() } } ELSE { load_and_overwrite() }
        }
    }
    on_every_device(|device| {
        for launch in [keep::<false>, keep::<true>] {
            let (mut x, mut out) = (device.zeros(64)?, device.zeros(192)?);
            launch(device, 64, 2, &mut x, &mut out)?;
            assert_eq!(out.to_vec()?, [Vec::from_iter(0..64), vec![9; 64], vec![3 * 4; 64]].concat());
        }
        Ok(())
    });
}
