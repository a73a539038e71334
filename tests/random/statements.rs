//! Random instructions and control.

use amdil_core::table::{Form, INSTRUCTIONS, Kind, Op, can_retype};
use amdil_core::types::Scalar::{self, *};

use crate::generator::{Generator, Variable};

const APPROXIMATE: [Op; 8] = [Op::Rcp, Op::Rsqrt, Op::Exp2, Op::Log2, Op::Exp, Op::Log, Op::Sin, Op::Cos];
const DEPTH: usize = 3;

/// What may be written at a point of the kernel.
#[derive(Clone, Copy)]
struct Context {
    depth: usize,
    /// Whether the whole group is here together.
    is_uniform: bool,
    /// Whether the innermost loop is one that the whole group goes round together, if there is a loop.
    in_loop: Option<bool>,
    /// Whether any enclosing loop is.
    in_uniform_loop: bool,
}

impl Generator {
    pub fn kernel_body(&mut self) {
        while self.budget > 0 {
            self.statement(Context { depth: 0, is_uniform: true, in_loop: None, in_uniform_loop: false });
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
        let (may_nest, is_together) = (context.depth < DEPTH && self.budget > 0, context.is_uniform && self.may_meet);
        let has_waves = is_together && self.group_size.is_multiple_of(32);
        match self.random.u32(..100) {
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
            86..88 if has_waves && self.group_size == 128 && context.depth == 0 && !self.body.contains("GROUP_MMA") => {
                self.group_product()
            }
            64..80 if has_waves => self.wave(),
            80..82 if has_waves => self.product(),
            _ => self.compute(),
        }
    }

    fn compute(&mut self) {
        let types = self.types();
        let (row, from, other) =
            (&INSTRUCTIONS[self.random.usize(..INSTRUCTIONS.len())], self.pick(&types), self.pick(&types));
        let op = match row.kind {
            Kind::Compute(Op::Mad) if from.is_float() => Op::Fma,
            Kind::Compute(op) if !APPROXIMATE.contains(&op) => op,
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
                (Form::Shift, 2) if other.is_integer() => self.source(other, read),
                _ => self.source(from, read),
            })
            .collect();
        let (prefix, suffix) =
            (if width > 1 { "VEC" } else { "" }, if row.takes_type() { format!(".{to}") } else { String::new() });
        self.line(format!("{prefix}{}{suffix} {dest}, {}", row.mnemonic, sources.join(", ")));
        if matches!(op, Op::Min | Op::Max) && from.is_float() {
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

    fn uniform_condition(&mut self) -> String {
        format!("same {} {}", self.pick(&["<", ">", "!=", "=="]), self.random.u32(..3))
    }

    fn branch(&mut self, context: Context) {
        let is_uniform = context.is_uniform && self.chance(30);
        for head in ["IF", "ELSE IF", "ELSE"].into_iter().take(self.random.usize(1..=3)) {
            let condition = match head {
                "ELSE" => String::new(),
                _ if is_uniform => self.uniform_condition(),
                _ => self.condition(2),
            };
            self.block(&format!("{head} {condition} {{"), Context { is_uniform, ..context });
        }
    }

    fn repeat(&mut self, context: Context) {
        let is_uniform = context.is_uniform && self.may_meet && self.chance(50);
        let inner = Context {
            is_uniform,
            in_loop: Some(is_uniform),
            in_uniform_loop: context.in_uniform_loop || is_uniform,
            ..context
        };
        let (counter, bound) = (self.fresh("i"), self.fresh("n"));
        let seed = if is_uniform { "same".into() } else { self.source(U32, 1) };
        let most = self.pick(&[3, 7]);
        self.line(format!("REG {bound}: u32  AND {bound}, {seed}, {most}"));
        let (start, step, condition) = (self.random.u32(..3), self.random.u32(1..4), self.condition(1));
        let head = match self.random.u32(..4) {
            0 => format!("FOR {counter} IN {start}..{most} STEP {step} {{"),
            1 => format!("FOR {counter} IN {bound}..{} STEP {step} {{", most + 2),
            2 if !is_uniform => format!(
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
        let is_uniform = context.is_uniform && self.chance(70);
        let mut exits = Vec::new();
        if context.in_loop.is_some_and(|together| is_uniform || !together) {
            exits.extend(["BREAK", "CONTINUE", "BREAK", "CONTINUE"]);
        }
        if is_uniform || !context.in_uniform_loop {
            exits.push("RET");
        }
        if exits.is_empty() {
            return self.compute();
        }
        let (exit, condition) =
            (self.pick(&exits), if is_uniform { self.uniform_condition() } else { self.condition(1) });
        self.may_meet &= is_uniform || exit != "RET";
        self.line(format!("IF {condition} {{ {exit} }}"));
    }
}
