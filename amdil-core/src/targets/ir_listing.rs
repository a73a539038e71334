//! IR as text, for people who work on amdil. Nothing reads it back.
//!
//! A register is `%` with its number and the user's name for it, and a slot the same with `@`. Lanes count from 0, and
//! are left out where they are the whole register in order.

use super::Code;
use super::text::{Text, register_name, slot_name};
use crate::check::Checked;
use crate::ir::{
    Access, Action, Check, Lanes, Native, Operand, Order, Origin, Pipeline, Program, RegisterId, Role, SlotId,
    Statement,
};
use crate::lower::Lowered;
use crate::source::Source;

/// The IR of `kernel`, with the checks that its proofs have left.
pub fn checked_listing(kernel: &Checked) -> String {
    let mut printer = Printer::new(kernel.program(), true);
    printer.block(&kernel.program().body);
    printer.text.listing(kernel.source())
}

/// The IR that a target is given.
pub fn lowered_listing(lowered: &Lowered, source: &Source) -> String {
    let mut printer = Printer::new(&lowered.program, false);
    printer.block(&lowered.program.body);
    printer.text.origin = Origin::default();
    printer.nested("epilogue {".into(), &lowered.epilogue);
    printer.text.line("}");
    printer.text.listing(source)
}

struct Printer<'p> {
    program: &'p Program,
    /// Lowering turns the checks into guards, after which they mean nothing.
    shows_checks: bool,
    text: Text,
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

impl Printer<'_> {
    /// It starts with the declarations.
    fn new(program: &Program, shows_checks: bool) -> Printer<'_> {
        let mut text = Text::new(program);
        text.line(format!("kernel {} group {:?}", text.entry, &program.group[..program.dimensions]));
        for (id, slot) in program.slots.iter().enumerate() {
            let view = slot.view.map_or(String::new(), |view| {
                format!(" at {} + {} * index of @{}", view.offset, slot.stride, slot_name(program, view.owner))
            });
            text.line(format!("slot @{}: {} in {:?}{view}", slot_name(program, SlotId(id)), slot.element, slot.space));
        }
        for (id, register) in program.registers.iter().enumerate() {
            let role = match register.role {
                Role::Variable => String::new(),
                Role::SharesWith(first) => format!(" shares with %{}", register_name(program, first)),
                Role::Counter => " counts".into(),
                Role::Input(input) => format!(" is {input:?}"),
            };
            text.line(format!("register %{}: {}{role}", register_name(program, RegisterId(id)), register.ty));
        }
        Printer { program, shows_checks, text }
    }

    fn block(&mut self, block: &[Statement]) {
        for Statement { action, origin } in block {
            self.text.origin = *origin;
            let line = self.line(action);
            match action {
                Action::If { then, otherwise, .. } => self.two_blocks(line, then, "else", otherwise),
                Action::Loop { body, latch, .. } => self.two_blocks(line, body, "latch", latch),
                Action::Native { fallback, .. } if !fallback.is_empty() => {
                    self.two_blocks(line + " or else", fallback, "", &[]);
                }
                _ => self.text.line(line),
            }
        }
    }

    /// The second is left out if it is empty.
    fn two_blocks(&mut self, head: String, first: &[Statement], word: &str, second: &[Statement]) {
        self.nested(head + " {", first);
        if !second.is_empty() {
            self.nested(format!("}} {word} {{"), second);
        }
        self.text.line("}");
    }

    fn nested(&mut self, head: String, block: &[Statement]) {
        self.text.line(head);
        self.text.depth += 1;
        self.block(block);
        self.text.depth -= 1;
    }

    /// The statement itself, without the blocks inside it.
    fn line(&self, action: &Action) -> String {
        match action {
            Action::Compute { op, dest, sources } => {
                format!("{} = {} {}", self.lanes(*dest), op.row().mnemonic.to_lowercase(), self.operands(sources))
            }
            Action::Carry { op, dest, out, sources, carry } => {
                let (out, op) = (out.map_or("_".into(), |out| self.lanes(out)), format!("{op:?}").to_lowercase());
                format!("{}, {out} = carry {op} {}, {}", self.lanes(*dest), self.operands(sources), self.operand(carry))
            }
            Action::Wave { op, dest, value } => {
                format!("{} = wave {} {}", self.lanes(*dest), format!("{op:?}").to_lowercase(), self.operand(value))
            }
            Action::Load { dest, access } => format!("{} = load {}", self.lanes(*dest), self.access(access)),
            Action::Store { access, value } => format!("store {}, {}", self.access(access), self.operand(value)),
            Action::Atomic { op, old, access, values } => {
                let old = old.map_or("_".into(), |old| self.lanes(old));
                let op = format!("{op:?}").to_lowercase();
                format!("{old} = atomic {op} {}, {}", self.access(access), self.operands(values))
            }
            Action::Uniform { dest, value } => format!("{} = uniform {}", self.lanes(*dest), self.operand(value)),
            Action::Shuffle { dest, value, lane } => {
                format!("{} = shuffle {}, {}", self.lanes(*dest), self.operand(value), self.operand(lane))
            }
            Action::Ballot { dest, condition } => format!("{} = ballot {}", self.lanes(*dest), self.operand(condition)),
            Action::Copy { to, from, staging } => {
                format!("copy {}, {} through {}", self.access(to), self.access(from), self.lanes(*staging))
            }
            Action::Pipeline(step) => self.pipeline(action, step),
            Action::Native { form, .. } => self.native(form),
            Action::Print { format, values } => {
                format!("print {:?}", format.filled(values.iter().map(|value| format!("{{{}}}", self.operand(value)))))
            }
            Action::Assert { condition, .. } => format!("assert {}", self.operand(condition)),
            Action::If { condition, .. } => format!("if {}", self.operand(condition)),
            Action::Loop { counter: None, .. } => "loop".into(),
            Action::Loop { counter: Some(counter), .. } => {
                let (end, step) = (self.operand(&counter.end), self.operand(&counter.step));
                let way = if counter.is_reversed { "down to" } else { "below" };
                format!("loop with {} {way} {end} in steps of {step}", self.lanes(counter.lane))
            }
            Action::Wait(batches) => format!("wait {batches}"),
            Action::Barrier => "barrier".into(),
            Action::WaveBarrier => "wave_barrier".into(),
            Action::Fence => "fence".into(),
            Action::GroupFence => "group_fence".into(),
            Action::GridBarrier => "grid_barrier".into(),
            Action::Commit => "commit".into(),
            Action::Break => "break".into(),
            Action::Continue => "continue".into(),
            Action::Return => "return".into(),
        }
    }

    /// Its name, and then all that it declares that it touches.
    fn pipeline(&self, action: &Action, step: &Pipeline) -> String {
        let name = match step {
            Pipeline::Arrive { .. } => "arrive".into(),
            Pipeline::Await { .. } => "await".into(),
            Pipeline::TeamBarrier => "team_barrier".into(),
            Pipeline::Load { copy, .. } => format!("tile_load from @{}", slot_name(self.program, copy.view)),
            Pipeline::Store { copy } => format!("tile_store to @{}", slot_name(self.program, copy.view)),
            Pipeline::StoreWait(left) => format!("tile_wait {left}"),
            Pipeline::Product(product) => {
                let sums = listed(product.sums.iter().map(|fragment| self.lanes(*fragment)));
                let fragments = listed(product.fragments().iter().map(|fragment| self.lanes(*fragment)));
                format!("{sums} {}= product {fragments}", if product.overwrites { "" } else { "+" })
            }
            Pipeline::ProductWait(left) => format!("product_wait {left}"),
            Pipeline::Registers(count) => format!("registers {count}"),
            Pipeline::Reset { .. } => "reset".into(),
        };
        let accesses = action.accesses().map(|access| self.access(access));
        let operands = listed(accesses.chain(step.shared_lanes().map(|lanes| self.lanes(lanes))));
        format!("{} {operands}", name.trim_end()).trim_end().into()
    }

    fn native(&self, form: &Native) -> String {
        match form {
            Native::Mma { d, a, b, c } | Native::SquareMma { d, a, b, c } => {
                format!("{} = mma {}", self.lanes(*d), listed([a, b, c].map(|fragment| self.lanes(*fragment))))
            }
            Native::MatrixMove(moved) => {
                let (words, line) =
                    (listed(moved.words.iter().map(|&word| self.lanes(word))), self.access(&moved.line));
                if moved.is_load {
                    format!("{words} = matrix_load {line}")
                } else {
                    format!("matrix_store {line}, {words}")
                }
            }
            Native::SquareMove(moved) => {
                let (register, first, stride) = (self.lanes(moved.register), self.access(&moved.first), moved.stride);
                match moved.is_load {
                    true => format!("{register} = square_load {first}, {stride}"),
                    false => format!("square_store {first}, {stride}, {register}"),
                }
            }
            Native::Prefetch(access) => format!("prefetch {}", self.access(access)),
            Native::Regroup { dest, source } => format!("{} = regroup {}", self.lanes(*dest), self.lanes(*source)),
            Native::Raw { language, format, operands } => {
                format!("raw {language:?} {:?}", format.filled(operands.iter().map(|operand| self.operand(operand))))
            }
        }
    }

    fn access(&self, access: &Access) -> String {
        let index = match (&access.index, access.offset) {
            (None, offset) => offset.to_string(),
            (Some(index), 0) => self.operand(index),
            (Some(index), offset) => format!("{} + {offset}", self.operand(index)),
        };
        let mut notes = Vec::new();
        if access.count > 1 {
            notes.push(format!("{} elements", access.count));
        }
        for (is_so, word) in [(access.clip, "clip"), (access.aligned, "aligned"), (access.is_volatile, "volatile")] {
            if is_so {
                notes.push(word.into());
            }
        }
        if access.order != Order::Plain {
            notes.push(format!("{:?}", access.order).to_lowercase());
        }
        for (check, condition) in [(access.bounds, "bounds"), (access.alignment, "alignment")] {
            if self.shows_checks && check != Check::Proved {
                notes.push(format!("{condition} {}", if check == Check::Needed { "checked" } else { "waived" }));
            }
        }
        notes.extend(access.guard.map(|guard| format!("if {}", self.lanes(guard))));
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", listed(notes)) };
        format!("@{}[{index}]{notes}", slot_name(self.program, access.slot))
    }

    fn operands(&self, operands: &[Operand]) -> String {
        listed(operands.iter().map(|operand| self.operand(operand)))
    }

    fn operand(&self, operand: &Operand) -> String {
        match operand {
            Operand::Register { lanes, negated: false, .. } => self.lanes(*lanes),
            Operand::Register { lanes, negated: true, .. } => format!("-{}", self.lanes(*lanes)),
            Operand::Constant(scalar, lanes) if lanes.len() == 1 => scalar.show(lanes[0]),
            Operand::Constant(scalar, lanes) => format!("[{}]", listed(lanes.iter().map(|&bits| scalar.show(bits)))),
        }
    }

    fn lanes(&self, lanes: Lanes) -> String {
        let name = register_name(self.program, lanes.register);
        if *lanes.picks == *self.program.whole(lanes.register).picks {
            return format!("%{name}");
        }
        format!("%{name}{:?}", &*lanes.picks)
    }
}
