//! Loads and stores: every element type, every kind of index, and what happens at the ends.

use amdil::{Argument, FaultKind, kernel};
use amdil_core::types::Scalar;

use crate::edges;
use crate::support::{column, compile, fault, has_type, on_every_device};

#[test]
fn every_element_type_passes_through_buffers_and_lds() {
    for scalar in Scalar::ALL {
        let (lane, mut body, mut at) = (scalar.lane(), String::new(), 0);
        // The widest first, so that every `.aligned` access is.
        for (width, modifier) in [
            (16, ".aligned"),
            (8, ".aligned"),
            (4, ".aligned"),
            (2, ".aligned"),
            (1, ""),
            (16, ""),
            (8, ""),
            (4, ""),
            (2, ""),
        ] {
            let ty = if width == 1 { lane.to_string() } else { format!("{lane}x{width}") };
            body += &format!(
                "{{ REG a: {ty}, b: {ty}
                    LOAD{modifier}(x) a, {at}  STORE{modifier}(tile) {at}, a  LOAD{modifier}(tile) b, {at}
                    STORE{modifier}(copy) {at}, b  STORE{modifier}(widened) {at}, b
                    LOAD{modifier}(lanes) a, {at}  STORE{modifier}(narrowed) {at}, a }}\n"
            );
            at += width;
        }
        let kernel = compile(&format!(
            "fn k(x: &[{scalar}], lanes: &[{lane}], copy: &mut [{scalar}], widened: &mut [{lane}], narrowed: &mut [{scalar}]) {{
                LDS tile: [{scalar}; {at}] {body} }}"
        ));
        let [x, lanes] =
            [scalar, lane].map(|scalar| edges::values(scalar).into_iter().cycle().take(at).collect::<Vec<_>>());
        let widened = x.iter().map(|&bits| match scalar {
            Scalar::I8 => u64::from(bits as i8 as u32),
            Scalar::I16 => u64::from(bits as i16 as u32),
            _ => bits,
        });
        let expected = [x.clone(), widened.collect(), lanes.iter().map(|bits| bits & scalar.mask()).collect()];
        on_every_device(|device| {
            if !has_type(device, scalar) {
                return Ok(());
            }
            let zeros = vec![0; at];
            let columns = [(scalar, &x), (lane, &lanes), (scalar, &zeros), (lane, &zeros), (scalar, &zeros)];
            let mut columns = columns
                .map(|(scalar, bits)| column::upload(device, scalar, bits))
                .into_iter()
                .collect::<amdil::Result<Vec<_>>>()?;
            column::launch(device, &kernel, &[1], &mut columns, 0)?;
            assert_eq!([columns[2].bits()?, columns[3].bits()?, columns[4].bits()?], expected, "{scalar}");
            Ok(())
        });
    }
}

#[test]
fn vector_elements_move_whole() {
    kernel! {
        fn pairs(x: &[u16x4], out: &mut [u32x2]) {
            LDS tile: [u32x8; 2]
            REG two: u32x8, four: u32x16
            LOAD(x) two, 1
            STORE(tile) 1, two
            STORE(tile) 0, 7
            LOAD.aligned(tile) four, 0
            STORE(out) 1, four
            STORE(out) 0, two[7]
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(9)?;
        pairs(device, 1, &device.upload(&[[0; 4], [1, 2, 3, 4], [5, 6, 7, 65535]])?, &mut out)?;
        assert_eq!(out.view::<u32>()?.to_vec()?, [65535, 65535, 7, 7, 7, 7, 7, 7, 7, 7, 1, 2, 3, 4, 5, 6, 7, 65535]);
        Ok(())
    });
}

/// Indexes that are inside, just outside, and that would come inside if their sum wrapped.
fn indexes(scalar: Scalar) -> Vec<(u64, Option<i128>)> {
    let near = (-6..14).chain([1 << 31, (1 << 32) - 2, 1 << 32, (1 << 63) - 1, -1 << 31, -1 << 63, (1 << 64) - 2]);
    if scalar.is_integer() {
        let (low, high) = scalar.range();
        return near
            .filter(|value| (low..=high).contains(value))
            .map(|value| (value as u64 & scalar.mask(), Some(value)))
            .collect();
    }
    let floats =
        near.map(|value| value as f32).chain([-0.9, 0.9, 7.99, -1.5, f32::NAN, f32::INFINITY, f32::NEG_INFINITY]);
    floats.map(|value| (value.to_bits().into(), (!value.is_nan()).then_some((value as i64).into()))).collect()
}

/// Each has checks of its own.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Buffer,
    /// One whose `len` the kernel reads.
    MeasuredBuffer,
    Lds,
}

/// One access for each index, against a model of the rules. The slot is 8 elements in the middle of a buffer.
fn at_the_ends(scalar: Scalar, modifiers: &str, width: usize, offset: i128, kind: Kind) {
    let in_lds = kind == Kind::Lds;
    const MARGIN: usize = 6;
    let (lanes, clip, aligned) = (&"xyzw"[..width], modifiers.contains("clip"), modifiers.contains("aligned"));
    let (slot, before, after) = match kind {
        Kind::Lds => (
            "tile",
            "LDS tile: [u32; 8] REG all: u32x8 LOAD(x) all, 0 STORE(tile) 0, all",
            "LOAD(tile) all, 0 STORE(x) 0, all",
        ),
        Kind::Buffer => ("x", "", ""),
        Kind::MeasuredBuffer => ("x", "ASSERT x.len == 8", ""),
    };
    let kernel = compile(&format!(
        "fn k(index: &[{scalar}], x: &mut [u32], out: &mut [u32]) {{ {before}
            LOAD(index) R0.x, 0   VECMOV R1, 99
            LOAD{modifiers}({slot}) R1.{lanes}, R0.x + {offset}
            STORE{modifiers}({slot}) R0.x + {offset}, [50, 51, 52, 53].{lanes}
            STORE(out) 0, R1.{lanes}  {after} }}"
    ));
    on_every_device(|device| {
        for (bits, index) in indexes(scalar) {
            let first = index.map(|index| index + offset);
            let is_misaligned = aligned
                && first.is_some_and(|first| (first + if in_lds { 0 } else { MARGIN as i128 }) % width as i128 != 0);
            let is_inside = first.is_some_and(|first| first >= 0 && first + width as i128 <= 8);
            let is_fault = is_misaligned || !(is_inside || clip);
            let mut x: Vec<u64> = (1..=8 + 2 * MARGIN as u64).collect();
            let mut out = vec![0; width + 2 * MARGIN];
            let columns = [(scalar, vec![bits; 1 + 2 * MARGIN]), (Scalar::U32, x.clone()), (Scalar::U32, out.clone())];
            let mut columns = columns
                .map(|(scalar, bits)| column::upload(device, scalar, &bits))
                .into_iter()
                .collect::<amdil::Result<Vec<_>>>()?;
            for lane in (0..width).filter(|_| !is_fault) {
                if let Some(element @ 0..8) = first.map(|first| first + lane as i128) {
                    out[MARGIN + lane] = std::mem::replace(&mut x[MARGIN + element as usize], 50 + lane as u64);
                }
            }
            column::launch(device, &kernel, &[1], &mut columns, MARGIN)?;
            let what = format!("LOAD{modifiers}({slot}) of {width} at {index:?} + {offset} as {scalar}");
            match device.take_fault()?.map(|fault| (fault.at.line, fault.kind)) {
                None => assert!(!is_fault, "{what}"),
                Some((3, FaultKind::OutOfRange { index, count, len: 8, .. })) if !is_inside && !clip => {
                    assert_eq!((index, count), (first, width), "{what}")
                }
                Some((3, FaultKind::Misaligned { index, .. })) if is_misaligned && (is_inside || clip) => {
                    assert_eq!(Some(index), first, "{what}")
                }
                other => panic!("{what}: {other:?}"),
            }
            assert_eq!((columns[1].bits()?, columns[2].bits()?), (x, out), "{what}");
        }
        Ok(())
    });
}

macro_rules! index_types {
    ($($name:ident: $scalar:ident),*) => {$(
        #[test]
        fn $name() {
            let shapes = [("", 1, 0), ("", 3, 3), ("", 1, -3), (".aligned", 4, 1), (".clip", 1, 2), (".clip", 2, 9), (".clip", 4, -2), (".clip.aligned", 4, 0)];
            for (modifiers, width, offset) in shapes {
                let measured = (Scalar::$scalar == Scalar::U32).then_some(Kind::MeasuredBuffer);
                for kind in [Kind::Buffer, Kind::Lds].into_iter().chain(measured) {
                    at_the_ends(Scalar::$scalar, modifiers, width, offset, kind);
                }
            }
        }
    )*};
}

index_types!(u32_indexes: U32, i32_indexes: I32, u64_indexes: U64, i64_indexes: I64, f32_indexes: F32);

#[test]
fn a_far_constant_brings_a_far_index_back() {
    kernel! {
        fn far(high: u64, low: i32, x: &[u32], out: &mut [u32]) {
            LDS tile: [u32; 2]
            LOAD(x) R0.x, high - (1 << 40)
            LOAD(x) R0.y, low + (1 << 31)
            STORE(tile) high - (1 << 40), 5
            LOAD(tile) R0.z, low + (1 << 31) + 1
            LOAD.clip(x) R0.w, 1 << 50
            STORE.clip(tile) -1, 6
            STORE(out) 0, R0
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(4)?;
        far(device, 1, (1 << 40) + 1, i32::MIN, &device.upload(&[3, 4])?, &mut out)?;
        assert_eq!(out.to_vec()?, [4, 3, 5, 0]);
        Ok(())
    });
}

#[test]
fn a_clipped_load_may_overwrite_its_index() {
    kernel! {
        fn tail(x: &[u32], out: &mut [u32x4]) {
            MUL R0.x, GID.x, 4
            LOAD.clip(x) R0, R0.x
            STORE(out) GID.x, R0
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(3)?;
        tail(device, 3, &device.upload(&[9, 8, 7, 6, 1, 2, 3])?, &mut out)?;
        assert_eq!(out.to_vec()?, [[9, 8, 7, 6], [1, 2, 3, 0], [0; 4]]);
        Ok(())
    });
}

#[test]
fn too_many_work_items_fault_and_spare_the_neighbours() {
    kernel! {
        fn fill(x: &mut [u32]) { STORE(x) GID.x, 7 }
    }
    on_every_device(|device| {
        let mut x = device.zeros::<u32>(32)?;
        fill(device, 16, &mut x.slice_mut(8..12)?)?;
        let found = fault(device);
        let FaultKind::OutOfRange { index: Some(index @ 4..16), len: 4, ref slot, .. } = found.kind else {
            panic!("{found}")
        };
        assert_eq!((found.kernel.as_str(), slot.as_str(), found.at.work_item), ("fill", "x", [index as u32, 0, 0]));
        assert_eq!(x.to_vec()?, (0..32).map(|i| if (8..12).contains(&i) { 7 } else { 0 }).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn lds_is_checked_too() {
    let line = line!();
    kernel! {
        DEF put(slot) { STORE(slot) LID.x, 1 }
        fn overrun() {
            LDS one: [u32; 1]
            put(one)
        }
    }
    on_every_device(|device| {
        overrun(device, 2)?;
        let expected = format!(
            "kernel `overrun` faulted: index 1 is out of range for `one`, whose length is 1\n  \
             at {}:{}: `STORE(slot) LID.x, 1`, called from line {}, work-item [1, 0, 0]",
            file!(),
            line + 2,
            line + 5
        );
        assert_eq!(fault(device).to_string(), expected);
        Ok(())
    });
}

#[test]
#[expect(unsafe_code, reason = "it tests an unsafe kernel")]
fn unchecked_accesses_run_without_checks() {
    kernel! {
        unsafe fn reverse(x: &[u32], out: &mut [u32]) {
            SUB R0.x, x.len, GID.x
            LOAD.unchecked(x) R0.y, R0.x - 1
            STORE.unchecked(out) GID.x, R0.y
        }
    }
    assert_eq!(reverse_description().unwrap().checked_lines(), []);
    on_every_device(|device| {
        let (x, mut out) = (device.upload(&[1, 2, 3])?, device.zeros(3)?);
        // SAFETY: both buffers have an element for each work-item.
        unsafe { reverse(device, 3, &x, &mut out) }?;
        assert_eq!(out.to_vec()?, [3, 2, 1]);
        Ok(())
    });
}

/// NVIDIA's compiler for Vulkan has converted it as the signed number that it was loaded as.
#[test]
fn a_short_that_is_made_unsigned_becomes_a_large_float() {
    let kernel = compile(
        "fn k(x: &[i16], halves: &mut [f16], singles: &mut [f32]) {
            LOAD(x) R0.x, GID.x  CVT.u32 R0.x, R0.x
            CVT.f16 R1.x, R0.x  STORE(halves) GID.x, R1.x
            CVT.f32 R1.x, R0.x  STORE(singles) GID.x, R1.x
        }",
    );
    on_every_device(|device| {
        let (x, mut halves, mut singles) =
            (device.upload(&[-16120i16, 7])?, device.zeros::<amdil::f16>(2)?, device.zeros::<f32>(2)?);
        kernel.launch(
            device,
            &[2],
            &[Argument::read(&x), Argument::write(&mut halves), Argument::write(&mut singles)],
        )?;
        assert_eq!(halves.to_vec()?, [amdil::f16::INFINITY, amdil::f16::from_f32(7.0)]);
        assert_eq!(singles.to_vec()?, [(-16120i32).cast_unsigned() as f32, 7.0]);
        Ok(())
    });
}
