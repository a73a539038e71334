//! IL's operands: swizzles and modifiers on the way in, and write masks on the way out.

use amdil_core::emit::Emit;
use amdil_core::ir::{Lanes, Operand, Swizzle};
use amdil_core::limits;
use amdil_core::table::Op;
use amdil_core::types::{LANE_LETTERS, Scalar, Type};

use super::{Lifter, Outcome, REGISTER, word};
use crate::declarations::{number_after, numbers_after};

const ONE: u32 = 1f32.to_bits();
const SIGN: u32 = 1 << 31;

/// Where an instruction writes.
pub(super) struct Dest<'a> {
    name: &'a str,
    /// The positions that get its result.
    pub positions: Vec<usize>,
    /// The positions that get a constant instead.
    forced: Vec<(usize, u32)>,
}

impl Dest<'_> {
    /// Whether it is the mask of a store, such as `mem0.xy__`.
    pub fn is_memory(&self) -> bool {
        matches!(self.name, "mem" | "mem0") && self.forced.is_empty()
    }
}

/// An operand's register, and what follows it. `x0[r1.x].y` has a dot inside its name.
fn split(text: &str) -> (&str, &str) {
    let after_index = text.rfind(']').unwrap_or(0);
    text.split_at(text[after_index..].find(['.', '_']).map_or(text.len(), |at| after_index + at))
}

impl<'a> Lifter<'a> {
    /// The register `name`, which belongs to the macro being expanded unless it `is_shared`.
    pub(super) fn register(&mut self, name: &str, is_shared: bool) -> Outcome<Lanes> {
        let key = (self.macro_number().filter(|_| !is_shared), name.to_owned());
        if let Some(&known) = self.registers.get(&key) {
            return Ok(known);
        }
        if self.registers.len() == limits::LIFTED_REGISTERS {
            return self.fail(format!("the IL has more than {} registers", limits::LIFTED_REGISTERS));
        }
        let register = self.variable(name, REGISTER);
        let clearing = self.captured(|this| this.assign(register, Operand::splat(REGISTER, 0)));
        self.prologue.extend(clearing);
        self.registers.insert(key, register);
        Ok(register)
    }

    /// The registers that `name` can stand for, each with the condition under which it does, if there is a choice.
    fn writable(&mut self, name: &str) -> Outcome<Vec<(Option<Lanes>, Lanes)>> {
        let is_numbered = |prefix| number_after(prefix, name).is_some();
        if is_numbered("r") || (self.macro_number().is_some() && (is_numbered("in") || is_numbered("out"))) {
            return Ok(vec![(None, self.register(name, false)?)]);
        }
        let array =
            name.strip_suffix(']').and_then(|name| name.split_once('[')).filter(|(_, index)| !index.contains('['));
        let Some((array, index, &rows)) = array
            .and_then(|(array, index)| Some((array, index, self.declarations.arrays.get(&number_after("x", array)?)?)))
        else {
            return self.fail(format!("`{name}` is not a register that amdil knows here"));
        };
        let (lane, offset) = match index.split_once('+').unwrap_or((index, "0")) {
            (constant, "0") if constant.parse::<u32>().is_ok() => (None, constant),
            (lane, offset) => (Some(self.read(lane, &[0], Scalar::U32)?), offset),
        };
        let Some(offset) = offset.parse::<u32>().ok().filter(|&offset| offset < rows) else {
            return self.fail(format!("`{array}` has no row `{offset}`"));
        };
        let Some(lane) = lane else { return Ok(vec![(None, self.register(&format!("{array}[{offset}]"), true)?)]) };
        let row = self.with(Op::Add, lane, offset.into());
        let is_inside = self.with(Op::Lt, row, rows.into());
        self.require(is_inside, "an index is past the end of an array of registers");
        let choice = |number: u32| {
            let register = self.register(&format!("{array}[{number}]"), true)?;
            Ok((Some(self.with(Op::Eq, row, number.into())), register))
        };
        (0..rows).map(choice).collect()
    }

    /// All four words of `name`.
    fn whole(&mut self, name: &str) -> Outcome<Operand> {
        if let Some(number) = number_after("l", name) {
            let own = self.frames.last().and_then(|frame| frame.literals.get(&number));
            let Some(words) = own.or(self.literals.get(&number)) else {
                return self.fail(format!("`{name}` is not declared"));
            };
            return Ok(Operand::Constant(Scalar::U32, words.map(u64::from).into()));
        }
        // Newer compilers put a 0 after the name of each id.
        if let Some(&value) = self.launch.values.get(name.strip_suffix('0').unwrap_or(name)) {
            return Ok(value.into());
        }
        match numbers_after("cb", name) {
            Some((0, _)) => return Ok(Operand::splat(REGISTER, 0)),
            Some((1, row)) => return self.fail(format!("no argument is in row {row} of `cb1`")),
            _ if name.starts_with("cb") => {
                return self.fail("amdil fills only `cb0` and `cb1`, and takes a constant row");
            }
            _ => {}
        }
        let mut value = Operand::splat(REGISTER, 0);
        for (condition, register) in self.writable(name)? {
            value = match condition {
                Some(condition) => self.select(Operand::from(condition).pick([0; 4].into_iter()), register, value),
                None => register.into(),
            };
        }
        Ok(value)
    }

    /// The words of the source `text` at `positions`, as `u32`s. `scalar` says what its modifiers mean.
    pub(super) fn read_words(&mut self, text: &str, positions: &[usize], scalar: Scalar) -> Outcome<Operand> {
        let (name, rest) = split(text);
        let (swizzle, modifiers) = rest.split_at(rest.find('_').unwrap_or(rest.len()));
        let letters = swizzle.strip_prefix('.').unwrap_or(LANE_LETTERS).as_bytes();
        if !(1..=4).contains(&letters.len()) || !letters.iter().all(|letter| b"xyzw01".contains(letter)) {
            return self.fail(format!("`{text}` has no valid swizzle"));
        }
        let letter = |&position: &usize| letters.get(if letters.len() == 1 { 0 } else { position }).copied();
        let Some(letters) = positions.iter().map(letter).collect::<Option<Vec<_>>>() else {
            return self.fail(format!("the swizzle of `{text}` leaves out a position that is read; write all four"));
        };
        let whole = self.whole(name)?;
        let mut words = whole.pick(letters.iter().map(|&letter| LANE_LETTERS.find(letter as char).unwrap_or(0)));
        if letters.iter().any(u8::is_ascii_digit) {
            let mixed = self.op(Op::Mov, [words]);
            for (lane, &digit) in letters.iter().enumerate().filter(|(_, letter)| letter.is_ascii_digit()) {
                self.assign(mixed.lane(lane), word(if digit == b'1' { ONE } else { 0 }));
            }
            words = mixed.into();
        }
        self.modified(words, modifiers, positions, scalar)
    }

    fn modified(
        &mut self,
        mut words: Operand,
        modifiers: &str,
        positions: &[usize],
        scalar: Scalar,
    ) -> Outcome<Operand> {
        let each = |value: &dyn Fn(usize) -> u32| {
            Operand::Constant(Scalar::U32, positions.iter().map(|&at| value(at).into()).collect())
        };
        let has_sign = |position: usize| scalar.bytes() == 4 || position % 2 == 1;
        let (is_absolute, negation) = (modifiers.contains("_abs"), modifiers.replacen("_abs", "", 1));
        let negated = match negation.strip_prefix("_neg(").and_then(|rest| rest.strip_suffix(')')) {
            _ if negation.is_empty() => "",
            Some(letters)
                if (scalar.is_float() || self.is_adding) && letters.chars().all(|it| LANE_LETTERS.contains(it)) =>
            {
                letters
            }
            _ => return self.fail(format!("amdil cannot apply `{negation}` here")),
        };
        let is_negated = |position: usize| negated.contains(&LANE_LETTERS[position..=position]);
        if is_absolute {
            words = self.op(Op::And, [words, each(&|at| if has_sign(at) { !SIGN } else { !0 })]).into();
        }
        Ok(match scalar.is_float() {
            _ if negated.is_empty() => words,
            true => self.op(Op::Xor, [words, each(&|at| if is_negated(at) && has_sign(at) { SIGN } else { 0 })]).into(),
            false => self.op(Op::Mul, [words, each(&|at| if is_negated(at) { !0 } else { 1 })]).into(),
        })
    }

    /// The same as lanes of `scalar`. A 64-bit lane takes two positions.
    pub(super) fn read(&mut self, text: &str, positions: &[usize], scalar: Scalar) -> Outcome<Operand> {
        let words = self.read_words(text, positions, scalar)?;
        let bits = if scalar.bytes() == 8 { self.paired(words) } else { words };
        Ok(self.retype(Op::Bitcast, scalar, bits))
    }

    /// `u64`s from pairs of words.
    pub(super) fn paired(&mut self, words: Operand) -> Operand {
        let count = words.ty().lanes;
        let [low, high] = [0, 1].map(|half| self.retype(Op::Cvt, Scalar::U64, words.pick((half..count).step_by(2))));
        let high = self.with(Op::Shl, high, 32);
        self.op(Op::Or, [low, high.into()]).into()
    }

    /// The bits of `value` as words. A `bool` is all ones or 0.
    pub(super) fn unpacked(&mut self, value: Operand) -> Operand {
        let Type { scalar, lanes } = value.ty();
        let words = Type::new(Scalar::U32, lanes);
        if scalar == Scalar::Bool {
            return self.select(value, Operand::splat(words, -1), Operand::splat(words, 0));
        }
        if scalar.bytes() == 4 {
            return self.retype(Op::Bitcast, Scalar::U32, value);
        }
        let (wide, result) =
            (self.retype(Op::Bitcast, Scalar::U64, value), self.temporary(Type::new(Scalar::U32, 2 * lanes)));
        let high = self.with(Op::Shr, wide.clone(), 32);
        for (half, part) in [(0, wide), (1, high.into())] {
            let picks = (half..2 * lanes as u8).step_by(2).collect();
            self.compute(Op::Cvt, Lanes { picks, ..result }, vec![part]);
        }
        result.into()
    }

    pub(super) fn dest(&self, text: &'a str) -> Outcome<Dest<'a>> {
        let (name, mask) = split(text);
        let letters = if mask.is_empty() { Some(LANE_LETTERS) } else { mask.strip_prefix('.') }.unwrap_or("?");
        let (mut dest, mut next) = (Dest { name, positions: Vec::new(), forced: Vec::new() }, 0);
        // A letter names its own position, and anything else takes the one after the last.
        for letter in letters.chars() {
            let position = LANE_LETTERS.find(letter).unwrap_or(next);
            match letter {
                _ if !(next..4).contains(&position) || !"xyzw01_".contains(letter) => {
                    return self.fail(format!("`{text}` has no valid write mask"));
                }
                '_' => {}
                '0' | '1' => dest.forced.push((position, if letter == '1' { ONE } else { 0 })),
                _ => dest.positions.push(position),
            }
            next = position + 1;
        }
        if dest.positions.is_empty() { self.fail(format!("`{text}` takes no result")) } else { Ok(dest) }
    }

    /// Writes a word of `words` to each of the positions of `dest`.
    pub(super) fn write(&mut self, dest: &Dest, words: Operand) -> Outcome<()> {
        let results = [(dest.positions.iter().map(|&position| position as u8).collect::<Swizzle>(), words)];
        let forced = dest.forced.iter().map(|&(position, bits)| ([position as u8].into_iter().collect(), word(bits)));
        let writes: Vec<_> = results.into_iter().chain(forced).collect();
        for (condition, register) in self.writable(dest.name)? {
            let write = |this: &mut Self| {
                writes
                    .iter()
                    .for_each(|(picks, words)| this.assign(Lanes { picks: *picks, ..register }, words.clone()));
            };
            match condition {
                Some(condition) => self.branch(condition, write, |_| ()),
                None => write(self),
            }
        }
        Ok(())
    }

    /// Writes the one or two `words` to `x` on, and then again, as far as `dest` takes them.
    pub(super) fn write_repeated(&mut self, dest: &Dest, words: Operand) -> Outcome<()> {
        let count = words.ty().lanes;
        self.write(dest, words.pick(dest.positions.iter().map(|position| position % count)))
    }
}
