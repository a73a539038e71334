//! `DEF`s as arguments and inside one another, items from other blocks, and counting down.

use amdil::{include_kernel, kernel};

use crate::support::{fault, on_every_device};

#[test]
fn a_def_takes_a_def_and_sees_where_it_was_declared() {
    kernel! {
        DEF fold(total, values, combine) {
            // This is not the `scale` that `combine` sees.
            CONST scale = 1000
            MOV total, values[0]
            UNROLL i IN 1..4 { combine(total, values[i]) }
        }
        DEF greater(d, a) { MAX d, d, a }
        DEF twice(action, d) {
            DEF once() { action(d, d) }
            once()
            once()
        }
        fn folds(scale: u32, out: &mut [u32]) {
            REG calls: u32
            MOV calls, 0
            DEF horner(d, a) {
                MAD d, d, scale, a
                ADD calls, calls, 1
            }
            VECMOV R0, [1, 7, 3, 4]
            fold(R1.x, R0, greater)
            fold(R1.y, R0, horner)
            MOV R1.z, 2
            twice(horner, R1.z)
            MOV R1.w, calls
            STORE(out) 0, R1
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(4)?;
        folds(device, 1, 10, &mut out)?;
        assert_eq!(out.to_vec()?, [7, 1734, 242, 5]);
        Ok(())
    });
}

mod geometry {
    amdil::kernel! {
        pub CONST SIDES: usize = 4
        pub STRUCT Point { x: f32, y: f32 }
        CONST SCALE = 2.0
        DEF square(d, a) { MUL d, a, a }
        /// It needs the three items above it, two of which are private.
        pub DEF norm(d, point) {
            REG own: Point
            MOV own, point
            square(d, own.x)
            FMA d, own.y, own.y, d
            MUL d, d, SCALE
        }
        pub DEF put(slot, at, value) { STORE(slot) at, value }
    }
    pub const LINE_OF_PUT: u32 = line!() - 2;

    pub mod further {
        amdil::kernel! {
            USE super::{SIDES, norm}
            pub DEF perimeter(d, point) {
                norm(d, point)
                MUL d, d, SIDES
            }
        }
    }
}

#[test]
fn items_come_from_other_blocks_with_all_that_they_need() {
    kernel! {
        USE geometry::{Point, SIDES, norm as length, put}
        USE crate::composition::geometry::further::perimeter
        // Neither is what the other block means by these names.
        CONST SCALE = 100.0
        DEF square(d, a) { MOV d, a }
        #[group(SIDES)]
        fn measures(point: Point, out: &mut [f32]) {
            length(R0.x, point)
            perimeter(R0.y, point)
            square(R0.z, SCALE)
            put(out, 0, R0.xyz)
        }
    }
    let point = geometry::Point { x: 3.0, y: 4.0 };
    assert_eq!(geometry::SIDES, 4);
    on_every_device(|device| {
        let mut out = device.zeros(3)?;
        measures(device, 1, point, &mut out)?;
        assert_eq!(out.to_vec()?, [50.0, 200.0, 100.0]);
        measures(device, 1, point, &mut out.slice_mut(1..)?)?;
        assert_eq!(fault(device).at.line, geometry::LINE_OF_PUT);
        Ok(())
    });
}

mod included_twice {
    super::include_kernel!("files/tile.kernel", "files/fill.kernel");
    // Neither of these is a comment or a brace.
    pub const BETWEEN: (&str, char) = ("//", '{');
    super::include_kernel!(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance/files/", "tile.kernel"),
        "files/count.kernel"
    );
}

kernel! {
    USE included_twice::TILE as INCLUDED
    pub CONST TWICE: usize = 2 * INCLUDED
}

#[test]
fn a_file_serves_two_blocks_of_a_module() {
    assert_eq!((TWICE, included_twice::BETWEEN.1), (6, '{'));
    on_every_device(|device| {
        let mut out = device.zeros(included_twice::TILE)?;
        included_twice::fill(device, included_twice::TILE, &mut out)?;
        included_twice::count(device, included_twice::TILE, &mut out)?;
        assert_eq!(out.to_vec()?, [3, 4, 5]);
        Ok(())
    });
}

#[test]
fn loops_count_down_as_in_rust() {
    kernel! {
        fn down<T in [u32, i32]>(from: T, to: T, step: T, out: &mut [T]) {
            REG at: u32
            MOV at, 0
            UNROLL i IN (1..8).rev() STEP 3 {
                STORE(out) at, i
                ADD at, at, 1
            }
            FOR i IN (from..to).rev() STEP step {
                IF i == 3 { CONTINUE }
                STORE(out) at, i
                ADD at, at, 1
            }
        }
    }
    macro_rules! check {
        ($device:expr, $ty:ty, $cases:expr) => {
            for (from, to, step) in $cases {
                let counted = (from..to).rev().step_by((step as usize).max(1)).filter(|&i| i != 3 && step > 0);
                let expected: Vec<$ty> = (1..8).rev().step_by(3).chain(counted).collect();
                let mut out = $device.zeros(expected.len())?;
                down::<$ty>($device, 1, from, to, step, &mut out)?;
                assert_eq!(out.to_vec()?, expected);
            }
        };
    }
    on_every_device(|device| {
        check!(device, u32, [(0, 6, 1), (0, 6, 2), (0, 0, 1), (5, 2, 1), (1, 9, 0), (0, u32::MAX, 1u32 << 31)]);
        check!(device, i32, [(-4, 5, 3), (i32::MIN, i32::MIN + 3, 2), (i32::MIN, i32::MAX, i32::MAX), (0, 5, -1)]);
        Ok(())
    });
}
