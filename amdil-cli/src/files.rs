//! Reading files within their limits.

use std::io::Read;
use std::path::Path;

use amdil_catalyst::Binary;
use amdil_core::limits;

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

/// In any letter case.
pub fn has_extension(file: &Path, wanted: &str) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
