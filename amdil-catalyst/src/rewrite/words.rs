//! Registers as rows of words. A 64-bit lane is two of them, and any other lane is one.

use amdil_core::ir::{self, Action, Input, Lanes, Native, Operand, Program, RegisterId, Role};
use amdil_core::table::Op;
use amdil_core::types::Scalar;

/// A register, and a position in it.
pub(super) type Word = (RegisterId, u8);

/// One word of an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Constant(u32),
    Word(Word),
}

/// The words in a lane of `scalar`.
pub(super) fn width(scalar: Scalar) -> usize {
    scalar.bytes().div_ceil(4)
}

/// Whether words of this type can be seen as another. Those of a `bool` or a half cannot.
pub(super) fn is_castable(scalar: Scalar) -> bool {
    scalar.bytes() >= 4
}

/// The type in which the words of `scalar` are copied.
pub(super) fn plain(scalar: Scalar) -> Scalar {
    if is_castable(scalar) { Scalar::U32 } else { scalar }
}

pub(super) fn words(lanes: Lanes) -> Vec<Word> {
    let width = width(lanes.scalar) as u8;
    lanes.picks.iter().flat_map(|&lane| lane * width..(lane + 1) * width).map(|at| (lanes.register, at)).collect()
}

pub(super) fn parts(operand: &Operand) -> Vec<Part> {
    match operand {
        Operand::Register { lanes, .. } => words(*lanes).into_iter().map(Part::Word).collect(),
        Operand::Constant(scalar, bits) => {
            let halves = |&lane: &u64| [lane as u32, (lane >> 32) as u32].into_iter().take(width(*scalar));
            bits.iter().flat_map(halves).map(Part::Constant).collect()
        }
    }
}

/// `words` as lanes of `scalar`, if they are whole lanes of one register.
pub(super) fn seen_as(scalar: Scalar, words: &[Word]) -> Option<Lanes> {
    let picks = words.iter().step_by(width(scalar)).map(|&(_, at)| at / width(scalar) as u8).collect();
    let lanes = Lanes { register: words[0].0, scalar, picks };
    (self::words(lanes) == words).then_some(lanes)
}

/// `parts` as one operand of `scalar`, if source can spell that. It has no spelling for the bits of a NaN.
pub(super) fn joined(scalar: Scalar, parts: &[Part]) -> Option<Operand> {
    let (mut constants, mut words) = (Vec::new(), Vec::new());
    for &part in parts {
        match part {
            Part::Constant(bits) => constants.push(u64::from(bits)),
            Part::Word(word) => words.push(word),
        }
    }
    if !words.is_empty() {
        return seen_as(scalar, &words).filter(|_| constants.is_empty()).map(Operand::from);
    }
    let lane = |halves: &[u64]| halves.iter().rev().fold(0, |bits, half| bits << 32 | half);
    let bits: Vec<_> = constants.chunks(width(scalar)).map(lane).collect();
    let has_nan = scalar.is_float() && bits.iter().any(|&lane| scalar.float(lane).is_nan());
    (!has_nan).then_some(Operand::Constant(scalar, bits))
}

/// Whether source can name the lanes of `operand` only one at a time. No pass changes a read of such a register.
pub(super) fn is_opaque(program: &Program, operand: &Operand) -> bool {
    operand.lanes().map(|lanes| &program.registers[lanes.register.0]).is_some_and(|register| {
        register.ty.lanes * width(register.ty.scalar) > 4 || matches!(register.role, Role::Input(Input::Size(_)))
    })
}

/// The destination and the source of `action`, if it is a copy of words.
pub(super) fn as_copy<'a>(program: &Program, action: &'a Action) -> Option<(Lanes, &'a Operand)> {
    match action {
        Action::Compute { op: Op::Mov, dest, sources } if !is_opaque(program, &sources[0]) => {
            Some((*dest, &sources[0]))
        }
        _ => None,
    }
}

/// A copy of words of `scalar`. Those at each end must be from one register, or all constants.
pub(super) fn copy(scalar: Scalar, dest: &[Word], source: &[Part]) -> Action {
    let ends = seen_as(plain(scalar), dest).zip(joined(plain(scalar), source));
    let (dest, source) = ends.expect("any words of one register are lanes of their plain type");
    Action::Compute { op: Op::Mov, dest, sources: vec![source] }
}

/// Makes a copy of words of each statement that changes no bit.
pub(super) fn make_copies(program: &mut Program) {
    let mut body = std::mem::take(&mut program.body);
    ir::walk_mut(&mut body, &mut |statement| {
        if let Action::Native { form, .. } = &statement.action
            && let Native::Regroup { dest, source } = **form
        {
            statement.action = Action::Compute { op: Op::Bitcast, dest, sources: vec![source.into()] };
        }
        if let Action::Compute { op: Op::Mov | Op::Bitcast, dest, sources } = &statement.action
            && plain(dest.scalar) == plain(sources[0].ty().scalar)
            && !is_opaque(program, &sources[0])
        {
            statement.action = copy(dest.scalar, &words(*dest), &parts(&sources[0]));
        }
    });
    program.body = body;
}
