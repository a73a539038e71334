//! Items from other blocks.
//!
//! A user writes `USE path::name`. The macro has rustc follow that path, and adds what it finds to the block as
//! `IMPORT "path::name" name { items }`. So a block is whole by the time that it is checked, and needs nothing else
//! when it is checked again at run time.

use std::collections::{HashMap, HashSet};

use super::cursor::{Parsed, Parser};
use super::{Export, Import, Module, Name, StatementKind, Use};
use crate::source::{Source, Span};

impl<'s> Parser<'s, '_> {
    /// Reads what follows `prefix` in a `USE`: `a::b`, `a::b as c` or `a::{b, c}`.
    pub fn paths(&mut self, mut prefix: String) -> Parsed<Vec<Use<'s>>> {
        if self.eat("::") {
            prefix += "::";
        }
        loop {
            if self.peek(0) == "{" {
                let lists = self.list("{", |parser| parser.paths(prefix.clone()))?;
                return Ok(lists.into_iter().flatten().collect());
            }
            prefix += self.peek(0);
            let last = self.name("a name")?;
            if !self.eat("::") {
                let name = if self.eat_keyword("as") { self.name("a name")? } else { last };
                return Ok(vec![Use { path: prefix, name }]);
            }
            prefix += "::";
        }
    }

    pub fn import(&mut self) -> Parsed<Import<'s>> {
        let start = self.at - 1;
        let path = crate::print::unescaped(self.peek(0)).ok_or_else(|| self.expected("a path in quotes"))?;
        self.at += 1;
        let name = self.name("a name")?;
        let module = self.group("{", |parser| Ok(parser.module()))?;
        Ok(Import { path, name, module, span: self.since(start) })
    }
}

impl<'s> Module<'s> {
    pub(crate) fn uses(&self) -> impl Iterator<Item = &Use<'s>> {
        self.shared.iter().flat_map(|statement| match &statement.kind {
            StatementKind::Use(uses) => uses.as_slice(),
            _ => &[],
        })
    }

    /// The first path of a `USE` that has not been followed yet, and the last word of it.
    pub fn missing_import(&self) -> Option<(&str, Span)> {
        let is_missing = |used: &&Use| self.imports.iter().all(|import| import.path != used.path);
        self.uses().find(is_missing).map(|used| (used.path.as_str(), used.name.span))
    }

    /// The path by which Rust knows what is called `name` here, if a `USE` has brought it in.
    pub fn path_of(&self, name: &str) -> Option<&str> {
        self.uses().find(|used| used.name.text == name).map(|used| used.path.as_str())
    }

    /// The tokens that each of its kernels needs beside its own.
    pub fn shared_tokens(&self) -> impl Iterator<Item = Span> {
        self.imports.iter().map(|import| import.span).chain(self.shared_spans.iter().copied())
    }

    /// The tokens of `export` and of each item that it may need, in order. An item is taken if its name occurs at all.
    pub fn tokens_behind(&self, export: &Export, source: &Source) -> Vec<Span> {
        let mut positions = HashMap::new();
        for (position, statement) in self.shared.iter().enumerate() {
            positions.extend(declared_by(&statement.kind).into_iter().map(|name| (name.text, position)));
        }
        let mut taken = HashSet::from([export.position]);
        let mut pending = vec![export.position];
        while let Some(position) = pending.pop() {
            let words = self.shared_spans[position].tokens().map(|token| source.text(token).trim_start_matches("r#"));
            pending.extend(words.filter_map(|word| positions.get(word)).filter(|&&other| taken.insert(other)));
        }
        let is_taken = |used: &&Use| taken.contains(&positions[used.name.text]);
        let paths: HashSet<_> = self.uses().filter(is_taken).map(|used| &used.path).collect();
        let imports = self.imports.iter().filter(|import| paths.contains(&import.path)).map(|import| import.span);
        let mut spans: Vec<_> = taken.iter().map(|&position| self.shared_spans[position]).chain(imports).collect();
        spans.sort();
        spans
    }
}

fn declared_by<'s>(kind: &StatementKind<'s>) -> Vec<Name<'s>> {
    match kind {
        StatementKind::Const { name, .. } => vec![*name],
        StatementKind::Def(def) => vec![def.name],
        StatementKind::Struct(item) => vec![item.name],
        StatementKind::Use(uses) => uses.iter().map(|used| used.name).collect(),
        _ => Vec::new(),
    }
}
