//! The CAL image of a kernel: an inner ELF with its machine code, and notes that tell the driver how to run it.

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian, elf};

const MACHINE: u16 = 125;
/// The segment that lists the encodings, five words for each.
const DICTIONARY: u32 = 0x7000_0002;
const PROGRAM_INFO: u32 = 1;
/// More than any real image has.
const ENCODINGS: usize = 16;

/// One form of a kernel: IL tokens, or machine code.
#[derive(Debug)]
pub struct Encoding<'a> {
    /// CAL's number for the chip. It is not the outer file's.
    pub machine: u32,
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

pub(super) fn words(bytes: &[u8]) -> Vec<u32> {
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
    for &[machine, _, offset, size, _] in dictionary.as_chunks().0 {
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
        encodings.push(Encoding { machine, code, notes: notes.collect::<Result<_, _>>()? });
    }
    Ok(encodings)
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
