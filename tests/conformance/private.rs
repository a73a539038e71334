//! Memory that each work-item has alone.

use amdil::{FaultKind, kernel};

use crate::support::{fault, on_all_but_catalyst};

const PRIVATE: &str = "`PRIVATE` memory";

#[test]
fn each_work_item_starts_with_its_own_zeros() {
    kernel! {
        /// Counts the digits of `GID.x * 7919` in base 5, and has the group meet on the way.
        #[group(32)]
        fn digits(out: &mut [u32x4]) {
            PRIVATE counts: [u8; 5]
            REG rest: u32, digit: u32, count: u32
            MUL rest, GID.x, 7919
            FOR _ IN 0..9 {
                REM digit, rest, 5
                DIV rest, rest, 5
                LOAD(counts) count, digit
                BARRIER
                ADD count, count, 1
                STORE(counts) digit, count
            }
            LOAD(counts) R0, 1
            STORE(out) GID.x, R0
        }
    }
    let expected = (0..320u32).map(|item| {
        let digits: Vec<_> = (0..9).map(|place| item * 7919 / 5u32.pow(place) % 5).collect();
        [1, 2, 3, 4].map(|wanted| digits.iter().filter(|&&digit| digit == wanted).count() as u32)
    });
    on_all_but_catalyst(PRIVATE, |device| {
        let mut out = device.zeros(320)?;
        digits(device, 320, &mut out)?;
        assert!(out.to_vec()?.into_iter().eq(expected.clone()));
        Ok(())
    });
}

#[test]
fn it_holds_structs_and_vectors() {
    kernel! {
        STRUCT Node { weight: f32, children: [u16; 3] }

        fn walk(out: &mut [f32x4]) {
            PRIVATE nodes: [Node; 3], rows: [f32x4; 2]
            REG node: Node, at: u32
            REM at, GID.x, 3
            CVT.f32 R0.x, GID.x
            STORE(nodes.weight) at, R0.x
            STORE(nodes.children[2]) 1, GID.x
            LOAD(nodes) node, 1
            MOV R0.y, node.weight
            VECCVT.f32 R0.zw, node.children.yz
            AND at, GID.x, 1
            STORE(rows) at, R0
            LOAD(rows) R0, 1
            STORE(out) GID.x, R0
        }
    }
    let expected = (0..100u8).map(|item| {
        let own = f32::from(item);
        if item % 2 == 1 { [own, if item % 3 == 1 { own } else { 0.0 }, 0.0, own] } else { [0.0; 4] }
    });
    on_all_but_catalyst("structs in memory", |device| {
        let mut out = device.zeros(100)?;
        walk(device, 100, &mut out)?;
        assert!(out.to_vec()?.into_iter().eq(expected.clone()));
        Ok(())
    });
}

#[test]
fn an_index_past_its_end_does_not_reach_a_neighbour() {
    kernel! {
        fn overrun(out: &mut [u32]) {
            PRIVATE own: [u32; 2]
            STORE(own) GID.x, 7
            LOAD(own) R0.xy, 0
            MAD R0.x, R0.x, 10, R0.y
            STORE(out) GID.x, R0.x
        }
    }
    on_all_but_catalyst(PRIVATE, |device| {
        let mut out = device.zeros(3)?;
        overrun(device, 3, &mut out)?;
        assert!(matches!(fault(device).kind, FaultKind::OutOfRange { slot, .. } if slot == "own"));
        assert_eq!(out.to_vec()?, [70, 7, 0]);
        Ok(())
    });
}

#[test]
fn a_load_keeps_its_value_over_a_barrier_though_the_element_changes() {
    kernel! {
        #[group(64)]
        fn keep(at: u32, out: &mut [u32]) {
            PRIVATE own: [u32; 64]
            REG before: u32, after: u32, index: u32
            AND index, at, 63
            STORE(own) LID.x, 1
            STORE(own) index, 7
            BARRIER
            LOAD(own) before, index
            STORE(own) index, 3000
            BARRIER
            LOAD(own) after, index
            STORE(out) LID.x, before
            STORE(out) LID.x + 64, after
        }
    }
    on_all_but_catalyst(PRIVATE, |device| {
        let mut out = device.zeros(128)?;
        keep(device, 64, 5, &mut out)?;
        assert_eq!(out.to_vec()?, [[7; 64], [3000; 64]].concat());
        Ok(())
    });
}
