//! Modules that are read from AMD IL, or from an AMD binary.

use std::collections::HashMap;
use std::sync::Arc;

use amdil_catalyst::metadata::Metadata;
use amdil_catalyst::text::Text;
use amdil_catalyst::vliw::Executable;
use amdil_catalyst::{Binary, Chip, Entry, Shape, lift};

use super::dispatch::MachineCode;
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::module::{Maker, Module};

/// What a kernel from a binary keeps as its `machine_code`.
pub(super) struct Compiled {
    pub chip: Chip,
    /// Code that cannot be decoded is an error only if it is run.
    pub code: Result<MachineCode>,
}

/// The maker of the kernel that `metadata` describes in one `program` of `text`.
fn maker(text: Arc<Text>, program: usize, metadata: Metadata, compiled: Option<(Chip, Result<Executable>)>) -> Maker {
    Box::new(move |group, lds_bytes| {
        let lifted = lift(&text, &text.programs[program], &metadata, Shape { group, lds_bytes });
        let mut kernel = Kernel::new(lifted.map_err(Error::Source)?);
        if let Some((chip, executable)) = compiled.clone() {
            let code = executable.map(|executable| MachineCode {
                metadata: metadata.clone(),
                executable,
                local_bytes: lds_bytes.into(),
            });
            kernel.machine_code = Some(Arc::new(Compiled { chip, code }));
        }
        Ok(kernel)
    })
}

fn entry_maker(chip: Chip, entry: &Entry) -> Result<Maker> {
    let file = format!("the IL of `{}`", entry.metadata.name);
    let text = Text::parse(&file, &entry.il()?).map_err(Error::Source)?;
    let compiled = entry.image.map(|_| (chip, entry.executable().map_err(Error::from)));
    Ok(maker(text.into(), 0, entry.metadata.clone(), compiled))
}

impl Module {
    /// Reads AMD IL, whose `;ARGSTART` comments say what its kernels take. A kernel's instructions are checked when
    /// it is asked for. If programs repeat a name, the second is `name#2`.
    pub fn from_il(text: &str) -> Result<Module> {
        Module::from_il_named("<IL text>", text)
    }

    /// The same, where errors and faults call the text `file`.
    pub fn from_il_named(file: &str, text: &str) -> Result<Module> {
        let text = Arc::new(Text::parse(file, text).map_err(Error::Source)?);
        let mut kernels = Vec::new();
        let mut counts = HashMap::new();
        for (at, program) in text.programs.iter().enumerate() {
            for metadata in &program.kernels {
                let count = counts.entry(&metadata.name).and_modify(|count| *count += 1).or_insert(1);
                let name = if *count > 1 { format!("{}#{count}", metadata.name) } else { metadata.name.clone() };
                kernels.push((name, maker(text.clone(), at, metadata.clone(), None)));
            }
        }
        if kernels.is_empty() {
            let block = "`;ARGSTART:__OpenCL_NAME_kernel` to `;ARGEND:__OpenCL_NAME_kernel`";
            return Err(Error::Source(format!("{file} does not list a kernel's arguments, in comments from {block}")));
        }
        Module::new(file, kernels, Vec::new())
    }

    /// Reads an OpenCL binary of AMD's IL driver. Only a kernel whose IL it holds can be asked for.
    pub fn from_binary(bytes: &[u8]) -> Result<Module> {
        let binary = Binary::read(bytes)?;
        let mut kernels = Vec::new();
        for entry in binary.kernels()? {
            // A kernel that cannot be used does not spoil the others.
            let maker =
                entry_maker(binary.chip(), &entry).unwrap_or_else(|error| Box::new(move |_, _| Err(error.clone())));
            kernels.push((entry.metadata.name, maker));
        }
        Module::new("the binary", kernels, Vec::new())
    }

    /// An IL kernel, with what OpenCL would be told at its launch: the size of a group along each axis of the range,
    /// and the bytes for each `local` pointer argument. An empty `group` stands for the kernel's own, or else 64.
    pub fn kernel_with(&self, name: &str, group: &[u32], lds_bytes: &[u32]) -> Result<Kernel> {
        self.made(name, group, lds_bytes)
    }
}
