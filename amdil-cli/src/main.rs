//! The `amdil` command.

mod arrays;
mod blocks;
mod emit;
mod export;
mod files;
mod format;
mod inspect;
mod kernels;
mod npy;
mod output;
mod pictures;
mod png_files;
mod profile;
mod run;
mod stored;
mod targets;

use std::path::PathBuf;
use std::process::ExitCode;

use amdil_runtime::Device;
use clap::{Parser, ValueEnum};
use kernels::Kernels;
use output::Output;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Checks, translates and runs GPU kernels, and takes AMD's OpenCL binaries apart.
#[derive(Parser)]
#[command(name = "amdil", version)]
enum Command {
    /// Lists the devices, best first.
    Devices,
    /// Checks every kernel in a file.
    Check(Kernels),
    /// Tidies the spaces and indents of kernel files and of `kernel!` blocks.
    Fmt(format::Format),
    /// Prints the code of every kernel in a file, each source line above what it became.
    Emit(emit::Emit),
    /// Writes a kernel's code and the layout of its arguments, for a host in C or Python.
    Export(export::Export),
    /// Launches a kernel on `.npy` arrays and PNG images, and prints its time.
    Run(run::Run),
    /// Launches a kernel on the simulator, and prints what each line did: bank conflicts, wasted bytes and idle lanes.
    Profile(profile::Profile),
    /// Prints AMD IL, or the IL in an AMD OpenCL binary, as kernel source that gives the same results.
    Lift {
        #[command(flatten)]
        kernels: Kernels,
        /// The file to write, in place of standard output.
        #[arg(short, long)]
        output: Option<PathBuf>,
    },
    /// Describes an AMD OpenCL binary: its chip, kernels, arguments and CAL images.
    Inspect { binary: PathBuf },
    /// Prints the machine code of an AMD OpenCL binary for Evergreen or Cayman.
    Disasm {
        binary: PathBuf,
        /// Only this kernel.
        #[arg(long)]
        kernel: Option<String>,
    },
    /// Takes a kernel's IL, or another part, out of an AMD OpenCL binary.
    Extract {
        binary: PathBuf,
        /// Which kernel, if there are several.
        #[arg(long)]
        kernel: Option<String>,
        #[arg(long, value_enum, default_value_t = Part::Il)]
        part: Part,
        /// The file to write, in place of standard output.
        #[arg(short, long, required_if_eq_any = [("part", "image"), ("part", "code")])]
        output: Option<PathBuf>,
    },
    /// Gives a kernel of an AMD OpenCL binary new IL, which the driver will then compile.
    Replace {
        binary: PathBuf,
        /// Which kernel, if there are several.
        #[arg(long)]
        kernel: Option<String>,
        /// The new IL.
        #[arg(long)]
        il: PathBuf,
        /// The binary to write.
        #[arg(short, long)]
        output: PathBuf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The IL, as text.
    Il,
    /// The list of its arguments.
    Metadata,
    /// The inner CAL image.
    Image,
    /// The machine code in that image.
    Code,
}

/// What the command prints and writes. None of it is delivered until all has gone well.
fn execute(command: Command) -> Outcome<Output> {
    Ok(match command {
        Command::Devices => {
            Output::printing(Device::all()?.iter().map(|device| format!("{device:?}\n")).collect::<String>())
        }
        Command::Check(kernels) => {
            Output::printing(kernels.all()?.iter().map(|(name, _)| format!("ok: {name}\n")).collect::<String>())
        }
        Command::Fmt(format) => format.execute()?,
        Command::Emit(emit) => emit.execute()?,
        Command::Export(export) => export.execute()?,
        Command::Run(run) => run.execute()?,
        Command::Profile(profile) => profile.execute()?,
        Command::Lift { kernels, output } => Output::to(output.as_deref(), kernels.lifted()?.into()),
        Command::Inspect { binary } => Output::printing(inspect::describe(&files::read_binary(&binary)?)?),
        Command::Disasm { binary, kernel } => {
            Output::printing(inspect::disassemble(&files::read_binary(&binary)?, kernel.as_deref())?)
        }
        Command::Extract { binary, kernel, part, output } => {
            let binary = files::read_binary(&binary)?;
            let kernel = binary.kernel(kernel.as_deref())?;
            let absent =
                || format!("`{}` has no machine code, only IL for the driver to compile", kernel.metadata.name);
            let bytes = match part {
                Part::Il => kernel.il()?.into(),
                Part::Metadata => kernel.metadata.to_string().into(),
                Part::Image => kernel.image.ok_or_else(absent)?.into(),
                Part::Code => kernel.encodings()?.iter().find(|it| !it.is_il()).ok_or_else(absent)?.code.into(),
            };
            Output::to(output.as_deref(), bytes)
        }
        Command::Replace { binary, kernel, il, output } => {
            let mut binary = files::read_binary(&binary)?;
            binary
                .replace(kernel.as_deref(), &il.to_string_lossy(), &files::read_text(&il)?)
                .map_err(|error| kernels::plain(error.into()))?;
            Output::to(Some(&output), binary.to_bytes()?)
        }
    })
}

fn main() -> ExitCode {
    if let Err(error) = execute(Command::parse()).and_then(Output::deliver) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
