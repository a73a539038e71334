//! Square fragments as cooperative matrices. Where the device's are smaller than 16 × 16, a fragment is a grid of them.

use amdil_core::ir::{Fragment, Lanes, Native, Operand, SquareMove};
use amdil_core::table::Op;
use amdil_core::targets::register_name;
use amdil_core::types::Scalar;
use spirv::{Capability, CooperativeMatrixLayout, CooperativeMatrixUse, MemoryAccess, Op as Spv, Scope, StorageClass};

use crate::arrays::Unit;
use crate::module::{Id, ids};
use crate::writer::Writer;

const SIDE: u32 = 16;

/// The matrices of one fragment.
struct Grid {
    ty: Id,
    /// The rows and the columns of each.
    shape: [u32; 2],
    /// Row after row.
    variables: Vec<Id>,
}

impl Grid {
    /// How many there are down, and how many across.
    fn counts(&self) -> [u32; 2] {
        self.shape.map(|side| SIDE / side)
    }

    fn at(&self, row: u32, column: u32) -> Id {
        self.variables[(row * self.counts()[1] + column) as usize]
    }
}

impl Writer<'_> {
    fn grid(&mut self, lanes: Lanes) -> Grid {
        let [m, n, k] = self.options.matrix_shape.expect("lowering has asked").map(u32::from);
        let (shape, role) = match self.lowered.hidden[&lanes.register] {
            Fragment::A => ([m, k], CooperativeMatrixUse::MatrixAKHR),
            Fragment::B | Fragment::B16 => ([k, n], CooperativeMatrixUse::MatrixBKHR),
            Fragment::C | Fragment::C16 => ([m, n], CooperativeMatrixUse::MatrixAccumulatorKHR),
        };
        let module = &mut self.module;
        module.need_extension("SPV_KHR_cooperative_matrix");
        module.need(Capability::CooperativeMatrixKHR);
        let [scope, rows, columns, role] =
            [Scope::Subgroup as u32, shape[0], shape[1], role as u32].map(|it| module.word(it));
        let element = module.ty(if lanes.scalar == Scalar::F16 { Scalar::F16 } else { Scalar::F32 });
        let ty = module.declare(Spv::TypeCooperativeMatrixKHR, None, ids(&[element, scope, rows, columns, role]));
        let variables = self.matrices.entry(lanes.register).or_insert_with(|| {
            let name = |number| format!("{}_{number}", register_name(self.program, lanes.register));
            let numbers = 0..SIDE * SIDE / (shape[0] * shape[1]);
            numbers.map(|number| module.variable(name(number), StorageClass::Function, ty, None)).collect()
        });
        Grid { ty, shape, variables: variables.clone() }
    }

    pub fn square(&mut self, form: &Native) {
        match form {
            &Native::SquareMma { d, a, b, c } => self.multiply_squares([d, a, b, c]),
            Native::SquareMove(moved) => self.move_square(moved),
            other => unreachable!("SPIR-V has no {other:?}"),
        }
    }

    fn multiply_squares(&mut self, fragments: [Lanes; 4]) {
        let [d, a, b, c] = fragments.map(|lanes| self.grid(lanes));
        let (module, [rows, columns]) = (&mut self.module, d.counts());
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
            let mut sum = module.give(Spv::Load, c.ty, ids(&[c.at(row, column)]));
            for step in 0..a.counts()[1] {
                let left = module.give(Spv::Load, a.ty, ids(&[a.at(row, step)]));
                let right = module.give(Spv::Load, b.ty, ids(&[b.at(step, column)]));
                sum = module.give(Spv::CooperativeMatrixMulAddKHR, d.ty, ids(&[left, right, sum]));
            }
            module.act(Spv::Store, ids(&[d.at(row, column), sum]));
        }
    }

    fn move_square(&mut self, moved: &SquareMove) {
        let (grid, first) = (self.grid(moved.register), self.place(&moved.first));
        let size = moved.register.scalar.bytes() as u32;
        // A stride counts what the pointer points to, which need not be the matrix's own type.
        let unit = if self.is_in_words(first) { Unit::WORD } else { Unit::Words(4) };
        let (layout, steps) = match moved.is_transposed {
            false => (CooperativeMatrixLayout::RowMajorKHR, [moved.stride, 1]),
            true => (CooperativeMatrixLayout::ColumnMajorKHR, [1, moved.stride]),
        };
        let how = [layout as u32, moved.stride * size / unit.bytes()].map(|word| self.module.word(word));
        let how = [ids(&how), vec![MemoryAccess::NON_PRIVATE_POINTER.into()]].concat();
        for (number, &variable) in (0..).zip(&grid.variables) {
            let [row, column] = [number / grid.counts()[1] * grid.shape[0], number % grid.counts()[1] * grid.shape[1]];
            let pointer = self.pointer(first.further((row * steps[0] + column * steps[1]) * size), unit);
            let module = &mut self.module;
            if moved.is_load {
                let matrix =
                    module.give(Spv::CooperativeMatrixLoadKHR, grid.ty, [ids(&[pointer]), how.clone()].concat());
                module.act(Spv::Store, ids(&[variable, matrix]));
            } else {
                let matrix = module.give(Spv::Load, grid.ty, ids(&[variable]));
                module.act(Spv::CooperativeMatrixStoreKHR, [ids(&[pointer, matrix]), how.clone()].concat());
            }
        }
    }

    /// A `MOV` of one number or of other sums, or a `MUL` of those by one number.
    pub fn compute_square(&mut self, op: Op, dest: Lanes, sources: &[Operand]) {
        let dest = self.grid(dest);
        let other = sources[0].lanes().filter(|lanes| self.lowered.hidden.contains_key(&lanes.register));
        let other = other.map(|lanes| self.grid(lanes));
        for (number, &variable) in dest.variables.iter().enumerate() {
            let mut matrix = match &other {
                Some(other) => self.module.give(Spv::Load, dest.ty, ids(&[other.variables[number]])),
                None => {
                    let value = self.read(&sources[0], 0);
                    self.module.give(Spv::CompositeConstruct, dest.ty, ids(&[value]))
                }
            };
            if op == Op::Mul {
                let scale = self.read(&sources[1], 0);
                matrix = self.module.give(Spv::MatrixTimesScalar, dest.ty, ids(&[matrix, scale]));
            }
            self.module.act(Spv::Store, ids(&[variable, matrix]));
        }
    }
}
