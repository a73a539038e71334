//! The statements that declare something.

use super::cursor::{Parsed, Parser};
use super::{ArrayItem, Def, Expr, ExprKind, Header, Name, StatementKind, StructItem, TypeExpr};
use crate::diagnostic::Diagnostic;

impl<'s> Parser<'s, '_> {
    pub fn declaration(&mut self) -> Parsed<(Name<'s>, TypeExpr<'s>)> {
        let name = self.name("a name")?;
        self.expect(":")?;
        Ok((name, self.type_expr()?))
    }

    pub fn array(&mut self) -> Parsed<ArrayItem<'s>> {
        let (name, ty) = self.declaration()?;
        if self.sees_call() || !self.eat_keyword("IN") {
            return Ok(ArrayItem { name, ty, within: None });
        }
        let other = self.name("the name of some LDS")?;
        let offset = if self.eat("+") { Some(self.expression()?) } else { None };
        Ok(ArrayItem { name, ty, within: Some((other, offset)) })
    }

    pub fn constant(&mut self) -> Parsed<StatementKind<'s>> {
        let name = self.name("a name")?;
        let ty = if self.eat(":") { Some(self.type_expr()?) } else { None };
        self.expect("=")?;
        let start = self.at;
        if !self.eat("|") {
            return Ok(StatementKind::Const { name, ty, value: self.expression()? });
        }
        let index = self.name("a name for the index")?;
        self.expect("|")?;
        let kind = ExprKind::Closure(index, Box::new(self.expression()?));
        Ok(StatementKind::Const { name, ty, value: Expr { kind, span: self.since(start) } })
    }

    pub fn def(&mut self) -> Parsed<StatementKind<'s>> {
        let name = self.name("a name")?;
        let parameters = self.list("(", |parser| parser.name("a parameter's name"))?;
        let outer = self.parameters.len();
        self.parameters.extend(parameters.iter().map(|parameter| parameter.text));
        let body = self.block();
        self.parameters.truncate(outer);
        Ok(StatementKind::Def(Def { name, parameters, body: body? }))
    }

    pub fn structure(&mut self) -> Parsed<StatementKind<'s>> {
        let name = self.name("a name")?;
        let fields = self.list("{", |parser| {
            let header = Header { attributes: parser.attributes(|_| Ok(false))?, ..Header::default() };
            if let Some((_, span)) = header.named_attributes(parser.source).find(|&(word, _)| word != "doc") {
                return Err(Box::new(Diagnostic::new(span, "a field takes no attribute but a doc comment")));
            }
            // Every field is public, whether or not it says so.
            parser.at += usize::from(parser.peek(0) == "pub" && parser.peek(1) != ":");
            let (name, ty) = parser.declaration()?;
            Ok((header, name, ty))
        })?;
        Ok(StatementKind::Struct(StructItem { name, fields }))
    }
}
