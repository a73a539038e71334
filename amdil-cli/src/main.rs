//! The `amdil` command.

use std::error::Error;
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use amdil_core::source::Source;
use amdil_core::targets::{self, Target};
use amdil_core::{check, limits};
use amdil_runtime::Device;
use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Lists devices, checks kernel files and prints their code.
#[derive(Parser)]
#[command(name = "amdil", version)]
enum Command {
    /// Lists the devices, best first.
    Devices,
    /// Checks every kernel in a file.
    Check { file: PathBuf },
    /// Prints the code of every kernel in a file, each source line above what it became.
    Emit {
        file: PathBuf,
        #[arg(long, value_parser = target_parser())]
        target: Target,
    },
}

fn target_parser() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::ALL.iter().map(|target| target.name()))
        .try_map(|name| Target::ALL.iter().copied().find(|target| target.name() == name).ok_or("unknown target"))
}

fn read(file: &Path) -> Outcome<Arc<Source>> {
    let mut text = String::new();
    // One byte past the limit is enough to have it refused.
    std::fs::File::open(file)
        .and_then(|opened| opened.take(limits::SOURCE_BYTES as u64 + 1).read_to_string(&mut text))
        .map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    Ok(Arc::new(Source::from_text(&file.to_string_lossy(), &text).map_err(|error| error.to_string())?))
}

/// Checks `source`, prints its warnings, and returns each variant's kernel, number and generics.
fn variants(source: &Source) -> Outcome<Vec<(String, usize, String)>> {
    let report = check::check(source);
    if !report.errors.is_empty() {
        return Err(report
            .errors
            .iter()
            .map(|error| error.render(source))
            .collect::<Vec<_>>()
            .join("\n\nerror: ")
            .into());
    }
    let mut found = Vec::new();
    for (item, (signature, warnings)) in report.module.kernels.iter().zip(&report.kernels) {
        warnings.iter().for_each(|warning| eprintln!("warning: {}\n", warning.render(source)));
        let Some(signature) = signature else { continue };
        found.extend(
            (0..signature.variants())
                .map(|variant| (item.name.text.to_owned(), variant, signature.describe_variant(variant))),
        );
    }
    if found.is_empty() { Err(format!("{} has no kernels", source.file()).into()) } else { Ok(found) }
}

fn run(command: Command, out: &mut impl Write) -> Outcome<()> {
    match command {
        Command::Devices => Device::all()?.iter().try_for_each(|device| writeln!(out, "{device:?}"))?,
        Command::Check { file } => {
            variants(&*read(&file)?)?
                .iter()
                .try_for_each(|(name, _, generics)| writeln!(out, "ok: {name}{generics}"))?;
        }
        Command::Emit { file, target } => {
            let source = read(&file)?;
            for (name, variant, generics) in variants(&source)? {
                let code = targets::generate(&check::compile(&source, &name, variant)?, target)?.1;
                writeln!(out, "// {}{}\n{}", name.escape_default(), generics.escape_default(), code.listing(&source))?;
            }
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    match run(Command::parse(), &mut std::io::stdout().lock()) {
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) =>
        {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
