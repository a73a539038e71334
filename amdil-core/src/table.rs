//! The instruction table: each instruction's spelling, operands, types and meaning, declared once.
//!
//! The parser, the checker, the hints, the reference and the conformance suite all read it. The simulator and
//! the targets match on [`Op`] and [`AtomicOp`] without a wildcard, so a new row does not compile until each
//! of them answers for it.

use crate::types::Scalar::{self, *};

const ANY: &[Scalar] = &[U32, I32, U64, I64, F32, F64, Bool, F16, Bf16, F8e4m3, F8e5m2];
const COMPARABLE: &[Scalar] = &[U32, I32, U64, I64, F32, F64, Bool, F16, Bf16];
const NUMBERS: &[Scalar] = &[U32, I32, U64, I64, F32, F64];
const SUMMABLE: &[Scalar] = &[U32, I32, U64, I64, F32, F64, F16, Bf16];
const CASTABLE: &[Scalar] = &[U32, I32, U64, I64, F32, F64, F16, Bf16, F8e4m3, F8e5m2];
const UNSIGNED: &[Scalar] = &[U32, U64];
const WORDS: &[Scalar] = &[U32, I32];
const WORD: &[Scalar] = &[U32];
const BITS: &[Scalar] = &[U32, I32, U64, I64, Bool];
const INTEGERS: &[Scalar] = &[U32, I32, U64, I64];
const FLOATS: &[Scalar] = &[F32, F64];

/// One row of the table.
#[derive(Debug)]
pub struct Instruction {
    /// The spelling, in upper case and without `VEC`. A modifier that makes another instruction of it follows a dot.
    pub mnemonic: &'static str,
    /// What kind of work it does.
    pub kind: Kind,
    /// The operands in order, by the names that `meaning` uses.
    pub operands: &'static [&'static str],
    /// The types that it works on.
    pub types: &'static [Scalar],
    /// What it does, edge cases included.
    pub meaning: &'static str,
}

/// What kind of work an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Computes registers from registers.
    Compute(Op),
    /// Adds with a carry in and a carry out.
    Carry(CarryOp),
    /// Reads a slot.
    Load,
    /// Writes a slot.
    Store,
    /// Asks the cache for an element.
    Prefetch,
    /// Reads and writes one element of a slot in one step.
    Atomic(AtomicOp),
    /// Waits for the group.
    Barrier,
    /// Copies the first work-item's value to the group.
    Uniform,
    /// Passes values within a wave.
    Wave(WaveOp),
    /// Waits for the wave.
    WaveBarrier,
    /// Orders accesses as other groups see them.
    Fence,
    /// Waits for all groups.
    GridBarrier,
    /// Starts a copy from a buffer to LDS.
    Copy,
    /// Ends a batch of copies.
    Commit,
    /// Waits for batches of copies.
    Wait,
    /// Reads a fragment.
    MatrixLoad,
    /// Writes a fragment.
    MatrixStore,
    /// Multiplies fragments.
    Mma,
    /// Multiplies blocks of LDS.
    GroupMma,
    /// Makes an A of two Cs.
    MatrixConvert,
    /// Starts a team's product.
    TeamMma,
    /// Waits for a team's products.
    TeamWait,
    /// Waits for the team.
    TeamBarrier,
    /// Comes to a gate.
    Arrive,
    /// Waits at a gate.
    Await,
    /// Starts a copy from a view to a tile.
    TileLoad,
    /// Starts a copy from a tile to a view.
    TileStore,
    /// Waits for those.
    TileWait,
}

/// How the operands of an [`Op`] relate to the type `T` that it works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Sources and destination are `T`.
    Plain,
    /// Sources are `T` and the destination is `bool`.
    Compare,
    /// As `Plain`, but the last source is any integer.
    Shift,
    /// As `Plain`, but the first source is `bool`.
    Select,
    /// The source is `T` and a modifier names the destination's type.
    Retype,
    /// Sources are vectors of `T` and the destination is one lane of it.
    Reduce,
    /// The first two sources are each a `u32` or an `i32`. The last and the destination are `T`.
    Packed,
}

macro_rules! instructions {
    (
        compute { $($op:ident $op_name:literal $form:ident $op_types:ident ($($op_arg:ident),*) $op_doc:literal;)* }
        carry { $($carry:ident $carry_name:literal ($($carry_arg:ident),*) $carry_doc:literal;)* }
        atomic { $($atomic:ident $atomic_name:literal $atomic_types:ident ($($atomic_arg:ident),*) $atomic_doc:literal;)* }
        wave { $($wave:ident $wave_name:literal $wave_types:ident ($($wave_arg:ident),*) $wave_doc:literal;)* }
        other { $($kind:ident $name:literal $types:tt ($($arg:ident),*) $doc:literal;)* }
    ) => {
        /// An instruction that computes registers from registers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op { $(#[doc = $op_doc] $op,)* }

        impl Op {
            /// How its operands are typed.
            pub const fn form(self) -> Form {
                match self { $(Op::$op => Form::$form,)* }
            }
        }

        /// An instruction with carries.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum CarryOp { $(#[doc = $carry_doc] $carry,)* }

        /// What an atomic instruction does to its element.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum AtomicOp { $(#[doc = $atomic_doc] $atomic,)* }

        /// What a wave instruction does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum WaveOp { $(#[doc = $wave_doc] $wave,)* }

        /// Every instruction. The rows of [`Op`] come first, in its order.
        pub static INSTRUCTIONS: &[Instruction] = &[
            $(instructions!(@row $op_name, Kind::Compute(Op::$op), (d $(, $op_arg)*), $op_types, $op_doc),)*
            $(instructions!(@row $carry_name, Kind::Carry(CarryOp::$carry), (d, out, $($carry_arg,)* in), UNSIGNED, $carry_doc),)*
            $(instructions!(@row $name, Kind::$kind, ($($arg),*), $types, $doc),)*
            $(instructions!(
                @row $atomic_name, Kind::Atomic(AtomicOp::$atomic), (old, index $(, $atomic_arg)*), $atomic_types, $atomic_doc
            ),)*
            $(instructions!(@row $wave_name, Kind::Wave(WaveOp::$wave), (d $(, $wave_arg)*), $wave_types, $wave_doc),)*
        ];
    };
    (@row $mnemonic:expr, $kind:expr, ($($operand:ident),*), $types:expr, $meaning:expr) => {
        Instruction {
            mnemonic: $mnemonic,
            kind: $kind,
            operands: &[$(stringify!($operand)),*],
            types: $types,
            meaning: $meaning,
        }
    };
}

const BOOLS: &[Scalar] = &[Bool];
const IN_FRAGMENTS: &[Scalar] = &[F32, F64, F16, Bf16, F8e4m3, F8e5m2, I8, U8, I32];
const FACTORS: &[Scalar] = &[F32, F64, F16, Bf16, F8e4m3, F8e5m2, I8, U8];
const TEAM_FACTORS: &[Scalar] = &[F32, F16, Bf16, F8e4m3, F8e5m2, I8, U8];
const IN_TILES: &[Scalar] = &[U32, I32, U64, I64, F32, F64, F16, Bf16, F8e4m3, F8e5m2, U8, I8, U16, I16];
const HALVES: &[Scalar] = &[F16, Bf16];
const NONE: &[Scalar] = &[];

instructions! {
    compute {
        Mov     "MOV"     Plain   ANY        (a)          "Copies `a`.";
        Cvt     "CVT"     Retype  ANY        (a)          "Rust's `as`: floats round to nearest even, and saturate into integers with NaN as 0. An 8-bit float saturates at its greatest finite value. `bool` converts to integers only, and nothing converts to it.";
        Bitcast "BITCAST" Retype  CASTABLE   (a)          "The same bits as another type of the same size. A smaller float also goes to and from the low bits of a `u32`. Without `VEC` it regroups any lanes of the same total size, low lane first.";
        Select  "SELECT"  Select  ANY        (cond, a, b) "`a` where `cond` is true, else `b`.";
        Add     "ADD"     Plain   SUMMABLE   (a, b)       "`a + b`.";
        Sub     "SUB"     Plain   SUMMABLE   (a, b)       "`a - b`.";
        Mul     "MUL"     Plain   SUMMABLE   (a, b)       "`a * b`. Never fused with an `ADD`.";
        Div     "DIV"     Plain   NUMBERS    (a, b)       "`a / b`. Floats round correctly. Integers truncate; `a / 0` is all ones and `MIN / -1` is `MIN`.";
        Rem     "REM"     Plain   NUMBERS    (a, b)       "Rust's `a % b`, exact for floats. For integers `a % 0` is `a` and `MIN % -1` is 0.";
        Min     "MIN"     Plain   SUMMABLE   (a, b)       "The lesser. A NaN operand is ignored; either zero may stand for the other.";
        Max     "MAX"     Plain   SUMMABLE   (a, b)       "The greater. A NaN operand is ignored; either zero may stand for the other.";
        Neg     "NEG"     Plain   SUMMABLE   (a)          "`-a`.";
        Abs     "ABS"     Plain   SUMMABLE   (a)          "The magnitude. That of a signed `MIN` is `MIN`.";
        MulHi   "MULHI"   Plain   INTEGERS   (a, b)       "The upper half of the full product, signed as the type is.";
        Mad     "MAD"     Plain   NUMBERS    (a, b, c)    "`a * b + c`, rounded once or twice as the device likes.";
        Fma     "FMA"     Plain   SUMMABLE   (a, b, c)    "`a * b + c`, rounded once.";
        Dot     "DOT"     Reduce  NUMBERS    (a, b)       "The products of the lanes, each rounded, summed in lane order.";
        And     "AND"     Plain   BITS       (a, b)       "Bitwise and.";
        Or      "OR"      Plain   BITS       (a, b)       "Bitwise or.";
        Xor     "XOR"     Plain   BITS       (a, b)       "Bitwise exclusive or.";
        Not     "NOT"     Plain   BITS       (a)          "Bitwise not.";
        Shl     "SHL"     Shift   INTEGERS   (a, count)   "Shifts left by `count` modulo the width.";
        Shr     "SHR"     Shift   INTEGERS   (a, count)   "Shifts right by `count` modulo the width. A signed type keeps its sign.";
        Rotl    "ROTL"    Shift   INTEGERS   (a, count)   "Rotates left by `count` modulo the width.";
        Rotr    "ROTR"    Shift   INTEGERS   (a, count)   "Rotates right by `count` modulo the width.";
        Popcnt  "POPCNT"  Plain   INTEGERS   (a)          "The number of one bits, in the type of `a`.";
        Clz     "CLZ"     Plain   INTEGERS   (a)          "The number of leading zero bits, in the type of `a`; the width for 0.";
        Ctz     "CTZ"     Plain   INTEGERS   (a)          "The number of trailing zero bits, in the type of `a`; the width for 0.";
        Brev    "BREV"    Plain   INTEGERS   (a)          "The bits in reverse order.";
        Bswap   "BSWAP"   Plain   INTEGERS   (a)          "The bytes in reverse order.";
        Permute "PERMUTE" Plain   WORD       (a, b, selector) "Each of the four low nibbles of `selector`, modulo 8, picks a byte of `d`: 0 to 3 from `a`, 4 to 7 from `b`.";
        Dot4    "DOT4"    Packed  WORDS      (a, b, c)    "`c` plus the products of the four bytes of `a` with those of `b`. The bytes of an `i32` are signed, and those of a `u32` are not. `a` and `b` may each be either.";
        Eq      "EQ"      Compare COMPARABLE (a, b)       "`a == b`; false with a NaN.";
        Ne      "NE"      Compare COMPARABLE (a, b)       "`a != b`; true with a NaN.";
        Lt      "LT"      Compare SUMMABLE   (a, b)       "`a < b`; false with a NaN.";
        Le      "LE"      Compare SUMMABLE   (a, b)       "`a <= b`; false with a NaN.";
        Gt      "GT"      Compare SUMMABLE   (a, b)       "`a > b`; false with a NaN.";
        Ge      "GE"      Compare SUMMABLE   (a, b)       "`a >= b`; false with a NaN.";
        Sqrt    "SQRT"    Plain   FLOATS     (a)          "The square root, correctly rounded.";
        Rcp     "RCP"     Plain   FLOATS     (a)          "`1 / a`, within 3 ulp.";
        Rsqrt   "RSQRT"   Plain   FLOATS     (a)          "`1 / sqrt(a)`, within 3 ulp.";
        Floor   "FLOOR"   Plain   FLOATS     (a)          "Rounds down to a whole number.";
        Ceil    "CEIL"    Plain   FLOATS     (a)          "Rounds up to a whole number.";
        Trunc   "TRUNC"   Plain   FLOATS     (a)          "Rounds towards zero to a whole number.";
        Round   "ROUND"   Plain   FLOATS     (a)          "Rounds to the nearest whole number, ties to even.";
        Exp2    "EXP2"    Plain   FLOATS     (a)          "2 to the power `a`, within 4 ulp.";
        Log2    "LOG2"    Plain   FLOATS     (a)          "The base-2 logarithm, within 4 ulp or 4 ε, whichever is more.";
        Exp     "EXP"     Plain   FLOATS     (a)          "e to the power `a`, within 4 + 2·abs(`a`) ulp.";
        Log     "LOG"     Plain   FLOATS     (a)          "The natural logarithm, within 4 ulp or 4 ε, whichever is more.";
        Sin     "SIN"     Plain   FLOATS     (a)          "The sine of `a` radians, within 8 ε · max(1, abs(`a`)).";
        Cos     "COS"     Plain   FLOATS     (a)          "The cosine of `a` radians, within 8 ε · max(1, abs(`a`)).";
        Tanh    "TANH"    Plain   FLOATS     (a)          "The hyperbolic tangent, within 8 ulp.";
        FastDiv   "DIV.fast"   Plain FLOATS  (a, b)       "`a` times `RCP.fast` of `b`: within 4 ulp, but 0 if abs(`b`) is above 2¹²⁶.";
        FastSqrt  "SQRT.fast"  Plain FLOATS  (a)          "The square root, within 3 ulp.";
        FastRcp   "RCP.fast"   Plain FLOATS  (a)          "`1 / a`, within 3 ulp.";
        FastRsqrt "RSQRT.fast" Plain FLOATS  (a)          "`1 / sqrt(a)`, within 3 ulp.";
        FastExp2  "EXP2.fast"  Plain FLOATS  (a)          "2 to the power `a`, within 4 ulp.";
        FastLog2  "LOG2.fast"  Plain FLOATS  (a)          "The base-2 logarithm, within 4 ulp or 4 ε, whichever is more.";
        FastTanh  "TANH.fast"  Plain FLOATS  (a)          "The hyperbolic tangent, within 2⁻¹⁰ of its size. A subnormal may be kept.";
    }
    carry {
        Add     "ADDC"    (a, b)    "`a + b + in`. `out` is the carry. Both are `bool` lanes; `out` may be `_`, and `in` a constant.";
        Sub     "SUBC"    (a, b)    "`a - b - in`. `out` is the borrow.";
        MadLow  "MADC"    (a, b, c) "The low half of `a * b`, plus `c + in`. `out` is the carry of that sum.";
        MadHigh "MADC.hi" (a, b, c) "The same with the high half.";
    }
    atomic {
        Add  "ATOMIC_ADD"  NUMBERS  (s)             "Adds `s` to the element. `old` gets what it held; `_` drops that. An `f32` subnormal may become zero.";
        Min  "ATOMIC_MIN"  INTEGERS (s)             "Keeps the lesser of the element and `s`.";
        Max  "ATOMIC_MAX"  INTEGERS (s)             "Keeps the greater of the element and `s`.";
        And  "ATOMIC_AND"  INTEGERS (s)             "Ands `s` into the element.";
        Or   "ATOMIC_OR"   INTEGERS (s)             "Ors `s` into the element.";
        Xor  "ATOMIC_XOR"  INTEGERS (s)             "Exclusive-ors `s` into the element.";
        Xchg "ATOMIC_XCHG" INTEGERS (s)             "Replaces the element with `s`.";
        Cas  "ATOMIC_CAS"  INTEGERS (expected, new) "Replaces the element with `new` if it equals `expected`.";
    }
    wave {
        Shuffle "WAVE_SHUFFLE" ANY     (s, lane) "The `s` of the work-item in the wave whose `LANE` is `lane` modulo 32.";
        Add     "WAVE_ADD"     NUMBERS (s)       "The sum over the wave. Each work-item adds the value of the one 16 away, then 8, 4, 2 and 1.";
        Min     "WAVE_MIN"     NUMBERS (s)       "The least in the wave, as `MIN` finds it.";
        Max     "WAVE_MAX"     NUMBERS (s)       "The greatest in the wave, as `MAX` finds it.";
        Scan    "WAVE_SCAN"    NUMBERS (s)       "The sum up to and including this work-item. Each adds the value of the one 1 before, then 2, 4, 8 and 16.";
        Match   "WAVE_MATCH"   INTEGERS (s)      "A `u32` with bit `LANE` set for each work-item of the wave whose `s` equals this one's.";
        Ballot  "WAVE_BALLOT"  BOOLS   (cond)    "A `u32` whose bit `LANE` is that work-item's `cond`.";
        Any     "WAVE_ANY"     BOOLS   (cond)    "Whether `cond` is true anywhere in the wave.";
        All     "WAVE_ALL"     BOOLS   (cond)    "Whether `cond` is true throughout the wave.";
    }
    other {
        Load    "LOAD"    ANY  (d, index) "Reads as many consecutive elements as fill `d`.";
        Store   "STORE"   ANY  (index, s) "Writes `s` to as many consecutive elements as it fills. One lane fills a whole vector element.";
        Prefetch "PREFETCH" ANY (index)   "Asks the cache for an element of a buffer. It changes nothing, and an index out of range is no fault.";
        Barrier "BARRIER" NONE ()         "Waits for the whole group, and orders its accesses to LDS and buffers.";
        Uniform "UNIFORM" ANY  (d, s)     "Gives the whole group the `s` of its first work-item.";
        WaveBarrier "WAVE_BARRIER" NONE      ()                           "Waits for the whole wave, and orders its accesses to LDS and buffers.";
        Fence       "FENCE"        NONE      ()                           "Orders this work-item's accesses, as every group sees them.";
        GridBarrier "GRID_BARRIER" NONE      ()                           "Waits for every group that has not ended, and orders all their accesses.";
        Copy        "ASYNC_COPY"   CASTABLE  (index, source, from, count) "Starts to copy `count` elements, of 4, 8 or 16 bytes in all, from the buffer `source` to LDS. Both ends must be aligned.";
        Commit      "ASYNC_COMMIT" NONE      ()                           "Makes a batch of the copies that this work-item has started since the last.";
        Wait        "ASYNC_WAIT"   NONE      (count)                      "Waits for all but this work-item's latest `count` batches.";
        MatrixLoad    "MATRIX_LOAD"  IN_FRAGMENTS (d, index, stride)          "Reads a fragment whose rows start `stride` apart, or with `.transposed` its columns. On tiles it takes a row and a column.";
        MatrixStore   "MATRIX_STORE" IN_FRAGMENTS (index, stride, s)          "Writes a fragment in the same way.";
        MatrixConvert "MATRIX_CVT"   HALVES       (d, left, right)            "Rounds two `FragC<f32>` that lie side by side to one `FragA`.";
        Mma           "MMA"          FACTORS      (d, a, b, c)                "`a * b + c` on a wave's fragments. The order and rounding of the sums are left open. Factors of `f32` need `.tf32`, and lose their low 13 bits.";
        GroupMma      "GROUP_MMA"    HALVES       (d, a, first_a, b, first_b) "Adds a product of 64 x 64 blocks of LDS to each team's fragments `d`, rounded as `MMA` is. `MEANWHILE { .. }` may follow.";
        TeamMma       "TEAM_MMA"     TEAM_FACTORS (d, a, b)                   "Starts to add `a * b` to the team's fragments `d`, rounded as `MMA` is. `b` is a tile, and `a` a tile or fragments. `.overwrite` starts from 0.";
        TeamWait      "TEAM_WAIT"    NONE         (count)                     "Waits for all but the team's latest `count` products.";
        TeamBarrier   "TEAM_BARRIER" NONE         ()                          "Waits for the whole team, and orders its accesses to LDS and buffers.";
        Arrive        "ARRIVE"       NONE         (gate)                      "Counts the wave as one arrival at the gate, after all that it has done.";
        Await         "AWAIT"        NONE         (gate, count)               "Waits until the gate has opened `count` times.";
        TileLoad      "TILE_LOAD"    IN_TILES     (tile, view, at, gate)      "Starts to fill the tile from the view, at the coordinates `at`. It counts as one arrival at the gate once all its bytes are there.";
        TileStore     "TILE_STORE"   IN_TILES     (view, at, tile)            "Starts to write the tile to the view.";
        TileWait      "TILE_WAIT"    NONE         (count)                     "Waits until all but the wave's latest `count` `TILE_STORE`s have read their tiles.";
    }
}

impl Op {
    /// This instruction's row.
    pub fn row(self) -> &'static Instruction {
        &INSTRUCTIONS[self as usize]
    }

    /// Whether it only moves, picks or converts values, and so needs no arithmetic on their type.
    pub fn only_moves(self) -> bool {
        matches!(self, Op::Mov | Op::Select | Op::Cvt | Op::Bitcast)
    }

    /// The instruction that a `.fast` one approximates, which is also what it does on `f64`.
    pub fn precise(self) -> Option<Op> {
        Some(match self {
            Op::FastDiv => Op::Div,
            Op::FastSqrt => Op::Sqrt,
            Op::FastRcp => Op::Rcp,
            Op::FastRsqrt => Op::Rsqrt,
            Op::FastExp2 => Op::Exp2,
            Op::FastLog2 => Op::Log2,
            Op::FastTanh => Op::Tanh,
            _ => return None,
        })
    }
}

impl Instruction {
    /// The row that `word` spells in any letter case, and whether it is the `VEC` form.
    pub fn named(word: &str) -> Option<(&'static Instruction, bool)> {
        static ROWS: std::sync::LazyLock<std::collections::HashMap<&str, &Instruction>> =
            std::sync::LazyLock::new(|| INSTRUCTIONS.iter().map(|row| (row.mnemonic, row)).collect());
        let word = word.to_ascii_uppercase();
        match word.strip_prefix("VEC") {
            Some(rest) => ROWS.get(rest).filter(|row| row.is_lanewise()).map(|&row| (row, true)),
            None => ROWS.get(word.as_str()).map(|&row| (row, false)),
        }
    }

    /// The row that this one becomes with `modifier`, as `DIV` does with `.fast`.
    pub fn modified(&self, modifier: &str) -> Option<&'static Instruction> {
        let is_it = |(base, own): (&str, &str)| base == self.mnemonic && own.eq_ignore_ascii_case(modifier);
        INSTRUCTIONS.iter().find(|row| row.mnemonic.split_once('.').is_some_and(is_it))
    }

    /// Whether it works on each lane alone, and so has a `VEC` form.
    pub fn is_lanewise(&self) -> bool {
        matches!(self.kind, Kind::Compute(op) if op.form() != Form::Reduce)
    }

    /// Whether it is written with a `(slot)`.
    pub fn takes_slot(&self) -> bool {
        matches!(
            self.kind,
            Kind::Load
                | Kind::Store
                | Kind::Prefetch
                | Kind::Atomic(_)
                | Kind::Copy
                | Kind::MatrixLoad
                | Kind::MatrixStore
        )
    }

    /// Whether it is written with a `.type`.
    pub fn takes_type(&self) -> bool {
        matches!(self.kind, Kind::Compute(op) if op.form() == Form::Retype)
    }

    /// How it is written, such as `LOAD(m) d, index`, or how its `VEC` form is.
    pub fn usage(&self, is_vector: bool) -> String {
        let prefix = if is_vector { "VEC" } else { "" };
        let suffix = if self.takes_slot() {
            "(m)"
        } else if self.takes_type() {
            ".type"
        } else {
            ""
        };
        format!("{prefix}{}{suffix} {}", self.mnemonic, self.operands.join(", ")).trim_end().to_owned()
    }
}

/// Whether `op`, which is `CVT` or `BITCAST`, turns a lane of type `from` into one of type `to`.
pub fn can_retype(op: Op, from: Scalar, to: Scalar) -> bool {
    if op == Op::Cvt {
        return from == to || (to != Bool && (from != Bool || to.is_integer()));
    }
    let is_in_word = |small: Scalar, word| small.is_small_float() && word == U32;
    from != Bool && to != Bool && (from.bytes() == to.bytes() || is_in_word(from, to) || is_in_word(to, from))
}
