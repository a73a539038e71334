//! What a kernel's IL declares. A declaration holds everywhere, even if it stands among instructions.

use std::collections::{BTreeMap, BTreeSet};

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
    /// The same for GDS.
    pub gds: BTreeMap<u32, u32>,
    /// The rows of each constant buffer.
    pub constants: BTreeMap<u32, u32>,
    /// The number of each UAV.
    pub uavs: BTreeSet<u32>,
    /// The shape of each of those that is an image, such as `2d`.
    pub image_uavs: BTreeMap<u32, String>,
    /// The one that is each work-item's own memory, and the bytes of that which all the routines need together.
    pub private: Option<(u32, u64)>,
    /// The shape of each image that can be sampled, such as `2d,unnorm`.
    pub resources: BTreeMap<u32, String>,
    /// The number of each output register.
    pub outputs: BTreeSet<u32>,
    /// Whether any operand is a row of `g`, which needs no declaration.
    pub has_global_buffer: bool,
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

    /// The bytes of each LDS.
    pub fn lds_sizes(&self) -> BTreeMap<u32, u64> {
        self.lds.iter().map(|(&id, &bytes)| (id, bytes.into())).collect()
    }

    /// The bytes of all LDS together.
    pub fn lds_bytes(&self) -> u64 {
        self.lds_sizes().values().sum()
    }

    fn add(&mut self, instruction: &Instruction) -> Result<(), Diagnostic> {
        let size = |axis| if axis < instruction.operands.len().max(1) { instruction.number(axis) } else { Ok(1) };
        let first = instruction.operands.first().map_or("", String::as_str);
        let malformed = |form: &str| Diagnostic::new(instruction.span, format!("write `{form}`"));
        match instruction.name() {
            "dcl_num_thread_per_group" => self.group = Some([size(0)?, size(1)?, size(2)?]),
            "dcl_max_thread_per_group" => self.largest_group = Some(size(0)?),
            "dcl_lds" => _ = self.lds.insert(instruction.numbered("id")?, size(0)?),
            "dcl_gds" => _ = self.gds.insert(instruction.numbered("id")?, size(0)?),
            "dcl_cb" => self.constants.extend(numbers_after("cb", first)),
            "dcl_indexed_temp_array" => {
                self.arrays.extend([numbers_after("x", first).ok_or_else(|| malformed("xN[rows]"))?])
            }
            "dcl_resource" => {
                let shape = instruction.option("type").ok_or_else(|| malformed("_type(2d)"))?;
                self.resources.insert(instruction.numbered("id")?, shape.into());
            }
            "dcl_output" => self.outputs.extend(number_after("o", first.split('.').next().unwrap_or(first))),
            _ if instruction.mnemonic.starts_with("dcl_") && instruction.mnemonic.contains("uav_id") => {
                self.add_uav(instruction)?;
            }
            _ => self.has_global_buffer |= instruction.operands.iter().any(|operand| operand.starts_with("g[")),
        }
        Ok(())
    }

    fn add_uav(&mut self, instruction: &Instruction) -> Result<(), Diagnostic> {
        let id = instruction.numbered("id")?;
        self.uavs.insert(id);
        self.image_uavs.extend(instruction.option("type").map(|shape| (id, shape.into())));
        if instruction.option("access") == Some("private") {
            let before = self.private.map_or(0, |(_, bytes)| bytes);
            self.private = Some((id, before + u64::from(instruction.numbered("length")?)));
        }
        Ok(())
    }
}
