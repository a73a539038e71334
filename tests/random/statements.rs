//! Random instructions and control.

use amdil_core::table::{Form, INSTRUCTIONS, Kind, Op, can_retype};
use amdil_core::types::Scalar::{self, *};

use crate::generator::{Generator, Variable};

const APPROXIMATE: [Op; 9] = [Op::Rcp, Op::Rsqrt, Op::Exp2, Op::Log2, Op::Exp, Op::Log, Op::Sin, Op::Cos, Op::Tanh];
const DEPTH: usize = 3;

/// The most work-items that surely act as one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Together {
    Nobody,
    Wave,
    Group,
}

/// What may be written at a point of the kernel.
#[derive(Clone, Copy)]
struct Context {
    depth: usize,
    /// Who is here together.
    here: Together,
    /// Who goes round the innermost loop together, if there is a loop.
    in_loop: Option<Together>,
    /// The most that go round any enclosing loop together.
    in_any_loop: Together,
}

impl Generator {
    pub fn kernel_body(&mut self) {
        while self.budget > 0 {
            self.statement(Context { depth: 0, here: Together::Group, in_loop: None, in_any_loop: Together::Nobody });
        }
    }

    /// Who is to agree on a condition. It is all of `most` in so many of a hundred cases.
    fn agreeing(&mut self, most: Together, percent: u32) -> Together {
        if self.chance(percent) {
            most
        } else if self.group_size.is_multiple_of(32) && self.chance(60) {
            most.min(Together::Wave)
        } else {
            Together::Nobody
        }
    }

    fn block(&mut self, head: &str, context: Context) {
        self.line(head);
        for _ in 0..self.random.usize(1..5) {
            self.statement(Context { depth: context.depth + 1, ..context });
        }
        self.line("}");
    }

    fn statement(&mut self, context: Context) {
        self.budget = self.budget.saturating_sub(1);
        let (may_nest, together) = (context.depth < DEPTH && self.budget > 0, context.here.min(self.may_meet));
        let is_together = together == Together::Group;
        let has_waves = together >= Together::Wave && self.group_size.is_multiple_of(32);
        match self.random.u32(..125) {
            0..12 if may_nest => self.branch(context),
            12..20 if may_nest => self.repeat(context),
            20..28 if context.depth > 0 => self.exit(context),
            20..24 => self.retype(),
            28..34 if is_together => self.exchange(),
            34..37 if is_together => {
                let value = self.source(U32, 1);
                self.line(format!("UNIFORM same, {value}"));
                let scalar = self.pick(&self.types());
                let (dest, width) = self.dest(scalar, 16);
                let value = self.source(scalar, width);
                self.line(format!("UNIFORM {dest}, {value}"));
            }
            37..54 => self.access(),
            54..60 => self.walk(),
            60 if !self.clips => {
                let condition = self.condition(2);
                self.line(format!("ASSERT {condition}"));
            }
            61..63 => self.copy(),
            63 if self.exactness.has_fence => self.line("FENCE"),
            82..85 => self.pixel(),
            85 if self.chance(50) => self.global_cell(),
            86..88
                if is_together && self.group_size == 128 && context.depth == 0 && !self.body.contains("GROUP_MMA") =>
            {
                self.group_product()
            }
            64..80 if has_waves => self.wave(),
            80..82 if has_waves => self.product(),
            100..104 => self.carries(),
            104..106 => self.regroup(),
            106..109 if self.exactness.has_every_memory => self.structs(),
            109 if self.exactness.has_every_memory => self.two_types(),
            110..115 => self.related_access(),
            115..119 if has_waves => self.wave_exchange(),
            _ => self.compute(),
        }
    }

    fn compute(&mut self) {
        let types = self.types();
        let (row, from, other) =
            (&INSTRUCTIONS[self.random.usize(..INSTRUCTIONS.len())], self.pick(&types), self.pick(&types));
        let op = match row.kind {
            Kind::Compute(Op::Mad) if from.is_float() => Op::Fma,
            Kind::Compute(op) if !APPROXIMATE.contains(&op) && op.precise().is_none() => op,
            _ => Op::Cvt,
        };
        let row = op.row();
        let to = match op.form() {
            Form::Compare => Bool,
            Form::Retype => other,
            _ => from,
        };
        let shows_a_nan = op == Op::Bitcast && !from.is_integer();
        if !row.types.contains(&from)
            || shows_a_nan
            || !self.exactness.computes(op, from)
            || (row.takes_type() && !(row.types.contains(&to) && can_retype(op, from, to)))
        {
            return self.compute();
        }
        // A float's `REM` is a loop for each lane, which is slow to compile.
        let (dest, width) = self.dest(to, if op == Op::Dot || (op == Op::Rem && from.is_float()) { 1 } else { 16 });
        let read = if op == Op::Dot { self.random.usize(1..=4) } else { width };
        let sources: Vec<_> = (1..row.operands.len())
            .map(|position| match (op.form(), position) {
                (Form::Select, 1) => self.source(Bool, read),
                (Form::Packed, 1 | 2) if matches!(other, U32 | I32) && self.chance(50) => self.source(other, read),
                (Form::Shift, 2) if other.is_integer() => self.source(other, read),
                _ => self.source(from, read),
            })
            .collect();
        let (prefix, suffix) =
            (if width > 1 { "VEC" } else { "" }, if row.takes_type() { format!(".{to}") } else { String::new() });
        self.line(format!("{prefix}{}{suffix} {dest}, {}", row.mnemonic, sources.join(", ")));
        if matches!(op, Op::Min | Op::Max) && !from.is_integer() {
            self.line(format!("VECADD {dest}, {dest}, 0.0"));
        }
    }

    /// Gives a lane of `R0` another type.
    fn retype(&mut self) {
        let (lane, scalar) = (self.random.usize(..4), self.pick(&self.types()));
        let value = self.source(scalar, 1);
        self.line(format!("MOV R0[{lane}], {value}"));
        self.variables.retain(|variable| variable.name != "R0" || variable.lanes != [lane]);
        self.variables.push(Variable { name: "R0".into(), scalar, lanes: vec![lane], width: 4 });
    }

    pub fn condition(&mut self, depth: usize) -> String {
        match self.random.u32(..10) {
            0..2 if depth > 0 => {
                format!("({} {} {})", self.condition(depth - 1), self.pick(&["&&", "||"]), self.condition(depth - 1))
            }
            2 if depth > 0 => format!("!({})", self.condition(depth - 1)),
            3 => self.register(Bool, 1),
            _ => {
                let numbers: Vec<Scalar> =
                    self.types().into_iter().filter(|scalar| Op::Lt.row().types.contains(scalar)).collect();
                let scalar = self.pick(&numbers);
                format!(
                    "{} {} {}",
                    self.register(scalar, 1),
                    self.pick(&["<", "<=", ">", ">=", "==", "!="]),
                    self.source(scalar, 1)
                )
            }
        }
    }

    /// A condition that `who` agrees on.
    fn condition_for(&mut self, who: Together) -> String {
        let value = match who {
            Together::Nobody => return self.condition(2),
            Together::Wave => "same_in_wave",
            Together::Group => "same",
        };
        format!("{value} {} {}", self.pick(&["<", ">", "!=", "=="]), self.random.u32(..3))
    }

    fn branch(&mut self, context: Context) {
        let here = self.agreeing(context.here, 30);
        for head in ["IF", "ELSE IF", "ELSE"].into_iter().take(self.random.usize(1..=3)) {
            let condition = if head == "ELSE" { String::new() } else { self.condition_for(here) };
            self.block(&format!("{head} {condition} {{"), Context { here, ..context });
        }
    }

    fn repeat(&mut self, context: Context) {
        let here = self.agreeing(context.here.min(self.may_meet), 50);
        let inner = Context { here, in_loop: Some(here), in_any_loop: context.in_any_loop.max(here), ..context };
        let (counter, bound) = (self.fresh("i"), self.fresh("n"));
        let seed = match here {
            Together::Nobody => self.source(U32, 1),
            Together::Wave => "same_in_wave".into(),
            Together::Group => "same".into(),
        };
        let most = self.pick(&[3, 7]);
        self.line(format!("REG {bound}: u32  AND {bound}, {seed}, {most}"));
        let (start, step, condition) = (self.random.u32(..3), self.random.u32(1..4), self.condition(1));
        let head = match self.random.u32(..5) {
            0 => format!("FOR {counter} IN {start}..{most} STEP {step} {{"),
            1 => format!("FOR {counter} IN {bound}..{} STEP {step} {{", most + 2),
            2 => format!("FOR {counter} IN ({start}..{bound}).rev() STEP {step} {{"),
            3 if here == Together::Nobody => format!(
                "REG {counter}: u32  MOV {counter}, 0  WHILE {counter} < {most} && {condition} {{ ADD {counter}, {counter}, {step}"
            ),
            _ => format!(
                "REG {counter}: u32  MOV {counter}, {bound}  LOOP {{ IF {counter} == 0 {{ BREAK }} SHR {counter}, {counter}, 1"
            ),
        };
        self.counters.push(counter);
        self.block(&head, inner);
        self.counters.pop();
    }

    /// A `BREAK`, `CONTINUE` or `RET` under a condition, where it cannot keep anyone from a barrier.
    fn exit(&mut self, context: Context) {
        let leaving = self.agreeing(context.here, 70);
        let mut exits = Vec::new();
        if context.in_loop.is_some_and(|together| leaving >= together) {
            exits.extend(["BREAK", "CONTINUE", "BREAK", "CONTINUE"]);
        }
        if leaving >= context.in_any_loop {
            exits.push("RET");
        }
        if exits.is_empty() {
            return self.compute();
        }
        let (exit, condition) = (self.pick(&exits), self.condition_for(leaving));
        if exit == "RET" {
            self.may_meet = self.may_meet.min(leaving);
        }
        self.line(format!("IF {condition} {{ {exit} }}"));
    }
}
