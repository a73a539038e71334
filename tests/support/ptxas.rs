//! NVIDIA's assembler, in each version that is on the path.
//!
//! A driver has the assembler of its own release inside. So the oldest one that amdil would give a kernel to is the
//! strictest judge of it.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use amdil::{Kernel, PtxOptions, Target};

use super::skip;

/// Pascal, Turing, Ampere, Ada, Hopper and consumer Blackwell.
pub const ARCHITECTURES: [u32; 6] = [61, 75, 80, 89, 90, 120];

/// A version of CUDA, such as `(12, 2)`.
pub type Version = (u32, u32);

pub struct Ptxas {
    path: PathBuf,
    pub version: Version,
}

/// Those on the path, oldest first.
pub fn all() -> &'static [Ptxas] {
    static FOUND: LazyLock<Vec<Ptxas>> = LazyLock::new(|| {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut found: Vec<_> = std::env::split_paths(&path).filter_map(|it| Ptxas::at(it.join("ptxas"))).collect();
        found.sort_by_key(|ptxas| ptxas.version);
        found
    });
    &FOUND
}

impl Ptxas {
    fn at(path: PathBuf) -> Option<Ptxas> {
        let said = String::from_utf8(Command::new(&path).arg("--version").output().ok()?.stdout).ok()?;
        let (version, _) = said.split_once("release ")?.1.split_once(',')?;
        let (major, minor) = version.split_once('.')?;
        Some(Ptxas { path, version: (major.parse().ok()?, minor.parse().ok()?) })
    }

    /// Assembles and links `text` for `architecture`, or panics with the assembler's words.
    pub fn assemble(&self, name: &str, text: &str, architecture: u32) {
        self.binary(name, text, architecture, "-O0");
    }

    /// The same with this `optimisation`. It gives the ELF file.
    pub fn binary(&self, name: &str, text: &str, architecture: u32, optimisation: &str) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("kernel.ptx"), text).unwrap();
        let machine = format!("-arch=sm_{architecture}{}", if architecture == 90 { "a" } else { "" });
        let mut command = Command::new(&self.path);
        command.current_dir(&folder).args([&machine, optimisation, "-lineinfo", "kernel.ptx"]).stdin(Stdio::null());
        let output = command.output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "ptxas {:?} refused `{name}` with {machine}:\n{said}", self.version);
        std::fs::read(folder.path().join("elf.o")).unwrap()
    }
}

/// Has the oldest assembler that should take `kernel` assemble it with `options`.
pub fn assemble_with(kernel: &Kernel, options: PtxOptions) {
    const NEWEST: Version = (u32::MAX, 0);
    let (versions, wanted) = match options.architecture() {
        _ if kernel.lds_bytes() > 48 << 10 && !options.is_for_cuda() => {
            ((13, 0)..NEWEST, "13.0 or later, for much LDS")
        }
        ..75 => ((12, 1)..(13, 0), "12, for an old chip"),
        100.. => ((12, 8)..NEWEST, "12.8 or later, for Blackwell"),
        _ => ((12, 1)..NEWEST, "12.1 or later"),
    };
    let Some(ptxas) = all().iter().find(|ptxas| versions.contains(&ptxas.version)) else {
        return skip(&format!("the path has no `ptxas` of CUDA {wanted}"));
    };
    ptxas.assemble(kernel.name(), &kernel.listing(Target::PtxWith(options)).unwrap(), options.architecture());
}

/// The same for `architecture`, under CUDA and under OpenCL.
pub fn assemble_for(kernel: &Kernel, architecture: u32) {
    assemble_with(kernel, PtxOptions::new(architecture).for_cuda());
    assemble_with(kernel, PtxOptions::new(architecture));
}

/// The same for Hopper under CUDA. The statements of a kernel are the same under OpenCL.
pub fn assemble(kernel: &Kernel) {
    assemble_with(kernel, PtxOptions::new(90).for_cuda());
}
