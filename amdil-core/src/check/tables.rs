//! `CONST`s, and the tables among them.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::expander::{Expander, Outcome};
use super::values::Value;
use crate::constant::Constant;
use crate::ir::{Slot, SlotId, Space};
use crate::limits;
use crate::source::Span;
use crate::syntax::{Expr, ExprKind, Name, TypeExpr};
use crate::types::{Scalar, Type, VECTOR_WIDTHS};

/// Making this many numbers of a table counts as one statement.
const LANES_PER_STATEMENT: usize = 32;

/// The tables that a kernel loads from.
#[derive(Default)]
pub(super) struct Tables {
    /// By where their constants are, which are kept so that no others can come there.
    by_address: HashMap<*const Constant, (Rc<[Constant]>, SlotId)>,
    /// A table that is declared in a `DEF` is made anew at each call.
    by_contents: HashMap<(Type, Arc<[u64]>), SlotId>,
    bytes: usize,
}

impl Value<'_> {
    /// Its numbers, and the lengths of the arrays that they are in, innermost first.
    pub fn numbers(&self) -> Option<(&[Constant], Vec<usize>)> {
        match self {
            Value::Constant(constant) => Some((std::slice::from_ref(constant), Vec::new())),
            Value::Vector(lanes) => Some((lanes, vec![lanes.len()])),
            Value::Rows(lanes, width) => Some((lanes, vec![*width, lanes.len() / width])),
            _ => None,
        }
    }
}

fn describe(lengths: &[usize]) -> String {
    match lengths {
        [] => "one number".into(),
        [len] => format!("{len} numbers"),
        [width, len, ..] => format!("{len} entries of {width} numbers"),
    }
}

impl<'m> Expander<'m, '_> {
    pub fn spend_on_table(&mut self, lanes: usize, span: Span) -> Outcome<()> {
        if lanes > limits::TABLE_LANES {
            return self.past_limit(span, format!("a table has at most {} numbers", limits::TABLE_LANES));
        }
        self.spend(lanes / LANES_PER_STATEMENT, span)
    }

    /// The vector or table of `len` entries, each of which is a number or a vector.
    pub fn table(
        &mut self,
        len: usize,
        span: Span,
        mut entry: impl FnMut(&mut Self, usize) -> Outcome<Value<'m>>,
    ) -> Outcome<Value<'m>> {
        if len == 0 {
            return self.fail(span, "an array needs at least one element");
        }
        let mut lanes = Vec::new();
        let mut first_lengths = None;
        for position in 0..len {
            let value = entry(self, position)?;
            let Some((numbers, lengths)) = value.numbers().filter(|(_, lengths)| lengths.len() < 2) else {
                return self.mismatch(span, "constants, or vectors of them", &value);
            };
            if position == 0 {
                self.spend_on_table(len.saturating_mul(numbers.len()), span)?;
            }
            let first = first_lengths.get_or_insert_with(|| lengths.clone());
            if *first != lengths {
                let message =
                    format!("entry {position} is {}, but the first is {}", describe(&lengths), describe(first));
                return self.fail(span, message);
            }
            lanes.extend_from_slice(numbers);
        }
        Ok(match first_lengths.as_deref() {
            Some(&[width]) => Value::Rows(lanes.into(), width),
            _ => Value::Vector(lanes.into()),
        })
    }

    pub fn declare_constant(&mut self, name: Name<'m>, ty: Option<&'m TypeExpr<'m>>, expr: &'m Expr<'m>) {
        let value = match ty {
            Some(ty) => self.typed_constant(ty, expr),
            None => self.value(expr).and_then(|value| match value.numbers() {
                Some(_) => Ok(value),
                None => self.mismatch(expr.span, "a constant", &value),
            }),
        };
        self.declare(name, value.unwrap_or(Value::Spoiled));
    }

    fn typed_constant(&mut self, written: &'m TypeExpr<'m>, expr: &'m Expr<'m>) -> Outcome<Value<'m>> {
        let pointer_sized = self.pointer_sized(written.base);
        let base = pointer_sized.map_or_else(|| self.plain_base(written), |scalar| Ok(scalar.into()))?;
        let mut wanted = self.lengths(written)?;
        wanted.splice(..0, (base.lanes > 1).then_some(base.lanes));
        let value = match (&expr.kind, wanted.last()) {
            (ExprKind::Closure(index, entry), Some(&len)) => self.closure(*index, entry, len)?,
            _ => self.value(expr)?,
        };
        let Some((numbers, lengths)) = value.numbers() else { return self.mismatch(expr.span, "a constant", &value) };
        if lengths != wanted {
            let ty = self.source.spelling(written.span);
            return self.fail(expr.span, format!("expected `{ty}`, found {}", describe(&lengths)));
        }
        self.spend_on_table(numbers.len(), expr.span)?;
        let typed = |number: &Constant| {
            let fitted = number.declared_as(base.scalar)?;
            Ok(Constant { ty: fitted.ty.filter(|_| pointer_sized.is_none()), ..fitted })
        };
        let numbers: Rc<[_]> = self.folded(numbers.iter().map(typed).collect(), expr.span)?;
        Ok(match lengths[..] {
            [] => Value::Constant(numbers[0]),
            [_] => Value::Vector(numbers),
            [width, ..] => Value::Rows(numbers, width),
        })
    }

    fn closure(&mut self, index: Name<'m>, entry: &'m Expr<'m>, len: usize) -> Outcome<Value<'m>> {
        self.spend_on_table(len, entry.span)?;
        self.spend(len * entry.span.tokens().len() / (2 * limits::TOKENS_PER_STATEMENT), entry.span)?;
        self.table(len, entry.span, |this, position| {
            this.scoped_on_this_level(|this| {
                this.declare(index, Value::Constant((position as i128).into()));
                this.value(entry)
            })
        })
    }

    /// The slot from which to load `lanes`, in elements of `width`. The user has named it at `span`.
    pub fn table_slot(&mut self, lanes: &Rc<[Constant]>, width: usize, span: Span) -> Outcome<SlotId> {
        if let Some(&(_, slot)) = self.tables.by_address.get(&lanes.as_ptr()) {
            return Ok(slot);
        }
        let name = self.source.spelling(span);
        if width > 1 && !VECTOR_WIDTHS.contains(&width) {
            return self
                .fail(span, format!("a load takes entries of 1, 2, 4, 8 or 16 lanes, and `{name}` has {width}"));
        }
        let default = if lanes.iter().all(Constant::is_integer) { Scalar::U32 } else { Scalar::F32 };
        let element = Type::new(lanes.iter().find_map(|lane| lane.ty).unwrap_or(default), width);
        let contents: Arc<[u64]> = self.folded(lanes.iter().map(|lane| lane.bits(element.scalar)).collect(), span)?;
        let next = SlotId(self.program.slots.len());
        let slot = *self.tables.by_contents.entry((element, contents.clone())).or_insert(next);
        self.tables.by_address.insert(lanes.as_ptr(), (lanes.clone(), slot));
        if slot == next {
            let space = Space::Table((lanes.len() / width) as u64);
            self.program.slots.push(Slot { contents, ..Slot::new(&name, element, space) });
            self.tables.bytes += lanes.len() * element.scalar.bytes();
        }
        if self.tables.bytes > limits::TABLE_BYTES {
            return self
                .past_limit(span, format!("the kernel loads from more than {} bytes of tables", limits::TABLE_BYTES));
        }
        Ok(slot)
    }
}
