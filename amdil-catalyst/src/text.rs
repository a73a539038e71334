//! IL text, split into programs, functions, macros and instructions. Nothing here knows what an instruction does.
//!
//! One that the table of opcodes lacks is no error here, since `replace` takes any IL that a driver may.

use std::collections::BTreeMap;
use std::sync::Arc;

use amdil_core::diagnostic::Diagnostic;
use amdil_core::limits;
use amdil_core::source::{Source, SourceBuilder, Span, TokenKind};

use super::data::{self, Data};
use super::metadata::{Metadata, kernel_name};
use super::opcodes::Opcode;

/// One instruction or declaration, in lower case.
#[derive(Debug)]
pub struct Instruction {
    /// Its first word without any brackets: `uav_raw_load_id_cached` for `uav_raw_load_id(11)_cached`.
    pub mnemonic: String,
    /// Its row of the table, unless that lacks it or one of its options.
    pub(crate) opcode: Option<&'static Opcode>,
    /// What was in each pair of brackets, and the word before it.
    options: Vec<(String, String)>,
    /// The operands without spaces. Those of an `mcall` are its results and then its arguments.
    pub operands: Vec<String>,
    /// How many operands of an `mcall` are results.
    pub results: usize,
    /// Its line.
    pub span: Span,
}

/// The main program, a function or a macro.
#[derive(Debug, Default)]
pub struct Routine {
    /// The comment on its first line, by which the loader knows a function.
    pub name: String,
    /// The same on its last line.
    pub closing_name: String,
    /// Its first line.
    pub span: Span,
    /// How many results and arguments a macro has.
    pub arity: [usize; 2],
    /// What is between the two, but for the returns that end it.
    pub body: Vec<Instruction>,
}

/// All from an `il_cs_2_0` or an `il_ps_2_0` to its `end`, with the macros that come before.
#[derive(Debug, Default)]
pub struct Program {
    /// What runs first.
    pub main: Routine,
    /// By number.
    pub functions: BTreeMap<u32, Routine>,
    /// By number.
    pub macros: BTreeMap<u32, Routine>,
    /// The kernels that its comments describe.
    pub kernels: Vec<Metadata>,
    /// Its constant data.
    pub data: Data,
    /// Whether it starts with `il_ps_2_0`.
    pub is_pixel_shader: bool,
}

/// A file of IL.
#[derive(Debug)]
pub struct Text {
    /// A token for each instruction, so that errors and faults can show it.
    pub source: Arc<Source>,
    /// Its programs in order.
    pub programs: Vec<Program>,
}

/// The lines of `text`, however it was saved.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').trim_end_matches('\0').lines().flat_map(|line| line.split('\r'))
}

/// A line's instruction and its comment, either of which may be empty.
pub fn split_comment(line: &str) -> (&str, &str) {
    let (code, comment) = line.split_once(';').unwrap_or((line, ""));
    (code.trim(), comment.trim())
}

impl Instruction {
    fn parse(code: &str, span: Span) -> Result<Instruction, Diagnostic> {
        let code = code.to_ascii_lowercase();
        let (mut mnemonic, mut options, mut rest) = (String::new(), Vec::new(), code.as_str());
        let mut spelling = String::new();
        loop {
            let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
            let (word, after) = rest.split_at(end);
            mnemonic.push_str(word);
            spelling.push_str(word);
            rest = after.trim_start();
            let Some(inside) = rest.strip_prefix('(').filter(|_| !word.is_empty()) else { break };
            let (value, after) =
                inside.split_once(')').ok_or_else(|| Diagnostic::new(span, "a `(` is never closed"))?;
            let value: String = value.split_whitespace().collect();
            spelling += &format!("({value})");
            options.push((word.rsplit('_').next().unwrap_or(word).to_owned(), value));
            rest = after;
        }
        let list = |text: &str| -> Vec<String> {
            text.split(',')
                .map(|operand| operand.split_whitespace().collect::<String>())
                .filter(|it| !it.is_empty())
                .collect()
        };
        let opcode = Opcode::spelled(&spelling);
        if mnemonic != "mcall" {
            return Ok(Instruction { mnemonic, opcode, options, operands: list(rest), results: 0, span });
        }
        let lists = rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')?.split_once(')'));
        let lists = lists.and_then(|(results, rest)| Some((list(results), list(rest.split_once('(')?.1))));
        let (results, arguments) =
            lists.ok_or_else(|| Diagnostic::new(span, "a macro is called as `mcall(n) (results), (arguments)`"))?;
        let (count, operands) = (results.len(), [results, arguments].concat());
        Ok(Instruction { mnemonic, opcode, options, results: count, operands, span })
    }

    /// Its name without any option, such as `uav_raw_load`. That of an unknown instruction is empty.
    pub fn name(&self) -> &'static str {
        self.opcode.map_or("", |opcode| opcode.name)
    }

    /// Whether it has the option `word`, such as `cached`.
    pub fn has(&self, word: &str) -> bool {
        self.mnemonic[self.name().len()..].split('_').any(|own| own == word)
    }

    /// What is in the brackets after `word`, such as `11` for `id`.
    pub fn option(&self, word: &str) -> Option<&str> {
        self.options.iter().find(|(other, _)| other == word).map(|(_, value)| value.as_str())
    }

    /// The [`option`](Self::option) after `word`, as a number.
    pub fn numbered(&self, word: &str) -> Result<u32, Diagnostic> {
        let number = self.option(word).and_then(|value| value.parse().ok());
        number.ok_or_else(|| Diagnostic::new(self.span, format!("this needs a number, as in `{word}(1)`")))
    }

    /// The operand at `position`, as a word: decimal, signed or not, hexadecimal, or a float.
    pub fn number(&self, position: usize) -> Result<u32, Diagnostic> {
        let parse = |text: &str| match text.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok(),
            None if text.contains('.') => text.trim_end_matches('f').parse().ok().map(f32::to_bits),
            None => text.parse().ok().or(text.parse().ok().map(i32::cast_unsigned)),
        };
        let number = self.operands.get(position).and_then(|text| parse(text));
        number.ok_or_else(|| Diagnostic::new(self.span, format!("operand {} must be a 32-bit number", position + 1)))
    }
}

impl Routine {
    fn drop_last_returns(&mut self) {
        while self.body.pop_if(|last| matches!(last.mnemonic.as_str(), "ret" | "ret_dyn")).is_some() {}
    }
}

impl Program {
    /// The number of the function that is the kernel `name`, if there is one.
    pub fn function_of(&self, name: &str) -> Option<u32> {
        self.functions.iter().find(|(_, routine)| kernel_name(&routine.name) == Some(name)).map(|(&number, _)| number)
    }

    /// The functions that the main program calls itself.
    pub fn entries(&self) -> impl Iterator<Item = u32> {
        self.main.body.iter().filter(|it| it.mnemonic == "call").filter_map(|call| call.number(0).ok())
    }

    /// The main program, `entry`, and every function and macro that they can reach, each once.
    pub fn reachable(&self, entry: Option<u32>) -> Result<Vec<&Routine>, Diagnostic> {
        let mut found: Vec<_> = [&self.main].into_iter().chain(entry.and_then(|it| self.functions.get(&it))).collect();
        let mut seen: std::collections::HashSet<_> = found.iter().map(|routine| routine.span).collect();
        let mut next = 0;
        while let Some(&routine) = found.get(next) {
            next += 1;
            for call in routine.body.iter().filter(|it| matches!(it.mnemonic.as_str(), "call" | "mcall")) {
                found.extend(Some(self.callee(call)?).filter(|callee| seen.insert(callee.span)));
            }
        }
        Ok(found)
    }

    /// What a `call` or an `mcall` runs.
    pub fn callee(&self, call: &Instruction) -> Result<&Routine, Diagnostic> {
        let (what, number, defined) = match call.mnemonic.as_str() {
            "mcall" => ("macro", call.numbered("mcall")?, &self.macros),
            _ => ("function", call.number(0)?, &self.functions),
        };
        let fail = |problem: String| Err(Diagnostic::new(call.span, format!("{what} {number} {problem}")));
        match defined.get(&number) {
            None => fail("is not defined in this text".into()),
            Some(&Routine { arity: [results, arguments], .. })
                if what == "macro" && [results, results + arguments] != [call.results, call.operands.len()] =>
            {
                fail(format!("has `_out({results})_in({arguments})`"))
            }
            Some(routine) => Ok(routine),
        }
    }
}

/// Sorts the instructions of a text into their routines.
#[derive(Default)]
struct Sorter {
    programs: Vec<Program>,
    program: Program,
    /// Whether the main program has begun, and whether it has ended.
    has_begun: bool,
    has_main_ended: bool,
    /// The function and the macro being read, with their numbers.
    function: Option<(u32, Routine)>,
    definition: Option<(u32, Routine)>,
}

impl Sorter {
    fn add(&mut self, instruction: Instruction, comment: &str) -> Result<(), Diagnostic> {
        let span = instruction.span;
        let fail = |message: &str| Err(Diagnostic::new(span, message));
        let name = comment.split([' ', '\t', ';']).next().unwrap_or_default().to_owned();
        let is_inside = self.function.is_some() || self.definition.is_some();
        match instruction.mnemonic.as_str() {
            "mdef_out_in" | "mdef_in_out" | "mdef_out_in_outline" if self.definition.is_none() => {
                let arity = [instruction.numbered("out")? as usize, instruction.numbered("in")? as usize];
                self.definition =
                    Some((instruction.numbered("mdef")?, Routine { name, span, arity, ..Routine::default() }));
            }
            "func" if self.has_begun && !is_inside => {
                self.has_main_ended = true;
                self.function = Some((instruction.number(0)?, Routine { name, span, ..Routine::default() }));
            }
            word @ ("mend" | "endfunc") => {
                let (open, defined) = match word {
                    "mend" => (self.definition.take(), &mut self.program.macros),
                    _ => (self.function.take(), &mut self.program.functions),
                };
                let Some((number, mut routine)) = open else { return fail("this closes nothing") };
                routine.drop_last_returns();
                let first = routine.span;
                if let Some(earlier) = defined.insert(number, Routine { closing_name: name, ..routine }) {
                    let error = Diagnostic::new(first, format!("number {number} is defined twice"));
                    return Err(error.cause(earlier.span, "it is first defined here"));
                }
            }
            version @ ("il_cs_2_0" | "il_ps_2_0") if !self.has_begun && !is_inside => {
                self.has_begun = true;
                self.program.main.span = span;
                self.program.is_pixel_shader = version == "il_ps_2_0";
            }
            other if other.starts_with("il_") && !self.has_begun => {
                let what = match other.split('_').nth(1) {
                    Some("vs") => "a vertex shader",
                    Some("gs") => "a geometry shader",
                    Some("hs") => "a hull shader",
                    Some("ds") => "a domain shader",
                    _ => "another version of IL",
                };
                return fail(&format!("this is {what}, and amdil reads only `il_cs_2_0` and `il_ps_2_0`"));
            }
            "endmain" if self.has_begun && !is_inside => self.has_main_ended = true,
            "end" | "func" | "endmain" if is_inside => return fail("a function or a macro is still open here"),
            "end" if self.has_begun => {
                self.program.main.drop_last_returns();
                self.programs.push(std::mem::take(&mut self.program));
                (self.has_begun, self.has_main_ended) = (false, false);
            }
            _ => match self.definition.as_mut().or(self.function.as_mut()) {
                Some((_, routine)) => routine.body.push(instruction),
                None if !self.has_begun => return fail("a program starts with `il_cs_2_0` or `il_ps_2_0`"),
                None if self.has_main_ended => return fail("this is in no function"),
                None => self.program.main.body.push(instruction),
            },
        }
        Ok(())
    }
}

impl Text {
    /// Reads IL. `file` names it in messages, and the error is rendered.
    pub fn parse(file: &str, text: &str) -> Result<Text, String> {
        if text.len() > limits::SOURCE_BYTES {
            return Err(format!("{file} is longer than {} bytes", limits::SOURCE_BYTES));
        }
        let (mut builder, mut statements, mut comments) = (SourceBuilder::new(file), Vec::new(), vec![Vec::new()]);
        let mut is_debug_data = false;
        for (number, line) in (1..).zip(lines(text)) {
            match split_comment(line) {
                // Old compilers put DWARF between these two, in their assembler's language.
                ("", mark) if mark.eq_ignore_ascii_case("DEBUGSTART") => is_debug_data = true,
                ("", mark) if mark.eq_ignore_ascii_case("DEBUGEND") => is_debug_data = false,
                (code, _) if is_debug_data && code.starts_with('.') => {}
                ("", _) => {
                    if let Some(own) = comments.last_mut() {
                        own.push((number, line));
                    }
                }
                (code, comment) => {
                    let column = 1 + line.chars().take_while(|c| c.is_whitespace()).count() as u32;
                    builder.push(TokenKind::Word, code, number, column).map_err(|error| error.to_string())?;
                    statements.push((code, comment));
                    comments.extend(code.eq_ignore_ascii_case("end").then(Vec::new));
                }
            }
        }
        let source = Arc::new(builder.finish().map_err(|error| error.to_string())?);
        let mut sorter = Sorter::default();
        for (token, (code, comment)) in statements.into_iter().enumerate() {
            let added =
                Instruction::parse(code, Span::at(token)).and_then(|instruction| sorter.add(instruction, comment));
            added.map_err(|error| error.render(&source))?;
        }
        if sorter.has_begun || sorter.definition.is_some() || sorter.programs.is_empty() {
            return Err(format!("{file} does not hold a whole IL program, from `il_cs_2_0` to `end`"));
        }
        let located = |(line, problem)| format!("{file}:{line}: {problem}");
        let last = sorter.programs.len() - 1;
        for (at, program) in sorter.programs.iter_mut().enumerate() {
            // Some compilers write the data after the `end`.
            let round_it = if at == last { &comments[at..] } else { &comments[at..=at] };
            let kernels = Metadata::all_in(comments[at].iter().copied()).map_err(located)?;
            let needs_data = kernels.iter().any(Metadata::needs_data);
            program.data = data::read(round_it.iter().flatten().copied(), needs_data).map_err(located)?;
            let entries: Vec<_> = program.entries().collect();
            // AMD's compiler leaves other kernels' functions in the program of each.
            let is_run =
                |kernel: &Metadata| entries.is_empty() || kernels.len() == 1 || entries.contains(&kernel.function);
            program.kernels = kernels.iter().filter(|kernel| is_run(kernel)).cloned().collect();
        }
        Ok(Text { source, programs: sorter.programs })
    }
}
