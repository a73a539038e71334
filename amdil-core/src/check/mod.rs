//! From the syntax tree to checked IR.
//!
//! The expander resolves names, evaluates constants, expands `UNROLL` and `DEF`, and types each instruction.
//! What depends on the paths through the kernel is then judged on the IR, by `flow`.

mod compute;
mod control;
mod copies;
mod declarations;
mod expander;
mod fragments;
mod matrices;
mod memory;
mod numbered;
mod operands;
mod raw;
mod sequence;
mod signature;
mod values;
mod waves;

use std::sync::Arc;

use expander::Expander;
pub use signature::{ExportType, Generic, GenericValues, Generically, ParameterType, Signature};

use crate::constant::Constant;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::flow;
use crate::ir::Program;
use crate::source::{Source, Span};
use crate::syntax::{self, KernelItem, Module};

/// What checking a whole block found.
#[derive(Debug)]
pub struct Report<'s> {
    /// The block's syntax.
    pub module: Module<'s>,
    /// The type and value of each of `module.exports`, unless it has an error.
    pub exports: Vec<Option<(ExportType, Constant)>>,
    /// The signature of each of `module.kernels`, unless it has an error, and the warnings about its body.
    pub kernels: Vec<(Option<Signature>, Vec<Diagnostic>)>,
    /// Every error, in source order.
    pub errors: Vec<Diagnostic>,
}

/// Checks every variant of every kernel in `source`.
pub fn check(source: &Source) -> Report<'_> {
    let mut errors = Diagnostics::default();
    let module = syntax::parse(source, &mut errors);
    let exports = Expander::new(source, &module, &mut errors).exports(&module);
    let mut names = std::collections::HashMap::new();
    let mut check_kernel = |item: &KernelItem| {
        // Kernels under `#[cfg]` may share a name. If both are compiled, rustc says so.
        let is_conditional = item.header.named_attributes(source).any(|(word, _)| word == "cfg");
        if !is_conditional && let Some(first) = names.insert(item.name.text.to_owned(), item.name.span) {
            errors.push(expander::declared_twice(item.name, first));
            return (None, Vec::new());
        }
        let Ok(signature) = Expander::new(source, &module, &mut errors).signature(item) else {
            return (None, Vec::new());
        };
        let mut warnings = Diagnostics::default();
        for variant in 0..signature.variants() {
            let Some((program, graph)) = expand(source, &module, item, &signature, variant, &mut errors) else { break };
            warnings.extend(flow::unread_loads(&program, &graph));
        }
        (Some(signature), if errors.is_empty() { warnings.into_sorted() } else { Vec::new() })
    };
    let kernels = module.kernels.iter().map(&mut check_kernel).collect();
    Report { module, exports, kernels, errors: errors.into_sorted() }
}

/// The IR of one variant, which is sound only if `errors` stays empty. `None` if it went past a limit.
fn expand(
    source: &Source,
    module: &Module,
    item: &KernelItem,
    signature: &Signature,
    variant: usize,
    errors: &mut Diagnostics,
) -> Option<(Program, flow::Graph)> {
    let (program, spoiled) = Expander::new(source, module, errors).kernel(item, signature, variant)?;
    let graph = flow::Graph::of(&program, &spoiled).map_err(|error| errors.push(error)).ok()?;
    let context = signature.describe_variant(variant);
    let found = flow::unwritten_reads(&program, &graph).into_iter().chain(flow::divergent_collectives(&graph, source));
    errors.extend(found.map(|error| Diagnostic { message: error.message + &context, ..error }));
    Some((program, graph))
}

/// One variant of a kernel that passed every check, with its proofs done. Only this crate can make one.
#[derive(Debug)]
pub struct Checked {
    program: Program,
    source: Arc<Source>,
}

impl Checked {
    /// Does the proofs of `program`, in whose `graph` the checks of `flow` have found nothing.
    pub(crate) fn new(mut program: Program, graph: &flow::Graph, source: Arc<Source>) -> Checked {
        flow::prove(&mut program, graph);
        program.register_bytes = program.register_bytes.max(flow::bytes_kept_over_barriers(graph));
        Checked { program, source }
    }

    /// The IR.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The tokens that its spans refer to.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }
}

/// Checks one variant of the kernel called `name`. Variants count through the generics' lists, the last fastest.
///
/// The error holds each diagnostic, rendered.
pub fn compile(source: &Arc<Source>, name: &str, variant: usize) -> Result<Checked, String> {
    let mut errors = Diagnostics::default();
    let module = syntax::parse(source, &mut errors);
    let item = module.kernels.iter().find(|item| item.name.text == name);
    let expanded = item.and_then(|item| {
        let signature = Expander::new(source, &module, &mut errors).signature(item).ok()?;
        (variant < signature.variants()).then(|| expand(source, &module, item, &signature, variant, &mut errors))?
    });
    if !errors.is_empty() {
        return Err(crate::diagnostic::render_all(&errors.into_sorted(), source));
    }
    let (program, graph) = expanded
        .ok_or_else(|| format!("{} has no variant {variant} of a kernel `{name}`", source.file(Span::default())))?;
    Ok(Checked::new(program, &graph, source.clone()))
}
