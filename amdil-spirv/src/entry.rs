//! The frame round a kernel's statements: its entry point, its modes, and what a launch provides.

use std::collections::HashMap;

use amdil_core::ir::{Action, Input, Lanes, Native, Origin, Scope};
use amdil_core::lower::{Argument, Lowered};
use amdil_core::targets::Text;
use amdil_core::types::Scalar;
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl, MemoryAccess,
    MemoryModel, Op, StorageClass,
};

use crate::SpirvOptions;
use crate::instruction::{Instruction, Operand};
use crate::listing::Finished;
use crate::module::{Id, Module, ids, literal};
use crate::writer::Writer;

/// Whether a pipeline of `lowered` must have whole subgroups of the [size](SpirvOptions::subgroup_size) in its options.
pub fn has_subgroups(lowered: &Lowered) -> bool {
    lowered.program.any(|action| match action {
        Action::Native { form, .. } => matches!(**form, Native::SquareMma { .. }),
        _ => action.scope() == Some(Scope::Wave),
    })
}

/// Whether the [block of arguments](Lowered::argument_offsets) is the push constants. If not, they are its address.
pub fn arguments_are_pushed(options: SpirvOptions, lowered: &Lowered) -> bool {
    lowered.argument_offsets().1 <= options.push_bytes as usize
}

pub fn write(options: SpirvOptions, lowered: &Lowered) -> Finished {
    let mut writer = Writer::new(options, lowered);
    writer.receive_arguments();
    writer.receive_places();
    writer.block(&lowered.program.body);
    writer.block(&lowered.epilogue);
    writer.module.origin = Origin::default();
    writer.module.act(Op::Return, Vec::new());
    writer.finish()
}

/// Where the words of the arguments are.
#[derive(Clone, Copy)]
enum Block {
    Pushed(Id),
    AtAddress(Id),
}

impl Block {
    fn word(self, module: &mut Module, byte: usize) -> Id {
        let word = module.ty(Scalar::U32);
        match self {
            Block::Pushed(variable) => {
                let path = [variable, module.word(0), module.word(byte as u32 / 4)];
                let ty = module.pointer_type(StorageClass::PushConstant, word);
                let pointer = module.give(Op::AccessChain, ty, ids(&path));
                module.give(Op::Load, word, ids(&[pointer]))
            }
            Block::AtAddress(first) => {
                let address = module.with(Op::IAdd, Scalar::U64, first, byte as u64);
                let ty = module.pointer_type(StorageClass::PhysicalStorageBuffer, word);
                let pointer = module.give(Op::ConvertUToPtr, ty, ids(&[address]));
                module.give(Op::Load, word, vec![Operand::Id(pointer), MemoryAccess::ALIGNED.into(), literal(4)])
            }
        }
    }

    fn address(self, module: &mut Module, byte: usize) -> Id {
        let words = [byte, byte + 4].map(|byte| self.word(module, byte));
        let pair = module.vector_of(&words);
        module.op(Op::Bitcast, Scalar::U64, &[pair])
    }
}

impl Writer<'_> {
    fn receive_arguments(&mut self) {
        let (lowered, module) = (self.lowered, &mut self.module);
        let ((offsets, bytes), are_pushed) = (lowered.argument_offsets(), arguments_are_pushed(self.options, lowered));
        let (word, words) = (module.ty(Scalar::U32), if are_pushed { bytes.div_ceil(4) as u32 } else { 2 });
        let ty = module.block_type(word, 4, words);
        let pushed = Block::Pushed(module.variable("arguments".into(), StorageClass::PushConstant, ty, None));
        let block = if are_pushed { pushed } else { Block::AtAddress(pushed.address(module, 0)) };

        for (argument, &offset) in lowered.arguments.iter().zip(&offsets) {
            if let Argument::Value(lanes, _) = *argument {
                self.receive_value(block, offset, lanes);
            }
        }
        let varying_zero = self.options.runs_skipped_loads.then(|| self.varying_zero());
        for (argument, &offset) in lowered.arguments.iter().zip(&offsets) {
            let (slot, start) = match *argument {
                Argument::Buffer(slot, start) => (slot, Some(start)),
                Argument::FaultRecord(slot) | Argument::Log(slot) | Argument::Zeroed(slot) => (slot, None),
                Argument::Value(..) => continue,
                Argument::Image(_) | Argument::Map(..) => unreachable!("images and views are plain buffers here"),
            };
            let mut address = block.address(&mut self.module, offset);
            if let Some(start) = start {
                let (start, size) = (self.read(&start.into(), 0), self.program.slots[slot.0].element.bytes());
                let before = self.module.with(Op::IMul, Scalar::U64, start, size as u64);
                address = self.module.op(Op::IAdd, Scalar::U64, &[address, before]);
            }
            if let Some(zero) = varying_zero {
                address = self.module.op(Op::IAdd, Scalar::U64, &[address, zero]);
            }
            self.addresses.insert(slot, address);
        }
    }

    /// A `u32` that is 0, which a compiler cannot know. It is the spare lane of the range, and is ready as soon as that is.
    pub fn hidden_zero(&mut self) -> Id {
        let range = self.lowered.arguments.iter().find_map(|argument| match *argument {
            Argument::Value(lanes, Input::Range) => Some(lanes),
            _ => None,
        });
        self.read(&range.expect("every launch passes its range").into(), 3)
    }

    /// A `u64` that is 0, and that a compiler must take to differ between work-items.
    fn varying_zero(&mut self) -> Id {
        let (word, zero) = (self.module.ty(Scalar::U32), self.hidden_zero());
        let place = self.built_in(BuiltIn::LocalInvocationIndex, word);
        let masked = self.module.op(Op::BitwiseAnd, Scalar::U32, &[place, zero]);
        self.convert(Scalar::U32, Scalar::U64, masked)
    }

    fn receive_value(&mut self, block: Block, offset: usize, lanes: Lanes) {
        let (first, end) = (offset - offset % 4, offset + lanes.ty().bytes());
        let mut words: Vec<_> = (first..end).step_by(4).map(|byte| block.word(&mut self.module, byte)).collect();
        if offset > first {
            // It is one 16-bit lane.
            words[0] = self.module.with(Op::ShiftRightLogical, Scalar::U32, words[0], 16);
        }
        let values = self.lanes_in(&words, lanes.scalar, lanes.picks.len());
        self.write_all(lanes, &values);
    }

    fn built_in(&mut self, which: BuiltIn, ty: Id) -> Id {
        let variable = self.module.variable(format!("{which:?}"), StorageClass::Input, ty, None);
        self.module.decorate(variable, Decoration::BuiltIn, Some(which.into()));
        self.module.give(Op::Load, ty, ids(&[variable]))
    }

    fn axes(&mut self, which: BuiltIn) -> [Id; 3] {
        let ty = self.module.words_type(3);
        let vector = self.built_in(which, ty);
        [0, 1, 2].map(|axis| self.module.word_of(vector, axis))
    }

    /// Vulkan does not say which work-items make up a subgroup. So where waves matter, `LID` comes from the subgroups.
    fn place_by_subgroups(&mut self, size: u32) -> [Id; 3] {
        self.module.need(Capability::GroupNonUniform);
        let word = self.module.ty(Scalar::U32);
        let [subgroup, lane] =
            [BuiltIn::SubgroupId, BuiltIn::SubgroupLocalInvocationId].map(|it| self.built_in(it, word));
        self.subgroup_lane = Some(lane);
        let module = &mut self.module;
        let first = module.with(Op::IMul, Scalar::U32, subgroup, size.into());
        let mut rest = module.op(Op::IAdd, Scalar::U32, &[first, lane]);
        self.program.group.map(|side| {
            let place = module.with(Op::UMod, Scalar::U32, rest, side.into());
            rest = module.with(Op::UDiv, Scalar::U32, rest, side.into());
            place
        })
    }

    fn receive_places(&mut self) {
        let subgroup_size = self.options.subgroup_size.filter(|_| has_subgroups(self.lowered));
        for (lanes, input) in self.program.inputs() {
            let values = match (input, subgroup_size) {
                (Input::Group, _) => self.axes(BuiltIn::WorkgroupId),
                (Input::Lid, None) => self.axes(BuiltIn::LocalInvocationId),
                (Input::Lid, Some(size)) => self.place_by_subgroups(size),
                _ => continue,
            };
            self.write_all(lanes, &values);
        }
    }

    /// The modes of the function `main`, each with its numbers.
    fn modes(&mut self) -> Vec<(ExecutionMode, Vec<u32>)> {
        let mut modes = vec![(ExecutionMode::LocalSize, self.program.group.into())];
        let floats = [
            (32, true, self.options.keeps_f32_subnormals),
            (64, self.program.uses_f64(), self.options.keeps_f64_subnormals),
        ];
        for (bits, _, keeps_subnormals) in floats.into_iter().filter(|&(_, is_used, _)| is_used) {
            modes.push((ExecutionMode::SignedZeroInfNanPreserve, vec![bits]));
            if keeps_subnormals {
                self.module.need(Capability::DenormPreserve);
                modes.push((ExecutionMode::DenormPreserve, vec![bits]));
            }
        }
        if self.options.has_rounding_modes {
            // Some devices have one mode for several widths, so all are named.
            self.module.need(Capability::RoundingModeRTE);
            modes.extend([16, 32, 64].map(|bits| (ExecutionMode::RoundingModeRTE, vec![bits])));
        }
        if self.options.has_reconvergence && self.subgroup_lane.is_some() {
            self.module.need_extension("SPV_KHR_maximal_reconvergence");
            modes.push((ExecutionMode::MaximallyReconvergesKHR, Vec::new()));
        }
        modes
    }

    fn finish(mut self) -> Finished {
        let (modes, entry) = (self.modes(), Text::new(self.program).entry);
        let mut module = self.module;
        for capability in [
            Capability::Shader,
            Capability::Int64,
            Capability::PhysicalStorageBufferAddresses,
            Capability::VulkanMemoryModel,
            Capability::SignedZeroInfNanPreserve,
        ] {
            module.need(capability);
        }
        let void = module.declare(Op::TypeVoid, None, Vec::new());
        let signature = module.declare(Op::TypeFunction, None, ids(&[void]));
        let [main, first_block] = [(); 2].map(|()| module.new_id());

        let Module { head, variables, code, interface, names, last_id, .. } = module;
        let statement = |op, operands| Instruction::new(op, None, None, operands);
        let models = vec![AddressingModel::PhysicalStorageBuffer64.into(), MemoryModel::Vulkan.into()];
        let point = vec![ExecutionModel::GLCompute.into(), Operand::Id(main), Operand::Text(entry.clone())];
        let mut setup =
            vec![statement(Op::MemoryModel, models), statement(Op::EntryPoint, [point, ids(&interface)].concat())];
        for (mode, numbers) in modes {
            let operands = [Operand::Id(main), mode.into()].into_iter().chain(numbers.into_iter().map(literal));
            setup.push(statement(Op::ExecutionMode, operands.collect()));
        }
        let heading = vec![
            Instruction::new(
                Op::Function,
                Some(void),
                Some(main),
                vec![FunctionControl::NONE.into(), Operand::Id(signature)],
            ),
            Instruction::new(Op::Label, None, Some(first_block), Vec::new()),
        ];

        // SPIR-V lays down this order.
        let parts = [
            head.capabilities,
            head.extensions,
            head.imports,
            setup,
            head.annotations,
            head.declarations,
            heading,
            variables,
        ];
        let unplaced = |instruction| (Origin::default(), instruction);
        let mut instructions: Vec<_> = parts.into_iter().flatten().map(unplaced).chain(code).collect();
        instructions.push(unplaced(statement(Op::FunctionEnd, Vec::new())));
        let names: HashMap<_, _> = names.into_iter().chain([(main, "main".into())]).collect();
        Finished { instructions, last_id, entry, names }
    }
}
