//! The parts of a [`Pass`] that carry what is known of one value over to another.
//!
//! - *Backwards.* A test of `at + 32` says something of `at`, if the sum did not wrap.
//! - *Forwards.* A test of `at` says something of a value that was computed from it before the test.
//! - *Rows.* If `row < height` and `column < width`, then `row * width + column < height * width`.
//!
//! All three read a value beside its inputs. That is sound in a loop too: every path to a value passes its inputs, so
//! none of them can have been made again since the value was, without the value being made again too.

use super::graph::{Id, Kind};
use super::interval::{Bound, Interval};
use super::ranges::Pass;
use crate::ir::SlotId;
use crate::table::Op;

/// How many instructions a fact is carried through.
const STEPS: usize = 4;
/// How many of the latest products a row is matched with.
const PRODUCTS_SEARCHED: usize = 32;

/// A factor or a divisor.
#[derive(Clone, Copy, PartialEq)]
enum Factor {
    Number(i128),
    Value(Id),
}

impl Pass<'_> {
    /// The instruction that makes `id`, and its inputs.
    fn instruction(&self, id: Id) -> Option<(Op, &[Id])> {
        let node = &self.graph.nodes[id];
        if let Kind::Compute(op) = node.kind { Some((op, &node.inputs)) } else { None }
    }

    /// Whether the instruction that makes `id` surely did not wrap.
    fn is_exact(&self, id: Id) -> bool {
        let (node, Some((op, _))) = (&self.graph.nodes[id], self.instruction(id)) else { return false };
        let sources = self.sources(node, |input| self.interval(input).cloned());
        node.scalar.is_integer()
            && sources.is_some_and(|sources| Interval::before_wrapping(op, node.scalar, &sources).fits(node.scalar))
    }

    /// The value that `id` is a copy of, which may have another type.
    fn original(&self, mut id: Id) -> Id {
        for _ in 0..STEPS {
            match self.instruction(id) {
                Some((Op::Mov | Op::Cvt, &[source])) if self.is_exact(id) => id = source,
                _ => break,
            }
        }
        id
    }

    fn factor(&self, id: Id) -> Factor {
        match self.interval(id) {
            Some(interval) if interval.low == interval.high => Factor::Number(interval.low),
            _ => Factor::Value(self.original(id)),
        }
    }

    /// The interval of `id`, such that whatever is below it gets a margin for it.
    pub(super) fn as_bound(&self, id: Id) -> Option<Interval> {
        let mut interval = self.interval(id)?.clone();
        if let Factor::Value(original) = self.factor(id) {
            interval.add_margin(Bound::Value(original), 0);
        }
        Some(interval)
    }

    /// Given that `term <= sum`. If that is an unsigned sum of `term`, it has not wrapped, or it would be less.
    pub(super) fn rule_out_wrapping(&mut self, term: Id, sum: Id) {
        let (scalar, Some((Op::Add, &[a, b]))) = (self.graph.nodes[sum].scalar, self.instruction(sum)) else { return };
        let other = if a == term { b } else { a };
        let Some((own, added)) = self.interval(term).zip(self.interval(other)) else { return };
        if !scalar.is_signed() && [a, b].contains(&term) {
            self.narrow(term, own.clone().intersection(&Interval::between(0, scalar.range().1 - added.low)));
        }
    }

    /// Narrows `id` to `interval`, and with it the values that it is an exact copy, sum or multiple of.
    pub(super) fn narrow_with_sources(&mut self, id: Id, interval: Interval) {
        self.narrow_back(id, interval, STEPS);
    }

    fn narrow_back(&mut self, id: Id, interval: Interval, steps: usize) {
        let implied = if steps > 0 && self.is_exact(id) { self.implied_by(id, &interval) } else { Vec::new() };
        self.narrow(id, interval);
        for (source, bounds) in implied {
            let Some(own) = self.interval(source).filter(|own| own.low < own.high) else { continue };
            self.narrow_back(source, own.clone().intersection(&bounds), steps - 1);
        }
    }

    /// What the inputs of `id` must lie in, if that is exact and lies in `result`.
    fn implied_by(&self, id: Id, result: &Interval) -> Vec<(Id, Interval)> {
        // Only the bounds and margins of `result` carry over.
        let plus = |other: Interval| Interval { zeros: 0, ..result.plus(&Interval { margins: Vec::new(), ..other }) };
        let Some((op, inputs)) = self.instruction(id) else { return Vec::new() };
        let Some(sources) = inputs.iter().map(|&input| self.interval(input)).collect::<Option<Vec<_>>>() else {
            return Vec::new();
        };
        match (op, inputs, &sources[..]) {
            (Op::Mov | Op::Cvt, &[a], _) => vec![(a, result.clone())],
            (Op::Add, &[a, b], &[of_a, of_b]) => vec![(a, plus(of_b.negated())), (b, plus(of_a.negated()))],
            (Op::Sub, &[a, _], &[_, of_b]) => vec![(a, plus(of_b.clone()))],
            (Op::Mul, &[a, _], &[of_a, of_b]) if of_a.low >= 0 && of_b.low > 0 => {
                vec![(a, Interval::between(0, result.high / of_b.low).below(result, 0))]
            }
            _ => Vec::new(),
        }
    }

    /// The interval of `id`, with what has been learnt of its inputs since it was made.
    pub(super) fn refined(&self, id: Id) -> Option<Interval> {
        self.refined_within(id, STEPS)
    }

    fn refined_within(&self, id: Id, steps: usize) -> Option<Interval> {
        let (own, node) = (self.interval(id)?.clone(), &self.graph.nodes[id]);
        let is_followed = |op| !matches!(op, Op::Dot | Op::Select) && steps > 0;
        let Some((op, _)) = self.instruction(id).filter(|&(op, _)| is_followed(op)) else { return Some(own) };
        let Some(sources) = self.sources(node, |input| self.refined_within(input, steps - 1)) else { return Some(own) };
        Some(self.with_rows(id, own.intersection(&Interval::of(op, node.scalar, &sources))))
    }

    /// `interval`, which is that of the new value `id`, with the margins that its relations give it.
    pub(super) fn with_relations(&mut self, id: Id, interval: Interval) -> Interval {
        if let Some((Op::Mul, &[a, b])) = self.instruction(id)
            && [a, b].iter().any(|&factor| matches!(self.factor(factor), Factor::Value(_)))
            && self.is_exact(id)
        {
            self.products.push(id);
        }
        self.with_rows(id, interval)
    }

    /// Adds to `interval` the margins that `id` has by being `row * width + column`.
    ///
    /// It must be unsigned. If it has wrapped it is then less than the true sum, and the margins still hold.
    fn with_rows(&self, id: Id, mut interval: Interval) -> Interval {
        if self.graph.nodes[id].scalar.is_signed() {
            return interval;
        }
        for (product, column) in self.terms(id) {
            for (row, width) in self.factors(product) {
                let Some(gap) = self.gap(column, width) else { continue };
                for total in self.totals(row, width) {
                    interval = interval.below(&total, gap);
                }
            }
        }
        interval
    }

    /// The ways to read `id` as a product plus a column. A `MAD` is its own product.
    fn terms(&self, id: Id) -> Vec<(Id, Option<Id>)> {
        let is_product = |id| matches!(self.instruction(id), Some((Op::Mul | Op::Shl, _)));
        match self.instruction(id) {
            Some((Op::Mad | Op::Fma, &[_, _, column])) => vec![(id, Some(column))],
            Some((Op::Add, &[a, b])) => {
                [(a, Some(b)), (b, Some(a))].into_iter().filter(|&(product, _)| is_product(product)).collect()
            }
            _ if is_product(id) => vec![(id, None)],
            _ => Vec::new(),
        }
    }

    /// The ways to read `product` as a row times a width.
    fn factors(&self, product: Id) -> Vec<(Id, Factor)> {
        match self.instruction(product) {
            Some((Op::Shl, &[row, count])) => {
                Vec::from_iter(self.power_of_two(product, count).map(|width| (row, width)))
            }
            Some((_, &[a, b, ..])) => vec![(a, self.factor(b)), (b, self.factor(a))],
            _ => Vec::new(),
        }
    }

    /// What the `shift` multiplies or divides by.
    fn power_of_two(&self, shift: Id, count: Id) -> Option<Factor> {
        Some(Factor::Number(1 << self.interval(count)?.as_shift_count(self.graph.nodes[shift].scalar)?))
    }

    /// How much less than `width` the `column` is at least, if that is more than 0.
    fn gap(&self, column: Option<Id>, width: Factor) -> Option<i128> {
        let zero = Interval::exactly(0);
        let column = column.map_or(Some(&zero), |column| self.interval(column))?;
        let gap = match width {
            Factor::Number(width) => width - column.high,
            Factor::Value(width) => {
                (self.interval(width)?.low - column.high).max(column.margin(Bound::Value(width)).unwrap_or(0))
            }
        };
        (gap > 0).then_some(gap)
    }

    /// Numbers that are at least `height * width`, for some height that `row` is less than.
    fn totals(&self, row: Id, width: Factor) -> Vec<Interval> {
        let mut totals = Vec::new();
        for &(bound, margin) in self.interval(row).map_or(&[][..], |row| &row.margins) {
            let (Bound::Value(height), 1..) = (bound, margin) else { continue };
            // The width is more than a column, so this did not divide by 0.
            let dividend = match self.instruction(height) {
                Some((Op::Div, &[total, divisor])) if self.factor(divisor) == width => Some(total),
                Some((Op::Shr, &[total, count])) if self.power_of_two(height, count) == Some(width) => Some(total),
                _ => None,
            };
            let is_area = |&&product: &&Id| {
                let is_it = |&(row, own): &(Id, Factor)| own == width && self.original(row) == height;
                self.factors(product).iter().any(is_it)
            };
            let area = self.products.iter().rev().take(PRODUCTS_SEARCHED).find(is_area).copied();
            totals.extend(dividend.into_iter().chain(area).filter_map(|total| self.as_bound(total)));
        }
        totals.retain(|total| total.low >= 0);
        totals
    }

    /// The margin of `index` for the length of `buffer`: its own, or through a value that has since got one.
    pub(super) fn margin_to_len(&self, index: &Interval, buffer: SlotId) -> Option<i128> {
        let through = |&(bound, margin): &(Bound, i128)| match bound {
            Bound::Len(slot) => (slot == buffer).then_some(margin),
            Bound::Value(value) => Some(margin + self.interval(value)?.margin(Bound::Len(buffer))?),
        };
        index.margins.iter().filter_map(through).max()
    }
}
