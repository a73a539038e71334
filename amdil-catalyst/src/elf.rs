//! The outer ELF of an AMD OpenCL binary, as sections of bytes and the symbols that divide them.

use std::ops::Range;

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::write::elf as write;
use object::{Endianness, FileKind, elf};

/// More than any real binary has, and few enough that no index needs ELF's escapes.
const SECTIONS: usize = 1000;

#[derive(Clone, Debug)]
pub(super) struct Elf {
    pub is_64_bit: bool,
    pub machine: u16,
    pub file_type: elf::FileType,
    /// All but the string and symbol tables, in order. Some drivers crash if that changes.
    sections: Vec<Section>,
    symbols: Vec<Symbol>,
}

#[derive(Clone, Debug)]
struct Section {
    name: String,
    flags: elf::SectionFlags,
    bytes: Vec<u8>,
}

#[derive(Clone, Debug)]
struct Symbol {
    name: String,
    section: String,
    info: elf::SymbolInfo,
    /// It lies within the section, and shares no byte with another symbol.
    range: Range<usize>,
}

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

impl Elf {
    pub fn new(machine: u16, is_64_bit: bool) -> Elf {
        Elf { is_64_bit, machine, file_type: elf::ET_EXEC, sections: Vec::new(), symbols: Vec::new() }
    }

    /// `accept` may refuse the file's `e_machine` before the rest is read.
    pub fn read(bytes: &[u8], accept: impl Fn(u16) -> Result<(), String>) -> Outcome<Elf> {
        match FileKind::parse(bytes) {
            Ok(FileKind::Elf32) => Elf::read_as::<elf::FileHeader32<Endianness>>(bytes, accept),
            Ok(FileKind::Elf64) => Elf::read_as::<elf::FileHeader64<Endianness>>(bytes, accept),
            _ => Err("it is not an ELF file".into()),
        }
    }

    fn read_as<H: FileHeader<Endian = Endianness>>(
        bytes: &[u8],
        accept: impl Fn(u16) -> Result<(), String>,
    ) -> Outcome<Elf> {
        let header = H::parse(bytes)?;
        let endian = header.endian()?;
        accept(header.e_machine(endian).0)?;
        let mut file =
            Elf { file_type: header.e_type(endian), ..Elf::new(header.e_machine(endian).0, header.is_class_64()) };
        let table = header.sections(endian, bytes)?;
        let name_of = |section| Outcome::Ok(str::from_utf8(table.section_name(endian, section)?)?.to_owned());
        // Parts that overlap could make a small file fill the memory.
        let mut room = bytes.len();
        let mut take = |length: usize| room.checked_sub(length).map(|left| room = left).ok_or("its parts overlap");
        for section in table.iter().filter(|section| section.sh_type(endian) == elf::SHT_PROGBITS) {
            let (name, content) = (name_of(section)?, section.data(endian, bytes)?);
            take(name.len() + content.len())?;
            if file.section(&name).is_some() || file.sections.len() == SECTIONS {
                return Err(format!("it has too many sections, or two called `{name}`").into());
            }
            file.sections.push(Section { name, flags: section.sh_flags(endian), bytes: content.into() });
        }
        let symbols = table.symbols(endian, bytes, elf::SHT_SYMTAB)?;
        for (index, symbol) in symbols.enumerate().skip(1) {
            let Some(section) = symbols.symbol_section(endian, symbol, index)? else { continue };
            let (name, section) =
                (str::from_utf8(symbols.symbol_name(endian, symbol)?)?.to_owned(), name_of(table.section(section)?)?);
            take(name.len() / 2 + section.len() / 2)?;
            let (start, size): (u64, u64) = (symbol.st_value(endian).into(), symbol.st_size(endian).into());
            let end =
                start.checked_add(size).filter(|&end| file.section(&section).is_some_and(|it| end <= it.len() as u64));
            let end = end.ok_or_else(|| format!("the symbol `{name}` reaches past the end of `{section}`"))?;
            file.symbols.push(Symbol { name, section, info: symbol.st_info(), range: start as usize..end as usize });
        }
        let mut filled: Vec<_> = file.symbols.iter().filter(|symbol| !symbol.range.is_empty()).collect();
        filled.sort_by_key(|symbol| (&symbol.section, symbol.range.start));
        match filled
            .windows(2)
            .find(|pair| pair[0].section == pair[1].section && pair[0].range.end > pair[1].range.start)
        {
            Some(pair) => Err(format!("the symbols `{}` and `{}` overlap", pair[0].name, pair[1].name).into()),
            None => Ok(file),
        }
    }

    pub fn section(&self, name: &str) -> Option<&[u8]> {
        self.sections.iter().find(|section| section.name == name).map(|section| &section.bytes[..])
    }

    /// Each section's name and size.
    pub fn sections(&self) -> impl Iterator<Item = (&str, usize)> {
        self.sections.iter().map(|section| (section.name.as_str(), section.bytes.len()))
    }

    /// Each symbol's name and bytes.
    pub fn symbols(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.symbols.iter().filter_map(|it| Some((it.name.as_str(), &self.section(&it.section)?[it.range.clone()])))
    }

    pub fn has_symbol(&self, name: &str) -> bool {
        self.symbols.iter().any(|symbol| symbol.name == name)
    }

    /// Adds each symbol of `other` to the section of the same name here.
    pub fn add_symbols(&mut self, other: &Elf) {
        for symbol in &other.symbols {
            if let Some(section) = other.section(&symbol.section) {
                self.set_symbol(&symbol.name, &symbol.section, &section[symbol.range.clone()]);
            }
        }
    }

    pub fn remove_section(&mut self, name: &str) {
        self.sections.retain(|section| section.name != name);
        self.symbols.retain(|symbol| symbol.section != name);
    }

    /// Removes the symbol and its bytes, and its section if that leaves it empty.
    pub fn remove_symbol(&mut self, name: &str) {
        while let Some(at) = self.symbols.iter().position(|symbol| symbol.name == name) {
            let Symbol { section, range, .. } = self.symbols.remove(at);
            self.sections.iter_mut().filter(|it| it.name == section).for_each(|it| drop(it.bytes.drain(range.clone())));
            let moved = |offset: usize| offset - (offset.clamp(range.start, range.end) - range.start);
            for other in self.symbols.iter_mut().filter(|other| other.section == section) {
                other.range = moved(other.range.start)..moved(other.range.end);
            }
            if self.section(&section) == Some(&[]) {
                self.remove_section(&section);
            }
        }
    }

    /// Gives the symbol `name` these bytes, at the end of `section`. AMD's order is `.rodata`, `.amdil`, `.text`.
    pub fn set_symbol(&mut self, name: &str, section: &str, bytes: &[u8]) {
        self.remove_symbol(name);
        let position = |names: &[&str]| self.sections.iter().position(|it| names.contains(&it.name.as_str()));
        let (found, before) = (
            position(&[section]),
            position(&[".amdil", ".text"]).filter(|_| section != ".text").unwrap_or(self.sections.len()),
        );
        let at = found.unwrap_or_else(|| {
            let flags = match section {
                ".rodata" => elf::SHF_ALLOC,
                ".text" => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
                _ => Default::default(),
            };
            self.sections.insert(before, Section { name: section.into(), flags, bytes: Vec::new() });
            before
        });
        let kind = if section == ".text" { elf::STT_FUNC } else { elf::STT_OBJECT };
        let (start, info) = (self.sections[at].bytes.len(), elf::SymbolInfo::new(elf::STB_LOCAL, kind));
        self.sections[at].bytes.extend_from_slice(bytes);
        self.symbols.push(Symbol {
            name: name.into(),
            section: section.into(),
            info,
            range: start..start + bytes.len(),
        });
    }

    /// The file, laid out as AMD's are: the tables, the contents with no padding, and the section headers.
    pub fn write(&self) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut writer = write::Writer::new(Endianness::Little, self.is_64_bit, &mut bytes);
        writer.reserve_file_header();
        writer.reserve_shstrtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_symtab_section_index();
        let reserve = |section: &'_ Section| (section.name.clone(), writer.reserve_section_index());
        let indexes: std::collections::HashMap<_, _> = self.sections.iter().map(reserve).collect();
        let section_names: Vec<_> =
            self.sections.iter().map(|it| writer.add_section_name(it.name.as_bytes())).collect();
        let symbol_names: Vec<_> = self.symbols.iter().map(|it| writer.add_string(it.name.as_bytes())).collect();
        self.symbols.iter().for_each(|symbol| _ = writer.reserve_symbol_index(Some(indexes[&symbol.section])));
        writer.reserve_shstrtab()?;
        writer.reserve_strtab()?;
        writer.reserve_symtab();
        let offsets: Vec<_> =
            self.sections.iter().map(|section| writer.reserve(section.bytes.len() as u64, 1)).collect();
        writer.reserve_section_headers();

        writer.write_file_header(&write::FileHeader {
            e_type: self.file_type,
            e_machine: elf::Machine(self.machine),
            ..Default::default()
        })?;
        writer.write_shstrtab();
        writer.write_strtab();
        writer.write_null_symbol();
        for (symbol, name) in self.symbols.iter().zip(symbol_names) {
            writer.write_symbol(&write::Sym {
                section: Some(indexes[&symbol.section].0),
                st_name: writer.string_offset(Some(name)),
                st_info: symbol.info,
                st_value: symbol.range.start as u64,
                st_size: symbol.range.len() as u64,
                st_other: Default::default(),
                st_shndx: Default::default(),
            });
        }
        self.sections.iter().for_each(|section| writer.write(&section.bytes));
        writer.write_null_section_header();
        writer.write_shstrtab_section_header();
        writer.write_strtab_section_header();
        writer.write_symtab_section_header(self.symbols.len() as u32 + 1);
        for ((section, name), sh_offset) in self.sections.iter().zip(section_names).zip(offsets) {
            writer.write_section_header(&write::SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: elf::SHT_PROGBITS,
                sh_flags: section.flags,
                sh_offset,
                sh_size: section.bytes.len() as u64,
                sh_addralign: 1,
                ..Default::default()
            });
        }
        Ok(bytes)
    }
}
