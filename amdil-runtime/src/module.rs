//! Kernels that are made while the program runs: from amdil's language, from AMD IL, or from an AMD binary.

use std::collections::{BTreeMap, HashMap};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex};

use amdil_core::check::{self, Variants};
use amdil_core::names::{self, bare, variant_name};
use amdil_core::source::{Source, SourceError};
use amdil_core::types::Type;

use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::sync::lock;

/// A set of kernels that was checked at run time. Their launches are checked when they are called.
pub struct Module {
    names: Vec<String>,
    /// Where each name is in `names`, by its spelling without spaces. `None` if several kernels have it.
    positions: HashMap<String, Option<usize>>,
    makers: Vec<Maker>,
    warnings: Vec<String>,
    /// A device builds each `Kernel` once, so asking again gives the same one.
    made: Mutex<HashMap<(usize, IlSetup), Kernel>>,
}

/// What a kernel in AMD IL leaves to its host, and amdil must know to build it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct IlSetup {
    pub(crate) group: Vec<u32>,
    pub(crate) lds_bytes: Vec<u32>,
    /// By the name of a buffer or an image, what it holds, and whether that is normalised.
    pub(crate) formats: BTreeMap<String, (Type, bool)>,
}

/// Makes one kernel of a module.
pub(crate) type Maker = Box<dyn Fn(&IlSetup) -> Result<Kernel> + Send + Sync>;

// The makers change nothing.
impl UnwindSafe for Module {}
impl RefUnwindSafe for Module {}

/// Where `wanted` is in `names`, spaces aside. With no name there must be just one.
#[doc(hidden)]
pub fn position(names: &[String], wanted: Option<&str>) -> Result<usize> {
    names::position(names, wanted).map_err(Error::NoSuchKernel)
}

/// The maker of a kernel in amdil's language, which leaves nothing to be set up.
fn maker(variants: Arc<Variants>, variant: usize) -> Maker {
    Box::new(move |IlSetup { group, lds_bytes, formats }| {
        let kernel = Kernel::among(&variants, variant);
        let own = kernel.group();
        if !lds_bytes.is_empty() || !(group.is_empty() || group == own) {
            let name = kernel.name();
            return Err(Error::Source(format!("`{name}` sets its own LDS and its own group, which is {own:?}")));
        }
        if !formats.is_empty() {
            return Err(Error::Source(format!("`{}` declares the types of its own parameters", kernel.name())));
        }
        Ok(kernel)
    })
}

impl Module {
    pub(crate) fn new(kernels: Vec<(String, Maker)>, warnings: Vec<String>) -> Module {
        let (names, makers): (Vec<String>, _) = kernels.into_iter().unzip();
        let mut positions = HashMap::new();
        for (at, name) in names.iter().enumerate() {
            positions.entry(bare(name)).and_modify(|position| *position = None).or_insert(Some(at));
        }
        Module { names, positions, makers, warnings, made: Mutex::default() }
    }

    /// The module, which is all that `file` holds, unless it has no kernels.
    pub(crate) fn unless_empty(self, file: &str) -> Result<Module> {
        if self.names.is_empty() { Err(Error::Source(format!("{file} has no kernels"))) } else { Ok(self) }
    }

    /// Checks every kernel in `text`, which is what a `kernel!` block would hold.
    pub fn compile(text: &str) -> Result<Module> {
        Module::compile_files(&[("<kernel text>", text)])
    }

    /// The same for the names and texts of files, which make one block. Errors and faults use the names.
    pub fn compile_files(files: &[(&str, &str)]) -> Result<Module> {
        let last = files.last().map_or("an empty list of files", |(file, _)| file);
        Module::compile_included(files)?.unless_empty(last)
    }

    /// The same for one block among others, which need have no kernels. For amdil's own tools.
    #[doc(hidden)]
    pub fn compile_included(files: &[(&str, &str)]) -> Result<Module> {
        Module::from_source(Source::from_files(files))
    }

    /// The same for such a block that starts at this line and column of `file`.
    #[doc(hidden)]
    pub fn compile_at(file: &str, text: &str, line: u32, column: u32) -> Result<Module> {
        Module::from_source(Source::from_text_at(file, text, line, column))
    }

    fn from_source(source: Result<Source, SourceError>) -> Result<Module> {
        let source = Arc::new(source.map_err(|error| Error::Source(error.to_string()))?);
        let block = check::compile_block(&source).map_err(Error::Source)?;
        let mut kernels = Vec::new();
        for variants in block.kernels {
            let variants = Arc::new(variants);
            for (variant, program) in variants.programs().iter().enumerate() {
                let name = variant_name(&program.name, &program.generics);
                kernels.push((name, maker(variants.clone(), variant)));
            }
        }
        Ok(Module::new(kernels, block.warnings))
    }

    /// The name of each kernel. A generic one has an entry for each variant, such as `gemm<f32, 16>`.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// What the checker warned of.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The kernel with one of the [`names`](Self::names).
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.made(name, &IlSetup::default())
    }

    pub(crate) fn made(&self, name: &str, setup: &IlSetup) -> Result<Kernel> {
        let at = match self.positions.get(&bare(name)) {
            Some(&Some(at)) => at,
            // The search through the list fails too, and says why.
            _ => position(&self.names, Some(name))?,
        };
        let mut made = lock(&self.made);
        let key = (at, setup.clone());
        if let Some(kernel) = made.get(&key) {
            return Ok(kernel.clone());
        }
        let kernel = self.makers[at](setup)?;
        Ok(made.entry(key).or_insert(kernel).clone())
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Module").field(&self.names).finish()
    }
}
