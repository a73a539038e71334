//! Gathering the counts of launches, and giving them to source lines.

use std::collections::{BTreeMap, HashMap, HashSet};

use amdil_core::ir::{self, Access, WAVE_SIZE};
use amdil_core::source::Span;
use amdil_sim::{Counter, Counts};

use super::{KernelProfile, LineProfile, Profile};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::target::Target;

pub(crate) struct Recorder {
    most_groups: u64,
    kernels: Vec<Launches>,
}

/// Those of one kernel.
struct Launches {
    kernel: Kernel,
    count: u64,
    groups: u64,
    groups_run: u64,
    statements: HashMap<Span, Counts>,
}

impl Recorder {
    /// Each launch runs at most so many of its groups.
    pub fn new(most_groups: u64) -> Recorder {
        Recorder { most_groups, kernels: Vec::new() }
    }

    pub fn counter_for(&self, kernel: &Kernel) -> Counter {
        // The groups of a resident kernel work together, so none can be left out.
        Counter::new(if kernel.program().is_resident { u64::MAX } else { self.most_groups })
    }

    /// Adds a launch of `kernel` on this `range`.
    pub fn add(&mut self, kernel: &Kernel, range: [u32; 3], counter: Counter) {
        let known = self.kernels.iter().position(|own| own.kernel.identity() == kernel.identity());
        let position = known.unwrap_or_else(|| {
            let (kernel, statements) = (kernel.clone(), HashMap::new());
            self.kernels.push(Launches { kernel, count: 0, groups: 0, groups_run: 0, statements });
            self.kernels.len() - 1
        });
        let along = |axis: usize| u64::from(range[axis].div_ceil(kernel.program().group[axis]));
        let (launches, groups) = (&mut self.kernels[position], along(0) * along(1) * along(2));
        let (groups_run, statements) = counter.finish(groups);
        launches.count += 1;
        launches.groups += groups.max(groups_run);
        launches.groups_run += groups_run;
        for (span, counts) in statements {
            let sum = launches.statements.entry(span).or_default();
            *sum = *sum + counts;
        }
    }

    pub fn finish(self, target: Option<Target>) -> Result<Profile> {
        Ok(Profile { kernels: self.kernels.iter().map(|it| it.by_line(target)).collect::<Result<_>>()? })
    }
}

impl Launches {
    fn by_line(&self, target: Option<Target>) -> Result<KernelProfile> {
        let (program, source) = (self.kernel.program(), self.kernel.checked.source());
        let mut emulated = HashSet::new();
        if let Some(target) = target {
            let (lowered, _) = self.kernel.generate(target)?;
            emulated.extend(lowered.emulated.iter().chain(&lowered.expanded).map(|origin| origin.span));
        }

        // Each statement of the source, and whether any that was made from it keeps a check.
        let mut statements = BTreeMap::<Span, bool>::new();
        ir::walk(&program.body, &mut |statement| {
            *statements.entry(statement.origin.span).or_default() |=
                statement.action.accesses().any(Access::is_checked);
        });
        let mut lines: Vec<LineProfile> = Vec::new();
        for (span, is_checked) in statements.into_iter().filter(|(span, _)| !span.tokens().is_empty()) {
            let (file, (line, _)) = (source.file(span), source.position(span));
            if lines.last().is_none_or(|last| (last.file.as_str(), last.line) != (file, line)) {
                let whole = source.whole_line(span);
                lines.push(LineProfile {
                    file: file.into(),
                    line,
                    column: source.position(whole).1,
                    text: source.spelling(whole),
                    counts: Counts::default(),
                    is_checked: false,
                    is_emulated: false,
                });
            }
            let own = lines.last_mut().expect("it has been added");
            own.counts = own.counts + self.statements.get(&span).copied().unwrap_or_default();
            own.is_checked |= is_checked;
            own.is_emulated |= emulated.contains(&span);
        }
        Ok(KernelProfile {
            name: self.kernel.variant_name(),
            launches: self.count,
            groups: self.groups,
            groups_run: self.groups_run,
            waves_in_group: program.group_size().div_ceil(WAVE_SIZE),
            lines,
        })
    }
}
