//! Reads each operand from where it was copied from, and works out what constants decide.
//!
//! The pass goes forwards, and keeps a fact for each word whose value it knows. A fact that names another word holds only
//! while that one has the same *version*, which each write changes. So a write never has to search for what it spoils.
//! What a branch or a loop writes is forgotten where control comes together.

use std::collections::HashMap;

use amdil_core::ir::{self, Access, Action, Block, Lanes, Operand, Origin, Program, Statement};
use amdil_core::table::Op;
use amdil_core::types::Scalar;

use super::words::{self, Part, Word};

#[derive(Clone, Copy)]
enum Fact {
    Constant(u32),
    /// It equals this version of that word.
    Same(Word, u32),
    /// It is all ones where this version of that `bool` is true, and else 0. IL's compares give that.
    Mask(Word, u32),
}

struct Propagator<'a> {
    program: &'a Program,
    facts: HashMap<Word, Fact>,
    versions: HashMap<Word, u32>,
}

pub(super) fn propagated(program: &Program) -> Block {
    Propagator { program, facts: HashMap::new(), versions: HashMap::new() }.block(&program.body)
}

impl Propagator<'_> {
    fn version(&self, word: Word) -> u32 {
        self.versions.get(&word).copied().unwrap_or(0)
    }

    fn fact(&self, word: Word) -> Option<Fact> {
        self.facts.get(&word).copied().filter(|&fact| match fact {
            Fact::Constant(_) => true,
            Fact::Same(other, version) | Fact::Mask(other, version) => self.version(other) == version,
        })
    }

    fn write(&mut self, word: Word, fact: Option<Fact>) {
        *self.versions.entry(word).or_default() += 1;
        match fact {
            Some(fact) => self.facts.insert(word, fact),
            None => self.facts.remove(&word),
        };
    }

    fn forget_writes_of(&mut self, block: &[Statement]) {
        ir::walk(block, &mut |statement| {
            statement.action.defs().into_iter().flat_map(words::words).for_each(|word| self.write(word, None));
        });
    }

    /// Where the value of `part` came from.
    fn origin(&self, part: Part) -> Part {
        let Part::Word(word) = part else { return part };
        match self.fact(word) {
            Some(Fact::Constant(bits)) => Part::Constant(bits),
            Some(Fact::Same(other, _)) => Part::Word(other),
            Some(Fact::Mask(..)) | None => part,
        }
    }

    /// `operand` from where it came from, if that is one place.
    fn resolved(&self, operand: &Operand) -> Operand {
        let parts: Vec<_> = words::parts(operand).into_iter().map(|part| self.origin(part)).collect();
        words::joined(operand.ty().scalar, &parts).unwrap_or_else(|| operand.clone())
    }

    fn block(&mut self, block: &[Statement]) -> Block {
        let mut out = Vec::new();
        for Statement { action, origin } in block {
            let action = match action {
                // The condition stays in its own register, so that it can be printed as a part of the `IF`.
                Action::If { condition, then, otherwise } => {
                    let [then, otherwise] = [then, otherwise].map(|branch| self.enclosed(branch));
                    Action::If { condition: condition.clone(), then, otherwise }
                }
                Action::Loop { body, .. } => {
                    self.forget_writes_of(body);
                    Action::Loop { body: self.enclosed(body), latch: Vec::new(), counter: None }
                }
                _ => {
                    self.instruction(action, *origin, &mut out);
                    continue;
                }
            };
            out.push(Statement { action, origin: *origin });
        }
        out
    }

    fn enclosed(&mut self, block: &[Statement]) -> Block {
        let result = self.block(block);
        self.forget_writes_of(block);
        result
    }

    fn instruction(&mut self, action: &Action, origin: Origin, out: &mut Block) {
        if let Some((dest, parts)) = self.as_copy(action) {
            return out.extend(self.copies(dest, parts).into_iter().map(|action| Statement { action, origin }));
        }
        let mut action = self.test_of_mask(action).unwrap_or_else(|| action.clone());
        let operands = match &mut action {
            Action::Compute { sources: values, .. } | Action::Atomic { values, .. } => &mut values[..],
            Action::Store { value, .. } | Action::Uniform { value, .. } => std::slice::from_mut(value),
            _ => &mut [],
        };
        operands.iter_mut().for_each(|operand| *operand = self.resolved(operand));
        action.accesses_mut().for_each(|access| self.resolve_index(access));
        let masks = self.masks(&action);
        for (at, word) in action.defs().into_iter().flat_map(words::words).enumerate() {
            self.write(word, masks.get(at).copied());
        }
        out.push(Statement { action, origin });
    }

    /// A constant index that is out of range would be an error in source, and not a fault where it is reached.
    fn resolve_index(&self, access: &mut Access) {
        let Some(index) = access.index.as_ref().map(|index| self.resolved(index)) else { return };
        if let Operand::Constant(scalar, bits) = &index {
            let len = self.program.slots[access.slot.0].fixed_len().unwrap_or(u32::MAX.into());
            let first = scalar.integer(bits[0]) + i128::from(access.offset);
            if access.pixel().is_some() || first < 0 || first + access.count as i128 > len.into() {
                return;
            }
        }
        access.index = Some(index);
    }

    /// The destination of `action` and what each of its words gets, if that needs no computing.
    fn as_copy(&self, action: &Action) -> Option<(Lanes, Vec<Part>)> {
        if let Some((dest, source)) = words::as_copy(self.program, action) {
            return Some((dest, words::parts(source)));
        }
        let Action::Compute { op, dest, sources } = action else { return None };
        if sources.iter().any(|source| words::is_opaque(self.program, source)) {
            return None;
        }
        let lane = |at| decided(*op, &sources.iter().map(|source| self.resolved(&source.lane(at))).collect::<Vec<_>>());
        let lanes = (0..dest.picks.len()).map(lane).collect::<Option<Vec<_>>>()?;
        Some((*dest, lanes.iter().flat_map(words::parts).collect()))
    }

    /// Statements that copy `parts` to `dest`: one for each register that they came from, and one for the constants.
    fn copies(&mut self, dest: Lanes, parts: Vec<Part>) -> Vec<Action> {
        let origins = parts.into_iter().map(|part| self.origin(part));
        let mut moves: Vec<_> = words::words(dest).into_iter().zip(origins).collect();
        moves.retain(|&(word, part)| part != Part::Word(word));
        let facts: Vec<_> = moves.iter().map(|&(word, part)| (word, self.fact_of_copy(word, part))).collect();
        facts.into_iter().for_each(|(word, fact)| self.write(word, fact));

        let register_of = |&(_, part): &(Word, Part)| if let Part::Word((it, _)) = part { Some(it) } else { None };
        // What comes from the destination's own register is read before any other part is written.
        moves.sort_by_key(|it| (register_of(it) != Some(dest.register), register_of(it)));
        let statement = |moves: &[(Word, Part)]| {
            let (to, from): (Vec<_>, Vec<_>) = moves.iter().copied().unzip();
            words::copy(dest.scalar, &to, &from)
        };
        moves.chunk_by(|a, b| register_of(a) == register_of(b)).map(statement).collect()
    }

    fn fact_of_copy(&self, dest: Word, source: Part) -> Option<Fact> {
        let is_temporary = |(register, _): Word| self.program.registers[register.0].name.is_empty();
        match source {
            Part::Constant(bits) => Some(Fact::Constant(bits)),
            Part::Word(word) if matches!(self.fact(word), Some(Fact::Mask(..))) => self.fact(word),
            // A reader knows the IL's register, so the temporary is the one that should go.
            Part::Word(word) if is_temporary(word) && !is_temporary(dest) => None,
            Part::Word(word) => Some(Fact::Same(word, self.version(word))),
        }
    }

    /// A fact for each word that `action` writes, if it makes masks.
    fn masks(&self, action: &Action) -> Vec<Fact> {
        match action {
            Action::Compute { op: Op::Select, dest, sources }
                if dest.scalar == Scalar::U32 && is_all(&sources[1], u32::MAX) && is_all(&sources[2], 0) =>
            {
                let conditions = sources[0].lanes().map_or(Vec::new(), words::words);
                conditions.into_iter().map(|word| Fact::Mask(word, self.version(word))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// If `action` compares masks with 0, the same result from their `bool`s.
    fn test_of_mask(&self, action: &Action) -> Option<Action> {
        let Action::Compute { op: op @ (Op::Ne | Op::Eq), dest, sources } = action else { return None };
        let masks = sources[0].lanes().filter(|lanes| lanes.scalar == Scalar::U32 && is_all(&sources[1], 0))?;
        let condition =
            |word| if let Some(Fact::Mask(condition, _)) = self.fact(word) { Some(condition) } else { None };
        let conditions = words::words(masks).into_iter().map(condition).collect::<Option<Vec<_>>>()?;
        let source = words::seen_as(Scalar::Bool, &conditions)?;
        Some(Action::Compute {
            op: if *op == Op::Ne { Op::Mov } else { Op::Not },
            dest: *dest,
            sources: vec![source.into()],
        })
    }
}

fn is_all(operand: &Operand, bits: u32) -> bool {
    words::parts(operand).into_iter().all(|part| part == Part::Constant(bits))
}

/// The result of `op` on one lane of each source, if it is a constant or one of those.
fn decided(op: Op, sources: &[Operand]) -> Option<Operand> {
    match (op, sources) {
        (Op::Select, [Operand::Constant(_, condition), a, b]) => Some(if condition[0] == 0 { b } else { a }.clone()),
        (Op::Eq | Op::Ne, [Operand::Constant(scalar, a), Operand::Constant(_, b)]) => {
            let is_equal = if scalar.is_float() { scalar.float(a[0]) == scalar.float(b[0]) } else { a == b };
            Some(Operand::splat(Scalar::Bool.into(), (is_equal == (op == Op::Eq)).into()))
        }
        (_, [a, b]) if !a.ty().scalar.is_float() => decided_on_integers(op, a.clone(), b.clone()),
        _ => None,
    }
}

/// AMD's compiler builds vectors by adding zeros, as in `iadd r0, r1.x000, r2.0x00`.
fn decided_on_integers(op: Op, a: Operand, b: Operand) -> Option<Operand> {
    let ty = a.ty();
    let neutral = match op {
        Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Shr => 0,
        Op::Mul => 1,
        Op::And => ty.scalar.mask(),
        _ => return None,
    };
    let constant = |operand: &Operand| if let Operand::Constant(_, bits) = operand { Some(bits[0]) } else { None };
    let (left, right) = match (constant(&a), constant(&b)) {
        (_, Some(bits)) if bits == neutral => return Some(a),
        (Some(bits), _) if bits == neutral && !matches!(op, Op::Sub | Op::Shl | Op::Shr) => return Some(b),
        (left, right) => (ty.scalar.integer(left?), b.ty().scalar.integer(right?)),
    };
    let count = right as u32 % ty.scalar.bits();
    let result = match op {
        Op::Add => left + right,
        Op::Sub => left - right,
        Op::Mul => left.wrapping_mul(right),
        Op::And => left & right,
        Op::Or => left | right,
        Op::Xor => left ^ right,
        Op::Shl => left << count,
        _ => left >> count,
    };
    Some(Operand::splat(ty, result))
}
