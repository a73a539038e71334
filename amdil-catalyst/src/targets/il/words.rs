//! Lanes as the 32-bit words of IL registers, and instructions spelled with masks and swizzles.

use amdil_core::ir::{Lanes, Operand};
use amdil_core::types::Scalar;

use super::Writer;

const LETTERS: [char; 4] = ['x', 'y', 'z', 'w'];

/// One word that an instruction can read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Word {
    /// A register's number, and which of its four words.
    Register(u32, usize),
    /// The same in a row of a constant buffer, which has the number that comes first.
    Constant(u32, u32, usize),
    Literal(u32),
}

/// Words that an instruction reads, and whether it reads them negated.
#[derive(Clone)]
pub(super) struct Source {
    pub words: Vec<Word>,
    pub negated: bool,
}

impl From<&[Word]> for Source {
    fn from(words: &[Word]) -> Source {
        Source { words: words.to_vec(), negated: false }
    }
}

impl From<Vec<Word>> for Source {
    fn from(words: Vec<Word>) -> Source {
        Source { words, negated: false }
    }
}

impl Source {
    pub fn negate(self) -> Source {
        Source { negated: !self.negated, ..self }
    }
}

pub(super) fn words_in(scalar: Scalar) -> usize {
    scalar.bytes().div_ceil(4)
}

/// `bits` as `count` lanes of `scalar`.
pub(super) fn literal(scalar: Scalar, bits: u64, count: usize) -> Vec<Word> {
    let low = if scalar == Scalar::Bool { (bits as u32).wrapping_neg() } else { bits as u32 };
    [Word::Literal(low), Word::Literal((bits >> 32) as u32)][..words_in(scalar)].repeat(count)
}

/// The write mask of these words of one register.
pub(super) fn mask(positions: impl Iterator<Item = usize>) -> String {
    let mut letters = ['_'; 4];
    positions.for_each(|position| letters[position] = LETTERS[position]);
    if letters == LETTERS { String::new() } else { format!(".{}", String::from_iter(letters)) }
}

impl Word {
    /// The register or row that it is in, and its place there.
    fn place(self) -> Option<(String, usize)> {
        match self {
            Word::Register(number, position) => Some((format!("r{number}"), position)),
            Word::Constant(buffer, row, position) => Some((format!("cb{buffer}[{row}]"), position)),
            Word::Literal(_) => None,
        }
    }

    fn register(self) -> (u32, usize) {
        let Word::Register(number, position) = self else { unreachable!("only registers are written") };
        (number, position)
    }
}

impl Writer<'_> {
    fn new_registers(&mut self, words: usize) -> u32 {
        self.registers += words.div_ceil(4) as u32;
        self.registers - words.div_ceil(4) as u32
    }

    /// A word that lives as long as the kernel.
    pub(super) fn lasting(&mut self, count: usize) -> Vec<Word> {
        let number = self.new_registers(count);
        (0..count).map(|position| Word::Register(number, position)).collect()
    }

    /// Words that live until the next statement, starting at an `x`.
    pub(super) fn scratch(&mut self, count: usize) -> Vec<Word> {
        let first = self.scratch_taken;
        self.scratch_taken += count.div_ceil(4);
        while self.scratch.len() < self.scratch_taken {
            let number = self.new_registers(1);
            self.scratch.push(number);
        }
        (0..count).map(|word| Word::Register(self.scratch[first + word / 4], word % 4)).collect()
    }

    pub(super) fn places(&mut self, lanes: Lanes) -> Vec<Word> {
        let size = words_in(lanes.scalar);
        let known = self.numbers.get(&lanes.register).copied();
        let first =
            known.unwrap_or_else(|| self.new_registers(size * self.program.registers[lanes.register.0].ty.lanes));
        self.numbers.insert(lanes.register, first);
        let words = lanes.picks.iter().flat_map(|&lane| (0..size).map(move |part| lane as usize * size + part));
        words.map(|word| Word::Register(first + word as u32 / 4, word % 4)).collect()
    }

    /// `operand`, with any negation left to the instruction that reads it.
    pub(super) fn source(&mut self, operand: &Operand) -> Source {
        match operand {
            Operand::Register { lanes, negated, .. } => Source { words: self.places(*lanes), negated: *negated },
            Operand::Constant(scalar, bits) => {
                bits.iter().flat_map(|&bits| literal(*scalar, bits, 1)).collect::<Vec<_>>().into()
            }
        }
    }

    /// The words of `operand`, negated already.
    pub(super) fn read(&mut self, operand: &Operand) -> Vec<Word> {
        let Source { words, negated } = self.source(operand);
        if !negated {
            return words;
        }
        let result = self.scratch(words.len());
        self.negate(operand.ty().scalar, &result, words);
        result
    }

    /// A source that has `words[i]` at position `i`. Words from several places are first brought together.
    fn swizzled(&mut self, words: [Word; 4]) -> String {
        if let [Word::Literal(x), Word::Literal(y), Word::Literal(z), Word::Literal(w)] = words {
            let next = self.literals.len();
            return format!("l{}", self.literals.entry([x, y, z, w]).or_insert(next));
        }
        let (name, _) = words.iter().find_map(|word| word.place()).unwrap_or_default();
        let letter = |word: Word| match word.place() {
            Some((other, position)) => (other == name).then_some(LETTERS[position]),
            None => (word == Word::Literal(0)).then_some('0'),
        };
        let Some(letters) = words.into_iter().map(letter).collect::<Option<Vec<_>>>() else {
            let together = self.scratch(4);
            for (&place, word) in together.iter().zip(words) {
                self.instruction("mov", &[place], &[vec![word].into()]);
            }
            return self.repeated(&together);
        };
        match letters[..] {
            ['x', 'y', 'z', 'w'] => name,
            [first, ..] if letters == [first; 4] => format!("{name}.{first}"),
            _ => format!("{name}.{}", String::from_iter(letters)),
        }
    }

    /// A source that holds up to four `words` from position `x` on, and then starts them again.
    pub(super) fn repeated(&mut self, words: &[Word]) -> String {
        self.swizzled(std::array::from_fn(|position| words[position % words.len()]))
    }

    /// A destination for `words`, which are of one register.
    pub(super) fn masked(&self, words: &[Word]) -> String {
        format!("r{}{}", words[0].register().0, mask(words.iter().map(|word| word.register().1)))
    }

    /// An instruction that works position by position, once for each register of `dest`.
    pub(super) fn instruction(&mut self, mnemonic: &str, dest: &[Word], sources: &[Source]) {
        let mut numbers: Vec<_> = dest.iter().map(|word| word.register().0).collect();
        numbers.sort();
        numbers.dedup();
        for number in numbers {
            let own: Vec<_> = (0..dest.len()).filter(|&at| dest[at].register().0 == number).collect();
            let mut operands = vec![self.masked(&own.iter().map(|&at| dest[at]).collect::<Vec<_>>())];
            for Source { words, negated } in sources {
                // A position that is not written repeats one that is, and keeps a pair in order.
                let at = |position: usize| own.iter().copied().find(|&at| dest[at].register().1 == position);
                let word = |position: usize| words[at(position).or(at(position ^ 2)).unwrap_or(own[0])];
                let text = self.swizzled(std::array::from_fn(word));
                operands.push(text + if *negated { "_neg(xyzw)" } else { "" });
            }
            self.code.line(format!("{mnemonic} {}", operands.join(", ")));
        }
    }

    /// An instruction that takes one lane at a time, each source from position `x`.
    pub(super) fn each_lane(&mut self, mnemonic: &str, lanes: usize, dest: &[Word], sources: &[Source]) {
        for (lane, dest) in dest.chunks(dest.len() / lanes).enumerate() {
            let mut operands = vec![self.masked(dest)];
            for Source { words, negated } in sources {
                let size = words.len() / lanes;
                operands.push(self.repeated(&words[lane * size..][..size]) + if *negated { "_neg(yw)" } else { "" });
            }
            self.code.line(format!("{mnemonic} {}", operands.join(", ")));
        }
    }

    /// `mnemonic`, position by position, into new scratch words.
    pub(super) fn computed(&mut self, mnemonic: &str, sources: &[Source]) -> Vec<Word> {
        let dest = self.scratch(sources[0].words.len());
        self.instruction(mnemonic, &dest, sources);
        dest
    }
}
