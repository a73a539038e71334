//! From the syntax tree to checked IR.
//!
//! The expander resolves names, evaluates constants, expands `UNROLL` and `DEF`, and types each instruction.
//! What depends on the paths through the kernel is then judged on the IR, by `flow`.

mod compile;
mod compute;
mod control;
mod copies;
mod declarations;
mod expander;
mod exports;
mod fragment_moves;
mod fragments;
mod gates;
mod matrices;
mod memory;
mod numbered;
mod operands;
mod products;
mod raw;
mod regrouping;
mod roles;
mod sequence;
mod signature;
mod structs;
mod tables;
mod tiles;
mod values;
mod waves;

use std::collections::HashMap;

pub use compile::{Checked, CheckedBlock, Variants, compile, compile_block, compile_named};
use expander::{Expander, SharedScope};
pub use exports::{Exported, WrittenField};
pub use signature::{ExportType, Generic, GenericValues, Generically, ParameterType, Signature};

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::flow;
use crate::ir::Program;
use crate::source::Source;
use crate::syntax::{self, KernelItem, Module};

/// What checking a whole block found.
#[derive(Debug)]
pub struct Report<'s> {
    /// The block's syntax.
    pub module: Module<'s>,
    /// What each of `module.exports` is, unless it has an error.
    pub exports: Vec<Option<Exported<'s>>>,
    /// The signature of each of `module.kernels`, unless it has an error, and the warnings about its body.
    pub kernels: Vec<(Option<Signature>, Vec<Diagnostic>)>,
    /// Every error, in source order.
    pub errors: Vec<Diagnostic>,
}

/// Checks every variant of every kernel in `source`.
pub fn check(source: &Source) -> Report<'_> {
    check_keeping(source, |_, _| ())
}

/// The same, and hands `keep` each kernel's position in the block with the IR of each of its variants in turn.
fn check_keeping(source: &Source, mut keep: impl FnMut(usize, Program)) -> Report<'_> {
    let mut errors = Diagnostics::default();
    let module = syntax::parse(source, &mut errors);
    let shared = SharedScope::of(source, &module, &mut errors);
    let mut expander = Expander::new(source, &shared, &mut errors);
    let exports = module.exports.iter().map(|export| expander.exported(&module, export)).collect();
    drop(expander);
    let mut names = HashMap::new();
    let mut kernels = Vec::new();
    for (position, item) in module.kernels.iter().enumerate() {
        // Kernels under `#[cfg]` may share a name. If both are compiled, rustc says so.
        let is_conditional = item.header.named_attributes(source).any(|(word, _)| word == "cfg");
        if !is_conditional && let Some(first) = names.insert(item.name.text, item.name.span) {
            errors.push(expander::declared_twice(item.name, first));
            kernels.push((None, Vec::new()));
            continue;
        }
        let Ok(signature) = Expander::new(source, &shared, &mut errors).signature(item) else {
            kernels.push((None, Vec::new()));
            continue;
        };
        let mut warnings = Diagnostics::default();
        for variant in 0..signature.variants() {
            let Some((program, graph)) = expand(source, &shared, item, &signature, variant, &mut errors) else { break };
            warnings.extend(std::mem::take(&mut errors.warnings));
            warnings.extend(flow::unread_loads(&program, &graph));
            keep(position, program);
        }
        let warnings = if errors.is_empty() { warnings.into_sorted() } else { Vec::new() };
        kernels.push((Some(signature), warnings));
    }
    Report { module, exports, kernels, errors: errors.into_sorted() }
}

/// The IR of one variant, which is sound only if `errors` stays empty. `None` if it went past a limit.
fn expand(
    source: &Source,
    shared: &SharedScope,
    item: &KernelItem,
    signature: &Signature,
    variant: usize,
    errors: &mut Diagnostics,
) -> Option<(Program, flow::Graph)> {
    let (program, spoiled) = Expander::new(source, shared, errors).kernel(item, signature, variant)?;
    let graph = flow::Graph::of(&program, &spoiled).map_err(|error| errors.push(error)).ok()?;
    let context = signature.describe_variant(variant);
    let found = flow::unwritten_reads(&program, &graph).into_iter().chain(flow::divergent_collectives(&graph, source));
    // A statement with an error is missing, and may have been a wait.
    let found = found.chain(errors.is_empty().then(|| flow::early_use_of_sums(&program)).flatten());
    errors.extend(found.map(|error| Diagnostic { message: error.message + &context, ..error }));
    Some((program, graph))
}
