//! Modules that are read from AMD IL, or from an AMD binary.

use std::collections::HashMap;
use std::sync::Arc;

use amdil_catalyst::metadata::{Argument, Kind, Metadata};
use amdil_catalyst::text::Text;
use amdil_catalyst::vliw::Executable;
use amdil_catalyst::{Binary, CAL_KERNEL, Chip, Entry, Format, Shape, lift, rewrite};
use amdil_core::types::Type;

use super::dispatch::MachineCode;
use crate::element::Element;
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::module::{IlSetup, Maker, Module};

/// What a kernel from a binary keeps as its `machine_code`.
pub(super) struct Compiled {
    pub chip: Chip,
    /// Code that cannot be decoded is an error only if it is run.
    pub code: Result<MachineCode>,
}

impl IlSetup {
    /// The kernel's own group, or else one of 64 work-items, and the types that the IL gives or the manual lists.
    pub fn new() -> IlSetup {
        IlSetup::default()
    }

    /// The size of a group along each axis of the range.
    pub fn group(self, sizes: &[u32]) -> IlSetup {
        IlSetup { group: sizes.into(), ..self }
    }

    /// The bytes for each `local` pointer argument.
    pub fn lds_bytes(self, sizes: &[u32]) -> IlSetup {
        IlSetup { lds_bytes: sizes.into(), ..self }
    }

    /// Says that the buffer or the image `name` holds `T`s. IL sees only the bits of a buffer, so any number will do there.
    pub fn element<T: Element>(self, name: &str) -> IlSetup {
        self.typed(name, T::KERNEL_TYPE, false)
    }

    /// Says that the image `name` holds `T`s of `u8` or `u16`, which the kernel sees as floats from 0 to 1.
    pub fn normalised<T: Element>(self, name: &str) -> IlSetup {
        self.typed(name, T::KERNEL_TYPE, true)
    }

    /// Either of those, for a type that is known only at run time.
    #[doc(hidden)]
    pub fn typed(mut self, name: &str, ty: Type, is_normalised: bool) -> IlSetup {
        self.formats.insert(name.into(), (ty, is_normalised));
        self
    }

    fn shape(&self) -> Shape {
        let formats =
            self.formats.iter().map(|(name, &(ty, is_normalised))| (name.clone(), Format { ty, is_normalised }));
        Shape { group: self.group.clone(), lds_bytes: self.lds_bytes.clone(), formats: formats.collect() }
    }
}

/// The maker of the kernel that `metadata` describes in one `program` of `text`. With none, the program is for CAL.
fn maker(
    text: Arc<Text>,
    program: usize,
    metadata: Option<Metadata>,
    compiled: Option<(Chip, Result<Executable>)>,
) -> Maker {
    Box::new(move |setup| {
        let lifted = lift(&text, &text.programs[program], metadata.as_ref(), &setup.shape());
        let mut kernel = Kernel::new(lifted.map_err(Error::Source)?);
        if let Some(((chip, executable), metadata)) = compiled.clone().zip(metadata.clone()) {
            let local_bytes = setup.lds_bytes.clone();
            let code = executable.map(|executable| MachineCode { metadata, executable, local_bytes });
            kernel.machine_code = Some(Arc::new(Compiled { chip, code }));
        }
        Ok(kernel)
    })
}

/// The machine code of `entry`, if the simulator can give that all that it takes.
fn executable(entry: &Entry) -> Result<Executable> {
    let is_plain = |argument: &&Argument| match &argument.kind {
        Kind::Value(_) => argument.scalar().is_some(),
        Kind::Pointer(pointer) => pointer.space != "hc",
        Kind::Other(..) => false,
    };
    let needs_data = entry.metadata.needs_data();
    let argument = entry.metadata.arguments.iter().find(|argument| !is_plain(argument));
    match argument.map(Argument::description).or(needs_data.then(|| "constant data".into())) {
        Some(what) => Err(Error::Binary(format!("the route `vliw` cannot give {what} to `{}`", entry.metadata.name))),
        None => Ok(entry.executable()?),
    }
}

fn entry_maker(binary: &Binary, entry: &Entry) -> Result<Maker> {
    let file = format!("the IL of `{}`", entry.metadata.name);
    let mut text = Text::parse(&file, &entry.il()?).map_err(Error::Source)?;
    text.programs[0].data = binary.data();
    let compiled = entry.image.map(|_| (binary.chip(), executable(entry)));
    Ok(maker(text.into(), 0, Some(entry.metadata.clone()), compiled))
}

impl Kernel {
    /// A kernel from IL as source in amdil's language. For the command, which knows that it is from IL.
    #[doc(hidden)]
    pub fn rewritten(&self) -> Result<String> {
        rewrite(&self.checked).map_err(Error::Source)
    }
}

impl Module {
    /// Reads AMD IL, whose `;ARGSTART` comments say what its kernels take. With no such comments, each program is a kernel
    /// called `main`, which takes what it declares. If programs repeat a name, the second is `name#2`.
    ///
    /// A kernel's instructions are checked when it is asked for.
    pub fn from_il(text: &str) -> Result<Module> {
        Module::from_il_named("<IL text>", text)
    }

    /// The same, where errors and faults call the text `file`.
    pub fn from_il_named(file: &str, text: &str) -> Result<Module> {
        let text = Arc::new(Text::parse(file, text).map_err(Error::Source)?);
        let mut kernels = Vec::new();
        let mut counts = HashMap::new();
        let is_for_cal = text.programs.iter().all(|program| program.kernels.is_empty());
        for (at, program) in text.programs.iter().enumerate() {
            for metadata in program.kernels.iter().map(Some).chain(is_for_cal.then_some(None)) {
                let name = metadata.map_or(CAL_KERNEL, |metadata| &metadata.name);
                let count = counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
                let name = if *count > 1 { format!("{name}#{count}") } else { name.to_owned() };
                kernels.push((name, maker(text.clone(), at, metadata.cloned(), None)));
            }
        }
        Module::new(kernels, Vec::new()).unless_empty(file)
    }

    /// Reads an OpenCL binary of AMD's IL driver. Only a kernel whose IL it holds can be asked for.
    pub fn from_binary(bytes: &[u8]) -> Result<Module> {
        let binary = Binary::read(bytes)?;
        let mut kernels = Vec::new();
        for entry in binary.kernels()? {
            // A kernel that cannot be used does not spoil the others.
            let maker = entry_maker(&binary, &entry).unwrap_or_else(|error| Box::new(move |_| Err(error.clone())));
            kernels.push((entry.metadata.name, maker));
        }
        Module::new(kernels, Vec::new()).unless_empty("the binary")
    }

    /// An IL kernel, with what OpenCL would be told at its launch: the size of a group along each axis of the range,
    /// and the bytes for each `local` pointer argument. An empty `group` stands for the kernel's own, or else 64.
    pub fn kernel_with(&self, name: &str, group: &[u32], lds_bytes: &[u32]) -> Result<Kernel> {
        self.kernel_for(name, &IlSetup::new().group(group).lds_bytes(lds_bytes))
    }

    /// The same, where `setup` can also say what its images and buffers hold.
    pub fn kernel_for(&self, name: &str, setup: &IlSetup) -> Result<Kernel> {
        self.made(name, setup)
    }
}
