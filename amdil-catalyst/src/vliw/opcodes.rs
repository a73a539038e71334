//! Every opcode: its name as AMD spells it, its number, and for the ALU its sources and slots.
#![expect(non_camel_case_types, missing_docs, reason = "the names are AMD's mnemonics")]

use super::formats::Field;
use crate::Family;

macro_rules! codes {
    ($($(#[$doc:meta])* $table:ident: $($name:ident $code:literal)*;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $table {
            #[default]
            $($name = $code,)*
        }

        impl Field for $table {
            fn bits(&self) -> u32 {
                *self as u32
            }

            fn set(&mut self, bits: u32) {
                *self = match bits {
                    $($code => $table::$name,)*
                    _ => *self,
                }
            }
        }
    )*};
}

codes! {
    /// What a control-flow word does.
    FlowOp: NOP 0 TEX 1 VTX 2 GDS 3 LOOP_START 4 LOOP_END 5 LOOP_START_DX10 6 LOOP_START_NO_AL 7 LOOP_CONTINUE 8
        LOOP_BREAK 9 JUMP 10 PUSH 11 ELSE 13 POP 14 CALL 18 CALL_FS 19 RETURN 20 WAIT_ACK 26 TEX_ACK 27 VTX_ACK 28
        JUMPTABLE 29 GLOBAL_WAVE_SYNC 30 HALT 31 CF_END 32 LDS_DEALLOC 33 JUMP_ANY 37 REACTIVATE 38
        MEM_RAT 86 MEM_RAT_CACHELESS 87;
    /// What an ALU clause does to the stack of masks.
    ClauseOp: ALU 8 ALU_PUSH_BEFORE 9 ALU_POP_AFTER 10 ALU_POP2_AFTER 11 ALU_CONTINUE 13 ALU_BREAK 14
        ALU_ELSE_AFTER 15;
    /// What a store or an atomic does. One that returns the old value is 32 more than one that does not.
    WriteOp: NOP 0 STORE_TYPED 1 STORE_RAW 2 STORE_RAW_FDENORM 3 CMPXCHG_INT 4 ADD 7 SUB 8 RSUB 9 MIN_INT 10
        MIN_UINT 11 MAX_INT 12 MAX_UINT 13 AND 14 OR 15 XOR 16 MSKOR 17 INC_UINT 18 DEC_UINT 19 STORE_DWORD 20
        STORE_SHORT 21 STORE_BYTE 22 NOP_RTN 32 XCHG_RTN 34 CMPXCHG_INT_RTN 36 ADD_RTN 39 SUB_RTN 40 RSUB_RTN 41
        MIN_INT_RTN 42 MIN_UINT_RTN 43 MAX_INT_RTN 44 MAX_UINT_RTN 45 AND_RTN 46 OR_RTN 47 XOR_RTN 48 MSKOR_RTN 49
        INC_UINT_RTN 50 DEC_UINT_RTN 51;
}

/// The slots that an ALU instruction can take on one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slots {
    /// The one of its lane, or t if that one is taken.
    Any,
    /// The one of its lane.
    Lane,
    /// t.
    T,
    /// x, y, z and perhaps w, all with the same sources.
    Three,
    /// x, y, z and w, all with the same sources.
    Four,
    /// x and y, or z and w. The first reads the high words of doubles, and gets the low word of the result.
    Pair,
    /// x, y, z and w together. Of doubles, w reads the low words and the others the high.
    Quad,
    /// x, in a format of its own.
    Lds,
    /// The family lacks it.
    None,
}

macro_rules! alu {
    ($($sources:literal sources, $five:ident or $four:ident: $($name:ident $code:literal)*;)*) => {
        /// What an ALU instruction does.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum Opcode {
            #[default]
            $($($name,)*)*
        }

        /// In the order of the enum: the opcode, its number, its sources, and its slots on five and on four.
        const ROWS: &[(Opcode, u32, usize, [Slots; 2])] =
            &[$($((Opcode::$name, $code, $sources, [Slots::$five, Slots::$four]),)*)*];
    };
}

alu! {
    0 sources, Any or Lane: NOP 0x1a PRED_SET_CLR 0x26 GROUP_BARRIER 0x54;
    0 sources, Any or None: GROUP_SEQ_BEGIN 0x55 GROUP_SEQ_END 0x56 SET_CF_IDX0 0x58 SET_CF_IDX1 0x59;
    1 sources, Any or Lane: FRACT 0x10 TRUNC 0x11 CEIL 0x12 RNDNE 0x13 FLOOR 0x14 MOV 0x19 PRED_SET_INV 0x24
        PRED_SET_RESTORE 0x27 NOT_INT 0x33 FLT_TO_INT 0x50 BFREV_INT 0x51;
    2 sources, Any or Lane: ADD 0x00 MUL 0x01 MUL_IEEE 0x02 MAX 0x03 MIN 0x04 MAX_DX10 0x05 MIN_DX10 0x06 SETE 0x08
        SETGT 0x09 SETGE 0x0a SETNE 0x0b SETE_DX10 0x0c SETGT_DX10 0x0d SETGE_DX10 0x0e SETNE_DX10 0x0f ASHR_INT 0x15
        LSHR_INT 0x16 LSHL_INT 0x17 PRED_SETGT_UINT 0x1e PRED_SETGE_UINT 0x1f PRED_SETE 0x20 PRED_SETGT 0x21
        PRED_SETGE 0x22 PRED_SETNE 0x23 PRED_SET_POP 0x25 AND_INT 0x30 OR_INT 0x31 XOR_INT 0x32 ADD_INT 0x34
        SUB_INT 0x35 MAX_INT 0x36 MIN_INT 0x37 MAX_UINT 0x38 MIN_UINT 0x39 SETE_INT 0x3a SETGT_INT 0x3b
        SETGE_INT 0x3c SETNE_INT 0x3d SETGT_UINT 0x3e SETGE_UINT 0x3f PRED_SETE_INT 0x42 PRED_SETGT_INT 0x43
        PRED_SETGE_INT 0x44 PRED_SETNE_INT 0x45 ADDC_UINT 0x52 SUBB_UINT 0x53 SET_MODE 0x57 SET_LDS_SIZE 0x5a;
    3 sources, Any or Lane: MULADD 0x14 MULADD_M2 0x15 MULADD_M4 0x16 MULADD_D2 0x17 MULADD_IEEE 0x18 CNDE 0x19
        CNDGT 0x1a CNDGE 0x1b CNDE_INT 0x1c CNDGT_INT 0x1d CNDGE_INT 0x1e;
    1 sources, Lane or Lane: FLT32_TO_FLT16 0xa2 FLT16_TO_FLT32 0xa3 UBYTE0_FLT 0xa4 UBYTE1_FLT 0xa5
        UBYTE2_FLT 0xa6 UBYTE3_FLT 0xa7 BCNT_INT 0xaa FFBH_UINT 0xab FFBL_INT 0xac FFBH_INT 0xad FLT_TO_UINT4 0xae
        FLT_TO_INT_RPI 0xb0 FLT_TO_INT_FLOOR 0xb1 MBCNT_32HI_INT 0xb3 OFFSET_TO_FLT 0xb4 BCNT_ACCUM_PREV_INT 0xb6
        MBCNT_32LO_ACCUM_PREV_INT 0xb7 MOVA_INT 0xcc MUL_PREV 0xd1 MUL_IEEE_PREV 0xd2 ADD_PREV 0xd3;
    2 sources, Lane or Lane: BFM_INT 0xa0 DOT_IEEE 0xaf MULHI_UINT24 0xb2 MUL_UINT24 0xb5 SAD_ACCUM_PREV_UINT 0xcf
        DOT 0xd0 MULADD_PREV 0xd4 MULADD_IEEE_PREV 0xd5;
    3 sources, Lane or Lane: BFE_UINT 0x04 BFE_INT 0x05 BFI_INT 0x06 FMA 0x07 LERP_UINT 0x0b BIT_ALIGN_INT 0x0c
        BYTE_ALIGN_INT 0x0d SAD_ACCUM_UINT 0x0e SAD_ACCUM_HI_UINT 0x0f MULADD_UINT24 0x10;
    1 sources, None or Lane: FLT_TO_INT_TRUNC 0x5d;
    2 sources, None or Lane: MUL_INT24 0x5b MULHI_INT24 0x5c;
    3 sources, None or Lane: MULADD_INT24 0x08;
    1 sources, T or Lane: FLT_TO_UINT 0x9a INT_TO_FLT 0x9b UINT_TO_FLT 0x9c;
    3 sources, T or Lane: MUL_LIT 0x1f;
    1 sources, T or Three: EXP_IEEE 0x81 LOG_CLAMPED 0x82 LOG_IEEE 0x83 RECIP_CLAMPED 0x84 RECIP_FF 0x85
        RECIP_IEEE 0x86 RECIPSQRT_CLAMPED 0x87 RECIPSQRT_FF 0x88 RECIPSQRT_IEEE 0x89 SQRT_IEEE 0x8a SIN 0x8d COS 0x8e;
    2 sources, T or Three: RECIP_64 0x95 RECIP_CLAMPED_64 0x96 RECIPSQRT_64 0x97 RECIPSQRT_CLAMPED_64 0x98
        SQRT_64 0x99;
    2 sources, T or Four: MULLO_INT 0x8f MULHI_INT 0x90 MULLO_UINT 0x91 MULHI_UINT 0x92;
    1 sources, T or None: RECIP_INT 0x93 RECIP_UINT 0x94;
    1 sources, Pair or Pair: FRACT_64 0xc6 FLT64_TO_FLT32 0xcd FLT32_TO_FLT64 0xce;
    2 sources, Pair or Pair: SETE_64 0xb8 SETNE_64 0xb9 SETGT_64 0xba SETGE_64 0xbb MIN_64 0xbc MAX_64 0xbd
        LDEXP_64 0xc5 PRED_SETGT_64 0xc7 PRED_SETE_64 0xc8 PRED_SETGE_64 0xc9 ADD_64 0xcb;
    3 sources, Pair or Pair: CNDNE_64 0x09;
    1 sources, Quad or Quad: MAX4 0xc1 FREXP_64 0xc4;
    2 sources, Quad or Quad: DOT4 0xbe DOT4_IEEE 0xbf CUBE 0xc0 MUL_64 0xca;
    3 sources, Quad or Quad: FMA_64 0x0a;
    1 sources, Lds or Lds: LDS_READ_RET 0x32 LDS_READ_REL_RET 0x33 LDS_BYTE_READ_RET 0x36 LDS_UBYTE_READ_RET 0x37
        LDS_SHORT_READ_RET 0x38 LDS_USHORT_READ_RET 0x39;
    2 sources, Lds or Lds: LDS_ADD 0x00 LDS_SUB 0x01 LDS_RSUB 0x02 LDS_INC 0x03 LDS_DEC 0x04 LDS_MIN_INT 0x05
        LDS_MAX_INT 0x06 LDS_MIN_UINT 0x07 LDS_MAX_UINT 0x08 LDS_AND 0x09 LDS_OR 0x0a LDS_XOR 0x0b LDS_WRITE 0x0d
        LDS_BYTE_WRITE 0x12 LDS_SHORT_WRITE 0x13 LDS_ADD_RET 0x20 LDS_SUB_RET 0x21 LDS_RSUB_RET 0x22 LDS_INC_RET 0x23
        LDS_DEC_RET 0x24 LDS_MIN_INT_RET 0x25 LDS_MAX_INT_RET 0x26 LDS_MIN_UINT_RET 0x27 LDS_MAX_UINT_RET 0x28
        LDS_AND_RET 0x29 LDS_OR_RET 0x2a LDS_XOR_RET 0x2b LDS_XCHG_RET 0x2d LDS_READ2_RET 0x34;
    3 sources, Lds or Lds: LDS_MSKOR 0x0c LDS_WRITE_REL 0x0e LDS_WRITE2 0x0f LDS_CMP_STORE 0x10 LDS_MSKOR_RET 0x2c
        LDS_XCHG_REL_RET 0x2e LDS_XCHG2_RET 0x2f LDS_CMP_XCHG_RET 0x30 LDS_READWRITE_RET 0x35;
}

/// The three layouts of an ALU instruction. Each numbers its opcodes for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Up to two sources, which can be taken as magnitudes, and a write that can be masked.
    Two,
    /// Three sources.
    Three,
    /// Addresses and data for LDS. What it reads goes to a queue.
    Lds,
}

impl Opcode {
    pub(super) fn find(layout: Layout, code: u32) -> Option<Opcode> {
        ROWS.iter().find(|(op, own, ..)| *own == code && op.layout() == layout).map(|row| row.0)
    }

    pub(super) fn code(self) -> u32 {
        ROWS[self as usize].1
    }

    /// Every one.
    pub fn all() -> impl Iterator<Item = Opcode> {
        ROWS.iter().map(|row| row.0)
    }

    /// How many sources it reads.
    pub fn sources(self) -> usize {
        ROWS[self as usize].2
    }

    /// Where it can stand.
    pub fn slots(self, family: Family) -> Slots {
        ROWS[self as usize].3[usize::from(family == Family::Vliw4)]
    }

    /// How its bits are laid out.
    pub fn layout(self) -> Layout {
        match ROWS[self as usize] {
            (.., [Slots::Lds, _]) => Layout::Lds,
            (_, _, 3, _) => Layout::Three,
            _ => Layout::Two,
        }
    }

    /// How many of the two LDS queues it adds a word to.
    pub fn queues(self) -> usize {
        use Opcode::*;
        match self {
            LDS_READ2_RET | LDS_READ_REL_RET | LDS_XCHG2_RET | LDS_XCHG_REL_RET => 2,
            _ => usize::from(self.layout() == Layout::Lds && self.code() >= 0x20),
        }
    }
}

impl WriteOp {
    /// Whether it leaves the old value to be fetched.
    pub fn returns(self) -> bool {
        self as u32 >= WriteOp::NOP_RTN as u32
    }

    /// Whether it only writes.
    pub fn is_store(self) -> bool {
        use WriteOp::*;
        matches!(self, STORE_TYPED | STORE_RAW | STORE_RAW_FDENORM | STORE_DWORD | STORE_SHORT | STORE_BYTE)
    }
}
