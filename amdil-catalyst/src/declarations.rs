//! What a kernel's IL declares. A declaration holds everywhere, even if it stands among instructions.

use std::collections::BTreeMap;

use amdil_core::diagnostic::Diagnostic;

use super::text::{Instruction, Routine};

/// The declarations of some routines.
#[derive(Debug, Default)]
pub struct Declarations {
    /// The only group size that it runs with.
    pub group: Option<[u32; 3]>,
    /// The most work-items in a group.
    pub largest_group: Option<u32>,
    /// The bytes of each LDS.
    pub lds: BTreeMap<u32, u32>,
    /// The rows of each constant buffer.
    pub constants: BTreeMap<u32, u32>,
    /// The number of each UAV.
    pub uavs: Vec<u32>,
    /// The rows of each indexed array of registers.
    pub arrays: BTreeMap<u32, u32>,
}

/// The number in a name such as `l12`.
pub fn number_after(prefix: &str, name: &str) -> Option<u32> {
    name.strip_prefix(prefix).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?.parse().ok()
}

/// The two numbers in a name such as `cb1[4]`.
pub fn numbers_after(prefix: &str, name: &str) -> Option<(u32, u32)> {
    let (name, index) = name.strip_suffix(']')?.split_once('[')?;
    Some((number_after(prefix, name)?, index.parse().ok()?))
}

/// The words of each literal that `routines` declare.
pub fn literals<'a>(routines: impl Iterator<Item = &'a Routine>) -> Result<BTreeMap<u32, [u32; 4]>, Diagnostic> {
    let mut literals = BTreeMap::new();
    for declaration in routines.flat_map(|routine| &routine.body).filter(|it| it.mnemonic == "dcl_literal") {
        let name = declaration.operands.first().filter(|_| declaration.operands.len() == 5);
        let number = name.and_then(|name| number_after("l", name));
        let number = number.ok_or_else(|| Diagnostic::new(declaration.span, "write `dcl_literal lN, x, y, z, w`"))?;
        let words = [declaration.number(1)?, declaration.number(2)?, declaration.number(3)?, declaration.number(4)?];
        if literals.insert(number, words).is_some_and(|earlier| earlier != words) {
            return Err(Diagnostic::new(declaration.span, format!("`l{number}` already has another value")));
        }
    }
    Ok(literals)
}

impl Declarations {
    /// Gathers those of `routines`. It passes over any that it does not know.
    pub fn of(routines: &[&Routine]) -> Result<Declarations, Diagnostic> {
        let mut declarations = Declarations::default();
        routines.iter().flat_map(|routine| &routine.body).try_for_each(|instruction| declarations.add(instruction))?;
        Ok(declarations)
    }

    /// The bytes of all LDS together.
    pub fn lds_bytes(&self) -> u64 {
        self.lds.values().copied().map(u64::from).sum()
    }

    fn add(&mut self, instruction: &Instruction) -> Result<(), Diagnostic> {
        let size = |axis| if axis < instruction.operands.len().max(1) { instruction.number(axis) } else { Ok(1) };
        match instruction.mnemonic.as_str() {
            "dcl_num_thread_per_group" => self.group = Some([size(0)?, size(1)?, size(2)?]),
            "dcl_max_thread_per_group" => self.largest_group = Some(size(0)?),
            "dcl_lds_id" => _ = self.lds.insert(instruction.numbered("id")?, size(0)?),
            "dcl_cb" => self.constants.extend(instruction.operands.first().and_then(|name| numbers_after("cb", name))),
            uav if uav.starts_with("dcl_") && uav.contains("uav_id") => self.uavs.push(instruction.numbered("id")?),
            "dcl_indexed_temp_array" => {
                let array = instruction.operands.first().and_then(|name| numbers_after("x", name));
                self.arrays.extend([array.ok_or_else(|| Diagnostic::new(instruction.span, "write `xN[rows]`"))?]);
            }
            _ => {}
        }
        Ok(())
    }
}
