//! Errors and warnings about a kernel, and their rendering for text that rustc does not show.

use std::collections::HashSet;
use std::fmt::Write;

use crate::limits;
use crate::source::{Source, Span};

/// Something wrong with a kernel, at the user's own tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The tokens at fault.
    pub span: Span,
    /// What was found, and what fits.
    pub message: String,
    /// The fix.
    pub help: Option<String>,
    /// The other place that explains it, and what happens there.
    pub cause: Option<(Span, String)>,
    /// The outermost `DEF` call through which `span` was reached.
    pub call: Option<Span>,
}

impl Diagnostic {
    /// A diagnostic with only a message.
    pub fn new(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { span, message: message.into(), help: None, cause: None, call: None }
    }

    /// Adds the fix.
    pub fn help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(help.into());
        self
    }

    /// Adds the place that explains it.
    pub fn cause(mut self, span: Span, what: impl Into<String>) -> Diagnostic {
        self.cause = Some((span, what.into()));
        self
    }

    /// The same, for a statement that the `DEF` call at `call` led to, if any did.
    pub fn within(mut self, call: Option<Span>) -> Diagnostic {
        self.call = call;
        self
    }

    /// Suggests the nearest candidate.
    pub fn suggest<S: AsRef<str>>(self, word: &str, candidates: impl IntoIterator<Item = S>) -> Diagnostic {
        match nearest(word, candidates) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// The message, with file, line and an excerpt for each place.
    pub fn render(&self, source: &Source) -> String {
        let mut out = format!("{}\n{}", self.message, excerpt(source, self.span));
        if let Some(help) = &self.help {
            let _ = write!(out, "\nhelp: {help}");
        }
        let cause = self.cause.iter().map(|(span, what)| (*span, what.as_str()));
        for (span, what) in cause.chain(self.call.map(|span| (span, "in this `DEF` call"))) {
            let _ = write!(out, "\nnote: {what}\n{}", excerpt(source, span));
        }
        out
    }
}

/// Each of `errors`, rendered. Whoever shows them says `error:` before the first.
pub fn render_all(errors: &[Diagnostic], source: &Source) -> String {
    errors.iter().map(|error| error.render(source)).collect::<Vec<_>>().join("\n\nerror: ")
}

/// The candidate that `word` is most likely a slip for, if any is close.
pub(crate) fn nearest<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> Option<String> {
    let (word, reach) = (word.to_lowercase(), (word.len() / 3).min(4));
    let plausible =
        candidates.into_iter().filter(|it| it.as_ref().len().abs_diff(word.len()) <= reach && word.len() < 64);
    let ranked = plausible.map(|it| (strsim::osa_distance(&word, &it.as_ref().to_lowercase()), it.as_ref().to_owned()));
    ranked.min().filter(|(distance, _)| *distance <= reach).map(|(_, name)| name)
}

fn excerpt(source: &Source, span: Span) -> String {
    let (line, column) = source.position(span);
    let (before, marked, after) = source.line_around(span);
    let gutter = " ".repeat(line.to_string().len());
    format!(
        "{gutter}--> {}:{line}:{column}\n{line} | {before}{marked}{after}\n{gutter} | {}{}",
        source.file(span),
        " ".repeat(before.chars().count()),
        "^".repeat(marked.chars().count().max(1)),
    )
}

const TOO_DEEP: &str = "this is nested more than";

pub(crate) fn too_deep() -> String {
    format!("{TOO_DEEP} {} deep, counting blocks, `ELSE IF` arms, `DEF` calls and operators", limits::NESTING)
}

/// Diagnostics with at most one for each place, however often `UNROLL`, `DEF` and generics pass over it.
#[derive(Debug, Default)]
pub struct Diagnostics {
    list: Vec<Diagnostic>,
    places: HashSet<Span>,
    /// Statements expanded so far in the whole block. Everything that expands one has this at hand.
    pub(crate) statements: usize,
    /// What the expansion has warned of since these were last taken.
    pub(crate) warnings: Vec<Diagnostic>,
}

impl Diagnostics {
    /// Adds `diagnostic` unless its place has one.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        // The parser and the expander each find a nest too deep, at different places.
        let is_too_deep = |diagnostic: &Diagnostic| diagnostic.message.starts_with(TOO_DEEP);
        let is_repeat = is_too_deep(&diagnostic) && self.list.iter().any(is_too_deep);
        if !self.is_full() && !is_repeat && self.places.insert(diagnostic.span) {
            self.list.push(diagnostic);
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(crate) fn has(&self, place: Span) -> bool {
        self.places.contains(&place)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.list.len() >= limits::ERRORS
    }

    /// The diagnostics in source order.
    pub fn into_sorted(mut self) -> Vec<Diagnostic> {
        self.list.sort_by_key(|diagnostic| diagnostic.span);
        self.list
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        diagnostics.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }
}

/// `count` and `noun`, in the plural unless there is one.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
