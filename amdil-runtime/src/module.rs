//! Kernels that are made while the program runs: from amdil's language, from AMD IL, or from an AMD binary.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

#[cfg(feature = "amd")]
use amdil_core::amd::{self, metadata::Metadata, text::Text, vliw::Executable};
use amdil_core::check::{self, Variants};
use amdil_core::source::{Source, SourceError};

use crate::kernel::variant_name;
use crate::{Error, Kernel, Result, lock};

/// A set of kernels that was checked at run time. Their launches are checked when they are called.
pub struct Module {
    names: Vec<String>,
    /// Where each name is in `names`, by its spelling without spaces. `None` if several kernels have it.
    positions: HashMap<String, Option<usize>>,
    contents: Vec<Content>,
    warnings: Vec<String>,
    /// A device builds each `Kernel` once, so asking again gives the same one.
    made: Mutex<HashMap<Request, Kernel>>,
}

/// A kernel's position, its group, and the sizes of its `local` arguments.
type Request = (usize, Vec<u32>, Vec<u32>);

enum Content {
    /// The variants of a kernel, and which of them.
    Language(Arc<Variants>, usize),
    /// A program of this text, the kernel's description, and any machine code that came with it.
    #[cfg(feature = "amd")]
    Il(Arc<Text>, usize, Box<Metadata>, Option<(amd::Chip, Result<Executable>)>),
    #[cfg(feature = "amd")]
    Unusable(Error),
}

/// `name` without spaces, since `k<1,2>` and `k<1, 2>` are the same.
fn bare(name: &str) -> String {
    name.replace(' ', "")
}

/// Where `wanted` is in `names`, spaces aside. With no name there must be just one.
#[doc(hidden)]
pub fn position(names: &[String], wanted: Option<&str>) -> Result<usize> {
    let found: Vec<_> =
        (0..names.len()).filter(|&at| wanted.is_none_or(|wanted| bare(wanted) == bare(&names[at]))).collect();
    let problem = match (&found[..], wanted) {
        (&[only], _) => return Ok(only),
        ([], Some(wanted)) => format!("there is no kernel `{wanted}`"),
        (_, Some(wanted)) => format!("several kernels are called `{wanted}`"),
        (_, None) => "a kernel must be named".into(),
    };
    Err(Error::NoSuchKernel(format!("{problem}; the kernels are `{}`", names.join("`, `"))))
}

impl Module {
    fn new(file: &str, kernels: Vec<(String, Content)>, warnings: Vec<String>) -> Result<Module> {
        if kernels.is_empty() {
            return Err(Error::Source(format!("{file} has no kernels")));
        }
        let (names, contents): (Vec<String>, _) = kernels.into_iter().unzip();
        let mut positions = HashMap::new();
        for (at, name) in names.iter().enumerate() {
            positions.entry(bare(name)).and_modify(|position| *position = None).or_insert(Some(at));
        }
        Ok(Module { names, positions, contents, warnings, made: Mutex::default() })
    }

    /// Checks every kernel in `text`, which is what a `kernel!` block would hold.
    pub fn compile(text: &str) -> Result<Module> {
        Module::compile_files(&[("<kernel text>", text)])
    }

    /// The same for the names and texts of files, which make one block. Errors and faults use the names.
    pub fn compile_files(files: &[(&str, &str)]) -> Result<Module> {
        let last = files.last().map_or("an empty list of files", |(file, _)| file);
        Module::from_source(last, Source::from_files(files))
    }

    /// The same for a block that starts at this line and column of `file`. For amdil's own tools.
    #[doc(hidden)]
    pub fn compile_at(file: &str, text: &str, line: u32, column: u32) -> Result<Module> {
        Module::from_source(file, Source::from_text_at(file, text, line, column))
    }

    fn from_source(file: &str, source: Result<Source, SourceError>) -> Result<Module> {
        let source = Arc::new(source.map_err(|error| Error::Source(error.to_string()))?);
        let block = check::compile_block(&source).map_err(Error::Source)?;
        let mut kernels = Vec::new();
        for variants in block.kernels {
            let variants = Arc::new(variants);
            for (variant, program) in variants.programs().iter().enumerate() {
                let name = variant_name(&program.name, &program.generics);
                kernels.push((name, Content::Language(variants.clone(), variant)));
            }
        }
        Module::new(file, kernels, block.warnings)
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
        self.made(name, &[], &[])
    }

    /// An IL kernel, with what OpenCL would be told at its launch: the size of a group along each axis of the range,
    /// and the bytes for each `local` pointer argument. An empty `group` stands for the kernel's own, or else 64.
    #[cfg(feature = "amd")]
    pub fn kernel_with(&self, name: &str, group: &[u32], lds_bytes: &[u32]) -> Result<Kernel> {
        self.made(name, group, lds_bytes)
    }

    fn made(&self, name: &str, group: &[u32], lds_bytes: &[u32]) -> Result<Kernel> {
        let at = match self.positions.get(&bare(name)) {
            Some(&Some(at)) => at,
            // The search through the list fails too, and says why.
            _ => position(&self.names, Some(name))?,
        };
        let mut made = lock(&self.made);
        let key = (at, group.to_vec(), lds_bytes.to_vec());
        if let Some(kernel) = made.get(&key) {
            return Ok(kernel.clone());
        }
        let kernel = self.contents[at].kernel(group, lds_bytes)?;
        Ok(made.entry(key).or_insert(kernel).clone())
    }
}

impl Content {
    fn kernel(&self, group: &[u32], lds_bytes: &[u32]) -> Result<Kernel> {
        match self {
            Content::Language(variants, variant) => {
                let kernel = Kernel::among(variants, *variant);
                let name = kernel.name();
                let own = kernel.group();
                if !lds_bytes.is_empty() || !(group.is_empty() || group == own) {
                    return Err(Error::Source(format!(
                        "`{name}` sets its own LDS and its own group, which is {own:?}"
                    )));
                }
                Ok(kernel)
            }
            #[cfg(feature = "amd")]
            Content::Il(text, program, metadata, compiled) => {
                let lifted = amd::lift(text, &text.programs[*program], metadata, amd::Shape { group, lds_bytes });
                let code = |executable| {
                    let (metadata, local_bytes) = (Metadata::clone(metadata), lds_bytes.into());
                    Arc::new(crate::amd::dispatch::MachineCode { metadata, executable, local_bytes })
                };
                let machine_code = compiled.clone().map(|(chip, executable)| (chip, executable.map(code)));
                Ok(Kernel { machine_code, ..Kernel::new(lifted.map_err(Error::Source)?) })
            }
            #[cfg(feature = "amd")]
            Content::Unusable(error) => Err(error.clone()),
        }
    }
}

#[cfg(feature = "amd")]
impl Module {
    /// Reads AMD IL, whose `;ARGSTART` comments say what its kernels take. A kernel's instructions are checked when
    /// it is asked for. If programs repeat a name, the second is `name#2`.
    pub fn from_il(text: &str) -> Result<Module> {
        Module::from_il_named("<IL text>", text)
    }

    /// The same, where errors and faults call the text `file`.
    pub fn from_il_named(file: &str, text: &str) -> Result<Module> {
        let text = Arc::new(Text::parse(file, text).map_err(Error::Source)?);
        let programs = text.programs.iter().enumerate();
        let kernels = programs.flat_map(|(at, program)| program.kernels.iter().map(move |kernel| (at, kernel)));
        let mut kernels: Vec<_> =
            kernels.map(|(at, it)| (it.name.clone(), Content::Il(text.clone(), at, it.clone().into(), None))).collect();
        let mut counts = HashMap::new();
        for (name, _) in &mut kernels {
            let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            *name += &if *count > 1 { format!("#{count}") } else { String::new() };
        }
        if kernels.is_empty() {
            let block = "`;ARGSTART:__OpenCL_NAME_kernel` to `;ARGEND:__OpenCL_NAME_kernel`";
            return Err(Error::Source(format!("{file} does not list a kernel's arguments, in comments from {block}")));
        }
        Module::new(file, kernels, Vec::new())
    }

    /// Reads an OpenCL binary of AMD's IL driver. Only a kernel whose IL it holds can be asked for.
    pub fn from_binary(bytes: &[u8]) -> Result<Module> {
        let binary = crate::amd::Binary::read(bytes)?;
        let content = |entry: &crate::amd::Entry| {
            let text =
                Text::parse(&format!("the IL of `{}`", entry.metadata.name), &entry.il()?).map_err(Error::Source)?;
            let compiled = entry.image.map(|_| (binary.chip(), entry.executable()));
            Ok(Content::Il(text.into(), 0, entry.metadata.clone().into(), compiled))
        };
        let kernels = binary.kernels()?;
        let kernels =
            kernels.iter().map(|it| (it.metadata.name.clone(), content(it).unwrap_or_else(Content::Unusable)));
        Module::new("the binary", kernels.collect(), Vec::new())
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Module").field(&self.names).finish()
    }
}
