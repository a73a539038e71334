//! The chips that AMD's IL driver served, and what each has.

use std::fmt;
use std::str::FromStr;

/// An AMD GPU of the Catalyst era, and the width of its pointers.
///
/// It is parsed from a name such as `cypress` or `tahiti`. `tahiti64` is the same chip with 64-bit pointers,
/// which only GCN has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Chip {
    row: &'static Row,
    is_64_bit: bool,
}

/// A generation of chips that share a machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// Evergreen, and the Northern Islands chips with its five slots.
    Vliw5,
    /// Cayman and Trinity.
    Vliw4,
    /// Southern Islands and later.
    Gcn,
}

impl Family {
    /// The instructions in a bundle.
    pub fn slots(self) -> usize {
        match self {
            Family::Vliw5 => 5,
            Family::Vliw4 => 4,
            Family::Gcn => 1,
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Row {
    name: &'static str,
    /// The ELF's `e_machine`.
    machine: u16,
    family: Family,
    has_doubles: bool,
    wavefront: u32,
}

macro_rules! chips {
    ($($family:ident, doubles $doubles:literal, wavefront $wavefront:literal: $($name:ident $machine:literal)*;)*) => {
        &[$($(Row {
            name: stringify!($name),
            machine: $machine,
            family: Family::$family,
            has_doubles: $doubles,
            wavefront: $wavefront,
        },)*)*]
    };
}

/// The wavefronts of the small chips are those that AMD's compiler assumes. Too small a figure only costs a barrier.
/// Machines above 1035 are as driver 2527.8 numbers them.
const CHIPS: &[Row] = chips! {
    Vliw5, doubles true, wavefront 64: cypress 1009 kauai 1017;
    Vliw5, doubles false, wavefront 64: juniper 1010 barts 1018 turks 1019;
    Vliw5, doubles false, wavefront 32: redwood 1011 sumo 1013 supersumo 1014;
    Vliw5, doubles false, wavefront 16: cedar 1012 wrestler 1015 caicos 1020;
    Vliw4, doubles true, wavefront 64: cayman 1016 devastator 1024 scrapper 1025;
    Gcn, doubles true, wavefront 64: tahiti 1021 pitcairn 1022 capeverde 1023 oland 1026 hainan 1031
        bonaire 1027 spectre 1028 spooky 1029 kalindi 1030 hawaii 1032 iceland 1033 tonga 1034 mullins 1035
        fiji 1036 carrizo 1037 ellesmere 1038 baffin 1039 stoney 1041;
};

/// What OpenCL or AMD's compiler calls some of them.
const ALIASES: [(&str, &str); 4] =
    [("winterpark", "sumo"), ("beavercreek", "supersumo"), ("loveland", "wrestler"), ("trinity", "devastator")];

#[doc(hidden)]
impl Chip {
    /// Work-items in a group, on every chip.
    pub const GROUP_SIZE: u32 = 256;
    /// Bytes of LDS for a group, on every chip.
    pub const LDS_BYTES: u64 = 32 << 10;
    /// The bytes of buffers that a launch with 32-bit pointers may have in all.
    pub const SHORT_REACH: u64 = (1 << 31) - (1 << 16);

    /// The chip whose binaries have this `e_machine`.
    pub fn of_machine(machine: u16, is_64_bit: bool) -> Option<Chip> {
        let row = CHIPS.iter().find(|row| row.machine == machine && (!is_64_bit || row.family == Family::Gcn))?;
        Some(Chip { row, is_64_bit })
    }

    /// Its name in metadata, without the width of its pointers.
    pub fn name(self) -> &'static str {
        self.row.name
    }

    pub fn machine(self) -> u16 {
        self.row.machine
    }

    pub fn family(self) -> Family {
        self.row.family
    }

    pub fn is_64_bit(self) -> bool {
        self.is_64_bit
    }

    /// Only a chip with `f64` has a fused multiply-add.
    pub fn has_doubles(self) -> bool {
        self.row.has_doubles
    }

    /// Whether late drivers make HSAIL for it unless they are told `-legacy`. That is GCN 1.1 and later.
    pub fn has_hsail(self) -> bool {
        self.machine() >= 1027 && self.name() != "hainan"
    }

    pub fn has_64_bit_atomics(self) -> bool {
        self.family() == Family::Gcn
    }

    /// Fails unless amdil writes machine code for it. Its relatives differ in their stacks, their wavefronts and their
    /// faults.
    pub fn require_vliw(self) -> Result<(), String> {
        match self.name() {
            "cypress" | "cayman" => Ok(()),
            _ => Err(format!("amdil writes machine code for `cypress` and `cayman` only; for `{self}` use `amd-il`")),
        }
    }

    /// How many work-items run in step.
    pub fn wavefront(self) -> u32 {
        self.row.wavefront
    }
}

impl Chip {
    /// The Radeon HD 5870, which is the chip wherever none is named.
    pub const CYPRESS: Chip = Chip { row: &CHIPS[0], is_64_bit: false };
}

impl FromStr for Chip {
    type Err = String;

    fn from_str(text: &str) -> Result<Chip, String> {
        let lower = text.trim().to_ascii_lowercase();
        let (name, is_64_bit) = lower.strip_suffix("64").map_or((lower.as_str(), false), |name| (name, true));
        let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| name);
        match CHIPS.iter().find(|row| row.name == name) {
            Some(row) if is_64_bit && row.family != Family::Gcn => Err(format!("{name} has no 64-bit pointers")),
            Some(row) => Ok(Chip { row, is_64_bit }),
            None => {
                let names: Vec<_> = CHIPS.iter().map(|row| row.name).collect();
                Err(format!("`{text}` is no chip; the chips are {}", names.join(", ")))
            }
        }
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name(), if self.is_64_bit { "64" } else { "" })
    }
}

impl fmt::Debug for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
