//! The state of one expansion: scopes, budgets, and the block being filled.
//!
//! A statement with an error emits nothing and spoils what it would have declared or written. Reading
//! something spoiled fails in silence, which is why one mistake gives one error.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::control::LoopExits;
use super::numbered::Numbered;
use super::roles::Roles;
use super::structs::Views;
use super::tables::Tables;
use super::values::Value;
use crate::diagnostic::{Diagnostic, Diagnostics, too_deep};
use crate::emit::Emit;
use crate::ir::{Action, Block, Fragment, Input, Lanes, Operand, Origin, Program, RegisterId, Role, Space, Statement};
use crate::limits;
use crate::source::{Source, Span};
use crate::syntax::{self, Def, Module, Name, StatementKind};
use crate::table::Op;
use crate::types::Type;

/// The error has been reported, here or at its cause.
pub(super) struct Reported;

pub(super) type Outcome<T> = Result<T, Reported>;

/// What each name stands for, and where it is declared.
type Names<'m> = BTreeMap<&'m str, (Value<'m>, Span)>;

/// What is declared outside the kernels. It is evaluated once, and every variant of every kernel borrows it.
pub(super) struct SharedScope<'m> {
    /// Those of each block that this one uses, and last its own.
    names: Vec<Names<'m>>,
    /// Whether they went past a limit, so that some are missing.
    is_abandoned: bool,
}

impl<'m> SharedScope<'m> {
    pub fn of(source: &'m Source, module: &'m Module<'m>, errors: &mut Diagnostics) -> SharedScope<'m> {
        let mut expander = Expander::with_outermost(source, &[], errors);
        expander.add_block(module);
        let names = expander.scopes.into_iter().map(|scope| scope.names.into_owned()).collect();
        SharedScope { names, is_abandoned: expander.abandoned }
    }
}

pub(super) struct Scope<'m> {
    names: Cow<'m, Names<'m>>,
    parent: Option<usize>,
    /// Set on the scope of a `DEF`'s parameters, past which a register does not hide a built-in name.
    is_def: bool,
}

pub(super) struct Expander<'m, 'e> {
    pub source: &'m Source,
    errors: &'e mut Diagnostics,
    scopes: Vec<Scope<'m>>,
    pub program: Program,
    pub numbered: Numbered,
    /// Registers that a statement with an error may have written.
    pub spoiled: HashSet<RegisterId>,
    /// Arrays already in `spoiled`, so that an error inside `UNROLL` does not add them each time.
    pub spoiled_arrays: HashSet<(RegisterId, usize)>,
    pub fragments: HashMap<RegisterId, Fragment>,
    pub views: Views,
    pub tables: Tables,
    pub roles: Roles,
    /// Whether any register or slot holds structs. Most kernels have none, and need not look for them.
    pub has_structs: bool,
    inputs: HashMap<Input, Lanes>,
    block: Block,
    pub origin: Origin,
    /// Which variant this is, for the end of each message.
    pub variant: String,
    pub reachable: bool,
    pub loops: Vec<LoopExits>,
    /// What is being expanded, if control may leave it only by its end.
    pub enclosure: Option<&'static str>,
    /// The sums of the `GROUP_MMA` whose `MEANWHILE` is being expanded.
    pub busy_sums: Option<Vec<RegisterId>>,
    calls: Vec<Span>,
    pub accesses: usize,
    /// Whether a buffer parameter had an error, so that slot numbers mean nothing.
    pub lacks_a_buffer: bool,
    pub lds_bytes: u64,
    depth: usize,
    statements: usize,
    declared_lanes: usize,
    live_lanes: usize,
    live_bytes: usize,
    /// Set once a limit is passed; nothing more is expanded.
    pub abandoned: bool,
}

pub(super) fn declared_twice(name: Name, first: Span) -> Diagnostic {
    Diagnostic::new(name.span, format!("`{}` is declared twice", name.text)).cause(first, "it is first declared here")
}

impl<'m, 'e> Expander<'m, 'e> {
    /// An expander that has the block's shared constants and `DEF`s in scope.
    pub fn new(source: &'m Source, shared: &'m SharedScope<'m>, errors: &'e mut Diagnostics) -> Self {
        let mut expander = Expander::with_outermost(source, &shared.names, errors);
        expander.abandoned = shared.is_abandoned;
        expander.open_scope();
        expander
    }

    fn with_outermost(source: &'m Source, blocks: &'m [Names<'m>], errors: &'e mut Diagnostics) -> Self {
        let outermost = |names| Scope { names: Cow::Borrowed(names), parent: None, is_def: false };
        Expander {
            source,
            errors,
            scopes: blocks.iter().map(outermost).collect(),
            program: Program::default(),
            numbered: Numbered::default(),
            spoiled: HashSet::new(),
            spoiled_arrays: HashSet::new(),
            fragments: HashMap::new(),
            views: Views::default(),
            tables: Tables::default(),
            roles: Roles::default(),
            has_structs: false,
            inputs: HashMap::new(),
            block: Vec::new(),
            origin: Origin::default(),
            variant: String::new(),
            reachable: true,
            loops: Vec::new(),
            enclosure: None,
            busy_sums: None,
            calls: Vec::new(),
            accesses: 0,
            lacks_a_buffer: false,
            lds_bytes: 0,
            depth: 0,
            statements: 0,
            declared_lanes: 0,
            live_lanes: 0,
            live_bytes: 0,
            abandoned: false,
        }
    }

    /// Evaluates the shared items of `module` in a scope that sees no other, and leaves that scope open.
    fn add_block(&mut self, module: &'m Module<'m>) {
        let mut imported = HashMap::new();
        for import in &module.imports {
            self.add_block(&import.module);
            let value = self.declared(import.name.text).map_or(Value::Spoiled, |(value, _)| value.clone());
            imported.insert(&import.path, value);
        }
        self.scopes.push(Scope { names: Cow::default(), parent: None, is_def: false });
        for used in module.uses() {
            let value = imported.get(&used.path).cloned().unwrap_or_else(|| {
                let error =
                    Diagnostic::new(used.name.span, "only `kernel!` and `include_kernel!` can follow a Rust path");
                self.report(error.help("here, make one block of the file that declares it and this one"));
                Value::Spoiled
            });
            self.declare(used.name, value);
        }
        self.statements(&module.shared);
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        let warnings = &mut self.errors.warnings;
        if warnings.len() < limits::ERRORS && warnings.iter().all(|earlier| earlier.span != warning.span) {
            warnings.push(warning);
        }
    }

    pub fn report(&mut self, error: Diagnostic) -> Reported {
        if !self.abandoned {
            self.errors.push(Diagnostic { message: error.message + &self.variant, ..error }.within(self.origin.call));
        }
        self.abandoned |= self.errors.is_full();
        Reported
    }

    pub fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Outcome<T> {
        Err(self.report(Diagnostic::new(span, message)))
    }

    pub fn fail_with<T>(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Outcome<T> {
        Err(self.report(Diagnostic::new(span, message).help(help)))
    }

    pub fn past_limit<T>(&mut self, span: Span, message: String) -> Outcome<T> {
        let failure = self.fail(span, message);
        self.abandoned = true;
        failure
    }

    /// Counts `statements` more against the limit on expansion.
    pub fn spend(&mut self, statements: usize, span: Span) -> Outcome<()> {
        self.statements = self.statements.saturating_add(statements);
        let before = self.errors.statements;
        self.errors.statements = before.saturating_add(statements.min(limits::STATEMENTS));
        if self.errors.statements > limits::BLOCK_STATEMENTS {
            self.abandoned |= before > limits::BLOCK_STATEMENTS;
            let message = format!(
                "this block expands to more than {} statements in all its kernels and variants",
                limits::BLOCK_STATEMENTS
            );
            return self.past_limit(span, message);
        }
        if self.statements > limits::STATEMENTS {
            return self.past_limit(span, format!("the kernel expands to more than {} statements", limits::STATEMENTS));
        }
        Ok(())
    }

    /// Counts `count` registers of type `ty` against the limits, until the current scope ends.
    pub fn spend_registers(&mut self, ty: Type, count: usize, span: Span) -> Outcome<()> {
        let lanes = count.saturating_mul(ty.lanes);
        self.live_lanes = self.live_lanes.saturating_add(lanes);
        self.declared_lanes = self.declared_lanes.saturating_add(lanes);
        if self.live_lanes > limits::LIVE_LANES {
            return self.past_limit(span, format!("more than {} register lanes are in scope", limits::LIVE_LANES));
        }
        if self.declared_lanes > limits::DECLARED_LANES {
            let message = format!("the kernel declares more than {} register lanes", limits::DECLARED_LANES);
            return self.past_limit(span, message);
        }
        self.live_bytes += count * ty.bytes();
        self.program.register_bytes = self.program.register_bytes.max(self.live_bytes);
        Ok(())
    }

    fn open_scope(&mut self) {
        self.scopes.push(Scope { names: Cow::default(), parent: self.scopes.len().checked_sub(1), is_def: false });
    }

    /// Runs `inside` one level deeper, in a scope of its own.
    pub fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == limits::NESTING {
            return self.past_limit(self.origin.span, too_deep());
        }
        self.depth += 1;
        let result = self.scoped_on_this_level(inside);
        self.depth -= 1;
        result
    }

    /// Runs `inside` in a scope that is no level of nesting to the user, such as that of a loop's counter.
    pub fn scoped_on_this_level<T>(&mut self, inside: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let outer = (self.live_lanes, self.live_bytes, self.origin);
        self.open_scope();
        let result = inside(self);
        self.scopes.pop();
        (self.live_lanes, self.live_bytes, self.origin) = outer;
        result
    }

    pub fn declare(&mut self, name: Name<'m>, value: Value<'m>) {
        let Some(scope) = self.scopes.last_mut().filter(|_| name.text != "_") else { return };
        match scope.names.to_mut().insert(name.text, (value, name.span)) {
            None | Some((Value::Spoiled, _)) => {}
            Some((_, first)) => {
                scope.names.to_mut().insert(name.text, (Value::Spoiled, first));
                self.report(declared_twice(name, first));
            }
        }
    }

    fn visible_scopes(&self) -> impl Iterator<Item = &Scope<'m>> {
        std::iter::successors(self.scopes.last(), |scope| scope.parent.map(|parent| &self.scopes[parent]))
    }

    /// What `name` was declared as, and whether that is a register or a slot from outside the current `DEF`.
    pub fn declared(&self, name: &str) -> Option<(&Value<'m>, bool)> {
        let mut outside_def = false;
        for scope in self.visible_scopes() {
            if let Some((value, _)) = scope.names.get(name) {
                return Some((value, outside_def && !value.is_compile_time()));
            }
            outside_def |= scope.is_def;
        }
        None
    }

    /// Whether a caller of the current `DEF` has `name`.
    pub fn is_a_callers(&self, name: &str) -> bool {
        !self.calls.is_empty()
            && self.scopes.iter().any(|scope| scope.parent.is_some() && scope.names.contains_key(name))
    }

    /// The names to suggest for a slip at `place`. If it has had its error, only a few, since `UNROLL` may come here
    /// often.
    pub fn visible_names(&self, place: Span) -> Vec<&'m str> {
        let most = if self.errors.has(place) { 32 } else { usize::MAX };
        self.visible_scopes().flat_map(|scope| scope.names.keys().copied()).take(most).collect()
    }

    /// The register that holds `input`.
    pub fn input(&mut self, input: Input, name: impl FnOnce(&Program) -> String) -> Lanes {
        let program = &mut self.program;
        *self.inputs.entry(input).or_insert_with(|| program.add_register(name(program), input.ty(), Role::Input(input)))
    }

    pub fn temporary(&mut self, ty: Type) -> Lanes {
        self.program.add_register(String::new(), ty, Role::Variable)
    }

    pub fn emit(&mut self, action: Action) {
        self.block.push(Statement { action, origin: self.origin });
    }

    pub fn append(&mut self, block: Block) {
        self.block.extend(block);
    }

    /// What `inside` emits.
    pub fn captured(&mut self, inside: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.block);
        inside(self);
        std::mem::replace(&mut self.block, outer)
    }

    /// Expands `body` in place, in a scope of its own.
    pub fn nested(&mut self, body: &'m [syntax::Statement<'m>]) {
        _ = self.scoped(|this| {
            this.statements(body);
            Ok(())
        });
    }

    pub fn statements(&mut self, statements: &'m [syntax::Statement<'m>]) {
        for statement in statements {
            if let StatementKind::Def(def) = &statement.kind {
                self.declare(def.name, Value::Def(def, self.scopes.len() - 1));
            }
        }
        for statement in statements {
            self.origin.span = statement.span;
            let cost = 1 + statement.span.tokens().len() / limits::TOKENS_PER_STATEMENT;
            if self.abandoned || self.spend(cost, statement.span).is_err() {
                return;
            }
            // What no path reaches is typed, but kept from the IR, since `flow` vouches for nothing in it.
            let (is_reached, emitted) = (self.reachable, self.block.len());
            _ = self.statement(&statement.kind);
            if !is_reached {
                self.block.truncate(emitted);
            }
        }
    }

    fn statement(&mut self, kind: &'m StatementKind<'m>) -> Outcome<()> {
        match kind {
            StatementKind::Instruction(instruction) => self.instruction(instruction),
            StatementKind::Registers(list) => list.iter().for_each(|(name, ty)| self.declare_registers(*name, ty)),
            StatementKind::Lds(list) => list.iter().for_each(|item| self.declare_array(item, Space::Lds)),
            StatementKind::Gds(list) => list.iter().for_each(|item| self.declare_array(item, Space::Gds)),
            StatementKind::Private(list) => list.iter().for_each(|item| self.declare_array(item, Space::Private)),
            StatementKind::Struct(item) => self.declare_struct(item),
            StatementKind::Raw { language, format, operands, fallback } => {
                self.raw(*language, format, operands, fallback)?
            }
            StatementKind::Const { name, ty, value } => self.declare_constant(*name, ty.as_ref(), value),
            StatementKind::Def(_) | StatementKind::Use(_) => {}
            StatementKind::Call { name, arguments } => self.call(*name, arguments),
            StatementKind::Block(body) => self.nested(body),
            StatementKind::If { arms, otherwise } => self.branches(arms, otherwise)?,
            StatementKind::Loop { condition, body } => self.repeat(condition.as_ref(), body),
            StatementKind::For(counted) => self.counted(counted)?,
            StatementKind::Unroll(counted) => self.unroll(counted)?,
            StatementKind::Role(role) => self.role(role)?,
            StatementKind::Break => self.leave(Action::Break)?,
            StatementKind::Continue => self.leave(Action::Continue)?,
            StatementKind::Return => self.leave(Action::Return)?,
            StatementKind::MistypedExit => self.spoil_all(),
            StatementKind::Print(format, values) => self.print(format, values)?,
            StatementKind::Assert(condition) => {
                let condition = self.condition(condition)?;
                self.emit(Action::Assert { condition, rule: None });
            }
            StatementKind::Invalid(words) => words.iter().for_each(|word| self.spoil_name(*word)),
        }
        Ok(())
    }

    /// Spoils every register that is named in `span`, whose statements will not be expanded.
    pub fn spoil_tokens(&mut self, span: Span) {
        _ = self.spend(span.tokens().len() / limits::TOKENS_PER_STATEMENT, span);
        for token in span.tokens() {
            if let Some(value) = self.lookup(self.source.text(token), Span::at(token)) {
                self.spoil(&value);
            }
        }
    }

    /// Gives up on what the paths through the kernel leave in every register declared so far.
    fn spoil_all(&mut self) {
        _ = self.spend(self.program.registers.len() / limits::TOKENS_PER_STATEMENT, self.origin.span);
        self.spoiled.extend((0..self.program.registers.len()).map(RegisterId));
    }

    fn spoil_name(&mut self, name: Name<'m>) {
        match self.lookup(name.text, name.span) {
            Some(value) => self.spoil(&value),
            None if Type::named(name.text).is_none() => self.declare(name, Value::Spoiled),
            None => {}
        }
    }

    fn call(&mut self, name: Name<'m>, arguments: &'m [syntax::Expr<'m>]) {
        let values: Vec<_> = arguments.iter().map(|argument| self.value(argument).unwrap_or(Value::Spoiled)).collect();
        let expanded = match self.declared(name.text) {
            Some((&Value::Def(def, scope), _)) => self.expand_def(def, scope, name, &values),
            Some((Value::Spoiled, _)) | None => Err(Reported),
            Some(_) => self.fail(name.span, format!("`{}` is not a `DEF` here", name.text)),
        };
        if expanded.is_err() {
            values.iter().for_each(|value| self.spoil(value));
        }
    }

    fn expand_def(&mut self, def: &'m Def<'m>, parent: usize, name: Name, values: &[Value<'m>]) -> Outcome<()> {
        if values.len() != def.parameters.len() {
            let wanted = crate::diagnostic::counted(def.parameters.len(), "argument");
            let error = Diagnostic::new(name.span, format!("`{}` takes {wanted}, found {}", name.text, values.len()));
            return Err(self.report(error.cause(def.name.span, "it is defined here")));
        }
        // `each(row)` may lead to `each(cell)`. If that never ends, the limit on nesting stops it.
        let takes_a_def = values.iter().any(|value| matches!(value, Value::Def(..)));
        if self.calls.contains(&def.name.span) && !takes_a_def {
            let message = format!("`{}` calls itself", name.text);
            return self.fail_with(name.span, message, "a `DEF` expands in place, so it cannot recurse; use `UNROLL`");
        }
        self.scoped(|this| {
            *this.scopes.last_mut().ok_or(Reported)? =
                Scope { names: Cow::default(), parent: Some(parent), is_def: true };
            this.origin.call = this.origin.call.or(Some(this.origin.span));
            def.parameters.iter().zip(values).for_each(|(name, value)| this.declare(*name, value.clone()));
            this.calls.push(def.name.span);
            let bank = this.numbered.enter_def();
            this.statements(&def.body);
            this.numbered.leave_def(bank);
            this.calls.pop();
            Ok(())
        })
    }
}

impl Emit for Expander<'_, '_> {
    fn cursor(&mut self) -> (&mut Block, Origin) {
        (&mut self.block, self.origin)
    }

    fn temporary(&mut self, ty: Type) -> Lanes {
        Expander::temporary(self, ty)
    }

    fn compute(&mut self, op: Op, dest: Lanes, sources: Vec<Operand>) {
        self.emit(Action::Compute { op, dest, sources });
    }
}
