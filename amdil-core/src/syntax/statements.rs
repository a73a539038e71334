//! Statements, and resuming after a bad one.

use super::cursor::{Parsed, Parser};
use super::{Arm, Counted, Expr, InstructionUse, Name, Statement, StatementKind, TeamRole};
use crate::diagnostic::{Diagnostic, counted, nearest};
use crate::ir::Input;
use crate::ir::Language;
use crate::print::Format;
use crate::source::{Span, TokenKind};
use crate::table::{Instruction, Kind};
use crate::types::Type;

pub(super) const KEYWORDS: [&str; 19] = [
    "REG", "LDS", "GDS", "RAW", "CONST", "DEF", "IF", "WHILE", "LOOP", "FOR", "UNROLL", "BREAK", "CONTINUE", "RET",
    "PRINT", "ASSERT", "STRUCT", "PRIVATE", "ROLE",
];

/// Whether `word` means something in a kernel that has not declared it, `R` registers aside.
pub fn has_meaning(word: &str) -> bool {
    const OTHERS: [&str; 7] = ["ELSE", "IN", "STEP", "MEANWHILE", "as", "true", "false"];
    let mut known = KEYWORDS.into_iter().chain(OTHERS).chain(Input::BUILT_IN.map(|(name, _)| name));
    known.any(|other| other.eq_ignore_ascii_case(word))
        || Instruction::named(word).is_some()
        || Type::named(word).is_some()
}

impl<'s> Parser<'s, '_> {
    pub fn block(&mut self) -> Parsed<Vec<Statement<'s>>> {
        self.group("{", |parser| {
            parser.enter_scope();
            let mut statements = Vec::new();
            while !parser.is_done() && !parser.errors.is_full() {
                if parser.peek(0) == "#" && parser.peek(1) == "[" && parser.peek(2) == "doc" {
                    parser.at += 1;
                    parser.skip();
                } else if !parser.eat(";") {
                    statements.push(parser.statement_or_invalid());
                }
            }
            parser.defs.pop();
            parser.at = parser.end;
            Ok(statements)
        })
    }

    /// Notes the `DEF`s of the group being read, so that one may be called above its definition.
    pub fn enter_scope(&mut self) {
        let start = self.at;
        let mut names = std::collections::HashSet::new();
        while !self.is_done() {
            if self.peek(2) == "(" && self.sees_keyword("DEF") {
                // An operand called `def` before `LOAD(x)` declares nothing.
                let after = self.source.tokens[self.at + 2].next;
                if self.source.text(after) == "{" {
                    names.insert(self.name_at(self.at + 1).text);
                }
            }
            if self.defs.is_empty() && self.eat_keyword("USE") {
                // Any of these may be a `DEF`. If the paths do not parse, that is reported when they are read again.
                let after = self.at;
                names.extend(self.paths(String::new()).unwrap_or_default().iter().map(|used| used.name.text));
                // The word may also have been a constant's name.
                self.at = after;
                continue;
            }
            self.skip();
        }
        self.defs.push(names);
        self.at = start;
    }

    pub fn statement_or_invalid(&mut self) -> Statement<'s> {
        let (start, depth) = (self.at, self.depth);
        let follows_semicolon = self.source.text(start.wrapping_sub(1)) == ";" && !self.starts_line();
        let error = match self.statement() {
            // `; break out early` begins as a statement does.
            Ok(_) if follows_semicolon && self.at == start + 1 && self.sees_stray_word() => None,
            Ok(statement) => return statement,
            Err(error) => Some(*error),
        };
        self.depth = depth;
        self.resume_after(start);
        let span = self.since(start);
        let error = error.filter(|error| !follows_semicolon || self.is_mistyped_statement(span, error));
        self.errors.push(error.unwrap_or_else(|| {
            Diagnostic::new(Span::at(start - 1), "`;` does not start a comment").help("write `// comment`, as in Rust")
        }));
        // Without the exit that was meant, later lines seem to be reached along a path that is not there.
        if span.tokens().len() == 1
            && nearest(self.source.text(start), ["RET", "RETURN", "BREAK", "CONTINUE"]).is_some()
        {
            return Statement { kind: StatementKind::MistypedExit, span };
        }
        let words = span.tokens().filter(|&token| self.source.tokens[token].kind == TokenKind::Word);
        Statement { kind: StatementKind::Invalid(words.map(|token| self.name_at(token)).collect()), span }
    }

    fn sees_stray_word(&self) -> bool {
        self.kind() == Some(TokenKind::Word) && !self.starts_line() && !self.sees_statement()
    }

    /// Whether the tokens after a `;` were meant as a statement, and not as a remark.
    fn is_mistyped_statement(&self, span: Span, error: &Diagnostic) -> bool {
        let (first, rest) = (self.source.text(span.start as usize), span.tokens().skip(1));
        let is_word = |token: usize| matches!(self.source.tokens[token].kind, TokenKind::Word | TokenKind::Literal);
        let has_running_words = rest.clone().skip(1).any(|token| is_word(token - 1) && is_word(token));
        let has_comma = rest.clone().any(|token| self.source.text(token) == ",");
        let is_unknown = error.span == Span::at(span.start as usize) && error.help.is_none();
        let is_upper_case = !first.chars().any(char::is_lowercase);
        !is_unknown && !has_running_words && (has_comma || is_upper_case || rest.len() == 0)
    }

    /// Moves to where the statement after the bad one at `start` most likely begins.
    fn resume_after(&mut self, start: usize) {
        self.at = start;
        loop {
            let last = self.peek(0);
            self.skip();
            let continues = self.kind() != Some(TokenKind::Word)
                || self.sees_keyword("ELSE")
                || self.sees_keyword("MEANWHILE")
                || (last == "," && !self.sees_statement());
            if self.is_done() || last == ";" || (self.starts_line() && !continues) {
                return;
            }
        }
    }

    pub fn sees_call(&self) -> bool {
        self.peek(1) == "(" && self.defs.iter().any(|names| names.contains(self.name_at(self.at).text))
    }

    /// A parameter may be called `load` and be no `DEF`, so `load(x) d, i` stays an instruction.
    fn sees_call_of_parameter(&mut self) -> bool {
        if self.peek(1) != "(" || !self.parameters.contains(&self.name_at(self.at).text) {
            return false;
        }
        let Some((row, is_vector)) = Instruction::named(self.peek(0)) else {
            return !["IF", "WHILE", "ASSERT"].iter().any(|keyword| self.sees_keyword(keyword));
        };
        let (start, depth) = (self.at, self.depth);
        self.at += 1;
        let is_instruction =
            row.kind != Kind::GroupMma && self.instruction(self.name_at(start), row, is_vector).is_ok();
        (self.at, self.depth) = (start, depth);
        !is_instruction
    }

    fn sees_statement(&self) -> bool {
        self.sees_call()
            || Instruction::named(self.peek(0)).is_some()
            || KEYWORDS.iter().any(|keyword| self.sees_keyword(keyword))
    }

    fn statement(&mut self) -> Parsed<Statement<'s>> {
        let start = self.at;
        if self.peek(0) == "{" {
            return Ok(Statement { kind: StatementKind::Block(self.block()?), span: Span::at(start) });
        }
        let is_call = self.sees_call() || self.sees_call_of_parameter();
        let word = self.name("an instruction")?;
        let kind = if is_call {
            StatementKind::Call { name: word, arguments: self.list("(", Self::expression)? }
        } else if let Some((row, is_vector)) = Instruction::named(word.text) {
            self.instruction(word, row, is_vector)?
        } else {
            self.keyword_statement(word)?
        };
        let block = (start..self.at).find(|&token| self.spellings[token] == "{");
        Ok(Statement { kind, span: Span { start: start as u32, end: block.unwrap_or(self.at) as u32 } })
    }

    fn keyword_statement(&mut self, word: Name<'s>) -> Parsed<StatementKind<'s>> {
        Ok(match word.text.to_ascii_uppercase().as_str() {
            "REG" => StatementKind::Registers(self.separated(Self::declaration)?),
            "LDS" => StatementKind::Lds(self.separated(Self::array)?),
            "GDS" => StatementKind::Gds(self.separated(Self::array)?),
            "PRIVATE" => StatementKind::Private(self.separated(Self::array)?),
            "STRUCT" => self.structure()?,
            "RAW" => self.raw()?,
            "CONST" => self.constant()?,
            "DEF" => self.def()?,
            "IF" => self.branches()?,
            "WHILE" => StatementKind::Loop { condition: Some(self.expression()?), body: self.block()? },
            "LOOP" => StatementKind::Loop { condition: None, body: self.block()? },
            "FOR" => StatementKind::For(self.counted()?),
            "UNROLL" => StatementKind::Unroll(self.counted()?),
            "ROLE" => self.role()?,
            "BREAK" => StatementKind::Break,
            "CONTINUE" => StatementKind::Continue,
            "RET" => StatementKind::Return,
            "PRINT" => self
                .text_and_values("PRINT \"a = {}\", a")
                .map(|(format, values)| StatementKind::Print(format, values))?,
            "ASSERT" => StatementKind::Assert(self.expression()?),
            _ => return Err(Box::new(self.unknown(word))),
        })
    }

    fn instruction(
        &mut self,
        mnemonic: Name<'s>,
        mut row: &'static Instruction,
        is_vector: bool,
    ) -> Parsed<StatementKind<'s>> {
        let mut modifiers = Vec::new();
        while self.eat(".") {
            let modifier = self.name("a modifier")?;
            match (!row.takes_slot() && !row.takes_type()).then(|| row.modified(modifier.text)).flatten() {
                Some(modified) => row = modified,
                None => modifiers.push(modifier),
            }
        }
        let usage = || format!("write `{}`", row.usage(is_vector));
        let slot = match (row.takes_slot(), self.peek(0)) {
            (false, "(") if row.operands.is_empty() => {
                let message = format!("`{}` takes no arguments", mnemonic.text);
                return Err(Box::new(Diagnostic::new(Span::at(self.at), message).help(usage())));
            }
            (false, _) => None,
            (true, "(") => Some(self.group("(", Self::expression)?),
            (true, _) => {
                let message = format!("`{}` needs a slot: a buffer or LDS, in parentheses", mnemonic.text);
                return Err(Box::new(Diagnostic::new(mnemonic.span, message).help(usage())));
            }
        };
        let operands = if row.operands.is_empty() { Vec::new() } else { self.separated(Self::operand)? };
        if operands.len() != row.operands.len() {
            let wanted = counted(row.operands.len(), "operand");
            let message = format!("`{}` takes {wanted}, found {}", mnemonic.text, operands.len());
            let span = operands.get(row.operands.len()).map_or(mnemonic.span, |extra| extra.span);
            return Err(Box::new(Diagnostic::new(span, message).help(usage())));
        }
        let overlaps = row.kind == Kind::GroupMma && !self.sees_call() && self.eat_keyword("MEANWHILE");
        let meanwhile = if overlaps { self.block()? } else { Vec::new() };
        let written = InstructionUse { row, is_vector, mnemonic, modifiers, slot, operands, meanwhile };
        Ok(StatementKind::Instruction(Box::new(written)))
    }

    /// An operand, unless a stray comma has run on into the next line's statement.
    fn operand(&mut self) -> Parsed<Expr<'s>> {
        let start = self.at;
        let looks_like_statement = self.starts_line() && self.sees_statement();
        let operand = self.expression()?;
        let runs_on = !self.is_done() && !self.starts_line() && !self.sees(",") && !self.sees(";");
        let runs_on = runs_on && !self.sees_keyword("MEANWHILE");
        if looks_like_statement && runs_on && !self.sees_statement() {
            let last = start - 1;
            let message = format!("expected an operand after `{}`", self.source.text(last));
            return Err(Box::new(Diagnostic::new(Span::at(last), message)));
        }
        Ok(operand)
    }

    fn raw(&mut self) -> Parsed<StatementKind<'s>> {
        const USAGE: &str = "RAW.ptx \"neg.s32 {}, {};\", d, a { NEG d, a }";
        let language = match self.eat(".") {
            true if self.eat_keyword("ptx") => Language::Ptx,
            true if self.eat_keyword("il") => Language::Il,
            _ => return Err(Box::new(self.expected("`.ptx` or `.il`").help(format!("write `{USAGE}`")))),
        };
        let span = Span::at(self.at);
        let (format, operands) = self.text_and_values(USAGE)?;
        if !format.filled(std::iter::repeat(String::new())).chars().all(|c| matches!(c, ' '..='~')) {
            return Err(Box::new(Diagnostic::new(span, "`RAW` takes one line of ASCII")));
        }
        Ok(StatementKind::Raw { language, format, operands, fallback: self.block()? })
    }

    fn text_and_values(&mut self, usage: &str) -> Parsed<(Format, Vec<Expr<'s>>)> {
        if self.kind() != Some(TokenKind::Literal) {
            return Err(Box::new(self.expected("a string").help(format!("write `{usage}`"))));
        }
        let span = Span::at(self.at);
        let format = Format::parse(self.peek(0)).map_err(|message| Diagnostic::new(span, message))?;
        self.at += 1;
        let values = if self.eat(",") { self.separated(Self::operand)? } else { Vec::new() };
        if values.len() != format.placeholders() {
            let message =
                format!("this text takes {}, found {}", counted(format.placeholders(), "value"), values.len());
            return Err(Box::new(Diagnostic::new(span, message)));
        }
        Ok((format, values))
    }

    fn branches(&mut self) -> Parsed<StatementKind<'s>> {
        let (mut arms, mut start) = (Vec::new(), self.at - 1);
        loop {
            let condition = self.expression()?;
            arms.push(Arm { span: self.since(start), condition, body: self.block()? });
            start = self.at;
            if self.sees_call() || !self.eat_keyword("ELSE") {
                return Ok(StatementKind::If { arms, otherwise: Vec::new() });
            }
            if !self.eat_keyword("IF") {
                return Ok(StatementKind::If { arms, otherwise: self.block()? });
            }
        }
    }

    fn counted(&mut self) -> Parsed<Box<Counted<'s>>> {
        let counter = self.name("the counter's name")?;
        self.expect_keyword("IN")?;
        let after_group = self.source.tokens.get(self.at).map_or(0, |token| token.next);
        let has_method =
            |name| self.peek(0) == "(" && [0, 1].map(|it| self.source.text(after_group + it)) == [".", name];
        if has_method("step_by") {
            let error = Diagnostic::new(Span::at(after_group + 1), "a range has no `step_by` here");
            return Err(Box::new(error.help("write `a..b STEP s`")));
        }
        let is_reversed = has_method("rev");
        let (start, end) = if is_reversed { self.reversed_range()? } else { self.range()? };
        let step = if self.eat_keyword("STEP") { Some(self.expression()?) } else { None };
        Ok(Box::new(Counted { counter, start, end, step, is_reversed, body: self.block()? }))
    }

    fn role(&mut self) -> Parsed<StatementKind<'s>> {
        let (first, end) = self.range()?;
        let registers = if self.eat_keyword("REGISTERS") { Some(self.expression()?) } else { None };
        Ok(StatementKind::Role(Box::new(TeamRole { first, end, registers, body: self.block()? })))
    }

    fn range(&mut self) -> Parsed<(Expr<'s>, Expr<'s>)> {
        let start = self.expression()?;
        self.expect("..")?;
        if self.sees("=") {
            return Err(Box::new(
                Diagnostic::new(Span::at(self.at), "a range leaves out its end").help("write `a..b + 1` for `a..=b`"),
            ));
        }
        Ok((start, self.expression()?))
    }

    /// `(a..b).rev()`, up to whose last brackets the caller has looked.
    fn reversed_range(&mut self) -> Parsed<(Expr<'s>, Expr<'s>)> {
        let range = self.group("(", Self::range)?;
        self.at += 2;
        self.group("(", |_| Ok(range))
    }
}
