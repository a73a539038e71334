//! Kernels that are made while the program runs: from amdil's language, from AMD IL, or from an AMD binary.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

#[cfg(feature = "amd")]
use amdil_core::amd::{self, metadata::Metadata, text::Text, vliw::Executable};
use amdil_core::check;
use amdil_core::source::Source;

use crate::kernel::variant_name;
use crate::{Error, Kernel, Result, lock};

/// A set of kernels that was checked at run time. Their launches are checked when they are called.
pub struct Module {
    names: Vec<String>,
    contents: Vec<Content>,
    warnings: Vec<String>,
    /// A device builds each `Kernel` once, so asking again gives the same one.
    made: Mutex<HashMap<Request, Kernel>>,
}

/// A kernel's position, its group, and the sizes of its `local` arguments.
type Request = (usize, Vec<u32>, Vec<u32>);

enum Content {
    /// A kernel of this source, and which of its variants.
    Language(Arc<Source>, String, usize),
    /// A program of this text, the kernel's description, and any machine code that came with it.
    #[cfg(feature = "amd")]
    Il(Arc<Text>, usize, Box<Metadata>, Option<(amd::Chip, Result<Executable>)>),
    #[cfg(feature = "amd")]
    Unusable(Error),
}

/// Where `wanted` is in `names`, spaces aside. With no name there must be just one.
#[doc(hidden)]
pub fn position(names: &[String], wanted: Option<&str>) -> Result<usize> {
    let bare = |name: &str| name.replace(' ', "");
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
        let (names, contents) = kernels.into_iter().unzip();
        Ok(Module { names, contents, warnings, made: Mutex::default() })
    }

    /// Checks every kernel in `text`, which is what a `kernel!` block would hold.
    pub fn compile(text: &str) -> Result<Module> {
        Module::compile_files(&[("<kernel text>", text)])
    }

    /// The same for the names and texts of files, which make one block. Errors and faults use the names.
    pub fn compile_files(files: &[(&str, &str)]) -> Result<Module> {
        let source = Arc::new(Source::from_files(files).map_err(|error| Error::Source(error.to_string()))?);
        let report = check::check(&source);
        if !report.errors.is_empty() {
            return Err(Error::Source(amdil_core::diagnostic::render_all(&report.errors, &source)));
        }
        let (mut kernels, mut warnings) = (Vec::new(), Vec::new());
        for (item, (signature, own)) in report.module.kernels.iter().zip(&report.kernels) {
            warnings.extend(own.iter().map(|warning| warning.render(&source)));
            for (signature, variant) in
                signature.iter().flat_map(|it| (0..it.variants()).map(move |variant| (it, variant)))
            {
                let name = item.name.text;
                kernels.push((
                    variant_name(name, &signature.values(variant)),
                    Content::Language(source.clone(), name.into(), variant),
                ));
            }
        }
        Module::new(files.last().map_or("an empty list of files", |(file, _)| file), kernels, warnings)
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
        let (at, mut made) = (position(&self.names, Some(name))?, lock(&self.made));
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
            Content::Language(source, name, variant) => {
                let checked = check::compile(source, name, *variant).map_err(Error::Source)?;
                let own = &checked.program().group[..checked.program().dimensions];
                if !lds_bytes.is_empty() || !(group.is_empty() || group == own) {
                    return Err(Error::Source(format!(
                        "`{name}` sets its own LDS and its own group, which is {own:?}"
                    )));
                }
                Ok(Kernel::new(checked))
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
