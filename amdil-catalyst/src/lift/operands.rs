//! IL's operands: swizzles and modifiers on the way in, and write masks on the way out.

use amdil_core::emit::Emit;
use amdil_core::ir::{Action, Lanes, Native, Operand, Origin, Statement, Swizzle};
use amdil_core::limits;
use amdil_core::table::Op;
use amdil_core::types::{LANE_LETTERS, Scalar, Type};

use super::{Lifter, Outcome, REGISTER, word};
use crate::declarations::number_after;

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

/// What is in the brackets of `x0[r1.x + 2]`.
pub(super) struct Index {
    pub lane: Option<Operand>,
    pub offset: u32,
}

/// What follows a source's swizzle.
struct Modifiers {
    is_absolute: bool,
    /// For each position.
    is_negated: [bool; 4],
}

/// Whether the word at `position` has the sign of a `scalar`, as only the high one of a pair does.
fn has_sign(scalar: Scalar, position: usize) -> bool {
    scalar.bytes() == 4 || position % 2 == 1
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
        let action = Action::Compute { op: Op::Mov, dest: register, sources: vec![Operand::splat(REGISTER, 0)] };
        self.prologue.push(Statement { action, origin: Origin { span: self.il.main.span, call: None } });
        self.registers.insert(key, register);
        Ok(register)
    }

    /// The array and the index in `name`, if it has one.
    fn indexed<'n>(&mut self, name: &'n str) -> Outcome<Option<(&'n str, Index)>> {
        let parts = name.strip_suffix(']').and_then(|name| name.split_once('['));
        let Some((array, index)) = parts.filter(|(_, index)| !index.contains('[')) else { return Ok(None) };
        let (lane, offset) = match index.split_once('+').unwrap_or((index, "0")) {
            (constant, "0") if constant.parse::<u32>().is_ok() => (None, constant),
            (lane, offset) => (Some(self.read(lane, &[0], Scalar::U32)?), offset),
        };
        match offset.parse() {
            Ok(offset) => Ok(Some((array, Index { lane, offset }))),
            Err(_) => self.fail(format!("`{array}` has no row `{offset}`")),
        }
    }

    /// The registers that `name` can stand for, each with the condition under which it does, if there is a choice.
    fn writable(&mut self, name: &str, indexed: Option<(&str, Index)>) -> Outcome<Vec<(Option<Lanes>, Lanes)>> {
        let is_numbered = |prefix| number_after(prefix, name).is_some();
        if is_numbered("r") || (self.macro_number().is_some() && (is_numbered("in") || is_numbered("out"))) {
            return Ok(vec![(None, self.register(name, false)?)]);
        }
        if let Some(id) = number_after("o", name).filter(|id| self.launch.outputs.contains_key(id)) {
            return Ok(vec![(None, self.register(&format!("o{id}"), true)?)]);
        }
        let rows_of = |array| self.declarations.arrays.get(&number_after("x", array)?);
        let Some((&rows, array, Index { lane, offset })) =
            indexed.and_then(|(array, index)| Some((rows_of(array)?, array, index)))
        else {
            return self.fail(format!("`{name}` is not a register that amdil knows here"));
        };
        if offset >= rows {
            return self.fail(format!("`{array}` has no row `{offset}`"));
        }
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

    /// All four words of `name`, of which those at `positions` will be read.
    fn whole(&mut self, name: &str, positions: &[usize]) -> Outcome<Operand> {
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
        let indexed = match self.indexed(name)? {
            Some(("g", index)) => return self.global_row(index, positions),
            Some((array, index)) => match number_after("cb", array) {
                Some(number) => return self.constant_row(number, index),
                None => Some((array, index)),
            },
            None => None,
        };
        let mut value = Operand::splat(REGISTER, 0);
        for (condition, register) in self.writable(name, indexed)? {
            value = match condition {
                Some(condition) => self.select(Operand::from(condition).pick([0; 4].into_iter()), register, value),
                None => register.into(),
            };
        }
        Ok(value)
    }

    /// The words of the source `text` at `positions`, and the modifiers that are still to be applied to them.
    fn swizzled(&mut self, text: &str, positions: &[usize], scalar: Scalar) -> Outcome<(Operand, Modifiers)> {
        let (name, rest) = split(text);
        let (swizzle, modifiers) = rest.split_at(rest.find('_').unwrap_or(rest.len()));
        let letters = swizzle.strip_prefix('.').unwrap_or(LANE_LETTERS).as_bytes();
        if !(1..=4).contains(&letters.len()) || !letters.iter().all(|letter| b"xyzw01".contains(letter)) {
            return self.fail(format!("`{text}` has no valid swizzle"));
        }
        // AMD's assembler repeats the last letter of a short swizzle.
        let letters: Vec<_> = positions.iter().map(|&position| letters[position.min(letters.len() - 1)]).collect();
        let lane_of = |&letter: &u8| LANE_LETTERS.find(letter as char);
        let whole = self.whole(name, &letters.iter().filter_map(lane_of).collect::<Vec<_>>())?;
        let mut words = whole.pick(letters.iter().map(|letter| lane_of(letter).unwrap_or(0)));
        if letters.iter().any(u8::is_ascii_digit) {
            let mixed = self.op(Op::Mov, [words]);
            for (lane, &digit) in letters.iter().enumerate().filter(|(_, letter)| letter.is_ascii_digit()) {
                self.assign(mixed.lane(lane), word(if digit == b'1' { ONE } else { 0 }));
            }
            words = mixed.into();
        }
        Ok((words, self.modifiers(modifiers, scalar)?))
    }

    fn modifiers(&self, text: &str, scalar: Scalar) -> Outcome<Modifiers> {
        let (is_absolute, negation) = (text.contains("_abs"), text.replacen("_abs", "", 1));
        let can_negate = scalar.is_float() || self.negates_integers;
        let negated = match negation.strip_prefix("_neg(").and_then(|rest| rest.strip_suffix(')')) {
            _ if negation.is_empty() => "",
            Some(letters) if can_negate && letters.chars().all(|letter| LANE_LETTERS.contains(letter)) => letters,
            _ => return self.fail(format!("amdil cannot apply `{negation}` here")),
        };
        Ok(Modifiers { is_absolute, is_negated: [0, 1, 2, 3].map(|at| negated.contains(&LANE_LETTERS[at..=at])) })
    }

    fn modified(&mut self, mut words: Operand, modifiers: &Modifiers, positions: &[usize], scalar: Scalar) -> Operand {
        let each = |value: &dyn Fn(usize) -> u32| {
            Operand::Constant(Scalar::U32, positions.iter().map(|&at| value(at).into()).collect())
        };
        let is_negated = |position: usize| modifiers.is_negated[position];
        if modifiers.is_absolute {
            words = self.op(Op::And, [words, each(&|at| if has_sign(scalar, at) { !SIGN } else { !0 })]).into();
        }
        let flipped = |at| if is_negated(at) && has_sign(scalar, at) { SIGN } else { 0 };
        match scalar.is_float() {
            _ if !modifiers.is_negated.contains(&true) => words,
            true => self.op(Op::Xor, [words, each(&flipped)]).into(),
            false => self.op(Op::Mul, [words, each(&|at| if is_negated(at) { !0 } else { 1 })]).into(),
        }
    }

    /// The words of the source `text` at `positions`, as `u32`s. `scalar` says what its modifiers mean.
    pub(super) fn read_words(&mut self, text: &str, positions: &[usize], scalar: Scalar) -> Outcome<Operand> {
        let (words, modifiers) = self.swizzled(text, positions, scalar)?;
        Ok(self.modified(words, &modifiers, positions, scalar))
    }

    /// The same as lanes of `scalar`. A 64-bit lane takes two positions.
    pub(super) fn read(&mut self, text: &str, positions: &[usize], scalar: Scalar) -> Outcome<Operand> {
        let (mut words, modifiers) = self.swizzled(text, positions, scalar)?;
        let signs: Vec<_> =
            positions.iter().filter(|&&at| has_sign(scalar, at)).map(|&at| modifiers.is_negated[at]).collect();
        // Where amdil has the modifier as an instruction on floats, that is what a reader and a driver expect.
        let is_on_floats = scalar.is_float() && signs.iter().all(|&is_negated| is_negated == signs[0]);
        if !is_on_floats {
            words = self.modified(words, &modifiers, positions, scalar);
        }
        let bits = if scalar.bytes() == 8 { self.paired(words) } else { words };
        let mut value = self.retype(Op::Bitcast, scalar, bits);
        for (op, is_wanted) in [(Op::Abs, modifiers.is_absolute), (Op::Neg, signs.contains(&true))] {
            if is_on_floats && is_wanted {
                value = self.op(op, [value]).into();
            }
        }
        Ok(value)
    }

    /// `u64`s from pairs of words.
    pub(super) fn paired(&mut self, words: Operand) -> Operand {
        let count = words.ty().lanes;
        let (source, dest) = (self.op(Op::Mov, [words]), self.temporary(Type::new(Scalar::U64, count / 2)));
        let fallback = self.captured(|this| {
            let halves = [0, 1].map(|half| Operand::from(source).pick((half..count).step_by(2)));
            let [low, high] = halves.map(|half| this.retype(Op::Cvt, Scalar::U64, half));
            let high = this.with(Op::Shl, high, 32);
            this.compute(Op::Or, dest, vec![low, high.into()]);
        });
        self.emit(Action::Native { form: Box::new(Native::Regroup { dest, source }), fallback });
        dest.into()
    }

    /// The bits of `value` as words. A `bool` is all ones or 0.
    pub(super) fn unpacked(&mut self, value: Operand) -> Operand {
        let Type { scalar, lanes } = value.ty();
        let words = Type::new(Scalar::U32, lanes);
        if scalar == Scalar::Bool {
            return self.select(value, Operand::splat(words, -1), Operand::splat(words, 0));
        }
        if scalar.bytes() <= 4 {
            return self.retype(Op::Bitcast, Scalar::U32, value);
        }
        let wide = self.retype(Op::Bitcast, Scalar::U64, value);
        let source = wide.lanes().unwrap_or_else(|| self.op(Op::Mov, [wide]));
        let dest = self.temporary(Type::new(Scalar::U32, 2 * lanes));
        let fallback = self.captured(|this| {
            let high = this.with(Op::Shr, source, 32);
            for (half, part) in [(0, source), (1, high)] {
                let picks = (half..2 * lanes as u8).step_by(2).collect();
                this.compute(Op::Cvt, Lanes { picks, ..dest }, vec![part.into()]);
            }
        });
        self.emit(Action::Native { form: Box::new(Native::Regroup { dest, source }), fallback });
        dest.into()
    }

    /// The same for one lane, a word at a time.
    pub(super) fn words_of(&mut self, lane: Operand) -> Vec<Operand> {
        let words = self.unpacked(lane);
        (0..words.ty().lanes).map(|at| words.lane(at)).collect()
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
        let write = |this: &mut Self, register: Lanes| {
            writes.iter().for_each(|(picks, words)| this.assign(Lanes { picks: *picks, ..register }, words.clone()));
        };
        let indexed = match self.indexed(dest.name)? {
            Some(("g", index)) => {
                let row = self.temporary(REGISTER);
                write(self, row);
                let positions: Vec<_> =
                    writes.iter().flat_map(|(picks, _)| picks.iter().map(|&at| at.into())).collect();
                return self.store_global_row(index, row, &positions);
            }
            other => other,
        };
        for (condition, register) in self.writable(dest.name, indexed)? {
            match condition {
                Some(condition) => self.branch(condition, |this| write(this, register), |_| ()),
                None => write(self, register),
            }
        }
        Ok(())
    }

    /// Writes `words` to `x` on, and then again, as far as `dest` takes them.
    pub(super) fn write_repeated(&mut self, dest: &Dest, words: Operand) -> Outcome<()> {
        let count = words.ty().lanes;
        self.write(dest, words.pick(dest.positions.iter().map(|position| position % count)))
    }
}
