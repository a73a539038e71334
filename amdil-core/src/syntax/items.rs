//! The items of a block: kernels, and the constants, structs and `DEF`s that they share.

use super::cursor::{Parsed, Parser};
use super::{Export, Expr, Generic, Header, KernelItem, Module, Parameter, Statement, StatementKind};
use crate::diagnostic::{Diagnostic, Diagnostics, nearest};
use crate::source::{Source, Span};
use crate::types::Passing;

/// Parses a block of kernels. What does not parse is reported in `errors` and left out.
pub fn parse<'s>(source: &'s Source, errors: &mut Diagnostics) -> Module<'s> {
    let spellings: &[_] = &(0..source.tokens.len()).map(|token| source.text(token)).collect::<Vec<_>>();
    let end = source.tokens.len();
    Parser { source, spellings, errors, at: 0, end, defs: Vec::new(), parameters: Vec::new(), depth: 0 }.module()
}

#[derive(Default)]
struct KernelAttributes<'s> {
    group: Option<Vec<Expr<'s>>>,
    is_resident: bool,
    max_registers: Option<Expr<'s>>,
}

impl<'s> Parser<'s, '_> {
    /// Reads all that is left of the current group. It sees no `DEF` from outside.
    pub fn module(&mut self) -> Module<'s> {
        let (outer, depth) = (std::mem::take(&mut self.defs), self.depth);
        let mut module = Module::default();
        self.enter_scope();
        while !self.is_done() && !self.errors.is_full() {
            let start = self.at;
            if !self.eat(";")
                && let Err(error) = self.item(&mut module)
            {
                let is_comment = self.source.text(start.wrapping_sub(1)) == ";" && error.span == Span::at(start);
                self.errors.push(if is_comment { error.help("comments start with `//`, not `;`") } else { *error });
                self.resume_at_item(start);
            }
            self.depth = depth;
        }
        self.defs = outer;
        module
    }

    fn resume_at_item(&mut self, start: usize) {
        self.at = self.at.max(start);
        if self.at == start {
            self.skip();
        }
        let starts_item = |parser: &Self| {
            ["#", "pub", "unsafe", "fn", "CONST", "DEF", "STRUCT", "USE", "IMPORT"]
                .iter()
                .any(|word| parser.sees_keyword(word))
        };
        while !(self.is_done() || (starts_item(self) && (self.starts_line() || self.source.text(self.at - 1) == "}"))) {
            self.skip();
        }
    }

    fn item(&mut self, module: &mut Module<'s>) -> Parsed<()> {
        let start = self.at;
        let mut own = KernelAttributes::default();
        let attributes = self.attributes(|parser| parser.kernel_attribute(&mut own))?;
        let KernelAttributes { group, is_resident, max_registers } = own;
        let visibility_start = self.at;
        if self.eat_keyword("pub") && self.peek(0) == "(" {
            self.skip();
        }
        let header = Header { attributes, visibility: self.since(visibility_start) };
        let is_kernel = group.is_some() || is_resident || max_registers.is_some();
        if !is_kernel && ["CONST", "DEF", "STRUCT", "USE"].iter().any(|word| self.sees_keyword(word)) {
            return self.shared_item(header, module);
        }
        if self.eat_keyword("IMPORT") {
            return self.import().map(|import| module.imports.push(import));
        }
        let is_unsafe = self.eat_keyword("unsafe");
        if !self.eat_keyword("fn") {
            return Err(self.expected(if is_kernel || is_unsafe {
                "`fn`"
            } else {
                "`fn`, `CONST`, `DEF`, `STRUCT` or `USE`"
            }));
        }
        let name = self.name("the kernel's name")?;
        let generics = self.generics()?;
        let parameters = self.list("(", Self::parameter)?;
        let body_start = self.at;
        // The signature is whole, so the launcher can exist whatever follows.
        let body = self.block().unwrap_or_else(|error| {
            self.errors.push(*error);
            if !self.is_done() {
                self.resume_at_item(start);
            }
            Vec::new()
        });
        let (span, body_span) = (self.since(start), self.since(body_start));
        module.kernels.push(KernelItem {
            header,
            name,
            is_unsafe,
            span,
            body_span,
            group,
            is_resident,
            max_registers,
            generics,
            parameters,
            body,
        });
        Ok(())
    }

    fn shared_item(&mut self, header: Header, module: &mut Module<'s>) -> Parsed<()> {
        let start = self.at;
        let statement = match self.eat_keyword("USE") {
            true => Statement { kind: StatementKind::Use(self.paths(String::new())?), span: self.since(start) },
            false => self.statement_or_invalid(),
        };
        let is_public = !header.visibility.tokens().is_empty();
        let attribute = |is_refused: fn(&str) -> bool, message| {
            let refused = header.named_attributes(self.source).find(|&(word, _)| is_refused(word));
            refused.map(|(_, span)| Diagnostic::new(span, message))
        };
        let (exported, problem) = match &statement.kind {
            StatementKind::Struct(item) => {
                (Some(item.name), attribute(|word| word == "repr", "a `STRUCT` is always `#[repr(C)]`"))
            }
            StatementKind::Invalid(_) => (None, None),
            _ if !is_public => {
                (None, attribute(|word| word != "doc", "only a kernel, a `STRUCT` or a `pub` item takes an attribute"))
            }
            StatementKind::Const { name, ty: Some(_), .. } => (Some(*name), None),
            StatementKind::Const { name, .. } => {
                let error = Diagnostic::new(name.span, "a `pub CONST` is a Rust constant too, so it needs a type");
                (None, Some(error.help(format!("write `pub CONST {}: usize = ..`", name.text))))
            }
            StatementKind::Def(def) => (Some(def.name), None),
            _ => (
                None,
                Some(Diagnostic::new(
                    header.visibility,
                    "a `USE` cannot be `pub`; write Rust's `pub use` outside the block",
                )),
            ),
        };
        module.exports.extend(exported.map(|name| Export { header, name, position: module.shared.len() }));
        module.shared.push(statement);
        module.shared_spans.push(self.since(start));
        self.errors.extend(problem);
        Ok(())
    }

    /// Reads attributes, and returns those that `own` does not take.
    pub fn attributes(&mut self, mut own: impl FnMut(&mut Self) -> Parsed<bool>) -> Parsed<Vec<Span>> {
        let mut others = Vec::new();
        while self.eat("#") {
            let start = self.at - 1;
            let is_own = self.group("[", |parser| {
                let is_own = own(parser)?;
                parser.at = if is_own { parser.at } else { parser.end };
                Ok(is_own)
            })?;
            if !is_own {
                others.push(self.since(start));
            }
        }
        Ok(others)
    }

    /// Reads the inside of an attribute into `own`, unless it is one for rustc.
    fn kernel_attribute(&mut self, own: &mut KernelAttributes<'s>) -> Parsed<bool> {
        let (word, span) = (self.peek(0), Span::at(self.at));
        let is_repeated = if self.eat_keyword("group") {
            own.group.replace(self.group_size()?).is_some()
        } else if self.eat_keyword("resident") {
            std::mem::replace(&mut own.is_resident, true)
        } else if self.eat_keyword("max_registers") {
            own.max_registers.replace(self.group("(", Self::expression)?).is_some()
        } else if let Some(meant) = nearest(word, ["group", "resident", "max_registers"]) {
            // No rustc sees a kernel that is read at run time, so there the slip would pass in silence.
            let error = Diagnostic::new(span, format!("unknown attribute `{word}`"));
            self.errors.push(error.suggest(word, [meant]));
            self.at = self.end;
            false
        } else {
            return Ok(false);
        };
        if is_repeated {
            self.errors.push(Diagnostic::new(span, format!("a kernel has only one `#[{word}]`")));
        }
        Ok(true)
    }

    fn group_size(&mut self) -> Parsed<Vec<Expr<'s>>> {
        let start = self.at;
        let sizes = self.list("(", Self::expression)?;
        if !(1..=3).contains(&sizes.len()) {
            return Err(Box::new(Diagnostic::new(self.since(start), "a group has one, two or three sizes")));
        }
        Ok(sizes)
    }

    fn generics(&mut self) -> Parsed<Vec<Generic<'s>>> {
        let mut generics = Vec::new();
        if !self.eat("<") {
            return Ok(generics);
        }
        while !self.eat(">") {
            let is_const = self.eat_keyword("const");
            let name = self.name("a generic's name")?;
            let ty = if is_const && self.eat(":") { Some(self.name("a type")?) } else { None };
            if !self.eat_keyword("in") {
                let help = "a generic lists its values: `<T in [f32, f64], const N in [16, 32]>`";
                return Err(Box::new(self.expected("`in`").help(help)));
            }
            generics.push(if is_const {
                Generic::Const { name, ty, values: self.list("[", Self::expression)? }
            } else {
                Generic::Type { name, values: self.list("[", Self::type_expr)? }
            });
            if !self.sees(">") {
                self.expect(",")?;
            }
        }
        Ok(generics)
    }

    fn parameter(&mut self) -> Parsed<Parameter<'s>> {
        let mut write_only = None;
        let others = self.attributes(|parser| {
            let found = parser.eat_keyword("write_only");
            write_only = if found { Some(Span::at(parser.at - 1)) } else { write_only };
            Ok(found)
        })?;
        if let Some(&other) = others.iter().find(|span| self.source.text(span.start as usize + 2) != "doc") {
            return Err(Box::new(Diagnostic::new(other, "the only attribute of a parameter is `#[write_only]`")));
        }
        let name = self.name("a parameter's name")?;
        self.expect(":")?;
        let (passing, ty) = if self.eat("&") {
            let is_written = self.eat_keyword("mut");
            let (passings, ty) = if self.eat_keyword("Image2D") {
                ([Passing::Image, Passing::WriteImage], self.in_angles(Self::type_expr)?)
            } else if self.eat_keyword("TileView") {
                ([Passing::View, Passing::WriteView], self.in_angles(Self::type_expr)?)
            } else {
                ([Passing::Read, Passing::ReadWrite], self.group("[", Self::type_expr)?)
            };
            (passings[usize::from(is_written)], ty)
        } else {
            (Passing::Value, self.type_expr()?)
        };
        let passing = match (write_only, passing) {
            (None, _) | (_, Passing::WriteImage | Passing::WriteView) => passing,
            (Some(_), Passing::ReadWrite) => Passing::WriteOnly,
            (Some(span), _) => {
                self.errors.push(Diagnostic::new(span, "`#[write_only]` belongs on a `&mut [T]` parameter"));
                passing
            }
        };
        Ok(Parameter { name, passing, ty })
    }
}
