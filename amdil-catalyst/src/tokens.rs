//! IL's binary form, which drivers of 2012 kept in each kernel's CAL image, turned back into text.
//!
//! An instruction is a word with its opcode in the low half and its options in the high half, then its operands.
//! Nothing gives its length, so an unknown opcode or option is an error.

use std::fmt::Write;

use amdil_core::types::lane_letter;

const COMMENT: u32 = 15;
const END: u32 = 40;
const MACRO: u32 = 345;
/// The two words that start the main program: no client language, then a compute shader of version 2.0.
const HEADER: [u32; 2] = [0, 0x3_0200];

/// By operands, each opcode and its mnemonic. `d` is a destination, `s` a source, `n` a number and `h` a number in hex.
const OPCODES: [(&str, &str); 9] = [
    (
        "",
        "6 break 16 continue 39 else 40 end 41 endif 42 endloop 43 endmain 83 ret 110 endfunc 113 whileloop \
          115 ret_dyn 218 fence 222 dcl_raw_uav_id 230 dcl_arena_uav_id 346 mend",
    ),
    ("n", "8 call 50 func 262 dcl_lds_id 352 dcl_max_thread_per_group"),
    (
        "s",
        "101 break_logicalz 102 break_logicalnz 106 continue_logicalz 107 continue_logicalnz 111 if_logicalz \
           112 if_logicalnz 118 dcl_cb 119 dcl_indexed_temp_array",
    ),
    ("shhhh", "121 dcl_literal"),
    ("ss", "265 lds_store_id"),
    (
        "ds",
        "1 abs 48 flr 49 frc 71 mov 142 inot 154 inegate 168 ftoi 169 ftou 170 itof 171 utof 175 exp_vec 177 log_vec \
            180 round_nearest 181 round_neginf 182 round_plusinf 183 round_z 184 rsq_vec 185 sin_vec 186 cos_vec \
            187 sqrt_vec 194 d2f 195 f2d 225 uav_raw_load_id 264 lds_load_id 295 icbits 301 ubit_reverse",
    ),
    (
        "dss",
        "3 add 32 div_zeroop 65 max 68 min 73 mul 91 sub 143 ior 144 ixor 145 iadd 147 imax 148 imin 149 imul \
             150 imul_high 151 ieq 152 ige 153 ilt 155 ine 156 ishl 157 ishr 158 ushr 159 udiv 160 umod 162 umax 163 umin \
             164 ult 165 uge 166 umul 167 umul_high 172 iand 174 eq 176 ge 178 lt 179 ne 192 dadd 193 dmul 203 dne \
             204 deq 205 dge 206 dlt 208 ddiv 228 uav_raw_store_id 388 umul24 393 imul24",
    ),
    (
        "dsss",
        "64 mad 146 imad 161 umad 173 cmov_logical 198 dmad 299 ibit_extract 300 ubit_extract 330 bitalign \
              387 umad24 389 fma 392 imad24",
    ),
    ("?", "212 dcl_num_thread_per_group 345 mdef 424 dcl_typeless_uav_id"),
];

struct Reader<'a> {
    words: std::slice::Iter<'a, u32>,
}

fn operands_and_mnemonic(opcode: u32) -> Option<(&'static str, &'static str)> {
    OPCODES.iter().find_map(|&(operands, list)| {
        let mut fields = list.split_whitespace();
        std::iter::from_fn(|| fields.next().zip(fields.next()))
            .find_map(|(number, mnemonic)| (number.parse() == Ok(opcode)).then_some((operands, mnemonic)))
    })
}

/// The text of the token stream `words`.
pub fn disassemble(words: &[u32]) -> Result<String, String> {
    let (mut reader, mut text) = (Reader { words: words.iter() }, String::new());
    let mut is_line_open = false;
    loop {
        let at = words.len() - reader.words.len();
        let unknown = || format!("the IL tokens at word {at} are cut short, or of a kind that amdil does not read");
        if reader.words.as_slice().starts_with(&HEADER) {
            reader.words.nth(1);
            text += "il_cs_2_0\n";
            continue;
        }
        let word = reader.word().ok_or_else(unknown)?;
        if word == COMMENT {
            let comment = reader.comment().ok_or_else(unknown)?;
            // The loader wants a function's name on its line. Other comments do not say whose line they were on.
            if std::mem::take(&mut is_line_open) {
                text.pop();
                text.push(' ');
            }
            _ = writeln!(text, ";{comment}");
            continue;
        }
        let line = reader.instruction(word & 0xffff, word >> 16).ok_or_else(unknown)?;
        is_line_open = line.starts_with("func") || line == "endfunc";
        _ = writeln!(text, "{line}");
        if word == END {
            return Ok(text);
        }
    }
}

impl Reader<'_> {
    fn word(&mut self) -> Option<u32> {
        self.words.next().copied()
    }

    fn comment(&mut self) -> Option<String> {
        let length = self.word()? as usize;
        let (words, rest) = self.words.as_slice().split_at_checked(length)?;
        self.words = rest.iter();
        let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
        Some(bytes.map(|byte| if matches!(byte, b' '..=b'~') { byte.into() } else { ' ' }).collect())
    }

    fn instruction(&mut self, opcode: u32, options: u32) -> Option<String> {
        let (shape, mnemonic) = operands_and_mnemonic(opcode)?;
        let flags = |names: &[&str], bits: u32| {
            let set = names.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1).map(|(_, name)| *name);
            (bits >> names.len() == 0).then(|| set.collect::<String>())
        };
        let mut shape = shape.to_owned();
        let suffix = match mnemonic {
            _ if opcode == MACRO => {
                return self.word().map(|counts| format!("mdef({options})_out({})_in({})", counts >> 8, counts & 0xff));
            }
            "dcl_typeless_uav_id" => {
                let (stride, length) = (self.word()?, self.word()?);
                return (options < 1 << 10)
                    .then(|| format!("{mnemonic}({options})_stride({stride})_length({length})_access(read_write)"));
            }
            "dcl_num_thread_per_group" => {
                shape = "nnn".get(..options as usize)?.into();
                String::new()
            }
            "fence" => flags(&["_threads", "_lds", "_memory"], options)?,
            "div_zeroop" if options == 2 => "(infinity)".into(),
            "div_zeroop" => return None,
            "mul" | "mad" | "min" | "max" => flags(&["_ieee"], options)?,
            "uav_raw_load_id" => format!("({}){}", options & 0x3ff, flags(&["_cached"], options >> 10)?),
            _ if mnemonic.ends_with("_id") && options < 1 << 10 => format!("({options})"),
            _ => flags(&[], options)?,
        };
        let operand = |kind| match kind {
            'n' => Some(self.word()?.to_string()),
            'h' => Some(format!("0x{:08X}", self.word()?)),
            _ => self.operand(kind == 'd'),
        };
        let operands = shape.chars().map(operand).collect::<Option<Vec<_>>>()?;
        Some(format!("{mnemonic}{suffix} {}", operands.join(", ")).trim_end().to_owned())
    }

    /// A register's word has its number, its file, and bits that say whether a modifier and an index follow.
    fn operand(&mut self, is_dest: bool) -> Option<String> {
        const HAS_MODIFIER: u32 = 1 << 22;
        const HAS_INDEX: u32 = 1 << 26;
        let word = self.word().filter(|word| word & !(HAS_MODIFIER | HAS_INDEX) < HAS_MODIFIER)?;
        let file = match word >> 16 & 0x3f {
            4 => "r",
            30 => "x",
            31 => "cb",
            32 => "l",
            41 => "vTidInGrp",
            42 => "vTidInGrpFlat",
            43 => "vAbsTid",
            44 => "vAbsTidFlat",
            45 => "vThreadGrpId",
            46 => "vThreadGrpIdFlat",
            47 => "mem",
            61 => "in",
            62 => "out",
            _ => return None,
        };
        let modifier = match word & HAS_MODIFIER {
            0 => String::new(),
            _ if is_dest => mask(self.word()?)?,
            _ => swizzle(self.word()?)?,
        };
        let index = if word & HAS_INDEX == 0 { String::new() } else { format!("[{}]", self.word()?) };
        Some(format!("{file}{}{index}{modifier}", word & 0xffff))
    }
}

/// Two bits for each position.
fn mask(bits: u32) -> Option<String> {
    let letter = |position: usize| ['_', lane_letter(position), '0', '1'][bits as usize >> (2 * position) & 3];
    (bits < 1 << 8).then(|| format!(".{}", String::from_iter((0..4).map(letter))))
}

/// Four bits for each position, of which the last negates it.
fn swizzle(bits: u32) -> Option<String> {
    const ABSOLUTE: u32 = 1 << 20;
    let letters = (0..4).map(|position| "xyzw01".chars().nth(bits as usize >> (4 * position) & 7));
    let negated: String = (0..4).filter(|position| bits >> (4 * position) & 8 != 0).map(lane_letter).collect();
    let negation = if negated.is_empty() { negated } else { format!("_neg({negated})") };
    let (letters, absolute) = (letters.collect::<Option<String>>()?, if bits & ABSOLUTE == 0 { "" } else { "_abs" });
    (bits & !ABSOLUTE < 1 << 16).then(|| format!(".{letters}{absolute}{negation}"))
}
