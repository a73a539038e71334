//! The text of a kernel, with each line of IL as a comment above what it became.

use std::collections::HashMap;
use std::fmt::Write;

use amdil_core::ir::{
    self, Access, Action, Input, Lanes, Operand, Origin, Passing, Program, RegisterId, Space, Statement,
};
use amdil_core::source::Source;
use amdil_core::table::{Form, INSTRUCTIONS, Kind, Op};
use amdil_core::targets::heading;
use amdil_core::types::Scalar;

use super::names::Names;

const INDENT: &str = "    ";
const REGISTERS_IN_A_LINE: usize = 6;
const NUMBERS_IN_A_LINE: usize = 8;

struct Printer<'a> {
    program: &'a Program,
    il: &'a Source,
    names: Names<'a>,
    /// For each condition that is printed as a part of its `IF`, the instruction that made it.
    tests: HashMap<RegisterId, &'a Action>,
    text: String,
    depth: usize,
    origin: Origin,
}

pub(super) fn print(program: &Program, il: &Source) -> String {
    let (tests, mut used) = (tests(program), Vec::new());
    ir::walk(&program.body, &mut |it| used.extend(it.action.uses().into_iter().chain(it.action.defs())));
    used.retain(|lanes| !tests.contains_key(&lanes.register));
    let names = Names::new(program, &used);
    let mut printer = Printer { program, il, names, tests, text: String::new(), depth: 0, origin: Origin::default() };
    printer.signature();
    printer.depth = 1;
    printer.declarations();
    printer.depth = 0;
    printer.block(&program.body);
    printer.text + "}\n"
}

fn relation(op: Op) -> Option<&'static str> {
    let symbols = [(Op::Eq, "=="), (Op::Ne, "!="), (Op::Lt, "<"), (Op::Le, "<="), (Op::Gt, ">"), (Op::Ge, ">=")];
    symbols.into_iter().find(|&(other, _)| other == op).map(|(_, symbol)| symbol)
}

/// The registers that only one `IF` reads, and only the compare just before it writes.
fn tests(program: &Program) -> HashMap<RegisterId, &Action> {
    let (mut mentions, mut blocks) = (HashMap::<_, usize>::new(), vec![&program.body]);
    ir::walk(&program.body, &mut |Statement { action, .. }| {
        action.uses().into_iter().chain(action.defs()).for_each(|it| *mentions.entry(it.register).or_default() += 1);
        if let Action::If { then: first, otherwise: second, .. } | Action::Loop { body: first, latch: second, .. } =
            action
        {
            blocks.extend([first, second]);
        }
    });
    let mut tests = HashMap::new();
    for pair in blocks.into_iter().flat_map(|block| block.windows(2)) {
        if let (test @ Action::Compute { op, dest, sources }, Action::If { condition, .. }) =
            (&pair[0].action, &pair[1].action)
            && condition.lanes().is_some_and(|lanes| lanes.register == dest.register)
            && (mentions[&dest.register], dest.picks.len()) == (2, 1)
            && (relation(*op).is_some() || matches!(op, Op::Mov | Op::Not))
            && sources.iter().any(|source| source.lanes().is_some())
        {
            tests.insert(dest.register, test);
        }
    }
    tests
}

/// One lane of a constant. It names its type if it `is_alone`, with no operand beside it to say that.
fn literal(scalar: Scalar, bits: u64, is_alone: bool) -> String {
    /// Larger numbers are more often masks and patterns.
    const LARGEST_DECIMAL: u64 = 0xffff;
    let suffix = if is_alone && scalar != Scalar::Bool { scalar.name() } else { "" };
    if !scalar.is_float() {
        let is_pattern = scalar.is_integer() && !scalar.is_signed() && bits > LARGEST_DECIMAL;
        return if is_pattern { format!("{bits:#x}{suffix}") } else { scalar.show(bits) + suffix };
    }
    let value = scalar.float(bits);
    if value.is_infinite() {
        return format!("{scalar}::{}INFINITY", if value < 0.0 { "NEG_" } else { "" });
    }
    // A constant is read as an `f64` and then rounded, which does not bring back the shortest form of every `f32`.
    let shortest = scalar.show(bits);
    let comes_back = shortest.parse().is_ok_and(|read| scalar.round_float(read) == bits);
    if comes_back { shortest + suffix } else { format!("{value:?}{suffix}") }
}

impl Printer<'_> {
    fn line(&mut self, text: impl AsRef<str>) {
        _ = writeln!(self.text, "{}{}", INDENT.repeat(self.depth), text.as_ref());
    }

    fn signature(&mut self) {
        let program = self.program;
        let group: Vec<_> = program.group[..program.dimensions].iter().map(u32::to_string).collect();
        self.line(format!("#[group({})]\nfn {}(", group.join(", "), self.names.kernel));
        let values: HashMap<_, _> = program.inputs().map(|(lanes, input)| (input, lanes.ty())).collect();
        let mut elements = program.slots.iter().map(|slot| slot.element);
        for (position, parameter) in program.parameters.iter().enumerate() {
            let ty = values.get(&Input::Value(position)).copied().or_else(|| elements.next()).unwrap_or(parameter.ty);
            let is_retyped = ty != parameter.ty;
            let ty = match parameter.passing {
                Passing::Value => ty.to_string(),
                Passing::Read => format!("&[{ty}]"),
                Passing::Image => format!("&Image2D<{ty}>"),
                Passing::WriteImage => format!("&mut Image2D<{ty}>"),
                _ => format!("&mut [{ty}]"),
            };
            let remark = if is_retyped { format!(" // The bits of `{}`.", parameter.ty) } else { String::new() };
            self.line(format!("{INDENT}{}: {ty},{remark}", self.names.parameters[position]));
        }
        self.line(") {");
    }

    fn declarations(&mut self) {
        for (slot, name) in self.program.slots.iter().zip(self.names.slots.clone()) {
            let array = |len| format!("{name}: [{}; {len}]", slot.element);
            if slot.is_written_in_parts {
                self.line(format!(
                    "// Work-items write parts of the elements of `{name}`, which the sanitizer may report."
                ));
            }
            match slot.space {
                Space::Buffer(_) | Space::Image(_) => {}
                Space::Lds(len) => self.line(format!("LDS {}", array(len))),
                Space::Gds(len) => self.line(format!("GDS {}", array(len))),
                Space::Private(len) => self.line(format!("PRIVATE {}", array(len))),
                Space::Table(len) => {
                    self.line(format!("CONST {} = [", array(len)));
                    for row in slot.contents.chunks(NUMBERS_IN_A_LINE) {
                        let numbers: Vec<_> =
                            row.iter().map(|&bits| literal(slot.element.scalar, bits, false)).collect();
                        self.line(format!("{INDENT}{},", numbers.join(", ")));
                    }
                    self.line("]");
                }
            }
        }
        let registers: Vec<_> = self.names.declared.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        registers.chunks(REGISTERS_IN_A_LINE).for_each(|row| self.line(format!("REG {}", row.join(", "))));
        self.text.push('\n');
    }

    fn block(&mut self, block: &[Statement]) {
        self.depth += 1;
        for Statement { action, origin } in block {
            if std::mem::replace(&mut self.origin, *origin) != *origin {
                heading(self.il, *origin).into_iter().for_each(|heading| self.line(format!("// {heading}")));
            }
            match action {
                Action::Compute { dest, .. } if self.tests.contains_key(&dest.register) => {}
                Action::If { condition, then, otherwise } => self.fork(condition, then, otherwise),
                Action::Loop { body, .. } => {
                    self.line("LOOP {");
                    self.block(body);
                    self.line("}");
                }
                _ => self.line(self.instruction(action)),
            }
        }
        self.depth -= 1;
    }

    fn fork(&mut self, condition: &Operand, then: &[Statement], otherwise: &[Statement]) {
        let condition = match condition.lanes().and_then(|lanes| self.tests.get(&lanes.register)) {
            Some(Action::Compute { op, sources, .. }) => match relation(*op) {
                Some(symbol) => format!("{} {symbol} {}", self.operand(&sources[0]), self.operand(&sources[1])),
                None => format!("{}{}", if *op == Op::Not { "!" } else { "" }, self.operand(&sources[0])),
            },
            _ => self.operand(condition),
        };
        if let ([Statement { action: jump @ (Action::Break | Action::Continue | Action::Return), .. }], []) =
            (then, otherwise)
        {
            return self.line(format!("IF {condition} {{ {} }}", self.instruction(jump)));
        }
        self.line(format!("IF {condition} {{"));
        self.block(then);
        if !otherwise.is_empty() {
            self.line("} ELSE {");
            self.block(otherwise);
        }
        self.line("}");
    }

    fn instruction(&self, action: &Action) -> String {
        match action {
            Action::Compute { op, dest, sources } => self.computation(*op, *dest, sources),
            Action::Load { dest, access } => {
                format!("LOAD{} {}, {}", self.slot(access), self.names.of(*dest), self.index(access))
            }
            Action::Store { access, value } => {
                format!("STORE{} {}, {}", self.slot(access), self.index(access), self.operand(value))
            }
            Action::Atomic { op, old, access, values } => {
                let row = INSTRUCTIONS.iter().find(|row| row.kind == Kind::Atomic(*op));
                let old = old.map_or("_".into(), |old| self.names.of(old));
                let values: Vec<_> = values.iter().map(|value| self.operand(value)).collect();
                format!(
                    "{}{} {old}, {}, {}",
                    row.expect("each atomic has a row").mnemonic,
                    self.slot(access),
                    self.index(access),
                    values.join(", ")
                )
            }
            Action::Uniform { dest, value } => format!("UNIFORM {}, {}", self.names.of(*dest), self.operand(value)),
            Action::Assert { condition, rule } => {
                format!("ASSERT {} // Otherwise {}.", self.operand(condition), rule.unwrap_or("it faults"))
            }
            Action::Barrier => "BARRIER".into(),
            Action::Fence => "FENCE".into(),
            Action::Break => "BREAK".into(),
            Action::Continue => "CONTINUE".into(),
            Action::Return => "RET".into(),
            _ => unreachable!("IL is lifted to no other statement"),
        }
    }

    fn computation(&self, op: Op, dest: Lanes, sources: &[Operand]) -> String {
        let is_lanewise = sources[0].ty().lanes == dest.picks.len();
        let prefix = if is_lanewise && dest.picks.len() > 1 { "VEC" } else { "" };
        let ty = if op.form() == Form::Retype { format!(".{}", dest.scalar) } else { String::new() };
        let mut text = format!("{prefix}{}{ty} {}", op.row().mnemonic, self.names.of(dest));
        for (place, source) in sources.iter().enumerate() {
            let is_repeated = match source {
                Operand::Register { lanes, .. } => lanes.picks.iter().all(|&lane| lane == lanes.picks[0]),
                Operand::Constant(_, bits) => bits.iter().all(|&lane| lane == bits[0]),
            };
            let mut source = if is_lanewise && is_repeated { source.lane(0) } else { source.clone() };
            if let (Form::Shift, 1, Operand::Constant(_, counts)) = (op.form(), place, &mut source) {
                counts.iter_mut().for_each(|count| *count %= u64::from(dest.scalar.bits()));
            }
            let is_alone =
                matches!(op.form(), Form::Retype | Form::Compare) && sources.iter().all(|it| it.lanes().is_none());
            text += &format!(", {}", self.spelled(&source, is_alone));
        }
        text
    }

    fn operand(&self, operand: &Operand) -> String {
        self.spelled(operand, false)
    }

    fn spelled(&self, operand: &Operand, is_alone: bool) -> String {
        match operand {
            Operand::Register { lanes, .. } => self.names.of(*lanes),
            Operand::Constant(scalar, bits) => {
                let lanes: Vec<_> = bits.iter().map(|&lane| literal(*scalar, lane, is_alone)).collect();
                if let [only] = &lanes[..] { only.clone() } else { format!("[{}]", lanes.join(", ")) }
            }
        }
    }

    fn slot(&self, access: &Access) -> String {
        format!("{}({})", if access.clip { ".clip" } else { "" }, self.names.slots[access.slot.0])
    }

    fn index(&self, access: &Access) -> String {
        match (&access.index, access.offset) {
            (None, offset) => offset.to_string(),
            (Some(index), 0) => self.operand(index),
            (Some(index), offset) => format!("{} + {offset}", self.operand(index)),
        }
    }
}
