//! Reading files within their limits, and writing them whole or not at all.

use std::io::{Read, Write};
use std::path::Path;

use amdil_core::limits;
use amdil_runtime::amd::Binary;
use atomic_write_file::AtomicWriteFile;

use crate::Outcome;

/// At most one byte more than `limit`, which is enough to have it refused.
pub fn read(file: &Path, limit: usize) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)
        .and_then(|opened| opened.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    Ok(bytes)
}

pub fn read_text(file: &Path) -> Outcome<String> {
    let bytes = read(file, limits::SOURCE_BYTES)?;
    if bytes.len() > limits::SOURCE_BYTES {
        return Err(format!("{} is longer than {} bytes", file.display(), limits::SOURCE_BYTES).into());
    }
    Ok(String::from_utf8(bytes).map_err(|error| format!("{} is not UTF-8 text: {error}", file.display()))?)
}

pub fn read_binary(file: &Path) -> Outcome<Binary> {
    Ok(Binary::read(&read(file, Binary::BYTES)?).map_err(|error| format!("{}: {error}", file.display()))?)
}

/// Writes every file, and puts none in place until all are whole. A link is followed, and a pipe or a device is
/// written as it is.
pub fn write(files: &[(&Path, Vec<u8>)]) -> Outcome<()> {
    let failed = |file: &Path, error| format!("cannot write {}: {error}", file.display());
    let prepare = |file: &Path, bytes: &[u8]| {
        if file.metadata().is_ok_and(|existing| !existing.is_file()) {
            return std::fs::write(file, bytes).map(|()| None);
        }
        let mut new = AtomicWriteFile::open(file.canonicalize().unwrap_or(file.into()))?;
        new.write_all(bytes).map(|()| Some(new))
    };
    let mut written = Vec::new();
    for &(file, ref bytes) in files {
        written.extend(prepare(file, bytes).map_err(|error| failed(file, error))?.map(|new| (file, new)));
    }
    Ok(written.into_iter().try_for_each(|(file, new)| new.commit().map_err(|error| failed(file, error)))?)
}

/// Writes `bytes` to `file` if there is one, and returns what is left to print.
pub fn deliver(file: Option<&Path>, bytes: Vec<u8>) -> Outcome<Vec<u8>> {
    match file {
        Some(file) => write(&[(file, bytes)]).map(|()| Vec::new()),
        None => Ok(bytes),
    }
}
