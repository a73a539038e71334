//! Finds a use of a product's registers while it may still be running.
//!
//! Products end in the order in which they start, and `TEAM_WAIT n` ends all but the latest `n`. So it is enough to know
//! the *age* of each busy register: how many products have started since its own. Where paths meet, the lesser age
//! counts. Ages can only fall, so going round a loop until its head stays the same comes to an end.

use std::collections::{BTreeMap, HashMap};

use crate::diagnostic::Diagnostic;
use crate::ir::{Action, Origin, Pipeline, Product, Program, RegisterId, Statement};

#[derive(Clone, Copy, PartialEq)]
struct Busy {
    age: u32,
    /// Whether it is among the sums, and is no factor.
    is_sum: bool,
    product: Origin,
}

/// The registers that may be busy at some place, or `None` if no path leads there.
type State = Option<BTreeMap<RegisterId, Busy>>;

fn join(state: &mut State, other: State) {
    let Some(other) = other else { return };
    let state = state.get_or_insert_default();
    for (register, busy) in other {
        let own = state.entry(register).or_insert(busy);
        if busy.age < own.age {
            *own = busy;
        }
    }
}

/// What the jumps out of a loop's body bring.
#[derive(Default)]
struct Exits {
    at_break: State,
    at_continue: State,
}

struct Search<'p> {
    program: &'p Program,
    /// What is known so far at the head of each loop. An inner loop then need not start again for each round.
    heads: HashMap<*const Statement, State>,
    loops: Vec<Exits>,
}

/// The first statement that names a register of a running product, or that ends the kernel before its wait.
pub(crate) fn early_use_of_sums(program: &Program) -> Option<Diagnostic> {
    if !program.any_in_pipeline(|step| matches!(step, Pipeline::Product(_))) {
        return None;
    }
    let mut search = Search { program, heads: HashMap::new(), loops: Vec::new() };
    let at_end = search.block(&program.body, Some(BTreeMap::new()));
    at_end.and_then(|state| require_idle(&state)).err().map(|error| *error)
}

fn require_idle(state: &State) -> Result<(), Box<Diagnostic>> {
    let Some((_, busy)) = state.iter().flatten().next() else { return Ok(()) };
    let error = Diagnostic::new(busy.product.span, "the kernel may end while this product is running");
    Err(Box::new(error.help("write `TEAM_WAIT 0` before it ends").within(busy.product.call)))
}

impl Search<'_> {
    fn block(&mut self, block: &[Statement], mut state: State) -> Result<State, Box<Diagnostic>> {
        for statement in block {
            let Some(busy) = &mut state else { break };
            self.require_free(statement, busy)?;
            match &statement.action {
                Action::Pipeline(step) => match &**step {
                    Pipeline::Product(product) => start(product, statement.origin, busy),
                    Pipeline::ProductWait(left) => busy.retain(|_, it| it.age < *left),
                    _ => {}
                },
                Action::Native { fallback, .. } => state = self.block(fallback, state)?,
                Action::If { then, otherwise, .. } => {
                    let after_then = self.block(then, state.clone())?;
                    state = self.block(otherwise, state)?;
                    join(&mut state, after_then);
                }
                Action::Loop { body, latch, .. } => state = self.cycle(statement, [body, latch], state)?,
                Action::Break => join(&mut self.innermost().at_break, state.take()),
                Action::Continue => join(&mut self.innermost().at_continue, state.take()),
                Action::Return => require_idle(&state.take())?,
                _ => {}
            }
        }
        Ok(state)
    }

    fn innermost(&mut self) -> &mut Exits {
        self.loops.last_mut().expect("a jump is in a loop")
    }

    fn cycle(
        &mut self,
        own: &Statement,
        [body, latch]: [&[Statement]; 2],
        entry: State,
    ) -> Result<State, Box<Diagnostic>> {
        let mut head = self.heads.remove(&std::ptr::from_ref(own)).flatten();
        join(&mut head, entry);
        self.loops.push(Exits::default());
        loop {
            let mut at_latch = self.block(body, head.clone())?;
            join(&mut at_latch, self.innermost().at_continue.take());
            let before = head.clone();
            join(&mut head, self.block(latch, at_latch)?);
            if head == before {
                self.heads.insert(own, head);
                return Ok(self.loops.pop().and_then(|exits| exits.at_break));
            }
        }
    }

    fn require_free(&self, statement: &Statement, busy: &BTreeMap<RegisterId, Busy>) -> Result<(), Box<Diagnostic>> {
        let action = &statement.action;
        // The matrix units themselves keep the order of products on the same sums, and may share a factor.
        if busy.is_empty() || matches!(action, Action::Pipeline(step) if matches!(**step, Pipeline::Product(_))) {
            return Ok(());
        }
        for lanes in action.uses().into_iter().chain(action.defs()) {
            let Some(own) = busy.get(&lanes.register) else { continue };
            let name = &self.program.registers[lanes.register.0].name;
            let doing = if own.is_sum { "summed" } else { "multiplied" };
            let error = Diagnostic::new(statement.origin.span, format!("`{name}` may still be being {doing}"))
                .help(format!("write `TEAM_WAIT {}` first", own.age))
                .cause(own.product.span, "by this product");
            return Err(Box::new(error.within(statement.origin.call)));
        }
        Ok(())
    }
}

fn start(product: &Product, origin: Origin, busy: &mut BTreeMap<RegisterId, Busy>) {
    busy.values_mut().for_each(|it| it.age += 1);
    for (fragments, is_sum) in [(product.sums.as_slice(), true), (product.fragments(), false)] {
        busy.extend(fragments.iter().map(|fragment| (fragment.register, Busy { age: 0, is_sum, product: origin })));
    }
}
