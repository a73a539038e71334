//! Takes out what amdil added and nothing needs, and lets neighbouring loads share a clause.
//!
//! Only amdil's own arithmetic is bypassed, dropped or moved. The user's instructions stay, in their order.

use std::collections::HashMap;

use super::steps::{Action, Input, Operation, Step, Steps, Value, WordId};
use crate::vliw::Opcode;
use crate::vliw::rules::CLAUSE_FETCHES;

/// How far back a repeated sum is looked for.
const RECENT: usize = 128;

pub fn tidy(steps: &mut Steps) {
    bypass_copies(steps);
    drop_unread(steps);
    let mut fetches = 0;
    let moves = |step: &Step| step.is_of_load && (step.is_pure() || is_fetch(step));
    let continues = |before: &Step, step: &Step| {
        fetches += usize::from(is_fetch(before));
        let goes_on = moves(before) && moves(step) && fetches < CLAUSE_FETCHES;
        fetches *= usize::from(goes_on);
        goes_on
    };
    steps.list.chunk_by_mut(continues).for_each(gather_fetches);
}

fn is_fetch(step: &Step) -> bool {
    matches!(step.action, Action::Fetch { .. })
}

/// What is known of the words, at one point of a walk through the steps. Times count steps from 1.
struct Known {
    /// How many steps write each.
    writers: Vec<usize>,
    /// When each was last written, and what it is then a copy of.
    written: Vec<usize>,
    originals: Vec<Option<Value>>,
    last_branch: usize,
}

impl Known {
    /// What can be read in place of `copy`.
    fn original(&self, copy: WordId) -> Option<Value> {
        let original = self.originals[copy.0]?;
        let source = Input::from(original).word();
        // Every path writes a word before it is read, so one that has one writer is the same everywhere.
        let is_lasting = self.writers[copy.0] == 1 && source.is_none_or(|word| self.writers[word.0] <= 1);
        (is_lasting || self.is_unchanged(copy, source)).then_some(original)
    }

    /// Whether `word` was written since the last branch, and none of `sources` since then.
    fn is_unchanged(&self, word: WordId, sources: impl IntoIterator<Item = WordId>) -> bool {
        let time = self.written[word.0];
        time > self.last_branch && sources.into_iter().all(|source| self.written[source.0] < time)
    }

    /// What the result of `operation` is a copy of: its source, or the result of one of the `recent`.
    fn copied(&self, operation: &Operation, recent: &[Operation]) -> Option<Value> {
        if operation.op == Opcode::MOV {
            return operation.inputs[0].plain();
        }
        let same = recent.iter().filter(|it| (it.op, &it.inputs) == (operation.op, &operation.inputs));
        let sources = || operation.inputs.iter().filter_map(|input| input.word());
        let is_kept = |dest: &WordId| self.writers[dest.0] == 1 && self.is_unchanged(*dest, sources());
        same.filter_map(|earlier| earlier.dest).find(is_kept).map(Value::Word)
    }
}

/// Makes readers of amdil's copies read the original. Where neighbouring loads repeat a sum, the later is a copy too.
fn bypass_copies(steps: &mut Steps) {
    let count = steps.words.len();
    let mut known =
        Known { writers: vec![0; count], written: vec![0; count], originals: vec![None; count], last_branch: 0 };
    steps.list.iter().flat_map(Step::writes).for_each(|word| known.writers[word.0] += 1);
    let mut recent = Vec::new();
    for (now, step) in (1..).zip(&mut steps.list) {
        let mut copied = None;
        if !step.is_of_load || recent.len() == RECENT {
            recent.clear();
        }
        match &mut step.action {
            Action::Alu(operations) => {
                for input in operations.iter_mut().flat_map(|operation| &mut operation.inputs) {
                    input.value = input.word().and_then(|word| known.original(word)).unwrap_or(input.value);
                }
                if let [operation] = &operations[..]
                    && operation.is_pure()
                {
                    copied = known.copied(operation, &recent);
                    recent.push(operation.clone());
                }
            }
            Action::Fetch { index, .. } => {
                *index = known.original(*index).and_then(|it| Input::from(it).word()).unwrap_or(*index)
            }
            Action::Together(_) | Action::Write { .. } | Action::Wait => {}
            _ => known.last_branch = now,
        }
        for word in step.writes() {
            (known.written[word.0], known.originals[word.0]) = (now, copied.filter(|_| !steps.words[word.0].is_users));
        }
    }
}

/// Drops amdil's arithmetic that nothing of the user's depends on.
fn drop_unread(steps: &mut Steps) {
    let is_own = |step: &Step| step.is_pure() && step.writes().iter().all(|word| !steps.words[word.0].is_users);
    let (mut writers, mut is_kept) = (vec![Vec::new(); steps.words.len()], vec![false; steps.list.len()]);
    for (at, step) in steps.list.iter().enumerate() {
        step.writes().into_iter().for_each(|word| writers[word.0].push(at));
    }
    let mut needed: Vec<_> = (0..is_kept.len()).filter(|&at| !is_own(&steps.list[at])).collect();
    while let Some(at) = needed.pop() {
        if !std::mem::replace(&mut is_kept[at], true) {
            steps.list[at].reads().into_iter().for_each(|word| needed.append(&mut writers[word.0]));
        }
    }
    let mut is_kept = is_kept.into_iter();
    steps.list.retain(|_| is_kept.next() == Some(true));
}

/// Sorts the checks, addresses and fetches of neighbouring loads, so that each comes as early as it can and the
/// fetches keep their order.
fn gather_fetches(run: &mut [Step]) {
    /// Which fetch clause a step comes before, and in which bundle. The fetches themselves come last.
    type Time = (usize, usize);
    const FETCH: usize = usize::MAX;
    let after = |(clause, bundle): Time| if bundle == FETCH { (clause + 1, 0) } else { (clause, bundle + 1) };
    let (mut written, mut read) = (HashMap::<WordId, Time>::new(), HashMap::<WordId, Time>::new());
    let (mut timed, mut last_fetch) = (Vec::new(), (0, FETCH));
    for step in &*run {
        let (reads, writes) = (step.reads(), step.writes());
        let inputs = reads.iter().chain(&writes).filter_map(|word| written.get(word)).map(|&time| after(time));
        let readers = writes.iter().filter_map(|word| read.get(word).copied());
        let mut time = inputs.chain(readers).max().unwrap_or((0, 0));
        if is_fetch(step) {
            last_fetch = last_fetch.max((time.0, FETCH));
            time = last_fetch;
        } else if time.1 == FETCH {
            time = after(time);
        }
        for word in reads {
            read.insert(word, read.get(&word).map_or(time, |&earlier| time.max(earlier)));
        }
        written.extend(writes.into_iter().map(|word| (word, time)));
        timed.push((time, step.clone()));
    }
    timed.sort_by_key(|&(time, _)| time);
    run.iter_mut().zip(timed).for_each(|(place, (_, step))| *place = step);
}
