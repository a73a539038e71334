//! The routines of this folder as checked IR. Each file is checked once in a process, when a search first reaches it.

use std::sync::{Arc, OnceLock};

use crate::check::{self, CheckedBlock};
use crate::ir::Program;
use crate::source::Source;
use crate::types::Scalar;

struct File {
    name: &'static str,
    text: &'static str,
    checked: OnceLock<Result<CheckedBlock, String>>,
}

static FILES: [File; 5] = [
    File::new("conversions.kernel", include_str!("conversions.kernel")),
    File::new("integers.kernel", include_str!("integers.kernel")),
    File::new("floats.kernel", include_str!("floats.kernel")),
    File::new("singles.kernel", include_str!("singles.kernel")),
    File::new("doubles.kernel", include_str!("doubles.kernel")),
];

impl File {
    const fn new(name: &'static str, text: &'static str) -> File {
        File { name, text, checked: OnceLock::new() }
    }

    fn check(&self) -> Result<CheckedBlock, String> {
        let source = Source::from_text(self.name, self.text).map_err(|error| error.to_string())?;
        check::compile_block(&Arc::new(source))
    }

    fn routines(&self) -> Result<&CheckedBlock, String> {
        match self.checked.get_or_init(|| self.check()) {
            Ok(block) => Ok(block),
            Err(errors) => Err(format!("amdil's own routines have an error: {errors}")),
        }
    }
}

/// The routine called `name` whose first parameter is a `scalar`.
pub(super) fn find(name: &str, scalar: Scalar) -> Result<&'static Program, String> {
    for file in &FILES {
        for kernel in &file.routines()?.kernels {
            for routine in kernel.programs() {
                if routine.name == name && routine.parameters[0].ty.scalar == scalar {
                    return Ok(routine);
                }
            }
        }
    }
    Err(format!("the target lacks `{name}` on `{scalar}`, and no routine stands in"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_says_what_went_wrong() {
        // This search passes through every file.
        assert!(find("add", Scalar::U32).unwrap_err().contains("no routine stands in"));
        let broken = File::new("broken.kernel", "fn neg(a: u32) { REG d: u32 SUB d, 0, b }");
        let error = broken.routines().unwrap_err();
        assert!(error.contains("broken.kernel") && error.contains("`b`"), "{error}");
    }
}
