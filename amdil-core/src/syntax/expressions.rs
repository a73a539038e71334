//! Operands, constant expressions, conditions and types.

use super::cursor::{Parsed, Parser};
use super::{BinaryOp, Expr, ExprKind, Name, SpecialType, TypeExpr, UnaryOp};
use crate::constant::Constant;
use crate::diagnostic::Diagnostic;
use crate::ir::Fragment;
use crate::source::{Span, TokenKind};

impl<'s> Parser<'s, '_> {
    pub fn expression(&mut self) -> Parsed<Expr<'s>> {
        self.binary(0)
    }

    /// Every operator counts as a level, since a long chain makes as deep a tree as brackets do.
    fn binary(&mut self, weakest: u8) -> Parsed<Expr<'s>> {
        let (start, depth) = (self.at, self.depth);
        let mut left = self.unary()?;
        loop {
            let kind = if self.peek(0) == "as" {
                self.at += 1;
                self.descend()?;
                ExprKind::Cast(Box::new(left), self.name("a type")?)
            } else if let Some((op, marks, strength)) = self.operator().filter(|found| found.2 > weakest) {
                self.at += marks.len();
                self.descend()?;
                ExprKind::Binary(op, Box::new(left), Box::new(self.binary(strength)?))
            } else {
                self.depth = depth;
                return Ok(left);
            };
            left = Expr { kind, span: self.since(start) };
        }
    }

    fn operator(&self) -> Option<(BinaryOp, &'static str, u8)> {
        if !matches!(self.kind()?, TokenKind::Mark | TokenKind::JoinedMark) || self.peek(0) == "," {
            return None;
        }
        BinaryOp::ALL.into_iter().find(|(_, marks, _)| self.sees(marks))
    }

    fn unary(&mut self) -> Parsed<Expr<'s>> {
        let start = self.at;
        let op = match self.peek(0) {
            "-" => UnaryOp::Negate,
            "!" => UnaryOp::Not,
            _ => return self.postfix(),
        };
        self.at += 1;
        self.descend()?;
        let operand = self.unary()?;
        Ok(Expr { kind: ExprKind::Unary(op, Box::new(operand)), span: self.since(start) })
    }

    fn postfix(&mut self) -> Parsed<Expr<'s>> {
        let start = self.at;
        let mut value = Expr { kind: self.primary()?, span: self.since(start) };
        loop {
            let kind = match self.peek(0) {
                "." if self.peek(1) != "." => {
                    self.at += 1;
                    let name = self.name("lanes such as `x` or `xy`")?;
                    match self.peek(0) {
                        "(" => ExprKind::Method(Box::new(value), name, self.list("(", Self::expression)?),
                        _ => ExprKind::Field(Box::new(value), name),
                    }
                }
                "[" => ExprKind::Index(Box::new(value), Box::new(self.group("[", Self::expression)?)),
                _ => return Ok(value),
            };
            self.descend()?;
            value = Expr { kind, span: self.since(start) };
        }
    }

    fn primary(&mut self) -> Parsed<ExprKind<'s>> {
        match (self.kind(), self.peek(0)) {
            (Some(TokenKind::Word), _) => {
                let (start, name) = (self.at, self.name("an operand")?);
                if !self.eat("::") {
                    return Ok(ExprKind::Name(name.text));
                }
                let constant = self.name("a constant such as `MAX`")?;
                if !self.sees("::") && !matches!(name.text, "crate" | "self" | "super" | "Self") {
                    return Ok(ExprKind::Associated(name, constant));
                }
                while self.eat("::") {
                    self.name("a name")?;
                }
                Err(Box::new(super::rust_item_is_invisible(self.source, self.since(start))))
            }
            (Some(TokenKind::Literal), text) => {
                let span = Span::at(self.at);
                self.at += 1;
                Ok(ExprKind::Literal(Constant::parse(text).map_err(|message| Diagnostic::new(span, message))?))
            }
            (_, "(") => Ok(self.group("(", Self::expression)?.kind),
            (_, "[") => self.group("[", Self::entries),
            // As in PTX's `%tid.x`.
            (_, "%") => Err(match crate::hints::for_operand(self.peek(1)) {
                Some(answer) => Box::new(self.expected("an operand").help(answer)),
                None => self.expected("an operand"),
            }),
            _ => Err(self.expected("an operand")),
        }
    }

    /// The inside of `[a, b, c]` or of `[a; count]`.
    fn entries(&mut self) -> Parsed<ExprKind<'s>> {
        let mut entries = Vec::new();
        while !self.is_done() {
            let entry = self.expression()?;
            if entries.is_empty() && self.eat(";") {
                return Ok(ExprKind::Repeat(Box::new(entry), Box::new(self.expression()?)));
            }
            entries.push(entry);
            if !self.is_done() {
                self.expect(",")?;
            }
        }
        Ok(ExprKind::Vector(entries))
    }

    pub fn in_angles<T>(&mut self, inside: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("<")?;
        let value = inside(self)?;
        self.expect(">").map(|()| value)
    }

    /// The angle brackets after `word`, if it is a type that has those. It gives the type's base too.
    fn special_type(&mut self, word: Name<'s>) -> Parsed<(Name<'s>, Option<SpecialType<'s>>)> {
        let fragment = match word.text.to_ascii_lowercase().as_str() {
            _ if !self.sees("<") => return Ok((word, None)),
            "fraga" => Fragment::A,
            "fragb" => Fragment::B,
            "fragc" => Fragment::C,
            "fragb16" => Fragment::B16,
            "fragc16" => Fragment::C16,
            "gate" => return Ok((word, Some(SpecialType::Gate(Box::new(self.in_angles(Self::size_in_angles)?))))),
            "tile" => {
                return self.in_angles(|parser| {
                    let base = parser.name("a type")?;
                    let mut size = || parser.expect(",").and_then(|()| parser.size_in_angles());
                    Ok((base, Some(SpecialType::Tile(Box::new([size()?, size()?])))))
                });
            }
            _ => return Ok((word, None)),
        };
        Ok((self.in_angles(|parser| parser.name("a type"))?, Some(SpecialType::Fragment(fragment))))
    }

    /// An expression that ends before any `>`, so a shift or a comparison needs parentheses.
    fn size_in_angles(&mut self) -> Parsed<Expr<'s>> {
        self.binary(BinaryOp::ALL[BinaryOp::Shr as usize].2)
    }

    pub fn type_expr(&mut self) -> Parsed<TypeExpr<'s>> {
        let start = self.at;
        if self.peek(0) != "[" {
            let base = self.name("a type")?;
            if self.sees("::") {
                while self.eat("::") {
                    self.name("a name")?;
                }
                return Err(Box::new(super::rust_item_is_invisible(self.source, self.since(start))));
            }
            let (base, special) = self.special_type(base)?;
            return Ok(TypeExpr { base, special, lengths: Vec::new(), span: self.since(start) });
        }
        let ty = self.group("[", |parser| {
            let mut ty = parser.type_expr()?;
            parser.expect(";")?;
            ty.lengths.push(parser.expression()?);
            Ok(ty)
        })?;
        Ok(TypeExpr { span: self.since(start), ..ty })
    }
}
