//! The kernels of a file, of whichever kind it is.

use std::path::{Path, PathBuf};

use amdil_catalyst::Binary;
use amdil_core::types::Type;
use amdil_runtime::{Error, IlSetup, Kernel, Module, kernel_position};

use crate::blocks::{self, Block};
use crate::{Outcome, files};

#[derive(clap::Args)]
pub struct Kernels {
    /// A kernel file, a `.rs` file with `kernel!` blocks, a `.il` file of AMD IL, or an AMD OpenCL binary.
    file: PathBuf,
    /// Only this kernel. A generic one is named with its values, as in 'gemm<f32, 16>'.
    #[arg(long)]
    kernel: Option<String>,
    /// For IL that leaves it open, the work-items in a group along each axis.
    #[arg(long, value_delimiter = ',', value_name = "X,Y,Z")]
    group: Vec<u32>,
    /// For IL, the bytes for each `local` pointer argument.
    #[arg(long, value_delimiter = ',', value_name = "BYTES,..")]
    lds: Vec<u32>,
    /// For IL, what some buffers and images hold: `g=f64`, `i0=u32x4`, or `i0=unorm8x4` for bytes that it sees as 0 to 1.
    #[arg(long, value_delimiter = ',', value_name = "NAME=TYPE,..", value_parser = typed_name)]
    types: Vec<Typed>,
}

/// One of `--types`.
#[derive(Clone)]
struct Typed {
    name: String,
    ty: Type,
    is_normalised: bool,
}

fn typed_name(text: &str) -> Result<Typed, String> {
    let (name, spelling) = text.rsplit_once('=').ok_or("write a name, `=` and a type, as in `g=f64`")?;
    let plain = spelling.trim().to_lowercase();
    let ty = Type::named(&plain.replace("unorm", "u"));
    let ty = ty.ok_or_else(|| format!("`{spelling}` is not a type such as `f64`, `u8x4` or `unorm8x4`"))?;
    Ok(Typed { name: name.trim().into(), ty, is_normalised: plain.starts_with("unorm") })
}

/// The command says `error:` itself, so that each diagnostic starts as rustc's do.
pub fn plain(error: Error) -> Box<dyn std::error::Error> {
    if let Error::Source(diagnostics) = error { diagnostics.into() } else { error.into() }
}

fn compile(file: &Path, text: &str) -> Outcome<Module> {
    Module::compile_files(&[(&file.to_string_lossy(), text)]).map_err(plain)
}

/// What a file of kernels holds.
enum FileKind {
    Rust,
    Il,
    Binary,
    KernelText,
}

impl FileKind {
    fn of(file: &Path) -> Outcome<FileKind> {
        Ok(if files::has_extension(file, "rs") {
            FileKind::Rust
        } else if files::has_extension(file, "il") {
            FileKind::Il
        } else if file.is_file() && files::read(file, 3)? == b"\x7fELF" {
            FileKind::Binary
        } else {
            FileKind::KernelText
        })
    }
}

fn modules(file: &Path) -> Outcome<Vec<Module>> {
    let compile_block = |block| match block {
        Block::Inline { text, line, column } => {
            Module::compile_at(&file.to_string_lossy(), &text, line, column).map_err(plain)
        }
        Block::Included(names) => {
            let read = |path: PathBuf| Ok((path.to_string_lossy().into_owned(), files::read_text(&path)?));
            let texts = names.into_iter().map(|name| read(file.with_file_name(name))).collect::<Outcome<Vec<_>>>()?;
            let texts: Vec<_> = texts.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
            Module::compile_included(&texts).map_err(plain)
        }
    };
    match FileKind::of(file)? {
        FileKind::Rust => blocks::find(file, &files::read_text(file)?)?.into_iter().map(compile_block).collect(),
        FileKind::Il => {
            Ok(vec![Module::from_il_named(&file.to_string_lossy(), &files::read_text(file)?).map_err(plain)?])
        }
        FileKind::Binary => {
            let module = Module::from_binary(&files::read(file, Binary::BYTES)?);
            Ok(vec![module.map_err(|error| format!("{}: {error}", file.display()))?])
        }
        FileKind::KernelText => Ok(vec![compile(file, &files::read_text(file)?)?]),
    }
}

impl Kernels {
    /// The kernel that was named, or else all, each with its name. Warnings are printed.
    pub fn all(&self) -> Outcome<Vec<(String, Kernel)>> {
        self.chosen(self.kernel.is_some())
    }

    /// The kernel that was named, or the only one.
    pub fn one(&self) -> Outcome<Kernel> {
        Ok(self.chosen(true)?.remove(0).1)
    }

    /// The kernel that was named, or the only one, as source in amdil's language.
    pub fn lifted(&self) -> Outcome<String> {
        let kernel = self.one()?;
        if !matches!(FileKind::of(&self.file)?, FileKind::Il | FileKind::Binary) {
            return Err(
                format!("`lift` takes a `.il` file or an AMD binary, and {} is neither", self.file.display()).into()
            );
        }
        kernel.rewritten().map_err(plain)
    }

    fn setup(&self) -> IlSetup {
        let sized = IlSetup::new().group(&self.group).lds_bytes(&self.lds);
        self.types.iter().fold(sized, |setup, it| setup.typed(&it.name, it.ty, it.is_normalised))
    }

    fn chosen(&self, is_one: bool) -> Outcome<Vec<(String, Kernel)>> {
        let modules = modules(&self.file)?;
        modules.iter().flat_map(Module::warnings).for_each(|warning| eprintln!("warning: {warning}\n"));
        let mut all: Vec<_> =
            modules.iter().flat_map(|module| module.names().iter().map(move |name| (name, module))).collect();
        if all.is_empty() {
            return Err(format!("{} has no kernels", self.file.display()).into());
        }
        if is_one {
            let names: Vec<_> = all.iter().map(|&(name, _)| name.clone()).collect();
            all = vec![
                all[kernel_position(&names, self.kernel.as_deref())
                    .map_err(|error| format!("{error}; `--kernel` names one"))?],
            ];
        }
        let make = |(name, module): (&String, &Module)| {
            Ok((name.clone(), module.kernel_for(name, &self.setup()).map_err(plain)?))
        };
        all.into_iter().map(make).collect()
    }
}
