//! A checked kernel, and its description.

use std::any::Any;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;
use std::sync::Arc;

use amdil_core::check::{self, Checked, Variants};
use amdil_core::ir::{self, Access, Input, Passing, Program, SlotId};
use amdil_core::lower::Lowered;
use amdil_core::names::variant_name;
use amdil_core::source::{Source, SourceError};
use amdil_core::targets::{self, Code, Payload};

use crate::error::{Error, Result};
use crate::target::Target;

/// A checked kernel, or one variant of a generic one. It comes from a [`Module`](crate::Module), or for a kernel `k`
/// in a macro from `k_description()`.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) checked: Arc<Checked>,
    /// All the variants of its kernel, if they were checked along with it.
    pub(crate) siblings: Option<Arc<Variants>>,
    /// Whether it has an instruction that the whole group must reach.
    pub(crate) needs_whole_groups: bool,
    /// The buffers whose `len` it reads as a `u32`.
    pub(crate) measured: Vec<SlotId>,
    /// If it came from a binary, the machine code that came with it. Only the reader of that binary knows its type.
    #[allow(dead_code, reason = "only the feature `amd` reads binaries")]
    pub(crate) machine_code: Option<Arc<dyn Any + Send + Sync>>,
}

// Nothing in a kernel changes.
impl UnwindSafe for Kernel {}
impl RefUnwindSafe for Kernel {}

/// One parameter of a [`Kernel`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// By value, or as which kind of buffer.
    pub passing: Passing,
    /// The type of the value or of the buffer's elements, such as `f32x4` or the name of a struct.
    pub element: String,
}

impl Kernel {
    pub(crate) fn new(checked: Checked) -> Kernel {
        let program = checked.program();
        let measured =
            program.inputs().filter_map(|(_, input)| if let Input::Len(slot) = input { Some(slot) } else { None });
        Kernel {
            needs_whole_groups: program.needs_whole_groups(),
            measured: measured.collect(),
            checked: checked.into(),
            siblings: None,
            machine_code: None,
        }
    }

    pub(crate) fn among(variants: &Arc<Variants>, variant: usize) -> Kernel {
        Kernel { siblings: Some(variants.clone()), ..Kernel::new(variants.prove(variant)) }
    }

    pub(crate) fn compile(source: Result<Source, SourceError>, name: &str, variant: usize) -> Result<Kernel> {
        let source = Arc::new(source.map_err(|error| Error::Source(error.to_string()))?);
        check::compile(&source, name, variant).map(Kernel::new).map_err(Error::Source)
    }

    /// A number that only this kernel's clones share, for as long as one of them lives.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.checked).addr()
    }

    /// Checks only the kernel `name` in `files`, which are as for [`Module::compile_files`](crate::Module::compile_files).
    /// A generic one is named with its values, as in `gemm<f32, 16>`. That takes less time than a whole module does.
    pub fn from_files(files: &[(&str, &str)], name: &str) -> Result<Kernel> {
        let source = Arc::new(Source::from_files(files).map_err(|error| Error::Source(error.to_string()))?);
        check::compile_named(&source, name).map(Kernel::new).map_err(Error::Source)
    }

    /// Checks the kernel `name` in `text`. For amdil's own tools and tests.
    #[doc(hidden)]
    pub fn from_text(file: &str, text: &str, name: &str, variant: usize) -> Result<Kernel> {
        Kernel::compile(Source::from_text(file, text), name, variant)
    }

    /// The checked IR. For amdil's own tools and tests.
    #[doc(hidden)]
    #[inline]
    pub fn program(&self) -> &Program {
        self.checked.program()
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.program().name
    }

    /// Its name with its generics, such as `gemm<f32, 16>`.
    pub fn variant_name(&self) -> String {
        variant_name(self.name(), &self.program().generics)
    }

    /// The value of the generic `name`: a number, a `bool`, or as a `String` a type's name.
    pub fn generic<V: FromStr>(&self, name: &str) -> Result<V> {
        let value = self.program().generics.iter().find(|(own, _)| own == name);
        value.and_then(|(_, value)| value.parse().ok()).ok_or_else(|| {
            let (kernel, wanted) = (self.variant_name(), std::any::type_name::<V>());
            Error::NoSuchKernel(format!("`{kernel}` has no generic `{name}` that is a `{wanted}`"))
        })
    }

    /// The kernel with each combination of the generics that it lists. They are made anew, and a device builds each
    /// for itself, so keep the ones that you launch.
    pub fn variants(&self) -> Result<Vec<Kernel>> {
        if self.program().generics.is_empty() {
            return Ok(vec![self.clone()]);
        }
        let siblings = self.siblings()?;
        Ok((0..self.program().variants).map(|variant| Kernel::among(&siblings, variant)).collect())
    }

    fn siblings(&self) -> Result<Arc<Variants>> {
        if let Some(siblings) = &self.siblings {
            return Ok(siblings.clone());
        }
        let block = check::compile_block(self.checked.source()).map_err(Error::Source)?;
        let own = block.kernels.into_iter().find(|variants| variants.programs()[0].name == self.name());
        Ok(Arc::new(own.expect("a kernel is in its own source")))
    }

    /// A number that changes with its text, its generics and amdil's version, for telling that a stored result is
    /// stale. Another version of Rust may give another number.
    pub fn fingerprint(&self) -> u64 {
        let (source, mut hasher) = (self.checked.source(), DefaultHasher::new());
        (env!("CARGO_PKG_VERSION"), self.variant_name(), source.spellings()).hash(&mut hasher);
        hasher.finish()
    }

    /// Work-items in a group along each axis of its `#[group]`.
    pub fn group(&self) -> &[u32] {
        &self.program().group[..self.program().dimensions]
    }

    /// Bytes of LDS that it declares, padding included.
    pub fn lds_bytes(&self) -> u64 {
        self.program().lds_bytes()
    }

    /// The parameters in order.
    pub fn parameters(&self) -> Vec<Parameter> {
        let describe = |parameter: &ir::Parameter| Parameter {
            name: parameter.name.clone(),
            passing: parameter.passing,
            element: parameter.type_name(),
        };
        self.program().parameters.iter().map(describe).collect()
    }

    /// The lines whose accesses are still checked at run time, because no proof was found. Each appears once,
    /// whichever file it is in.
    pub fn checked_lines(&self) -> Vec<u32> {
        let mut lines = std::collections::BTreeSet::new();
        ir::walk(&self.program().body, &mut |statement| {
            if statement.action.accesses().any(Access::is_checked) {
                lines.insert(self.checked.source().position(statement.origin.span).0);
            }
        });
        lines.into_iter().collect()
    }

    /// The lines whose matrix products, fragment moves, asynchronous copies or gates do not get the hardware that is meant
    /// for them on `target`. They are built from plainer instructions, which is right but slower.
    pub fn emulated_lines(&self, target: Target) -> Result<Vec<u32>> {
        let origins = self.generate(target)?.0.emulated.into_iter();
        let lines = origins.map(|origin| self.checked.source().position(origin.span).0);
        Ok(std::collections::BTreeSet::from_iter(lines).into_iter().collect())
    }

    /// The code that a driver is given for `target`, with each source line above what it became.
    ///
    /// It fails if the target lacks something that the kernel needs.
    pub fn listing(&self, target: Target) -> Result<String> {
        Ok(self.generate(target)?.1.listing(self.checked.source()))
    }

    /// The bytes that a driver is given for `target`: text, or for AMD's targets an ELF.
    pub fn binary(&self, target: Target) -> Result<Vec<u8>> {
        match self.generate(target)?.1.payload().map_err(Error::Binary)? {
            Payload::Text(text) => Ok(text.into()),
            Payload::Binary { bytes, .. } => Ok(bytes),
        }
    }

    /// Its IR as text: as it was checked, or as it is lowered for a target. For amdil's own tools and tests.
    #[doc(hidden)]
    pub fn ir_listing(&self, lowered_for: Option<Target>) -> Result<String> {
        Ok(match lowered_for {
            None => targets::checked_listing(&self.checked),
            Some(target) => targets::lowered_listing(&self.generate(target)?.0, self.checked.source()),
        })
    }

    #[doc(hidden)]
    pub fn generate(&self, target: Target) -> Result<(Lowered, Box<dyn Code>)> {
        targets::generate(&self.checked, &*target.writer())
            .map_err(|reason| self.unsupported(&target.to_string(), reason))
    }

    pub(crate) fn unsupported(&self, device: &str, reason: String) -> Error {
        Error::Unsupported { kernel: self.name().into(), device: device.into(), reason }
    }

    pub(crate) fn refused_launch(&self, reason: String) -> Error {
        Error::Launch { kernel: self.name().into(), reason }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.variant_name())
            .field("group", &self.group())
            .field("parameters", &self.parameters())
            .finish()
    }
}
