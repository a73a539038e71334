//! An AMD OpenCL binary, as the kernels that the loader finds in it.

use std::collections::HashMap;

use super::data::{self, Data};
use super::elf::Elf;
use super::image::{self, Encoding};
use super::notes;
use crate::metadata::Metadata;
use crate::vliw::Executable;
use crate::{Chip, Family, replacement, text, tokens};

/// What can go wrong with a binary. Each has the variant of that name in `amdil::Error`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// It is damaged, of another format, or lacks what was asked of it.
    #[error("cannot use the binary: {0}")]
    Binary(String),
    /// IL that was to go into it has errors.
    #[error("the kernel does not compile:\n{0}")]
    Source(String),
    /// It has no kernel of that name, or several.
    #[error("{0}")]
    NoSuchKernel(String),
}

type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn into_reason(self) -> String {
        let (Error::Binary(reason) | Error::Source(reason) | Error::NoSuchKernel(reason)) = self;
        reason
    }
}

/// A binary for one chip, with any number of kernels.
#[derive(Clone, Debug)]
pub struct Binary {
    elf: Elf,
    chip: Chip,
}

/// One kernel of a [`Binary`].
#[derive(Debug)]
pub struct Entry<'a> {
    /// Its name and arguments.
    pub metadata: Metadata,
    /// Its IL as text, which the driver compiles if there is no image.
    pub text: Option<&'a [u8]>,
    /// Its CAL image.
    pub image: Option<&'a [u8]>,
    chip: Chip,
}

fn symbol(kernel: &str, role: &str) -> String {
    format!("__OpenCL_{kernel}_{role}")
}

fn refused(reason: impl std::fmt::Display) -> Error {
    Error::Binary(reason.to_string())
}

/// Says what a binary for anything but a known chip is.
fn accept(machine: u16) -> Result<(), String> {
    Err(match machine {
        _ if Chip::of_machine(machine, false).is_some() => return Ok(()),
        1006..=1008 => "it is for an R700 chip, and amdil starts at Evergreen".into(),
        2001..=2999 => "it is for a CPU, and holds x86 code".into(),
        0xaf5a | 0xaf5b => "it is an HSAIL binary, the format that replaced IL".into(),
        0x4154 | 0x4155 => "it is in the later BIF 3.0 format".into(),
        _ => format!("its ELF machine, {machine}, is no AMD chip that took IL"),
    })
}

impl Binary {
    /// The most bytes that one may have.
    pub const BYTES: usize = 256 << 20;

    /// One with no kernels yet.
    pub fn new(chip: Chip) -> Binary {
        Binary { elf: Elf::new(chip.machine(), chip.is_64_bit()), chip }
    }

    /// Reads what `clGetProgramInfo` or [`Binary::to_bytes`] gave.
    pub fn read(bytes: &[u8]) -> Result<Binary> {
        if bytes.len() > Binary::BYTES {
            return Err(refused(format!("it is longer than {} bytes", Binary::BYTES)));
        }
        let elf = Elf::read(bytes, accept).map_err(refused)?;
        let chip = Chip::of_machine(elf.machine, elf.is_64_bit);
        let binary =
            Binary { chip: chip.ok_or_else(|| refused("it is ELF64, and its chip has no 64-bit pointers"))?, elf };
        if binary.kernels()?.is_empty() {
            return Err(refused("it has no compiled kernels"));
        }
        Ok(binary)
    }

    /// What a driver is given.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.elf.write().map_err(refused)
    }

    /// The chip that it is for.
    pub fn chip(&self) -> Chip {
        self.chip
    }

    /// The compile options and the driver's version, if a driver made it.
    pub fn comment(&self) -> Option<String> {
        self.elf.section(".comment").map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    /// Each section's name and size, apart from the tables of names and symbols.
    pub fn sections(&self) -> impl Iterator<Item = (&str, usize)> {
        self.elf.sections()
    }

    /// Its kernels in order.
    pub fn kernels(&self) -> Result<Vec<Entry<'_>>> {
        let symbols: HashMap<_, _> = self.elf.symbols().collect();
        let describe = |(name, bytes): (&str, &[u8])| {
            let damaged = |problem: String| refused(format!("the metadata of `{name}` is damaged: {problem}"));
            let lines = text::lines(str::from_utf8(bytes).map_err(|error| damaged(error.to_string()))?);
            let found = Metadata::all_in((1..).zip(lines))
                .map_err(|(line, problem)| damaged(format!("line {line}: {problem}")))?;
            let metadata =
                found.into_iter().find(|it| it.name == name).ok_or_else(|| damaged("it is another kernel's".into()))?;
            let part = |role| symbols.get(symbol(name, role).as_str()).copied();
            Ok(Entry { metadata, text: part("amdil"), image: part("kernel"), chip: self.chip })
        };
        let described = self
            .elf
            .symbols()
            .filter_map(|(name, bytes)| Some((name.strip_prefix("__OpenCL_")?.strip_suffix("_metadata")?, bytes)));
        described.map(describe).collect()
    }

    /// The constant data that its kernels share.
    pub fn data(&self) -> Data {
        let segment = |name: &str| name.strip_prefix("__OpenCL_")?.strip_suffix("_global")?.parse().ok();
        self.elf.symbols().filter_map(|(name, bytes)| Some((segment(name)?, bytes.to_vec()))).collect()
    }

    /// The kernel `name`, or the only one.
    pub fn kernel(&self, name: Option<&str>) -> Result<Entry<'_>> {
        let mut kernels = self.kernels()?;
        let names: Vec<_> = kernels.iter().map(|kernel| kernel.metadata.name.clone()).collect();
        Ok(kernels.swap_remove(amdil_core::names::position(&names, name).map_err(Error::NoSuchKernel)?))
    }

    /// Adds the kernels of `other`, which is for the same chip.
    pub fn append(&mut self, other: &Binary) -> Result<()> {
        for kernel in other.kernels()? {
            self.require_new(&kernel.metadata.name)?;
        }
        self.elf.add_symbols(&other.elf);
        Ok(())
    }

    fn require_new(&self, name: &str) -> Result<()> {
        match self.elf.has_symbol(&symbol(name, "metadata")) {
            true => Err(refused(format!("it would have two kernels called `{name}`"))),
            false => Ok(()),
        }
    }

    /// Adds the kernel that `il` describes.
    pub fn add_il(&mut self, il: &str) -> Result<()> {
        let metadata = Metadata::all_in((1..).zip(text::lines(il))).ok().and_then(|mut found| found.pop());
        let metadata = metadata.ok_or_else(|| refused("the IL describes no kernel"))?;
        self.require_new(&metadata.name)?;
        self.set(il, &metadata)
    }

    /// Adds a kernel that has only machine code.
    pub fn add_machine_code(&mut self, metadata: &Metadata, executable: &Executable) -> Result<()> {
        self.require_new(&metadata.name)?;
        // Cayman's own number is not known, but it is between those of Cypress and Tahiti. A driver takes the entry that
        // has its chip's, and the outer file keeps other chips away.
        let machines: Vec<_> = if self.chip == Chip::CYPRESS { vec![9] } else { (11..25).collect() };
        let image = image::write(&machines, &notes::write(metadata, executable), &executable.program.encode());
        let (name, header) = (&metadata.name, [0, 0, 0, metadata.lds_bytes, 0, 1, 0, 0].map(u32::to_le_bytes));
        self.elf.set_symbol(&symbol(name, "metadata"), ".rodata", metadata.to_string().as_bytes());
        self.elf.set_symbol(&symbol(name, "kernel"), ".text", &image.map_err(refused)?);
        self.elf.set_symbol(&symbol(name, "header"), ".rodata", header.as_flattened());
        Ok(())
    }

    fn set(&mut self, il: &str, metadata: &Metadata) -> Result<()> {
        // The loader takes constant data from its symbols alone.
        let data = data::read((1..).zip(text::lines(il)), metadata.needs_data());
        for (segment, bytes) in data.map_err(|(_, problem)| refused(problem))? {
            self.elf.set_symbol(&symbol(&segment.to_string(), "global"), ".rodata", &bytes);
        }
        self.elf.set_symbol(&symbol(&metadata.name, "metadata"), ".rodata", metadata.to_string().as_bytes());
        self.elf.set_symbol(&symbol(&metadata.name, "amdil"), ".amdil", il.as_bytes());
        Ok(())
    }

    /// Gives the kernel `name`, or the only one, new IL. `file` names that in messages.
    ///
    /// A driver prefers the old machine code, and falls back on the old LLVM IR without a word, so both are removed.
    pub fn replace(&mut self, name: Option<&str>, file: &str, il: &str) -> Result<()> {
        let (il, metadata) =
            replacement::fit(file, il, &self.kernel(name)?.metadata, self.chip).map_err(Error::Source)?;
        let is_lost = |it: &&Entry| it.metadata.name != metadata.name && it.text.or(it.image).is_none();
        if let Some(other) = self.kernels()?.iter().find(is_lost) {
            return Err(refused(format!("`{}` exists only as LLVM IR, which must be removed", other.metadata.name)));
        }
        ["kernel", "header"].into_iter().for_each(|role| self.elf.remove_symbol(&symbol(&metadata.name, role)));
        self.elf.remove_section(".llvmir");
        self.set(&il, &metadata)
    }
}

impl Entry<'_> {
    /// What its CAL image holds.
    pub fn encodings(&self) -> Result<Vec<Encoding<'_>>> {
        let damaged = |problem| refused(format!("the CAL image of `{}` is damaged: {problem}", self.metadata.name));
        self.image.map_or(Ok(Vec::new()), |bytes| image::read(bytes).map_err(damaged))
    }

    /// Its machine code, decoded.
    pub fn executable(&self) -> Result<Executable> {
        let (name, chip) = (&self.metadata.name, self.chip);
        if chip.family() == Family::Gcn {
            return Err(refused(format!("it is for {chip}, a GCN chip, and amdil reads only VLIW machine code")));
        }
        let encoding = self.encodings()?.into_iter().find(|encoding| !encoding.is_il());
        let encoding = encoding
            .ok_or_else(|| refused(format!("`{name}` has no machine code, only IL for the driver to compile")))?;
        notes::read(&encoding, chip)
            .map_err(|problem| refused(format!("the machine code of `{name}` is damaged: {problem}")))
    }

    /// Its IL: the text, or else the tokens in its image.
    pub fn il(&self) -> Result<String> {
        let name = &self.metadata.name;
        if let Some(text) = self.text {
            return String::from_utf8(text.into())
                .map_err(|error| refused(format!("the IL of `{name}` is damaged: {error}")));
        }
        match self.encodings()?.iter().find(|encoding| encoding.is_il()) {
            Some(encoding) => tokens::disassemble(&image::words(encoding.code))
                .map_err(|problem| refused(format!("in `{name}`, {problem}"))),
            None => {
                Err(refused(format!("it has no IL for `{name}`; a driver keeps that if it builds with `-fbin-amdil`")))
            }
        }
    }
}
