//! Every atomic of the table, on every type, in buffers and in LDS.

use amdil::kernel;
use amdil_core::table::{AtomicOp, INSTRUCTIONS, Kind, Op};
use amdil_core::types::Scalar;

use crate::support::{column, compile, fault, has_64_bit_atomics, has_f64, on_every_device};
use crate::{edges, oracle};

fn each_atomic(scalar: Scalar) {
    let rows: Vec<_> = INSTRUCTIONS
        .iter()
        .filter_map(|row| if let Kind::Atomic(op) = row.kind { Some((op, row)) } else { None })
        .collect();
    let values = edges::extremes(scalar);
    let pairs: Vec<_> = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).collect();
    let count = pairs.len();
    let mut body = format!("LDS cell: [{scalar}; {count}] LOAD(start) R0.x, GID.x LOAD(operand) R0.y, GID.x\n");
    for (number, (op, row)) in rows.iter().enumerate() {
        assert!(row.types.contains(&scalar));
        let (mnemonic, new, at) = (row.mnemonic, if *op == AtomicOp::Cas { ", 42" } else { "" }, 4 * number * count);
        body += &format!(
            "STORE(out) GID.x + {at}, R0.x          {mnemonic}(out) R1.x, GID.x + {at}, R0.y{new}
             STORE(cell) LID.x, R0.x   MOV R1.y, R0.y   {mnemonic}(cell) R1.y, LID.x, R1.y{new}   LOAD(cell) R1.z, LID.x
             UNROLL i IN 0..3 {{ STORE(out) GID.x + {at} + (i + 1) * {count}, R1[i] }}\n"
        );
    }
    let kernel = compile(&format!(
        "#[group({count})] fn k(start: &[{scalar}], operand: &[{scalar}], out: &mut [{scalar}]) {{ {body} }}"
    ));
    on_every_device(|device| {
        if scalar.bytes() == 8 && !has_64_bit_atomics(device) || scalar == Scalar::F64 && !has_f64(device) {
            return Ok(());
        }
        let (start, operand): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let columns =
            [&start, &operand, &vec![0; 4 * rows.len() * count]].map(|bits| column::upload(device, scalar, bits));
        let mut columns = columns.into_iter().collect::<amdil::Result<Vec<_>>>()?;
        column::launch(device, &kernel, &[count], &mut columns, 0)?;
        for ((op, _), found) in rows.iter().zip(columns[2].bits()?.chunks(4 * count)) {
            let after = |&(a, b): &(u64, u64)| {
                let plain = |op| oracle::result(op, scalar, a, b, device.limits());
                match op {
                    AtomicOp::Add => plain(Op::Add),
                    AtomicOp::Min => plain(Op::Min),
                    AtomicOp::Max => plain(Op::Max),
                    AtomicOp::And => a & b,
                    AtomicOp::Or => a | b,
                    AtomicOp::Xor => a ^ b,
                    AtomicOp::Xchg => b,
                    AtomicOp::Cas => {
                        if a == b {
                            42
                        } else {
                            a
                        }
                    }
                }
            };
            let after: Vec<_> = pairs.iter().map(after).collect();
            assert_eq!(found, [&after[..], &start, &start, &after].concat(), "{op:?} on {scalar}");
        }
        Ok(())
    });
}

#[test]
fn each_atomic_leaves_and_returns_the_right_value() {
    [Scalar::U32, Scalar::I32, Scalar::U64, Scalar::I64].into_iter().for_each(each_atomic);
}

#[test]
fn contended_atomics_lose_nothing() {
    kernel! {
        fn histogram(bins: &mut [u32], tickets: &mut [u32], next: &mut [u32]) {
            LDS local: [u32; 8]
            IF LID.x < 8 { STORE(local) LID.x, 0 }
            BARRIER
            REM R0.x, GID.x, 7
            ATOMIC_ADD(local) _, R0.x, 1
            BARRIER
            IF LID.x < 8 {
                LOAD(local) R0.y, LID.x
                ATOMIC_ADD(bins) _, LID.x, R0.y
            }
            ATOMIC_ADD(next) R0.z, 0, 1
            STORE(tickets) GID.x, R0.z
        }
    }
    on_every_device(|device| {
        let (mut bins, mut tickets) = (device.zeros(8)?, device.zeros(64 * 70)?);
        histogram(device, 64 * 70, &mut bins, &mut tickets, &mut device.zeros(1)?)?;
        assert_eq!(bins.to_vec()?, [640, 640, 640, 640, 640, 640, 640, 0]);
        let mut tickets = tickets.to_vec()?;
        tickets.sort();
        assert_eq!(tickets, (0..64 * 70).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn an_atomic_out_of_range_is_skipped_and_yields_zero() {
    kernel! {
        fn clipped(x: &mut [u32], out: &mut [u32]) {
            ATOMIC_ADD.clip(x) R0.x, GID.x, 1
            STORE(out) GID.x, R0.x
        }
        fn checked(x: &mut [u32]) { ATOMIC_XCHG(x) _, GID.x, 0 }
    }
    on_every_device(|device| {
        let (mut x, mut out) = (device.upload(&[5, 6, 7])?, device.upload(&[9; 3])?);
        clipped(device, 3, &mut x.slice_mut(..2)?, &mut out)?;
        assert_eq!((x.to_vec()?, out.to_vec()?), (vec![6, 7, 7], vec![5, 6, 0]));
        checked(device, 3, &mut x.slice_mut(..2)?)?;
        assert_eq!(fault(device).kind.to_string(), "index 2 is out of range for `x`, whose length is 2");
        assert_eq!(x.to_vec()?, [0, 0, 7]);
        Ok(())
    });
}

#[test]
fn contended_float_sums_lose_nothing() {
    kernel! {
        fn halves<T in [f32, f64]>(total: &mut [T], seen: &mut [T]) {
            LDS local: [T; 1]
            IF LID.x == 0 { STORE(local) 0, 0.0 }
            BARRIER
            ATOMIC_ADD(local) _, 0, 0.5
            BARRIER
            LOAD(local) R0.x, 0
            ATOMIC_ADD(total) R0.x, 0, R0.x
            STORE(seen) GID.x, R0.x
        }
    }
    macro_rules! check {
        ($device:ident, $ty:ty) => {
            let (mut total, mut seen) = ($device.zeros(1)?, $device.zeros(640)?);
            halves::<$ty>($device, 640, &mut total, &mut seen)?;
            let mut seen = [seen.to_vec()?, total.to_vec()?].concat();
            seen.sort_by(<$ty>::total_cmp);
            assert_eq!(seen, (0..=640).map(|count| 32.0 * count as $ty).collect::<Vec<_>>());
        };
    }
    on_every_device(|device| {
        check!(device, f32);
        if has_64_bit_atomics(device) && has_f64(device) {
            check!(device, f64);
        }
        Ok(())
    });
}
