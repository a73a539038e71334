//! Which bits of each kind of instruction hold what. Encoding and decoding both walk these lists.

use std::ops::Range;

use amdil_core::ir::Origin;

use super::opcodes::{ClauseOp, FlowOp, Layout, Opcode, WriteOp};
use crate::Family;

pub(super) trait Field {
    fn bits(&self) -> u32;
    /// A number that means nothing leaves it as it was.
    fn set(&mut self, bits: u32);
}

pub(super) trait Format: Clone {
    fn fields(&mut self, visit: &mut impl FnMut(&mut dyn Field, Range<u32>));

    fn packed(&self) -> u128 {
        let mut word = 0;
        self.clone().fields(&mut |field, bits| {
            assert!(u64::from(field.bits()) < 1 << bits.len(), "{} does not fit in bits {bits:?}", field.bits());
            word |= u128::from(field.bits()) << bits.start;
        });
        word
    }

    /// `None` if `word` has a bit that no field explains.
    fn unpacked(mut self, word: u128) -> Option<Self> {
        self.fields(&mut |field, bits| field.set(cut(word, bits)));
        (self.packed() == word).then_some(self)
    }
}

pub(super) fn cut(word: u128, bits: Range<u32>) -> u32 {
    (word >> bits.start & ((1 << bits.len()) - 1)) as u32
}

impl Field for u32 {
    fn bits(&self) -> u32 {
        *self
    }

    fn set(&mut self, bits: u32) {
        *self = bits;
    }
}

impl Field for bool {
    fn bits(&self) -> u32 {
        (*self).into()
    }

    fn set(&mut self, bits: u32) {
        *self = bits != 0;
    }
}

/// Visits each `field => bits`.
macro_rules! visit {
    ($visit:ident: $($field:expr => $bits:expr),* $(,)?) => {{ $($visit(&mut $field, $bits);)* }};
}

macro_rules! formats {
    ($($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $ty:ty = $bits:expr,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        #[allow(missing_docs, reason = "the plain fields are named as in AMD's manuals")]
        pub struct $name {
            $($(#[$note])* pub $field: $ty,)*
            /// The statement that it came from, if amdil wrote it.
            pub origin: Origin,
        }

        impl Format for $name {
            fn fields(&mut self, visit: &mut impl FnMut(&mut dyn Field, Range<u32>)) {
                visit!(visit: $(self.$field => $bits),*)
            }
        }
    )*};
}

/// Where every control-flow word but an ALU clause's has these.
pub(super) const FLOW_OPCODE: Range<u32> = 54..62;
pub(super) const ENDS_PROGRAM: Range<u32> = 53..54;

formats! {
    /// A branch, a loop, a wait, or the start of a fetch clause.
    Flow {
        /// A control-flow word, or a clause's place in 64-bit units.
        address: u32 = 0..24,
        jump_table: u32 = 24..27,
        pops: u32 = 32..35,
        constant: u32 = 35..40,
        condition: u32 = 40..42,
        /// One less than the fetches of its clause.
        count: u32 = 42..48,
        valid_pixel_mode: bool = 52..53,
        ends_program: bool = ENDS_PROGRAM,
        op: FlowOp = FLOW_OPCODE,
        whole_quad_mode: bool = 62..63,
        barrier: bool = 63..64,
    }
    /// The start of an ALU clause, with two windows on the constant buffers.
    Clause {
        address: u32 = 0..22,
        buffer_0: u32 = 22..26,
        buffer_1: u32 = 26..30,
        /// How many lines of 16 rows the window shows.
        lines_0: u32 = 30..32,
        lines_1: u32 = 32..34,
        first_line_0: u32 = 34..42,
        first_line_1: u32 = 42..50,
        /// One less than its length in 64-bit units.
        count: u32 = 50..57,
        alternate_constants: bool = 57..58,
        op: ClauseOp = 58..62,
        whole_quad_mode: bool = 62..63,
        barrier: bool = 63..64,
    }
    /// A store or an atomic on a UAV.
    Write {
        uav: u32 = 0..4,
        op: WriteOp = 4..10,
        index_mode: u32 = 11..13,
        is_indexed: bool = 13..14,
        /// Whether `WAIT_ACK` waits for it.
        is_acknowledged: bool = 14..15,
        /// The register of its values.
        data: u32 = 15..22,
        is_relative: bool = 22..23,
        /// The register whose x is the index of a word.
        index: u32 = 23..30,
        element_size: u32 = 30..32,
        array_size: u32 = 32..44,
        mask: u32 = 44..48,
        burst: u32 = 48..52,
        valid_pixel_mode: bool = 52..53,
        ends_program: bool = ENDS_PROGRAM,
        path: FlowOp = FLOW_OPCODE,
        mark: bool = 62..63,
        barrier: bool = 63..64,
    }
    /// A read of memory. The fields have these meanings only if `op` is 0, which reads a buffer.
    Fetch {
        op: u32 = 0..5,
        kind: u32 = 5..7,
        whole_quad: bool = 7..8,
        resource: u32 = 8..16,
        /// The register of the index.
        index: u32 = 16..23,
        index_is_relative: bool = 23..24,
        index_lane: u32 = 24..26,
        /// One less than the bytes to bring into the cache. Cayman has other flags here.
        mega_count: u32 = 26..32,
        dest: u32 = 32..39,
        dest_is_relative: bool = 39..40,
        reserved: bool = 40..41,
        /// For each lane of `dest`, three bits: a word of those read, or [`Fetch::MASKED`].
        picks: u32 = 41..53,
        uses_resource_format: bool = 53..54,
        format: u32 = 54..60,
        number_format: u32 = 60..62,
        is_signed: bool = 62..63,
        srf_mode: bool = 63..64,
        /// Bytes to add to the address.
        offset: u32 = 64..80,
        endian_swap: u32 = 80..82,
        has_no_stride: bool = 82..83,
        is_mega: bool = 83..84,
        modes: u32 = 84..96,
        padding: u32 = 96..128,
    }
}

/// What a clause shows of a constant buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// Which buffer.
    pub buffer: u32,
    /// Which of its rows.
    pub rows: Range<u32>,
}

impl Clause {
    /// Rows in a line of the constant cache.
    pub const LINE: u32 = 16;

    /// Its two windows.
    pub fn windows(&self) -> [Window; 2] {
        [(self.buffer_0, self.first_line_0, self.lines_0), (self.buffer_1, self.first_line_1, self.lines_1)].map(
            |(buffer, first, lines)| Window {
                buffer,
                rows: first * Clause::LINE..(first + lines.min(2)) * Clause::LINE,
            },
        )
    }
}

impl Write {
    /// The lane of `data` that a compare-and-swap compares with.
    pub fn expected_lane(family: Family) -> u32 {
        if family == Family::Vliw4 { 2 } else { 3 }
    }

    /// The lanes of `data` that it reads. y says where the old value is to go, and w is the mask of `MSKOR`.
    pub fn data_lanes(&self, family: Family) -> impl Iterator<Item = u32> + use<> {
        let second = match self.op {
            WriteOp::CMPXCHG_INT | WriteOp::CMPXCHG_INT_RTN => 1 << Write::expected_lane(family),
            WriteOp::MSKOR | WriteOp::MSKOR_RTN => 1 << 3,
            _ => 0,
        };
        let mask = if self.op.is_store() { self.mask } else { 1 | u32::from(self.op.returns()) << 1 | second };
        (0..4).filter(move |lane| mask >> lane & 1 == 1)
    }
}

impl Fetch {
    /// The pick that leaves a lane as it is.
    pub const MASKED: u32 = 7;
    /// The `kind` that adds nothing to the index.
    pub const PLAIN_INDEX: u32 = 2;
    /// The `format` of one to four words.
    pub const FORMATS: [u32; 4] = [13, 29, 47, 34];

    /// What `lane` of `dest` gets.
    pub fn pick(&self, lane: u32) -> u32 {
        self.picks >> (3 * lane) & 7
    }

    /// Sets what `lane` of `dest` gets.
    pub fn set_pick(&mut self, lane: u32, pick: u32) {
        self.picks = self.picks & !(7 << (3 * lane)) | pick << (3 * lane);
    }

    /// Whether `earlier` brings its index. Then they cannot share a clause.
    pub fn depends_on(&self, earlier: &Fetch) -> bool {
        earlier.dest == self.index && earlier.pick(self.index_lane) != Fetch::MASKED
    }

    /// The lanes of `dest` that it writes.
    pub fn written(self) -> impl Iterator<Item = u32> {
        (0..4).filter(move |&lane| self.pick(lane) != Fetch::MASKED)
    }
}

/// Where an ALU source comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A register.
    Register(u32),
    /// Which window of the clause, and which row of that.
    Constant(u32, u32),
    /// Anything else, by its number.
    Special(u32),
}

impl Place {
    /// The heads of the two LDS queues. Reading one takes its word away.
    pub const QUEUES: [Place; 2] = [Place::Special(221), Place::Special(222)];
    /// The wavefront's number on its shader engine.
    pub const WAVE_ID: Place = Place::Special(231);
    /// The number of that engine.
    pub const ENGINE_ID: Place = Place::Special(233);
    /// The values that need no literal.
    pub const INLINE: [(Place, u32); 5] = [
        (Place::Special(248), 0),
        (Place::Special(249), 1f32.to_bits()),
        (Place::Special(250), 1),
        (Place::Special(251), u32::MAX),
        (Place::Special(252), 0.5f32.to_bits()),
    ];
    /// One of the bundle's literals.
    pub const LITERAL: Place = Place::Special(253);
    /// The result of x, y, z or w in the bundle before.
    pub const PV: Place = Place::Special(254);
    /// The result of t in the bundle before.
    pub const PS: Place = Place::Special(255);

    /// Its value, if it is one of [`Place::INLINE`].
    pub fn inline(self) -> Option<u32> {
        Place::INLINE.iter().find(|(place, _)| *place == self).map(|&(_, value)| value)
    }

    /// Which of [`Place::QUEUES`] it is.
    pub fn queue(self) -> Option<usize> {
        Place::QUEUES.iter().position(|&queue| queue == self)
    }
}

impl Default for Place {
    fn default() -> Place {
        Place::Register(0)
    }
}

impl Field for Place {
    fn bits(&self) -> u32 {
        match *self {
            Place::Register(number) | Place::Special(number) => number,
            Place::Constant(window, row) => 128 + 32 * window + row,
        }
    }

    fn set(&mut self, bits: u32) {
        *self = match bits {
            0..128 => Place::Register(bits),
            128..192 => Place::Constant((bits - 128) / 32, bits % 32),
            _ => Place::Special(bits),
        }
    }
}

/// What an ALU instruction reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Source {
    pub place: Place,
    pub lane: u32,
    pub is_relative: bool,
    pub is_negated: bool,
    pub is_absolute: bool,
}

/// One slot of a bundle.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "the plain fields are named as in AMD's manuals")]
pub struct Alu {
    pub op: Opcode,
    /// Only the first [`Opcode::sources`] count.
    pub sources: [Source; 3],
    pub dest: u32,
    pub lane: u32,
    pub dest_is_relative: bool,
    /// Whether `dest` is written. The result reaches PV or PS either way.
    pub writes: bool,
    /// The bank swizzle, which says in which cycle each source is read.
    pub swizzle: u32,
    pub updates_mask: bool,
    pub updates_predicate: bool,
    pub predicate: u32,
    pub index_mode: u32,
    pub output_modifier: u32,
    pub clamps: bool,
    pub lds_offset: [bool; 6],
    /// Whether it ends its bundle. Encoding sets this.
    pub is_last: bool,
    /// The statement that it came from, if amdil wrote it.
    pub origin: Origin,
}

impl Alu {
    const TWO_OPCODE: Range<u32> = 39..50;
    const THREE_OPCODE: Range<u32> = 45..50;
    const LDS_OPCODE: Range<u32> = 53..59;
    /// The opcode of three sources that stands for all those of LDS.
    const LDS: u32 = 0x11;

    pub(super) fn decode(word: u128) -> Option<Alu> {
        let op = match cut(word, Alu::THREE_OPCODE) {
            0..4 => Opcode::find(Layout::Two, cut(word, Alu::TWO_OPCODE)),
            Alu::LDS => Opcode::find(Layout::Lds, cut(word, Alu::LDS_OPCODE)),
            code => Opcode::find(Layout::Three, code),
        }?;
        Alu { op, writes: op.layout() == Layout::Three, ..Alu::default() }.unpacked(word)
    }

    /// The sources that it reads.
    pub fn used(&self) -> &[Source] {
        &self.sources[..self.op.sources()]
    }
}

impl Format for Alu {
    fn fields(&mut self, visit: &mut impl FnMut(&mut dyn Field, Range<u32>)) {
        let (layout, [a, b, c], offset) = (self.op.layout(), &mut self.sources, &mut self.lds_offset);
        visit!(visit: a.place => 0..9, a.is_relative => 9..10, a.lane => 10..12, b.place => 13..22,
            b.is_relative => 22..23, b.lane => 23..25, self.index_mode => 26..29, self.predicate => 29..31,
            self.is_last => 31..32, self.swizzle => 50..53, self.lane => 61..63);
        if layout != Layout::Lds {
            visit!(visit: a.is_negated => 12..13, b.is_negated => 25..26, self.dest => 53..60,
                self.dest_is_relative => 60..61, self.clamps => 63..64);
        }
        if layout != Layout::Two {
            visit!(visit: c.place => 32..41, c.is_relative => 41..42, c.lane => 42..44);
        }
        match layout {
            Layout::Two => visit!(visit: a.is_absolute => 32..33, b.is_absolute => 33..34, self.updates_mask => 34..35,
                self.updates_predicate => 35..36, self.writes => 36..37, self.output_modifier => 37..39,
                self.op.code() => Alu::TWO_OPCODE),
            Layout::Three => visit!(visit: c.is_negated => 44..45, self.op.code() => Alu::THREE_OPCODE),
            Layout::Lds => visit!(visit: { Alu::LDS } => Alu::THREE_OPCODE, self.op.code() => Alu::LDS_OPCODE,
                offset[0] => 59..60, offset[1] => 44..45, offset[2] => 60..61, offset[3] => 63..64,
                offset[4] => 12..13, offset[5] => 25..26),
        }
    }
}
