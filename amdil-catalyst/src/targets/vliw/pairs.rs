//! Which half of a register each lone 64-bit value takes. An instruction on doubles fixes the lanes of its result, so
//! this cannot wait for bundling.

use std::collections::{BTreeMap, HashMap};

use amdil_core::ir::{self, Action, Operand, RegisterId};
use amdil_core::lower::Lowered;

use super::select::words_in;

/// The registers that `action` names as data. A condition or a guard is never a 64-bit value, so those are left out.
fn registers(action: &Action) -> impl Iterator<Item = RegisterId> {
    let values = match action {
        Action::Compute { sources: values, .. } | Action::Atomic { values, .. } => &values[..],
        Action::Store { value, .. } => std::slice::from_ref(value),
        _ => &[],
    };
    let operands = values.iter().chain(action.accesses().flat_map(|access| &access.index));
    operands.filter_map(Operand::lanes).chain(action.defs()).map(|lanes| lanes.register)
}

/// The first lane, x or z, of each register of two words: that which fewer others are using when it is first named.
pub fn choose(lowered: &Lowered) -> HashMap<RegisterId, u32> {
    let (mut spans, mut now) = (BTreeMap::new(), 0);
    for block in [&lowered.program.body, &lowered.epilogue] {
        ir::walk(block, &mut |statement| {
            now += 1;
            registers(&statement.action).for_each(|id| spans.entry(id).or_insert([now; 2])[1] = now);
        });
    }
    let is_pair = |id: &RegisterId| {
        let ty = lowered.program.registers[id.0].ty;
        ty.lanes * words_in(ty.scalar) == 2
    };
    let (mut spans, mut ends) =
        (Vec::from_iter(spans.into_iter().filter(|(id, _)| is_pair(id))), [Vec::new(), Vec::new()]);
    spans.sort_by_key(|&(_, span)| span);
    let place = |(id, [first, last]): (RegisterId, [usize; 2])| {
        ends.iter_mut().for_each(|ends| ends.retain(|&end| end > first));
        let half = usize::from(ends[1].len() < ends[0].len());
        ends[half].push(last);
        (id, 2 * half as u32)
    };
    spans.into_iter().map(place).collect()
}
