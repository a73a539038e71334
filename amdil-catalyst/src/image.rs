//! The CAL image of a kernel: an inner ELF with its machine code, and notes that tell the driver how to run it.

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::write::elf as write;
use object::{Endianness, LittleEndian, elf};

const MACHINE: u16 = 125;
/// The segment that lists the encodings, five words for each.
const DICTIONARY: u32 = 0x7000_0002;
pub(super) const PROGRAM_INFO: u32 = 1;
/// More than any real image has.
const ENCODINGS: usize = 16;
/// The size of `.data`, which holds nothing but has this size in every image.
const DATA_BYTES: usize = 4736;

/// One form of a kernel: IL tokens, or machine code.
#[derive(Debug)]
pub struct Encoding<'a> {
    /// CAL's number for each chip that it is offered to. Those are not the outer file's numbers.
    pub machines: Vec<u32>,
    /// The tokens or the instructions.
    pub code: &'a [u8],
    /// Its notes in order.
    pub notes: Vec<Note>,
}

/// A table of settings.
#[derive(Debug)]
pub struct Note {
    /// Which table.
    pub kind: u32,
    /// Its contents.
    pub words: Vec<u32>,
}

pub(crate) fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

pub(super) fn read(bytes: &[u8]) -> Result<Vec<Encoding<'_>>, Box<dyn std::error::Error>> {
    let (header, endian) = (elf::FileHeader32::<LittleEndian>::parse(bytes)?, LittleEndian);
    let (segments, sections) = (header.program_headers(endian, bytes)?, header.sections(endian, bytes)?);
    let dictionary =
        segments.iter().find(|it| it.p_type(endian).0 == DICTIONARY && header.e_machine(endian).0 == MACHINE);
    let dictionary = words(dictionary.and_then(|it| it.data(endian, bytes).ok()).ok_or("it has no dictionary")?);
    if dictionary.len() > 5 * ENCODINGS {
        return Err("its dictionary is too long".into());
    }
    let mut encodings = Vec::new();
    for entries in dictionary.as_chunks::<5>().0.chunk_by(|a, b| a[1..] == b[1..]) {
        let ([_, _, offset, size, _], machines) = (entries[0], entries.iter().map(|entry| entry[0]).collect());
        // Every encoding has sections of the same names, so only their place says whose they are.
        let is_own = |start: u32| start.checked_sub(offset).is_some_and(|within| within < size);
        let is_code = |it: &&elf::SectionHeader32<_>| {
            is_own(it.sh_offset(endian)) && sections.section_name(endian, it) == Ok(b".text")
        };
        let code = sections.iter().find(is_code).ok_or("an encoding has no `.text`")?.data(endian, bytes)?;
        let segment = segments.iter().find(|it| it.p_type(endian) == elf::PT_NOTE && is_own(it.p_offset(endian)));
        let notes =
            segment.map(|it| it.notes(endian, bytes)).transpose()?.flatten().ok_or("an encoding has no notes")?;
        let notes = notes.map(|note| note.map(|note| Note { kind: note.n_type(endian).0, words: words(note.desc()) }));
        encodings.push(Encoding { machines, code, notes: notes.collect::<Result<_, _>>()? });
    }
    Ok(encodings)
}

/// An image of `code` and its `notes`, which the dictionary offers to each of `machines`. It is laid out as AMD's are.
pub(super) fn write(machines: &[u32], notes: &[Note], code: &[u8]) -> object::write::Result<Vec<u8>> {
    let bytes_of = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let note = |Note { kind, words }: &Note| {
        [bytes_of(&[8, 4 * words.len() as u32, *kind]), b"ATI CAL\0".into(), bytes_of(words)]
    };
    let (notes, mut bytes) = (notes.iter().flat_map(note).flatten().collect::<Vec<_>>(), Vec::new());
    let mut writer = write::Writer::new(Endianness::Little, false, &mut bytes);
    writer.reserve_file_header();
    writer.reserve_program_headers(3);
    let dictionary = writer.reserve(20 * machines.len() as u64, 1);
    writer.reserve_shstrtab_section_index();
    let names =
        [".text", ".data"].map(|name| (writer.reserve_section_index(), writer.add_section_name(name.as_bytes())).1);
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    // In place of a section each has the kind of a note, and its value is its place in that.
    let symbols = [("uav11", 16, 0), ("uav8", 16, 1), ("cb1", 10, 0), ("cb0", 10, 1)].map(|(name, kind, value)| {
        writer.reserve_symbol_index(None);
        (writer.add_string(name.as_bytes()), kind, value)
    });
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();
    let [start, text, data] = [notes.len(), code.len(), DATA_BYTES].map(|size| writer.reserve(size as u64, 1));
    writer.reserve_symtab();
    writer.reserve_strtab()?;
    let end = writer.reserved_len();

    writer.write_file_header(&write::FileHeader {
        os_abi: elf::OsAbi(100),
        abi_version: 1,
        e_type: elf::ET_EXEC,
        e_machine: elf::Machine(MACHINE),
        e_flags: elf::FileFlags(1),
        ..Default::default()
    })?;
    let segments = [
        (elf::ProgramType(DICTIONARY), dictionary, 20 * machines.len() as u64),
        (elf::PT_NOTE, start, text - start),
        (elf::PT_LOAD, text, end - text),
    ];
    for (p_type, p_offset, p_filesz) in segments {
        let p_memsz = if p_type == elf::PT_LOAD { p_filesz } else { 0 };
        writer.write_program_header(&write::ProgramHeader {
            p_type,
            p_offset,
            p_filesz,
            p_memsz,
            p_flags: Default::default(),
            p_vaddr: 0,
            p_paddr: 0,
            p_align: 0,
        });
    }
    machines.iter().for_each(|&machine| writer.write(&bytes_of(&[machine, 4, start as u32, (end - start) as u32, 0])));
    writer.write_shstrtab();
    writer.write_null_section_header();
    writer.write_shstrtab_section_header();
    for (name, (sh_offset, sh_size, sh_entsize)) in
        names.into_iter().zip([(text, data - text, 0), (data, DATA_BYTES as u64, DATA_BYTES as u64)])
    {
        let (sh_name, sh_type) = (writer.section_name_offset(Some(name)), elf::SHT_PROGBITS);
        writer.write_section_header(&write::SectionHeader {
            sh_name,
            sh_type,
            sh_offset,
            sh_size,
            sh_entsize,
            ..Default::default()
        });
    }
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    [&notes[..], code, &[0; DATA_BYTES]].into_iter().for_each(|part| writer.write(part));
    writer.write_null_symbol();
    for (name, kind, st_value) in symbols {
        let st_name = writer.string_offset(Some(name));
        writer.write_symbol(&write::Sym {
            section: Some(kind),
            st_name,
            st_value,
            st_size: 0,
            st_info: Default::default(),
            st_other: Default::default(),
            st_shndx: Default::default(),
        });
    }
    writer.write_strtab();
    Ok(bytes)
}

impl Encoding<'_> {
    /// Each key and value of the note that sets up the hardware.
    pub fn program_info(&self) -> impl Iterator<Item = [u32; 2]> {
        self.notes.iter().filter(|note| note.is_program_info()).flat_map(|note| note.words.as_chunks().0).copied()
    }

    /// Only machine code has program info.
    pub fn is_il(&self) -> bool {
        self.program_info().next().is_none()
    }
}

impl Note {
    /// Whether it is the one that [`Encoding::program_info`] reads.
    pub fn is_program_info(&self) -> bool {
        self.kind == PROGRAM_INFO
    }

    /// What it is about, as third parties have worked out.
    pub fn name(&self) -> Option<&'static str> {
        const NAMES: [&str; 17] = [
            "program info",
            "inputs",
            "outputs",
            "conditional output",
            "float constants",
            "integer constants",
            "boolean constants",
            "early exit",
            "global buffers",
            "constant buffers",
            "samplers",
            "persistent buffers",
            "scratch",
            "sub constant buffers",
            "UAV mailbox size",
            "UAVs",
            "UAV use mask",
        ];
        NAMES.get((self.kind as usize).wrapping_sub(1)).copied()
    }

    /// Its contents, in words where their layout is known.
    pub fn description(&self) -> String {
        let list = |items: Vec<String>| items.join(", ");
        let is_set = |bit: &usize| self.words[bit / 32] >> (bit % 32) & 1 == 1;
        match self.name() {
            Some("constant buffers") => {
                list(self.words.as_chunks().0.iter().map(|[index, rows]| format!("cb{index}[{rows}]")).collect())
            }
            Some("UAVs") => list(self.words.as_chunks::<4>().0.iter().map(|uav| uav[0].to_string()).collect()),
            Some("UAV use mask") => {
                list((0..32 * self.words.len()).filter(is_set).map(|bit| bit.to_string()).collect())
            }
            _ => list(self.words.iter().map(u32::to_string).collect()),
        }
    }
}

/// What a key of the program info sets, as third parties have worked out.
pub fn key_name(key: u32) -> Option<String> {
    const USER_DATA: u32 = 0x8000_1001;
    let name = match key {
        0xa234 => "program start",
        0xa235 => "program resources",
        0xa236 => "program resources 2",
        0xa1ba => "compute input control",
        0xa23a => "LDS allocation",
        0x2e13 => "COMPUTE_PGM_RSRC2",
        0x8000_0002 => "scratch registers",
        0x8000_0006 => "work-items in a group",
        0x8000_000a => "wavefronts on a SIMD",
        0x8000_001c => "group x",
        0x8000_001d => "group y",
        0x8000_001e => "group z",
        0x8000_001f => "mask of UAVs used",
        0x8000_0020 => "mask of UAVs used atomically",
        0x8000_0078 => "wavefront size",
        0x8000_0079 => "registers available",
        0x8000_0080 => "registers used",
        0x8000_0081 => "LDS available",
        0x8000_0082 => "LDS used",
        0x8000_0083 => "stack available",
        0x8000_0084 => "stack used",
        0x8000_1000 => "user data entries",
        USER_DATA..=0x8000_1040 => {
            let field = ["class", "slot", "first register", "length"][(key - USER_DATA) as usize % 4];
            return Some(format!("user data {} {field}", (key - USER_DATA) / 4));
        }
        0x8000_1041 => "vector registers",
        0x8000_1042 => "scalar registers",
        0x8000_1043 => "float mode",
        0x8000_1044 => "IEEE mode",
        0x8000_1045 => "scratch words",
        _ => return None,
    };
    Some(name.into())
}
