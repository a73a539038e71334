//! `amdil fmt`. It changes only blank space, and leaves each line break where it is.

mod indents;
mod lines;
mod spacing;

use std::path::{Path, PathBuf};

use amdil_core::source::Source;

use crate::output::Output;
use crate::{Outcome, blocks, files};

#[derive(clap::Args)]
pub struct Format {
    /// `.kernel` files, and `.rs` files whose `kernel!` blocks are to be formatted.
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Changes nothing, and fails if any file would change.
    #[arg(long)]
    check: bool,
}

const BYTE_ORDER_MARK: char = '\u{feff}';

impl Format {
    pub fn execute(self) -> Outcome<Output> {
        let (mut output, mut untidy, mut seen) = (Output::default(), Vec::new(), Vec::new());
        for file in &self.files {
            // Much other text has sound tokens too, and new indents would spoil it.
            if !["kernel", "rs"].into_iter().any(|extension| files::has_extension(file, extension)) {
                return Err(format!("`fmt` takes only `.kernel` and `.rs` files, and not {}", file.display()).into());
            }
            let old = files::read_text(file)?;
            let new = formatted_file(file, &old)?;
            // Two names for one file are no mistake.
            let place = file.canonicalize()?;
            if new != old && !seen.contains(&place) {
                let same_lines = old.split('\n').zip(new.split('\n')).take_while(|(old, new)| old == new).count();
                untidy.push(format!("{}:{}", file.display(), same_lines + 1));
                output.add_bytes(file, new.into());
                seen.push(place);
            }
        }
        if self.check && !untidy.is_empty() {
            return Err(
                format!("`amdil fmt` would change these, from the line given:\n  {}", untidy.join("\n  ")).into()
            );
        }
        Ok(output)
    }
}

fn formatted_file(file: &Path, text: &str) -> Outcome<String> {
    let (mark, text) = text.split_at(text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len());
    let name = file.to_string_lossy();
    let line_end = if text.split_inclusive('\n').next().is_some_and(|it| it.ends_with("\r\n")) { "\r\n" } else { "\n" };
    if files::has_extension(file, "kernel") {
        Source::from_text(&name, text).map_err(|error| error.to_string())?;
        let lines = formatted_lines(text, "").into_iter();
        return Ok(lines.fold(mark.into(), |whole, line| whole + &line + line_end));
    }

    let (mut whole, mut done) = (mark.to_owned(), 0);
    for (bytes, line, column) in blocks::inline_places(file, text)? {
        Source::from_text_at(&name, &text[bytes.clone()], line, column).map_err(|error| error.to_string())?;
        whole += &text[done..bytes.start];
        let own_line = whole.rsplit('\n').next().unwrap_or_default();
        let margin = own_line[..own_line.len() - own_line.trim_start().len()].to_owned();
        whole += &formatted_lines(&text[bytes.clone()], &margin).join(line_end)[margin.len()..];
        done = bytes.end;
    }
    Ok(whole + &text[done..])
}

/// The lines of `text`, whose tokens and brackets are known to be sound. Each that is not blank starts with `margin`.
fn formatted_lines(text: &str, margin: &str) -> Vec<String> {
    let lines = lines::split(text);
    let depths = indents::depths(&lines);
    let texts = spacing::texts(&lines, &depths);
    let indented = |(text, depth): (String, usize)| match text.is_empty() {
        true => text,
        false => format!("{margin}{}{text}", "    ".repeat(depth)),
    };
    texts.into_iter().zip(depths).map(indented).collect()
}
