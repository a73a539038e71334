//! IL's binary form, which drivers of 2012 kept in each kernel's CAL image, turned back into text.
//!
//! An instruction is a word with its opcode in the low half and its control in the high half, then any further words of
//! options, then its operands. Nothing gives its length, so an unknown opcode or option is an error.

use std::collections::BTreeSet;
use std::fmt::Write;

use amdil_core::types::lane_letter;

use crate::opcodes::{Opcode, Token};

const COMMENT: u32 = 15;
const END: u32 = 40;
/// The word that starts the main program: it comes from no particular graphics interface.
const GENERIC_CLIENT: u32 = 0;
/// The kinds of shader, as the word after that numbers them.
const SHADERS: [&str; 6] = ["vs", "ps", "gs", "cs", "hs", "ds"];

/// The files of registers that compute IL has, by their numbers.
const FILES: [(u32, &str); 17] = [
    (4, "r"),
    (22, "vWinCoord"),
    (30, "x"),
    (31, "cb"),
    (32, "l"),
    (33, "v"),
    (34, "o"),
    (GLOBAL_FILE, "g"),
    (41, "vTidInGrp"),
    (42, "vTidInGrpFlat"),
    (43, "vAbsTid"),
    (44, "vAbsTidFlat"),
    (45, "vThreadGrpId"),
    (46, "vThreadGrpIdFlat"),
    (47, "mem"),
    (61, "in"),
    (62, "out"),
];
/// It has one register, which is written with no number.
const GLOBAL_FILE: u32 = 38;

type Outcome<T> = Result<T, String>;

struct Reader<'a> {
    words: std::slice::Iter<'a, u32>,
}

/// The text of the token stream `words`.
pub fn disassemble(words: &[u32]) -> Outcome<String> {
    let (mut reader, mut text) = (Reader { words: words.iter() }, String::new());
    let mut is_line_open = false;
    loop {
        let at = words.len() - reader.words.len();
        let located = |problem| format!("the IL tokens at word {at} {problem}");
        let word = reader.word().map_err(located)?;
        if word == COMMENT {
            let comment = reader.comment().map_err(located)?;
            // The loader wants a function's name on its line. Other comments do not say whose line they were on.
            if std::mem::take(&mut is_line_open) {
                text.pop();
                text.push(' ');
            }
            _ = writeln!(text, ";{comment}");
            continue;
        }
        let line = if word == GENERIC_CLIENT { reader.version() } else { reader.instruction(word) };
        let line = line.map_err(located)?;
        is_line_open = line.starts_with("func") || line == "endfunc";
        _ = writeln!(text, "{line}");
        if word == END {
            return Ok(text);
        }
    }
}

impl Reader<'_> {
    fn word(&mut self) -> Outcome<u32> {
        self.words.next().copied().ok_or_else(cut_short)
    }

    fn comment(&mut self) -> Outcome<String> {
        let length = self.word()? as usize;
        let (words, rest) = self.words.as_slice().split_at_checked(length).ok_or_else(cut_short)?;
        self.words = rest.iter();
        let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
        Ok(bytes.map(|byte| if matches!(byte, b' '..=b'~') { byte.into() } else { ' ' }).collect())
    }

    fn version(&mut self) -> Outcome<String> {
        let word = self.word()?;
        let [minor, major, ..] = word.to_le_bytes();
        let shader = SHADERS.get(word as usize >> 16).ok_or_else(|| unknown(format!("the version {word:#x}")))?;
        Ok(format!("il_{shader}_{major}_{minor}"))
    }

    fn instruction(&mut self, word: u32) -> Outcome<String> {
        let (number, control) = (word & 0xffff, word >> 16);
        let opcode = Opcode::numbered(number).ok_or_else(|| unknown(format!("the opcode {number}")))?;
        let (options, kinds) = match opcode.operands {
            Some(kinds) => (self.options(opcode, control)?, kinds),
            // Its control is the number of its operands.
            None if opcode.name == "dcl_num_thread_per_group" && control <= 3 => Default::default(),
            None => return Err(unknown(format!("`{}`", opcode.name))),
        };
        let kinds = if opcode.operands.is_none() { &"nnn"[..control as usize] } else { kinds };
        let operand = |kind| match kind {
            'n' => Ok(self.word()?.to_string()),
            'h' => Ok(format!("0x{:08X}", self.word()?)),
            _ => self.operand(kind == 'd', true),
        };
        let operands = kinds.chars().map(operand).collect::<Outcome<Vec<_>>>()?;
        Ok(format!("{}{options} {}", opcode.name, operands.join(", ")).trim_end().to_owned())
    }

    /// Reads any words of options. Each bit that is set in them or in `control` must belong to one.
    fn options(&mut self, opcode: &Opcode, control: u32) -> Outcome<String> {
        let places = || opcode.settings.iter().filter_map(|setting| Some((&setting.form, setting.place.clone()?)));
        // Each token that is there, with the bits that no option has claimed yet.
        let mut unclaimed = vec![(Token::Control, control)];
        for token in places().map(|(_, (token, _))| token).collect::<BTreeSet<_>>() {
            let presence = token.presence().unwrap_or(0);
            if token != Token::Control && control & presence == presence {
                unclaimed[0].1 &= !presence;
                unclaimed.push((token, self.word()?));
            }
        }
        let mut text = String::new();
        for (form, (token, bits)) in places() {
            let Some((_, word)) = unclaimed.iter_mut().find(|(other, _)| *other == token) else { continue };
            let mask = u32::MAX >> (32 - bits.len()) << bits.start;
            let Some(option) = form.spell((*word & mask) >> bits.start) else { continue };
            text += &option;
            *word &= !mask;
        }
        match unclaimed.into_iter().find(|&(_, word)| word != 0) {
            Some((_, word)) => Err(unknown(format!("the option bits {word:#x} of `{}`", opcode.name))),
            None => Ok(text),
        }
    }

    /// A register's word has its number, its file, and bits that say what follows: a modifier, a register that indexes
    /// it, and a number that does. An index cannot itself be indexed.
    fn operand(&mut self, is_dest: bool, may_be_indexed: bool) -> Outcome<String> {
        const HAS_MODIFIER: u32 = 1 << 22;
        const HAS_REGISTER_INDEX: u32 = 1 << 24;
        const HAS_NUMBER_INDEX: u32 = 1 << 26;
        let word = self.word()?;
        let indexes = if may_be_indexed { HAS_REGISTER_INDEX | HAS_NUMBER_INDEX } else { 0 };
        let (number, file, flags) = (word & 0xffff, word >> 16 & 0x3f, word >> 22 << 22);
        if flags & !(HAS_MODIFIER | indexes) != 0 {
            return Err(unknown(format!("an operand with the bits {flags:#x}")));
        }
        let Some((_, prefix)) = FILES.iter().find(|&&(other, _)| other == file) else {
            return Err(unknown(format!("the file of registers {file}")));
        };
        let name = if file == GLOBAL_FILE { prefix.to_string() } else { format!("{prefix}{number}") };
        let modifier = match word & HAS_MODIFIER {
            0 => String::new(),
            _ if is_dest => mask(self.word()?)?,
            _ => swizzle(self.word()?)?,
        };
        let mut terms = Vec::new();
        if word & HAS_REGISTER_INDEX != 0 {
            terms.push(one_lane(self.operand(false, false)?));
        }
        if word & HAS_NUMBER_INDEX != 0 {
            terms.push(self.word()?.to_string());
        }
        let index = if terms.is_empty() { String::new() } else { format!("[{}]", terms.join("+")) };
        Ok(format!("{name}{index}{modifier}"))
    }
}

fn cut_short() -> String {
    "are cut short".into()
}

fn unknown(what: String) -> String {
    format!("have {what}, which amdil does not read")
}

/// `r1.x` for `r1.xxxx`, since an index is written with one letter.
fn one_lane(register: String) -> String {
    match register.split_once('.') {
        Some((name, letters)) if letters.len() == 4 => format!("{name}.{}", &letters[..1]),
        _ => register,
    }
}

/// Two bits for each position.
fn mask(bits: u32) -> Outcome<String> {
    if bits >> 8 != 0 {
        return Err(unknown(format!("a destination with the modifier {bits:#x}")));
    }
    let letter = |position: usize| ['_', lane_letter(position), '0', '1'][bits as usize >> (2 * position) & 3];
    Ok(format!(".{}", String::from_iter((0..4).map(letter))))
}

/// Four bits for each position, of which the last negates it.
fn swizzle(bits: u32) -> Outcome<String> {
    const ABSOLUTE: u32 = 1 << 20;
    let letters = (0..4).map(|position| "xyzw01".chars().nth(bits as usize >> (4 * position) & 7));
    let Some(letters) = letters.collect::<Option<String>>().filter(|_| bits & !ABSOLUTE < 1 << 16) else {
        return Err(unknown(format!("a source with the modifier {bits:#x}")));
    };
    let negated: String = (0..4).filter(|position| bits >> (4 * position) & 8 != 0).map(lane_letter).collect();
    let negation = if negated.is_empty() { negated } else { format!("_neg({negated})") };
    Ok(format!(".{letters}{}{negation}", if bits & ABSOLUTE == 0 { "" } else { "_abs" }))
}
