//! Indexes a module by walking its word counts. Function bodies are decoded only when a kernel needs them.
//!
//! DPC++'s modules break the layout rules that validators enforce, so order and interface lists are not relied on.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::OnceLock;

use spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, FPFastMathMode, FPRoundingMode, Op,
};

use crate::error::{Error, Result, malformed, unsupported};
use crate::words::{HEADER_WORDS, Id, Instruction, Operands, decode, instructions, words};

/// An id's decorations are searched at each use of it.
const MAX_DECORATIONS: usize = 256;
/// An `OpNop` that swallows the next module's header, so that joined modules can still be walked as one.
const NEXT_MODULE: u32 = (1 + HEADER_WORDS as u32) << 16;

/// What a kernel's source asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub required_local: Option<[u32; 3]>,
    pub max_local: Option<[u32; 3]>,
    pub required_sub_group: Option<u32>,
    pub forbids_contraction: bool,
    /// Whether `float` arithmetic is to take denormals for zero.
    pub flushes_denormals: bool,
    /// How arithmetic on halves, floats and doubles rounds, where that is not to the nearest.
    pub(crate) rounding: [Option<FPRoundingMode>; 3],
}

impl Attributes {
    const FLOAT_WIDTHS: [u32; 3] = [16, 32, 64];

    fn round(&mut self, bits: u32, mode: FPRoundingMode) {
        let widths = self.rounding.iter_mut().zip(Self::FLOAT_WIDTHS);
        widths.filter(|(_, width)| *width == bits).for_each(|(rounding, _)| *rounding = Some(mode));
    }

    pub(crate) fn rounding(&self, bits: u32) -> Option<FPRoundingMode> {
        self.rounding[Self::FLOAT_WIDTHS.iter().position(|&width| width == bits)?]
    }
}

pub(crate) struct Module {
    pub words: Vec<u32>,
    /// Where each type, constant, global variable, function and instruction set is defined.
    definitions: HashMap<Id, usize>,
    decorations: HashMap<Id, Vec<usize>>,
    names: HashMap<Id, usize>,
    bodies: HashMap<Id, Range<usize>>,
    attributes: HashMap<Id, Attributes>,
    pub entry_points: Vec<(String, Id)>,
    pub variables: Vec<Id>,
    pub functions: Vec<Id>,
    /// The functions whose address is taken, here or in another module.
    pub called_indirectly: Vec<Id>,
    /// DPC++ puts ESIMD kernels in modules of their own.
    pub is_esimd: bool,
    is_fast_math: OnceLock<bool>,
}

impl Module {
    /// Reads one module, or all that [`Self::write_all`] joined.
    pub fn read_all(bytes: &[u8]) -> Result<Vec<Self>, Error> {
        let words = words(bytes);
        let (mut modules, mut rest) = (Vec::new(), Some(&words[..]));
        while let Some(words) = rest {
            if words.len() < HEADER_WORDS || words[0] != spirv::MAGIC_NUMBER || !bytes.len().is_multiple_of(4) {
                return Err(malformed("it is not a whole number of words behind a SPIR-V header").into());
            }
            let module = Self::read(words)?;
            rest = words.get(module.words.len() + 1..);
            modules.push(module);
        }
        Ok(modules)
    }

    pub fn write_all(modules: &[Self]) -> Vec<u8> {
        let words = modules.iter().flat_map(|module| [&NEXT_MODULE].into_iter().chain(&module.words)).skip(1);
        words.flat_map(|word| word.to_le_bytes()).collect()
    }

    fn read(words: &[u32]) -> Result<Self, Error> {
        let mut module = Self {
            words: Vec::new(),
            definitions: HashMap::new(),
            decorations: HashMap::new(),
            names: HashMap::new(),
            bodies: HashMap::new(),
            attributes: HashMap::new(),
            entry_points: Vec::new(),
            variables: Vec::new(),
            functions: Vec::new(),
            called_indirectly: Vec::new(),
            is_esimd: false,
            is_fast_math: OnceLock::new(),
        };
        let (mut at, mut open_function) = (HEADER_WORDS, None);
        for instruction in instructions(words, HEADER_WORDS) {
            if words[at] == NEXT_MODULE {
                break;
            }
            let instruction = instruction?;
            match (instruction.op, open_function) {
                (Op::FunctionEnd, Some((id, start))) => {
                    module.bodies.insert(id, start..at);
                    open_function = None;
                }
                (_, Some(_)) => {}
                _ => module.index(instruction, &mut open_function).map_err(|problem| instruction.blame(problem))?,
            }
            at = instruction.end();
        }
        if open_function.is_some() || module.entry_points.iter().any(|(_, id)| !module.bodies.contains_key(id)) {
            return Err(malformed("it ends before all of its functions do").into());
        }
        Ok(Self { words: words[..at].to_vec(), ..module })
    }

    fn index(&mut self, instruction: Instruction, open_function: &mut Option<(Id, usize)>) -> Result<()> {
        let Instruction { op, operands, at, .. } = instruction;
        let result = match op {
            Op::MemoryModel if operands.get(0)? != AddressingModel::Physical64 as u32 => {
                return Err(unsupported("a module that is not for 64-bit OpenCL kernels (spir64)"));
            }
            Op::TypeStructContinuedINTEL | Op::ConstantCompositeContinuedINTEL => {
                return Err(unsupported("a type or constant of more than 65,532 members"));
            }
            Op::Function => {
                *open_function = Some((operands.get(1)?, at));
                self.functions.push(operands.get(1)?);
                operands.get(1)?
            }
            Op::Variable | Op::UntypedVariableKHR => {
                self.variables.push(operands.get(1)?);
                operands.get(1)?
            }
            Op::ConstantFunctionPointerINTEL => {
                self.called_indirectly.push(operands.get(2)?);
                operands.get(1)?
            }
            Op::Undef
            | Op::Constant
            | Op::ConstantTrue
            | Op::ConstantFalse
            | Op::ConstantNull
            | Op::ConstantComposite
            | Op::ConstantSampler
            | Op::SpecConstant
            | Op::SpecConstantTrue
            | Op::SpecConstantFalse
            | Op::SpecConstantComposite
            | Op::SpecConstantOp => operands.get(1)?,
            Op::ExtInstImport | Op::TypeCooperativeMatrixKHR | Op::TypeUntypedPointerKHR => operands.get(0)?,
            _ if (Op::TypeVoid..=Op::TypePipe).contains(&op) => operands.get(0)?,
            _ => return self.note(instruction),
        };
        match self.definitions.insert(result, at) {
            Some(_) => Err(malformed(format!("%{result} is defined twice"))),
            None => Ok(()),
        }
    }

    /// Takes in an instruction that defines nothing.
    fn note(&mut self, Instruction { op, operands, at, .. }: Instruction) -> Result<()> {
        match op {
            Op::Capability => self.is_esimd |= operands.get(0)? == Capability::VectorComputeINTEL as u32,
            Op::EntryPoint if operands.get(0)? == ExecutionModel::Kernel as u32 => {
                self.entry_points.push((operands.from(2).text(), operands.get(1)?));
            }
            Op::ExecutionMode => {
                let attributes = self.attributes.entry(operands.get(0)?).or_default();
                match ExecutionMode::from_u32(operands.get(1)?) {
                    Some(ExecutionMode::LocalSize) => attributes.required_local = Some(operands.from(2).first()?),
                    Some(ExecutionMode::MaxWorkgroupSizeINTEL) => {
                        attributes.max_local = Some(operands.from(2).first()?)
                    }
                    Some(ExecutionMode::SubgroupSize) => attributes.required_sub_group = Some(operands.get(2)?),
                    Some(ExecutionMode::RoundingModeRTZ) => attributes.round(operands.get(2)?, FPRoundingMode::RTZ),
                    Some(ExecutionMode::RoundingModeRTPINTEL) => {
                        attributes.round(operands.get(2)?, FPRoundingMode::RTP)
                    }
                    Some(ExecutionMode::RoundingModeRTNINTEL) => {
                        attributes.round(operands.get(2)?, FPRoundingMode::RTN)
                    }
                    Some(ExecutionMode::DenormFlushToZero) => attributes.flushes_denormals |= operands.get(2)? == 32,
                    Some(ExecutionMode::ContractionOff) => attributes.forbids_contraction = true,
                    _ => {}
                }
            }
            Op::Name => _ = self.names.insert(operands.get(0)?, at),
            Op::Decorate => {
                let [id, kind] = operands.first()?;
                self.called_indirectly.extend((kind == Decoration::ReferencedIndirectlyINTEL as u32).then_some(id));
                self.decorate(id, &[at])?;
            }
            Op::GroupDecorate => {
                let group = self.decorations.get(&operands.get(0)?).cloned();
                let group = group.ok_or_else(|| malformed("the decoration group is empty"))?;
                operands.from(1).0.iter().try_for_each(|&id| self.decorate(id, &group))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn decorate(&mut self, id: Id, places: &[usize]) -> Result<()> {
        let all = self.decorations.entry(id).or_default();
        all.extend(places);
        if all.len() > MAX_DECORATIONS {
            return Err(unsupported(format!("more than {MAX_DECORATIONS} decorations of %{id}")));
        }
        Ok(())
    }

    pub fn definitions(&self) -> impl Iterator<Item = (Id, Instruction<'_>)> {
        self.definitions.iter().filter_map(|(&id, &at)| Some((id, decode(&self.words, at)?)))
    }

    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.entry_points.iter().map(|(name, _)| name.as_str())
    }

    pub fn attributes(&self, function: Id) -> Attributes {
        self.attributes.get(&function).copied().unwrap_or_default()
    }

    pub fn definition(&self, id: Id) -> Result<Instruction<'_>> {
        let found = self.definitions.get(&id).and_then(|&at| decode(&self.words, at));
        found.ok_or_else(|| malformed(format!("%{id} is used but not defined")))
    }

    /// The operands of each decoration of that kind.
    pub fn decorations(&self, id: Id, kind: u32) -> impl Iterator<Item = Operands<'_>> {
        let all = self.decorations.get(&id).into_iter().flatten().filter_map(|&at| decode(&self.words, at));
        all.filter(move |found| found.operands.0[1] == kind).map(|found| found.operands.from(2))
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.decorations(id, kind as u32).next().is_some()
    }

    /// The first operand of a decoration.
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decorations(id, kind as u32).next()?.get(0).ok()
    }

    pub fn fast_math(&self, id: Id) -> FPFastMathMode {
        FPFastMathMode::from_bits_truncate(self.decoration(id, Decoration::FPFastMathMode).unwrap_or(0))
    }

    /// Whether it was compiled with `-ffast-math`. Calls cannot be marked so, but then all of its arithmetic is.
    pub fn is_fast_math(&self) -> bool {
        *self.is_fast_math.get_or_init(|| {
            let all = instructions(&self.words, HEADER_WORDS).map_while(|it| it.ok());
            let mut arithmetic = all.filter(|it| matches!(it.op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv)).peekable();
            let is_fast = |id| self.fast_math(id).contains(FPFastMathMode::FAST);
            arithmetic.peek().is_some() && arithmetic.all(|it| it.operands.get(1).is_ok_and(is_fast))
        })
    }

    /// The name that `id` is linked by, and whether it is an import.
    pub fn linkage(&self, id: Id) -> Option<(String, bool)> {
        let operands = self.decorations(id, Decoration::LinkageAttributes as u32).next()?;
        Some((operands.text(), operands.0.last() == Some(&(spirv::LinkageType::Import as u32))))
    }

    /// What the source called `id`. A function that is not exported has only its debug name.
    pub fn name(&self, id: Id) -> Option<String> {
        let for_debugging = || Some(decode(&self.words, *self.names.get(&id)?)?.operands.from(1).text());
        self.linkage(id).map(|(name, _)| name).or_else(for_debugging)
    }

    /// What stands for a function's address. Kernels are compiled one by one, so it is a hash of the function's name,
    /// which a call compares with those of the functions that it could mean.
    pub fn function_number(&self, function: Id) -> u64 {
        let mut hasher = DefaultHasher::new();
        match self.linkage(function) {
            Some((name, _)) => name.hash(&mut hasher),
            None => (function, self.words.len(), self.name(function)).hash(&mut hasher),
        }
        // Never null, and even: C++ marks a pointer to a virtual member with the lowest bit.
        hasher.finish() << 8 | 0x80
    }

    /// A function's instructions, from its `OpFunction` on.
    pub fn body(&self, function: Id) -> Result<impl Iterator<Item = Instruction<'_>>> {
        let range = self.bodies.get(&function).ok_or_else(|| malformed(format!("%{function} is not a function")))?;
        Ok(instructions(&self.words[..range.end], range.start).map_while(Result::ok))
    }
}
