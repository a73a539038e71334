//! The products of a team: `TEAM_MMA`, and `GROUP_MMA`, which is that on plain LDS with a wait after it.

use super::expander::{Expander, Outcome};
use super::matrices::can_mix;
use super::memory::Modifiers;
use super::values::Value;
use crate::emit::{Emit, word};
use crate::ir::{
    Action, Factor, Fragment, Input, Lanes, LeftFactor, PRODUCT_ROWS, Pipeline, Product, RegisterId, STEP_BYTES,
    TEAM_SIZE, Tile, TileAt, sum_type,
};
use crate::syntax::{Expr, InstructionUse};
use crate::table::Op;
use crate::types::Scalar;

/// The most products that a wait may leave running.
const PRODUCTS_LEFT: u32 = 7;
/// The columns of a C, and the most in a product.
const FRAGMENT_COLUMNS: u32 = 8;
const MOST_COLUMNS: u32 = 256;
/// The side of a square block of `GROUP_MMA`.
const BLOCK: u32 = 64;

impl<'m> Expander<'m, '_> {
    pub fn team_mma(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let [transposed_a, transposed_b, overwrites, is_tf32] =
            self.flags(written, ["transposed_a", "transposed_b", "overwrite", "tf32"])?;
        let [d, a, b] = [0, 1, 2].map(|position| &written.operands[position]);
        let (sums, left, right) = (self.value(d), self.left_factor(a, transposed_a), self.tile_at(b));
        let (sums, left, right) = (sums?, left?, Factor { lds: right?, has_rows_along_sum: transposed_b });
        let Some(sums) = self.fragments_in(&sums, Fragment::C) else {
            return self.fail(d.span, "expected an array of `FragC`s");
        };
        let product = Product { sums, a: left, b: right, overwrites };
        self.require_factor(written, product.b.lds.tile.scalar, is_tf32, b.span)?;
        self.require_types(&product, [d, a, b])?;
        self.require_sizes(&product, [d, a, b])?;
        self.require_multiple_of(TEAM_SIZE, "`TEAM_MMA`")?;
        self.with_room(Pipeline::Product(product).into())
    }

    pub fn team_wait(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let left = self.left_by_wait(written, PRODUCTS_LEFT, "products")?;
        self.require_multiple_of(TEAM_SIZE, "`TEAM_WAIT`").map(|()| Pipeline::ProductWait(left).into())
    }

    fn left_factor(&mut self, expr: &'m Expr<'m>, is_transposed: bool) -> Outcome<LeftFactor> {
        let value = self.value(expr)?;
        let fragments = match (self.fragments_in(&value, Fragment::A), value) {
            (Some(fragments), _) => fragments,
            (None, Value::Place(_)) => vec![self.fragment(expr, Some(Fragment::A), None)?.1],
            (None, Value::Array(..)) => return self.fail(expr.span, "expected a tile, or an array of `FragA`s"),
            _ => return Ok(LeftFactor::Tile(Factor { lds: self.tile_at(expr)?, has_rows_along_sum: !is_transposed })),
        };
        if is_transposed {
            return self.fail(expr.span, "only an A that is a tile can be transposed");
        }
        if fragments[0].ty().bytes() != STEP_BYTES as usize / 2 {
            return self.fail(expr.span, "an A in registers holds numbers of 8 or 16 bits");
        }
        Ok(LeftFactor::Fragments(fragments))
    }

    fn require_types(&mut self, product: &Product, [d, a, b]: [&Expr; 3]) -> Outcome<()> {
        let [left, right] = product.factors();
        // Only later drivers have a product of signed and unsigned bytes for a team.
        if !can_mix(left, right) || (left.is_integer() && left != right) {
            return self.fail(b.span, format!("expected a tile of `{left}`, found one of `{right}`"));
        }
        if product.sums[0].scalar != sum_type(left) {
            return self.fail(d.span, format!("products of `{left}` are summed in `FragC<{}>`", sum_type(left)));
        }
        if left.is_half() || product.tiles().all(|factor| factor.has_rows_along_sum) {
            return Ok(());
        }
        self.fail_with(
            if product.b.has_rows_along_sum { a.span } else { b.span },
            format!("the matrix units read `{left}` only in rows that run along the sum"),
            "keep A as it is and B transposed, and write `.transposed_b`",
        )
    }

    fn require_sizes(&mut self, product: &Product, [d, a, b]: [&Expr; 3]) -> Outcome<()> {
        let ([depth, columns], tile) = (product.b.size(), product.b.lds.tile);
        let step = tile.elements_in(STEP_BYTES);
        let [own_depth, rows] = match &product.a {
            LeftFactor::Tile(factor) => factor.size(),
            LeftFactor::Fragments(fragments) => [fragments.len() as u32 * step, PRODUCT_ROWS],
        };
        let sizes = format!("A is {rows} x {own_depth}, and B is {depth} x {columns}");
        let multiple = if tile.scalar.is_integer() { 2 * FRAGMENT_COLUMNS } else { FRAGMENT_COLUMNS };
        let (span, rule) = if rows != PRODUCT_ROWS {
            (a.span, format!("A must have {PRODUCT_ROWS} rows"))
        } else if own_depth != depth {
            (b.span, "B must have a row for each column of A".into())
        } else if !depth.is_multiple_of(step) {
            (b.span, format!("B must have a multiple of {step} rows"))
        } else if columns > MOST_COLUMNS || !columns.is_multiple_of(multiple) {
            (b.span, format!("B must have a multiple of {multiple} columns, up to {MOST_COLUMNS}"))
        } else if product.sums.len() as u32 * FRAGMENT_COLUMNS != columns {
            (d.span, format!("the sums must be {} fragments", columns / FRAGMENT_COLUMNS))
        } else {
            return Ok(());
        };
        self.fail(span, format!("{rule}: {sizes}"))
    }

    /// Emits a product's start and what runs meanwhile, and returns its end.
    pub fn group_mma(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Action> {
        let sums = self.start_group_mma(written);
        let outer = self.busy_sums.replace(sums.as_ref().map_or(Vec::new(), Vec::clone));
        let meanwhile = self.without_exit(&written.meanwhile, "`MEANWHILE`");
        self.busy_sums = outer;
        self.append(meanwhile);
        sums.map(|_| Pipeline::ProductWait(0).into())
    }

    /// Returns the registers of its sums.
    fn start_group_mma(&mut self, written: &'m InstructionUse<'m>) -> Outcome<Vec<RegisterId>> {
        let [transposed_a, transposed_b] = self.flags(written, ["transposed_a", "transposed_b"])?;
        if self.busy_sums.is_some() {
            let message = "a `GROUP_MMA` cannot start in the `MEANWHILE` of another";
            return self.fail_with(written.mnemonic.span, message, "`TEAM_MMA` can have several products running");
        }
        let (sums, a, b) = (self.block_sums(&written.operands[0]), self.block(written, 1), self.block(written, 3));
        let (sums, mut a, mut b) = (sums?, a?, b?);
        let [factor, other] = [a.tile.scalar, b.tile.scalar];
        if factor != other {
            return self.fail(written.operands[3].span, format!("expected LDS of `{factor}`, found one of `{other}`"));
        }
        self.require_multiple_of(TEAM_SIZE, "`GROUP_MMA`")?;
        let team = self.input(Input::Team, |_| "TEAM".into());
        // If this wraps, the first team's number is out of range, and that is the fault.
        let first = a.access.index.take().unwrap_or(word(0));
        a.access.index = Some(self.op(Op::Add, [first, team.into()]).into());
        // Consecutive blocks are laid out just as one longer or wider tile is.
        let columns = sums.len() as u32 * FRAGMENT_COLUMNS;
        b.access.count = (columns / BLOCK) as usize;
        *if transposed_b { &mut b.tile.rows } else { &mut b.tile.columns } = columns;

        let registers = sums.iter().map(|fragment| fragment.register).collect();
        let is_too_short =
            |it: &&TileAt| self.program.slots[it.access.slot.0].fixed_len() < Some(it.access.count as u64);
        if let Some(short) = [&a, &b].into_iter().find(is_too_short) {
            self.fault_past_end(short.tile);
            return Ok(registers);
        }
        let a = LeftFactor::Tile(Factor { lds: a, has_rows_along_sum: !transposed_a });
        let product = Product { sums, a, b: Factor { lds: b, has_rows_along_sum: transposed_b }, overwrites: false };
        let action = self.with_room(Pipeline::Product(product).into())?;
        self.emit(action);
        Ok(registers)
    }

    /// Stands for a product whose LDS is too short for any number. That is a fault and no error, as it may never run.
    fn fault_past_end(&mut self, tile: Tile) {
        let len = self.program.slots[tile.elements.0].fixed_len().unwrap_or(0);
        let access = self.new_access(tile.elements, (None, len as i64), Modifiers::NONE);
        let dest = self.temporary(tile.scalar.into());
        self.emit(Action::Load { dest, access });
        // The checker warns of a load that nothing reads.
        self.op(Op::Mov, [dest.into()]);
    }

    fn block_sums(&mut self, expr: &'m Expr<'m>) -> Outcome<Vec<Lanes>> {
        let value = self.value(expr)?;
        match self.fragments_in(&value, Fragment::C) {
            Some(sums) if matches!(sums.len(), 8 | 16 | 24 | 32) && sums[0].scalar == Scalar::F32 => Ok(sums),
            _ => self.fail(expr.span, "expected an array of 8, 16, 24 or 32 `FragC<f32>`"),
        }
    }

    /// The operands at `position` and after it: LDS, and the number of a block there.
    fn block(&mut self, written: &'m InstructionUse<'m>, position: usize) -> Outcome<TileAt> {
        let (expr, number) = (&written.operands[position], &written.operands[position + 1]);
        let (elements, index) = (self.slot(expr, true, false), self.index(number));
        let (elements, (lane, offset)) = (elements?, index?);
        let lds = &self.program.slots[elements.0];
        if !lds.is_lds() || lds.element.lanes > 1 || !lds.element.scalar.is_half() {
            return self.fail(expr.span, "expected LDS of `f16` or `bf16`");
        }
        let tile = Tile { scalar: lds.element.scalar, rows: BLOCK, columns: BLOCK, elements };
        let blocks = self.tiles_over(tile, expr.span)?;
        if lane.as_ref().is_some_and(|lane| lane.ty().scalar != Scalar::U32) || u32::try_from(offset).is_err() {
            return self.fail(number.span, "a block's number is a `u32`, or that plus a constant");
        }
        Ok(TileAt { access: self.new_access(blocks, (lane, offset), Modifiers::NONE), tile })
    }
}
