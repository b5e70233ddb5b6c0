//! Spells the IR as LLVM text, in the typed-pointer syntax of LLVM 7.

use std::fmt::{self, Display, Formatter, Write};

use super::types::{I8, Type};
use super::{
    Access, Contents, Effect, Exit, Function, Instruction, Native, Op, Operand, Passing, Role, Space, Unit, Unroll,
    Value, Variable,
};

/// The metadata nodes before this one are the target's.
const FIRST_LOOP_NODE: usize = 16;

pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for item in items {
        let separator = if text.is_empty() { "" } else { ", " };
        let _ = write!(text, "{separator}{item}");
    }
    text
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(register) => write!(f, "%r{register}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Literal(text) => f.write_str(text),
            Self::Address(variable, offset) => {
                let (whole, bytes) = (variable.ty.pointer(variable.space), I8.pointer(variable.space));
                let start = format_args!("bitcast ({whole} @{} to {bytes})", variable.name);
                write!(f, "addrspacecast ({bytes} getelementptr (i8, {bytes} {start}, i64 {offset}) to i8*)")
            }
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.operand)
    }
}

impl Display for Variable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { name, ty, align, .. } = self;
        let space = format_args!("addrspace({})", self.space as u32);
        match &self.contents {
            Contents::Undefined => write!(f, "@{name} = internal {space} global {ty} undef"),
            Contents::Constant(value) => write!(f, "@{name} = internal {space} constant {value}"),
            Contents::FromHost => write!(f, "@{name} = {space} externally_initialized global {ty} zeroinitializer"),
            // No more is promised. The launch aligns each argument within it.
            Contents::Dynamic => return write!(f, "@{name} = external {space} global {ty}, align 16"),
        }?;
        write!(f, ", align {align}")
    }
}

impl Display for Unit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.variables().iter().try_for_each(|variable| writeln!(f, "{variable}"))?;
        self.natives.borrow().values().try_for_each(|text| writeln!(f, "{text}"))?;
        let mut loops = Vec::new();
        self.functions.borrow().iter().try_for_each(|(name, body)| function(f, name, body, &mut loops))?;
        (FIRST_LOOP_NODE..).zip(loops).try_for_each(|(node, unroll)| {
            let request = match unroll {
                Unroll::Yes => "enable\"".to_owned(),
                Unroll::No => "disable\"".to_owned(),
                Unroll::Times(count) => format!("count\", i32 {count}"),
            };
            writeln!(f, "!{node} = distinct !{{!{node}, !{{!\"llvm.loop.unroll.{request}}}}}")
        })
    }
}

fn function(f: &mut Formatter<'_>, name: &str, function: &Function, loops: &mut Vec<Unroll>) -> fmt::Result {
    let parameters = function.parameters.iter().enumerate().map(|(register, parameter)| {
        let passing = match parameter.passing {
            Passing::Plain => String::new(),
            Passing::Pointer { is_restricted, align } => {
                format!("{} align {align}", if is_restricted { " noalias" } else { "" })
            }
            Passing::Copied(align) => format!(" byval align {align}"),
        };
        format!("{}{passing} %r{register}", parameter.ty)
    });
    let (linkage, attributes) = match function.role {
        Role::Kernel => ("", ""),
        Role::Called => ("internal ", "convergent nounwind "),
        Role::Inlined => ("internal ", "alwaysinline convergent nounwind "),
    };
    writeln!(f, "\ndefine {linkage}{} @{name}({}) {attributes}{{", function.result, list(parameters))?;
    for (id, block) in function.blocks.iter().enumerate() {
        writeln!(f, "b{id}:")?;
        block.instructions.iter().try_for_each(|instruction| write!(f, "{instruction}"))?;
        write!(f, "  {}", block.exit)?;
        if let Some(unroll) = block.unroll {
            write!(f, ", !llvm.loop !{}", FIRST_LOOP_NODE + loops.len())?;
            loops.push(unroll);
        }
        writeln!(f)?;
    }
    writeln!(f, "}}")
}

impl Display for Exit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable => write!(f, "unreachable"),
            Self::Return(None) => write!(f, "ret void"),
            Self::Return(Some(x)) => write!(f, "ret {x}"),
            Self::Jump(target) => write!(f, "br label %b{target}"),
            Self::Branch(condition, [then, otherwise]) => {
                write!(f, "br {condition}, label %b{then}, label %b{otherwise}")
            }
            Self::Switch(selector, cases, targets) => {
                write!(f, "switch {selector}, label %b{} [", targets[0])?;
                cases
                    .iter()
                    .zip(&targets[1..])
                    .try_for_each(|(case, target)| write!(f, " {case}, label %b{target}"))?;
                write!(f, " ]")
            }
        }
    }
}

impl Instruction {
    /// Every pointer in the IR is an `i8*`. This casts the first operand to a pointer to `ty`, and gives the cast.
    fn typed_pointer(&self, f: &mut Formatter<'_>, ty: &Type, space: Space) -> Result<String, fmt::Error> {
        let id = self.result;
        writeln!(f, "  %p{id} = bitcast {} to {ty}*", self.operands[0])?;
        if space == Space::Generic {
            return Ok(format!("{ty}* %p{id}"));
        }
        writeln!(f, "  %s{id} = addrspacecast {ty}* %p{id} to {}", ty.pointer(space))?;
        Ok(format!("{} %s{id}", ty.pointer(space)))
    }
}

fn volatile(access: &Access) -> &'static str {
    if access.volatile { "volatile " } else { "" }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { result: id, ty, operands: x, .. } = self;
        let kind = |whole: &Value| if whole.ty.lanes().is_some() { ("element", "i32 ") } else { ("value", "") };
        let text = match &self.op {
            Op::Binary(name) => format!("{name} {}, {}", x[0], x[1].operand),
            Op::Compare(predicate) => {
                format!("{}cmp {predicate} {}, {}", if x[0].ty.is_float() { 'f' } else { 'i' }, x[0], x[1].operand)
            }
            Op::Cast(name) => format!("{name} {} to {ty}", x[0]),
            Op::Select => format!("select {}", list(x)),
            Op::Extract(index) => format!("extract{} {}, {}{index}", kind(&x[0]).0, x[0], kind(&x[0]).1),
            Op::Insert(index) => format!("insert{} {}, {}{index}", kind(&x[0]).0, list(x), kind(&x[0]).1),
            Op::ExtractAt => format!("extractelement {}", list(x)),
            Op::InsertAt => format!("insertelement {}", list(x)),
            Op::Phi(sources) => {
                format!(
                    "phi {ty} {}",
                    list(x.iter().zip(sources).map(|(x, from)| format!("[{}, %b{from}]", x.operand)))
                )
            }
            Op::Copy(_) => format!("select i1 true, {0}, {0}", x[0]),
            Op::Allocate { ty, align } => {
                writeln!(f, "  %p{id} = alloca {ty}, align {align}")?;
                format!("bitcast {ty}* %p{id} to i8*")
            }
            Op::Load(access) => {
                let pointer = self.typed_pointer(f, ty, access.space)?;
                format!("load {}{ty}, {pointer}, align {}", volatile(access), access.align)
            }
            Op::Store(access) => {
                let pointer = self.typed_pointer(f, &x[1].ty, access.space)?;
                format!("store {}{}, {pointer}, align {}", volatile(access), x[1], access.align)
            }
            Op::Step { stride, in_bounds } => {
                let pointer = self.typed_pointer(f, stride, Space::Generic)?;
                let flag = if *in_bounds { "inbounds " } else { "" };
                writeln!(f, "  %s{id} = getelementptr {flag}{stride}, {pointer}, {}", x[1])?;
                format!("bitcast {stride}* %s{id} to i8*")
            }
            Op::CopyMemory { may_overlap, align, volatile } => {
                let [to, from] = [0, 1].map(|side| format!("i8* align {} {}", align[side], x[side].operand));
                format!("call void @{}({to}, {from}, {}, i1 {volatile})", copy_intrinsic(*may_overlap), x[2])
            }
            Op::Call(name) | Op::Collective(name, _) | Op::Native(Native::Function(name), _) => {
                format!("call {ty} @{name}({})", list(x))
            }
            Op::Native(Native::Assembly { text, constraints }, effect) => {
                let (before, after) =
                    if *effect == Effect::None { ("", "readnone") } else { ("sideeffect ", "convergent") };
                format!("call {ty} asm {before}\"{text}\", \"{constraints}\"({}) nounwind {after}", list(x))
            }
            Op::Fence | Op::FusedHalves | Op::Packing => return Ok(()),
        };
        if *ty == Type::Void { writeln!(f, "  {text}") } else { writeln!(f, "  %r{id} = {text}") }
    }
}

pub(super) fn copy_intrinsic(may_overlap: bool) -> &'static str {
    if may_overlap { "llvm.memmove.p0i8.p0i8.i64" } else { "llvm.memcpy.p0i8.p0i8.i64" }
}
