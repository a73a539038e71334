//! What each ALU opcode computes. Each function says whether it knows the opcode.

use std::collections::VecDeque;
use std::f64::consts::TAU;

use super::RUBBISH;
use super::wavefront::{Row, members};
use crate::vliw::Opcode::{self, *};
use crate::vliw::WAVEFRONT;

fn mask(holds: bool) -> u32 {
    u32::from(holds).wrapping_neg()
}

/// The width and the offset are taken modulo 32.
fn field(value: u32, offset: u32, width: u32, is_signed: bool) -> u32 {
    let (offset, width) = (offset % 32, width % 32);
    let (up, down) = (32u32.saturating_sub(offset + width), (32 - width).max(offset));
    match width {
        0 => 0,
        _ if is_signed => ((value << up).cast_signed() >> down).cast_unsigned(),
        _ => value << up >> down,
    }
}

/// The chip takes only a fraction of a turn.
fn of_turns(turns: f32, function: fn(f64) -> f64) -> f32 {
    if turns.abs() <= 1.0 { function(TAU * f64::from(turns)) as f32 } else { f32::NAN }
}

/// An instruction of one slot. A test for the mask gives 0 where it holds.
pub fn single(op: Opcode, [a, b, c]: &[Row; 3], results: &mut [u32]) -> bool {
    macro_rules! table {
        ($($read:expr => $write:expr, |$a:ident, $b:ident, $c:ident| { $($ops:pat => $result:expr,)* })*) => {
            match op {
                $($($ops => for (item, result) in results.iter_mut().enumerate() {
                    #[allow(unused_variables, reason = "most read fewer")]
                    let [$a, $b, $c] = [a[item], b[item], c[item]].map($read);
                    *result = $write($result);
                },)*)*
                _ => return false,
            }
        };
    }
    use std::convert::identity;
    table! {
        identity => identity, |a, b, c| {
            NOP | GROUP_BARRIER => RUBBISH,
            MOV => a,
            NOT_INT => !a,
            AND_INT => a & b,
            OR_INT => a | b,
            XOR_INT => a ^ b,
            ADD_INT => a.wrapping_add(b),
            SUB_INT => a.wrapping_sub(b),
            ADDC_UINT => a.overflowing_add(b).1.into(),
            SUBB_UINT => (a < b).into(),
            MIN_UINT => a.min(b),
            MAX_UINT => a.max(b),
            LSHL_INT => a.wrapping_shl(b),
            LSHR_INT => a.wrapping_shr(b),
            MULLO_INT | MULLO_UINT => a.wrapping_mul(b),
            MULHI_UINT => ((u64::from(a) * u64::from(b)) >> 32) as u32,
            MUL_UINT24 => (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff),
            MULADD_UINT24 => (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff).wrapping_add(c),
            RECIP_UINT => u32::MAX.checked_div(a).unwrap_or(u32::MAX),
            BFREV_INT => a.reverse_bits(),
            BCNT_INT => a.count_ones(),
            FFBH_UINT => a.leading_zeros() | mask(a == 0),
            FFBL_INT => a.trailing_zeros() | mask(a == 0),
            BFE_UINT => field(a, b, c, false),
            BFE_INT => field(a, b, c, true),
            BFI_INT => a & b | !a & c,
            BIT_ALIGN_INT => ((u64::from(a) << 32 | u64::from(b)) >> (c % 32)) as u32,
            SETE_INT => mask(a == b),
            SETNE_INT => mask(a != b),
            SETGT_UINT => mask(a > b),
            SETGE_UINT => mask(a >= b),
            PRED_SETE_INT => (a != b).into(),
            PRED_SETNE_INT => (a == b).into(),
            PRED_SETGT_UINT => (a <= b).into(),
            PRED_SETGE_UINT => (a < b).into(),
            CNDE_INT => if a == 0 { b } else { c },
            UINT_TO_FLT => (a as f32).to_bits(),
        }
        u32::cast_signed => i32::cast_unsigned, |a, b, c| {
            MIN_INT => a.min(b),
            MAX_INT => a.max(b),
            ASHR_INT => a.wrapping_shr(b as u32),
            MULHI_INT => ((i64::from(a) * i64::from(b)) >> 32) as i32,
            SETGT_INT => -i32::from(a > b),
            SETGE_INT => -i32::from(a >= b),
            PRED_SETGT_INT => (a <= b).into(),
            PRED_SETGE_INT => (a < b).into(),
            CNDGT_INT => if a > 0 { b } else { c },
            CNDGE_INT => if a >= 0 { b } else { c },
            INT_TO_FLT => (a as f32).to_bits().cast_signed(),
        }
        f32::from_bits => f32::to_bits, |a, b, c| {
            ADD => a + b,
            MUL_IEEE => a * b,
            MULADD_IEEE => a * b + c,
            FMA => a.mul_add(b, c),
            MIN_DX10 => a.min(b),
            MAX_DX10 => a.max(b),
            FRACT => a - a.floor(),
            TRUNC => a.trunc(),
            CEIL => a.ceil(),
            FLOOR => a.floor(),
            RNDNE => a.round_ties_even(),
            RECIP_IEEE => a.recip(),
            SQRT_IEEE => a.sqrt(),
            RECIPSQRT_IEEE => f64::from(a).sqrt().recip() as f32,
            EXP_IEEE => a.exp2(),
            LOG_IEEE => a.log2(),
            SIN => of_turns(a, f64::sin),
            COS => of_turns(a, f64::cos),
        }
        f32::from_bits => identity, |a, b, c| {
            SETE_DX10 => mask(a == b),
            SETNE_DX10 => mask(a != b),
            SETGT_DX10 => mask(a > b),
            SETGE_DX10 => mask(a >= b),
            // What a chip gives out of range is not known, so this is no answer that a program could want.
            FLT_TO_INT => a.round_ties_even() as i64 as u32,
            FLT_TO_UINT => a.round_ties_even() as i64 as u32,
        }
    }
    true
}

/// One `half` of the result of an instruction whose sources have these low and high words.
pub fn double(op: Opcode, [low, high]: [&[Row; 3]; 2], half: usize, results: &mut [u32]) -> bool {
    let word = |word: u32| u64::from(RUBBISH) << 32 | u64::from(word);
    for (item, result) in results.iter_mut().enumerate() {
        let [a, b, c] = [0, 1, 2].map(|at| f64::from_bits(u64::from(high[at][item]) << 32 | u64::from(low[at][item])));
        let bits = match op {
            ADD_64 => (a + b).to_bits(),
            MUL_64 => (a * b).to_bits(),
            FMA_64 => a.mul_add(b, c).to_bits(),
            SETE_64 => word(mask(a == b)),
            SETNE_64 => word(mask(a != b)),
            SETGT_64 => word(mask(a > b)),
            SETGE_64 => word(mask(a >= b)),
            FLT64_TO_FLT32 => word((a as f32).to_bits()),
            FLT32_TO_FLT64 => f64::from(f32::from_bits(high[0][item])).to_bits(),
            _ => return false,
        };
        *result = (bits >> (32 * half)) as u32;
    }
    true
}

/// An instruction on `memory`, which is LDS, for the `active` work-items in turn.
pub fn lds(
    op: Opcode,
    [a, b, c]: &[Row; 3],
    active: u64,
    memory: &mut [u8],
    queues: &mut [VecDeque<Row>; 2],
) -> Result<bool, String> {
    let size = match op {
        LDS_BYTE_WRITE | LDS_BYTE_READ_RET | LDS_UBYTE_READ_RET => 1,
        LDS_SHORT_WRITE | LDS_SHORT_READ_RET | LDS_USHORT_READ_RET => 2,
        _ => 4,
    };
    let (mut answers, len) = ([[RUBBISH; WAVEFRONT]; 2], memory.len());
    for (queue, addresses) in [a, b].into_iter().enumerate().take(op.queues().max(1)) {
        for item in members(active) {
            let (address, value) = (addresses[item] as usize, b[item]);
            let bytes = memory.get_mut(address..address + size).filter(|_| address % size == 0);
            let bytes =
                bytes.ok_or_else(|| format!("{op:?} at {address} is not aligned, or not in the {len} bytes of LDS"))?;
            let old = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
            let new = match op {
                LDS_READ_RET | LDS_READ2_RET | LDS_BYTE_READ_RET | LDS_UBYTE_READ_RET | LDS_SHORT_READ_RET
                | LDS_USHORT_READ_RET => old,
                LDS_WRITE | LDS_BYTE_WRITE | LDS_SHORT_WRITE | LDS_XCHG_RET => value,
                LDS_ADD | LDS_ADD_RET => old.wrapping_add(value),
                LDS_SUB | LDS_SUB_RET => old.wrapping_sub(value),
                LDS_MIN_INT | LDS_MIN_INT_RET => old.cast_signed().min(value.cast_signed()).cast_unsigned(),
                LDS_MAX_INT | LDS_MAX_INT_RET => old.cast_signed().max(value.cast_signed()).cast_unsigned(),
                LDS_MIN_UINT | LDS_MIN_UINT_RET => old.min(value),
                LDS_MAX_UINT | LDS_MAX_UINT_RET => old.max(value),
                LDS_AND | LDS_AND_RET => old & value,
                LDS_OR | LDS_OR_RET => old | value,
                LDS_XOR | LDS_XOR_RET => old ^ value,
                LDS_CMP_STORE | LDS_CMP_XCHG_RET => {
                    if old == value {
                        c[item]
                    } else {
                        old
                    }
                }
                _ => return Ok(false),
            };
            bytes.copy_from_slice(&new.to_le_bytes()[..size]);
            let is_signed = matches!(op, LDS_BYTE_READ_RET | LDS_SHORT_READ_RET);
            answers[queue][item] = if is_signed { field(old, 0, 8 * size as u32, true) } else { old };
        }
    }
    queues.iter_mut().zip(answers).take(op.queues()).for_each(|(queue, answer)| queue.push_back(answer));
    Ok(true)
}
