//! Structs as values, registers and elements, and LDS that is used as two types.

use amdil::{FaultKind, f16, kernel};

use crate::support::{fault, on_all_but_catalyst, on_every_device};

const IN_MEMORY: &str = "structs in memory";

kernel! {
    pub STRUCT Body { position: f32x4, velocity: [f32; 3], mass: f32 }
    pub STRUCT Block { scale: f16, bits: [u8; 16] }
    /// It has padding after `tag`, and at its end.
    pub STRUCT Mixed { tag: i8, wide: u64, pair: [Block; 2], is_set: bool }
}

fn body(n: usize) -> Body {
    let at = |offset: usize| (8 * n + offset) as f32;
    Body { position: [0, 1, 2, 3].map(at), velocity: [4, 5, 6].map(at), mass: at(7) }
}

fn block(n: usize) -> Block {
    Block { scale: f16::from_f32(n as f32 / 4.0), bits: std::array::from_fn(|at| (17 * n + at) as u8) }
}

fn mixed(n: usize) -> Mixed {
    Mixed { tag: -(n as i8), wide: (n as u64) << 40 | 7, pair: [block(n), block(n + 1)], is_set: n.is_multiple_of(3) }
}

#[test]
fn they_are_laid_out_as_in_c() {
    assert_eq!([size_of::<Body>(), size_of::<Block>(), size_of::<Mixed>()], [32, 18, 56]);
}

#[test]
fn a_struct_is_a_value_and_a_register() {
    kernel! {
        USE {Body, Mixed}
        fn fields(start: Body, other: Mixed, floats: &mut [f32], words: &mut [i64]) {
            REG bodies: [Body; 2]
            MOV bodies[0], start
            MOV bodies[1], bodies[0]
            UNROLL i IN 0..3 { FMA bodies[1].position[i], bodies[0].velocity[i], start.mass, bodies[0].position[i] }
            STORE(floats) 0, bodies[1].position
            CVT.f32 R0.x, other.pair[1].scale
            STORE(floats) 4, R0.x
            CVT.i64 R0.x, other.tag
            CVT.i64 R0.y, other.wide
            CVT.i64 R0.z, other.pair[1].bits[15]
            CVT.i64 R0.w, other.is_set
            STORE(words) 0, R0
        }
    }
    on_every_device(|device| {
        let (mut floats, mut words) = (device.zeros(5)?, device.zeros(4)?);
        fields(device, 1, body(0), mixed(9), &mut floats, &mut words)?;
        assert_eq!(floats.to_vec()?, [28.0, 36.0, 44.0, 3.0, 2.5]);
        assert_eq!(words.to_vec()?, [-9, 9 << 40 | 7, 185, 1]);
        Ok(())
    });
}

#[test]
fn a_struct_moves_whole_through_buffers_lds_and_gds() {
    kernel! {
        USE {Block, Body, Mixed}
        DEF reverse(T, from, to) {
            LDS tile: [T; 8]
            GDS shared: [T; 8]
            REG own: T, other: u32
            LOAD(from) own, LID.x
            STORE(tile) LID.x, own
            BARRIER
            SUB other, 7, LID.x
            LOAD(tile) own, other
            STORE(shared) other, own
            LOAD(shared) own, other
            STORE(to) LID.x, own
        }
        #[group(8)]
        fn reversed(a: &[Body], b: &[Block], c: &[Mixed], x: &mut [Body], y: &mut [Block], z: &mut [Mixed]) {
            reverse(Body, a, x)
            reverse(Block, b, y)
            reverse(Mixed, c, z)
        }
    }
    fn all<T>(make: fn(usize) -> T, order: [usize; 10]) -> [T; 10] {
        order.map(make)
    }
    const IN_ORDER: [usize; 10] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
    const TURNED: [usize; 10] = [0, 8, 7, 6, 5, 4, 3, 2, 1, 9];
    on_all_but_catalyst(IN_MEMORY, |device| {
        let upload = || -> amdil::Result<_> {
            let (bodies, blocks) = (device.upload(&all(body, IN_ORDER))?, device.upload(&all(block, IN_ORDER))?);
            Ok((bodies, blocks, device.upload(&all(mixed, IN_ORDER))?))
        };
        let ((a, b, c), (mut x, mut y, mut z)) = (upload()?, upload()?);
        let (a, b, c) = (a.slice(1..9)?, b.slice(1..9)?, c.slice(1..9)?);
        reversed(device, 8, &a, &b, &c, &mut x.slice_mut(1..9)?, &mut y.slice_mut(1..9)?, &mut z.slice_mut(1..9)?)?;
        assert_eq!(x.to_vec()?, all(body, TURNED));
        assert_eq!(y.to_vec()?, all(block, TURNED));
        assert_eq!(z.to_vec()?, all(mixed, TURNED));
        Ok(())
    });
}

#[test]
fn a_field_moves_alone_and_takes_atomics() {
    kernel! {
        USE {Block, Body}
        pub STRUCT Tally { greatest: i32, count: u32 }
        fn parts(bodies: &mut [Body], blocks: &mut [Block], tally: &mut [Tally]) {
            LOAD(bodies.mass) R0.x, GID.x
            STORE(bodies.velocity[1]) GID.x, R0.x
            LOAD(bodies.position) R1, GID.x
            STORE(bodies.position) GID.x, R1.wzyx
            LOAD(blocks.bits[15]) R2.x, GID.x
            STORE(blocks.bits[0]) GID.x, R2.x
            CVT.i32 R2.x, R2.x
            ATOMIC_MAX(tally.greatest) _, 1, R2.x
            ATOMIC_ADD(tally.count) _, 1, bodies.len
        }
    }
    let changed_body = |n| {
        let Body { position: [x, y, z, w], velocity: [vx, _, vz], mass } = body(n);
        Body { position: [w, z, y, x], velocity: [vx, mass, vz], mass }
    };
    let changed_block = |n| {
        let mut own = block(n);
        own.bits[0] = own.bits[15];
        own
    };
    on_all_but_catalyst(IN_MEMORY, |device| {
        let (mut bodies, mut blocks) = (device.upload(&[0, 1, 2].map(body))?, device.upload(&[0, 1, 2].map(block))?);
        let mut tally = device.zeros(2)?;
        parts(device, 3, &mut bodies, &mut blocks, &mut tally)?;
        assert_eq!(bodies.to_vec()?, [0, 1, 2].map(changed_body));
        assert_eq!(blocks.to_vec()?, [0, 1, 2].map(changed_block));
        assert_eq!(tally.to_vec()?, [Tally { greatest: 0, count: 0 }, Tally { greatest: 49, count: 9 }]);
        Ok(())
    });
}

#[test]
fn a_struct_past_the_end_is_one_fault_and_moves_nothing() {
    kernel! {
        USE Block
        fn copy(from: u32, to: u32, blocks: &mut [Block]) {
            REG own: Block
            LOAD(blocks) own, from
            STORE.clip(blocks) to, own
        }
    }
    on_all_but_catalyst(IN_MEMORY, |device| {
        let mut blocks = device.upload(&[1, 2, 3, 4].map(block))?;
        copy(device, 1, 0, 2, &mut blocks.slice_mut(1..3)?)?;
        assert_eq!(blocks.to_vec()?, [1, 2, 3, 4].map(block));
        copy(device, 1, 2, 0, &mut blocks.slice_mut(1..3)?)?;
        let FaultKind::OutOfRange { slot, index, count, len, .. } = fault(device).kind else { panic!("another fault") };
        assert_eq!((slot.as_str(), index, count, len), ("blocks", Some(2), 1, 2));
        assert_eq!(blocks.to_vec()?, [block(1), Block { scale: f16::ZERO, bits: [0; 16] }, block(3), block(4)]);
        Ok(())
    });
}

#[test]
fn lds_is_used_as_one_type_and_then_as_another() {
    kernel! {
        #[group(4)]
        fn punned(bytes: &mut [u32x4], floats: &mut [f32]) {
            LDS words: [u32; 8]
            LDS small: [u8x4; 4] IN words + 4
            LDS real: [f32; 4] IN words
            MAD R0.x, LID.x, 0x0404_0404, 0x0302_0100
            STORE(words) LID.x + 4, R0.x
            MAD R0.x, LID.x, 1 << 23, 1.0f32.to_bits()
            STORE(words) LID.x, R0.x
            BARRIER
            SUB R0.x, 3, LID.x
            LOAD(small) R1, R0.x
            STORE(bytes) LID.x, R1
            // With no barrier between, a compiler must still see that these two are one place.
            LOAD(real) R1.x, R0.x
            MUL R1.x, R1.x, 3.0
            STORE(real) R0.x, R1.x
            LOAD(words) R1.x, R0.x
            BITCAST.f32 R1.x, R1.x
            STORE(floats) LID.x, R1.x
        }
    }
    on_all_but_catalyst("LDS that is `IN` other LDS", |device| {
        let (mut bytes, mut floats) = (device.zeros(4)?, device.zeros(4)?);
        punned(device, 4, &mut bytes, &mut floats)?;
        assert_eq!(bytes.to_vec()?, [[12, 13, 14, 15], [8, 9, 10, 11], [4, 5, 6, 7], [0, 1, 2, 3]]);
        assert_eq!(floats.to_vec()?, [24.0, 12.0, 6.0, 3.0]);
        Ok(())
    });
}

#[test]
fn a_byte_that_is_stored_into_a_vector_is_loaded_with_it() {
    kernel! {
        #[group(7)]
        fn patched(byte: u32, out: &mut [u32]) {
            LDS pairs: [u32x2; 9]
            LDS bytes: [u8; 56] IN pairs + 2
            REG place: u32, at: u32, pair: u32x2
            MAD place, LID.y, 7, LID.x
            STORE(pairs) place + 2, u32::MAX
            MUL at, place, 8
            STORE(bytes) at + 4, byte
            LOAD(pairs) pair, place + 2
            XOR at, pair.x, pair.y
            STORE(out) GID.x, at
        }
    }
    on_all_but_catalyst("LDS that is `IN` other LDS", |device| {
        let mut out = device.zeros(14)?;
        patched(device, 14, 2, &mut out)?;
        assert_eq!(out.to_vec()?, [0xfd; 14]);
        Ok(())
    });
}

#[test]
fn any_byte_but_zero_is_true() {
    kernel! {
        fn flags(out: &mut [u32x4]) {
            LDS word: [u32; 1], flag: [bool; 4] IN word
            STORE(word) 0, 0x02fe_0001
            LOAD(flag) R0, 0
            VECCVT.u32 R0, R0
            STORE(out) 0, R0
        }
    }
    on_all_but_catalyst("LDS that is `IN` other LDS", |device| {
        let mut out = device.zeros(1)?;
        flags(device, 1, &mut out)?;
        assert_eq!(out.to_vec()?, [[1, 0, 1, 1]]);
        Ok(())
    });
}
