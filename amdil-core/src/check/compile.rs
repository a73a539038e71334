//! Kernels that can be run: one variant at a time, or all those of a block in one pass.

use std::collections::HashSet;
use std::sync::Arc;

use super::expander::{Expander, SharedScope};
use super::{Signature, check_keeping, expand};
use crate::diagnostic::{Diagnostic, Diagnostics, render_all};
use crate::flow;
use crate::ir::{Program, verify};
use crate::names::{bare, variant_name};
use crate::source::{Source, Span};
use crate::syntax;

/// One variant of a kernel that passed every check, with its proofs done.
#[derive(Debug)]
pub struct Checked {
    program: Program,
    source: Arc<Source>,
}

impl Checked {
    /// Does the proofs of `program`, in whose `graph` the checks of `flow` have found nothing.
    pub(crate) fn new(mut program: Program, graph: &flow::Graph, source: Arc<Source>) -> Checked {
        verify_after("the front end", &program);
        flow::prove(&mut program, graph);
        verify_after("the proofs", &program);
        flow::mark_volatile_loads(&mut program, graph);
        flow::mark_uniform_registers(&mut program, graph);
        verify_after("marking loads and registers", &program);
        Checked { program, source }
    }

    /// Checks and proves IR that another front end has made from `source`. It gives the first error.
    pub fn from_ir(program: Program, source: Arc<Source>) -> Result<Checked, Diagnostic> {
        let graph = flow::Graph::of(&program, &HashSet::new())?;
        let mut errors = flow::unwritten_reads(&program, &graph);
        errors.extend(flow::divergent_collectives(&graph, &source));
        match errors.into_iter().next() {
            Some(first) => Err(first),
            None => Ok(Checked::new(program, &graph, source)),
        }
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

fn verify_after(pass: &str, program: &Program) {
    verify::after(pass, program, || verify::verify(program, &program.body));
}

/// Checks one variant of the kernel called `name`. Variants count through the generics' lists, the last fastest.
///
/// Each call parses all of `source`, so [`compile_block`] is the way to many. The error holds each diagnostic, rendered.
pub fn compile(source: &Arc<Source>, name: &str, variant: usize) -> Result<Checked, String> {
    compile_picked(source, name, |outline| (variant < outline.variants()).then_some(variant))?
        .ok_or_else(|| format!("{} has no variant {variant} of a kernel `{name}`", source.file(Span::default())))
}

/// The same for the variant with a name such as `gemm<f32, 16>`.
pub fn compile_named(source: &Arc<Source>, wanted: &str) -> Result<Checked, String> {
    let name = wanted.split('<').next().unwrap_or_default().trim();
    let is_wanted = |outline: &Signature, variant| bare(&variant_name(name, &outline.values(variant))) == bare(wanted);
    compile_picked(source, name, |outline| (0..outline.variants()).find(|&variant| is_wanted(outline, variant)))?
        .ok_or_else(|| format!("there is no kernel `{wanted}`"))
}

fn compile_picked(
    source: &Arc<Source>,
    name: &str,
    pick: impl FnOnce(&Signature) -> Option<usize>,
) -> Result<Option<Checked>, String> {
    let mut errors = Diagnostics::default();
    let module = syntax::parse(source, &mut errors);
    let mut expanded = None;
    if let Some(item) = module.kernels.iter().find(|item| item.name.text == name) {
        let shared = SharedScope::of(source, &module, &mut errors);
        let outline = Expander::new(source, &shared, &mut errors).outline(item);
        if let Ok(outline) = outline
            && let Some(variant) = pick(&outline)
        {
            expanded = expand(source, &shared, item, &outline, variant, &mut errors);
        }
    }
    if !errors.is_empty() {
        return Err(render_all(&errors.into_sorted(), source));
    }
    Ok(expanded.map(|(program, graph)| Checked::new(program, &graph, source.clone())))
}

/// Every variant of one kernel. They have passed every check, and their proofs wait until one is asked for.
#[derive(Debug)]
pub struct Variants {
    programs: Vec<Program>,
    source: Arc<Source>,
}

impl Variants {
    /// The IR of each, before its proofs. There is at least one.
    pub fn programs(&self) -> &[Program] {
        &self.programs
    }

    /// The variant at this position among the [`programs`](Self::programs), with its proofs done.
    pub fn prove(&self, variant: usize) -> Checked {
        let program = self.programs[variant].clone();
        // Most variants are never asked for, so their graphs are not kept.
        let graph = flow::Graph::of(&program, &HashSet::new()).expect("the check built the same graph");
        Checked::new(program, &graph, self.source.clone())
    }
}

/// A block that has no errors.
#[derive(Debug)]
pub struct CheckedBlock {
    /// Its kernels in order.
    pub kernels: Vec<Variants>,
    /// Each warning, rendered.
    pub warnings: Vec<String>,
}

/// Checks every variant of every kernel in `source`, and keeps their IR. The error holds each diagnostic, rendered.
pub fn compile_block(source: &Arc<Source>) -> Result<CheckedBlock, String> {
    let mut kernels = Vec::new();
    let report = check_keeping(source, |position, program| {
        kernels.resize_with(position + 1, || Variants { programs: Vec::new(), source: source.clone() });
        kernels[position].programs.push(program);
    });
    if !report.errors.is_empty() {
        return Err(render_all(&report.errors, source));
    }
    let warnings = report.kernels.iter().flat_map(|(_, warnings)| warnings);
    Ok(CheckedBlock { kernels, warnings: warnings.map(|warning| warning.render(source)).collect() })
}
