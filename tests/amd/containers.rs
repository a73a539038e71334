//! Our own binaries before an outside reader, and damaged binaries before ours.

use amdil::{Module, Target};
use amdil_catalyst::Binary;

use crate::support::{compile, skip};
use crate::{assert_refused, sample};

const KERNEL: &str = "#[group(128)] fn k(n: u32, x: &mut [u8], y: &[f64]) {
    LDS tile: [f64; 128]
    FOR i IN 0..n { LOAD(y) R0.x, i  STORE(tile) LID.x, R0.x  BARRIER  CVT.u32 R0.y, R0.x  STORE(x) GID.x, R0.y }
}";

fn ours(chip: &str) -> Vec<u8> {
    compile(KERNEL).binary(Target::AmdIl(chip.parse().unwrap())).unwrap()
}

#[test]
fn readelf_reads_both_classes_without_a_warning() {
    for (chip, class, machine) in [("cayman", "ELF32", "0x3f8"), ("hawaii64", "ELF64", "0x408")] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, ours(chip)).unwrap();
        let Ok(output) = std::process::Command::new("readelf").args(["-aW", "-p", ".amdil"]).arg(file.path()).output()
        else {
            return skip("`readelf` is not on the path");
        };
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        for expected in [class, machine, "EXEC", "__OpenCL_k_metadata", "__OpenCL_k_amdil", "il_cs_2_0"] {
            assert!(text.contains(expected), "{expected} is not in {text}");
        }
    }
}

/// Does all that can be done with a binary, and says whether it was read.
fn exercise(bytes: &[u8]) -> bool {
    let Ok(mut binary) = Binary::read(bytes) else { return false };
    let mut texts = Vec::new();
    for kernel in binary.kernels().unwrap() {
        kernel.encodings().iter().flatten().flat_map(|it| &it.notes).for_each(|note| _ = note.description());
        _ = kernel.executable().map(|executable| (executable.check(), executable.listing(|_| None)));
        texts.extend(kernel.il().map(|il| (kernel.metadata.name.clone(), il)));
    }
    for (name, il) in texts {
        _ = Module::from_binary(bytes).and_then(|module| module.kernel(&name)?.listing(Target::Ptx));
        _ = binary.replace(Some(&name), "its own", &il);
    }
    Binary::read(&binary.to_bytes().unwrap()).unwrap();
    true
}

fn originals() -> Vec<Vec<u8>> {
    let theirs =
        ["cypress_vector_add.bin", "tahiti_vector_add.bin", "pitcairn32_add_multiply.clo", "pitcairn64_alltypes.clo"];
    let machine_code = compile(KERNEL).binary(Target::Vliw("cayman".parse().unwrap())).unwrap();
    theirs.into_iter().filter_map(sample).chain(["cypress", "tahiti64"].map(ours)).chain([machine_code]).collect()
}

#[test]
fn every_truncation_is_an_error() {
    for bytes in originals() {
        assert!(exercise(&bytes));
        assert!((0..bytes.len()).all(|length| !exercise(&bytes[..length])));
    }
}

#[test]
fn no_corruption_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    for original in originals() {
        let mut refused = 0;
        for _ in 0..600 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..4) {
                // The headers are at both ends.
                let at = [random.usize(..400), bytes.len() - 1 - random.usize(..500), random.usize(..bytes.len())]
                    [random.usize(..3)];
                bytes[at] = [0, 0xff, b'9', random.u8(..)][random.usize(..4)];
            }
            refused += usize::from(!exercise(&bytes));
        }
        assert!((50..550).contains(&refused), "{refused}");
    }
}

#[test]
fn what_is_not_ours_to_read_is_named() {
    assert_refused(Binary::read(b""), "not an ELF file");
    assert_refused(Binary::read(&std::fs::read(std::env::current_exe().unwrap()).unwrap()[..4096]), "is no AMD chip");
    let mut old = ours("cypress");
    old[18..20].copy_from_slice(&1006u16.to_le_bytes());
    assert_refused(Binary::read(&old), "R700");
}
