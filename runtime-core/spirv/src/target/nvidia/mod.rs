//! NVIDIA's GPUs, through NVVM IR 2.0.

mod ptx;
mod surface;
mod tensor;

use ptx::ptx;
use spirv::{FPRoundingMode, Scope, StorageClass};

use super::{Atomic, Bounds, Combine, Location, Order, Pixel, Product, Register, Target};
use crate::ir::types::{BOOL, F32, I16, I32, I64, Matrix, Type};
use crate::ir::{Builder, Effect, Native, Op, Space, Unit, Value, list};

const WARP: u32 = 32;
const HEADER: &str = "target datalayout = \"e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-\
    f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64\"\n\
    target triple = \"nvptx64-nvidia-cuda\"\n";
const READ_REGISTER: &str = "llvm.nvvm.read.ptx.sreg.";
const AXES: [&str; 3] = ["x", "y", "z"];
const MATH_PREFIX: &str = "__nv_";
const REDUCES_ANGLES: [&str; 3] = ["__nv_sinf", "__nv_cosf", "__nv_tanf"];

/// The first architectures with arithmetic on halves, with atomics that have a scope, with a memory model, and with
/// `redux`, bfloat16 and 16x8 `mma`.
const HALVES: u32 = 53;
const PASCAL: u32 = 60;
const VOLTA: u32 = 70;
const AMPERE: u32 = 80;

pub(super) struct Nvidia {
    pub sm: u32,
    pub flushes_denormals: bool,
}

fn register_name(register: Register) -> &'static str {
    match register {
        Register::LocalId => "tid",
        Register::LocalSize => "ntid",
        Register::GroupId => "ctaid",
        Register::GroupCount => "nctaid",
    }
}

fn rounding_name(mode: FPRoundingMode) -> &'static str {
    match mode {
        FPRoundingMode::RTE => "rn",
        FPRoundingMode::RTZ => "rz",
        FPRoundingMode::RTP => "rp",
        FPRoundingMode::RTN => "rm",
    }
}

/// The warp's lane at which this sub-group starts, and the mask of its lanes.
///
/// Lanes that have ended or never existed may be named, so a whole warp's mask is a constant, which is much faster.
fn section(b: &Builder, width: u32) -> (Value, Value) {
    if width == WARP {
        return (0_u32.into(), u32::MAX.into());
    }
    let lane = b.call("llvm.nvvm.read.ptx.sreg.laneid", Effect::Varying, &I32, &[]);
    let first = b.and(&lane, &(WARP - width).into());
    let mask = b.binary("shl", &((1_u32 << width) - 1).into(), &first);
    (first, mask)
}

fn shuffle(b: &Builder, mode: &str, width: u32, word: &Value, source: &Value) -> Value {
    let text = format!("shfl.sync.{mode}.b32 $0, $1, $2, {}, $3", (WARP - width) << 8 | (WARP - 1));
    ptx(b, &text, &I32, &[word, source, &section(b, width).1], Effect::Varying)
}

fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Workgroup | Scope::Subgroup | Scope::Invocation => "cta",
        Scope::Device => "gpu",
        _ => "sys",
    }
}

/// The operation and type of `atom` or `redux`.
fn combine_name(combine: Combine, bits: u32) -> Option<String> {
    let (name, kind) = match combine {
        Combine::Add => ("add", 'u'),
        Combine::Min => ("min", 's'),
        Combine::Max => ("max", 's'),
        Combine::UnsignedMin => ("min", 'u'),
        Combine::UnsignedMax => ("max", 'u'),
        Combine::And => ("and", 'b'),
        Combine::Or => ("or", 'b'),
        Combine::Xor => ("xor", 'b'),
        Combine::Multiply => return None,
    };
    Some(format!("{name}.{kind}{bits}"))
}

impl Nvidia {
    /// Whether parts of a warp can be let come to different barriers. The usual `bar.sync` needs all of it at one.
    fn may_split_warps(&self, width: u32) -> bool {
        width < WARP && self.sm >= VOLTA
    }

    /// The type modifier of an arithmetic instruction.
    fn float(&self, x: &Value) -> String {
        format!("{}f{}", if self.flushes_denormals && x.ty == F32 { "ftz." } else { "" }, x.ty.bits())
    }

    /// The instruction, with `@` where its order, scope and space go.
    fn atomic_text(&self, operation: Atomic, ty: &Type) -> Option<String> {
        let bits = ty.bits();
        let is_word = matches!(bits, 32 | 64);
        Some(match operation {
            Atomic::Load if is_word || bits == 16 => format!("ld@.b{bits} $0, [$1]"),
            Atomic::Store(_) if is_word || bits == 16 => format!("st@.b{bits} [$0], $1"),
            Atomic::Exchange(_) if is_word => format!("atom@.exch.b{bits} $0, [$1], $2"),
            Atomic::CompareExchange { .. } if is_word || bits == 16 && self.sm >= VOLTA => {
                format!("atom@.cas.b{bits} $0, [$1], $2, $3")
            }
            Atomic::Update(combine, _) if is_word && ty.is_int() => {
                format!("atom@.{} $0, [$1], $2", combine_name(combine, bits)?)
            }
            Atomic::Update(Combine::Add, _) if bits == 32 || bits == 64 && self.sm >= PASCAL => {
                format!("atom@.add.f{bits} $0, [$1], $2")
            }
            _ => return None,
        })
    }
}

/// libdevice reduces angles from 105,615 up with a long loop, and a copy of that at each call doubles the time to compile.
/// This makes the same test first, so that the optimiser keeps only the copy in a function of its own.
fn with_far_angles_apart(unit: &Unit, function: &str) -> String {
    let name = format!("urox{function}");
    unit.declare("llvm.nvvm.fabs.f", || "declare float @llvm.nvvm.fabs.f(float)".to_owned());
    unit.declare(&name, || {
        format!(
            "define internal float @{name}_far(float %x) noinline nounwind readnone {{
  %y = call float @{function}(float %x)
  ret float %y
}}
define internal float @{name}(float %x) alwaysinline {{
  %size = call float @llvm.nvvm.fabs.f(float %x)
  %is_far = fcmp oge float %size, 105615.0
  br i1 %is_far, label %far, label %near
far:
  %y = call float @{name}_far(float %x)
  ret float %y
near:
  %z = call float @{function}(float %x)
  ret float %z
}}"
        )
    });
    name
}

impl Target for Nvidia {
    fn widest_sub_group(&self) -> u32 {
        WARP
    }

    fn lanes_progress_alone(&self) -> bool {
        self.sm >= VOLTA
    }

    fn max_static_local(&self) -> u64 {
        48 << 10
    }

    fn register(&self, b: &Builder, register: Register, axis: usize) -> Value {
        let effect = if matches!(register, Register::LocalId) { Effect::Varying } else { Effect::None };
        b.call(&format!("{READ_REGISTER}{}.{}", register_name(register), AXES[axis]), effect, &I32, &[])
    }

    fn register_read_by(&self, op: &Op) -> Option<(Register, usize)> {
        let Op::Native(Native::Function(function), _) = op else { return None };
        let (name, axis) = function.strip_prefix(READ_REGISTER)?.split_once('.')?;
        let registers = [Register::LocalId, Register::LocalSize, Register::GroupId, Register::GroupCount];
        registers.into_iter().find(|&it| register_name(it) == name).zip(AXES.iter().position(|&it| it == axis))
    }

    fn unknown_zero(&self, b: &Builder) -> Value {
        // LLVM would take a divisor that is 0 or 1 to be 1.
        b.binary("lshr", &self.dynamic_local_size(b), &28_u32.into())
    }

    fn dynamic_local_size(&self, b: &Builder) -> Value {
        ptx(b, "mov.u32 $0, %dynamic_smem_size", &I32, &[], Effect::None)
    }

    fn clock(&self, b: &Builder, scope: Scope) -> Value {
        let counter = if scope_name(scope) == "cta" { "clock64" } else { "globaltimer" };
        ptx(b, &format!("mov.u64 $0, %{counter}"), &I64, &[], Effect::Varying)
    }

    fn points_into(&self, b: &Builder, pointer: &Value, class: StorageClass) -> Value {
        let space = match class {
            StorageClass::Workgroup => "shared",
            StorageClass::Function => "local",
            _ => "global",
        };
        b.call(&format!("llvm.nvvm.isspacep.{space}"), Effect::None, &BOOL, &[pointer])
    }

    fn barrier(&self, b: &Builder, width: u32) {
        match self.may_split_warps(width) {
            true => ptx(b, "barrier.sync 0", &Type::Void, &[], Effect::Opaque),
            false => b.call("llvm.nvvm.barrier0", Effect::Opaque, &Type::Void, &[]),
        };
    }

    fn barrier_vote(&self, b: &Builder, width: u32, all: bool, condition: &Value) -> Value {
        let (name, vote) = (if all { "and" } else { "or" }, &b.resize(condition, &I32, false));
        let outcome = if self.may_split_warps(width) {
            let text = format!(
                "{{ .reg .pred p; setp.ne.u32 p, $1, 0; barrier.red.{name}.pred p, 0, p; selp.u32 $0, 1, 0, p; }}"
            );
            ptx(b, &text, &I32, &[vote], Effect::Opaque)
        } else {
            b.call(&format!("llvm.nvvm.barrier0.{name}"), Effect::Opaque, &I32, &[vote])
        };
        b.is(&outcome, "ne", 0)
    }

    /// The driver puts the address of a workspace in two environment registers, as `driver_abi.h` of CUDA's
    /// cooperative groups shows. Its second word is for a barrier.
    fn launch_counter(&self, b: &Builder) -> Value {
        let register = |number: u32| ptx(b, &format!("mov.u32 $0, %envreg{number}"), &I32, &[], Effect::None);
        let address = b.compose(&I32.vector(2), &[register(2), register(1)]);
        b.offset(&b.reinterpret(&address, &Type::Pointer), 4)
    }

    fn fence(&self, b: &Builder, scope: Scope, order: Order) {
        let text = match (order, scope_name(scope)) {
            (Order::Relaxed, _) => return,
            (_, scope) if self.sm < VOLTA => format!("membar.{}", scope.replace("gpu", "gl")),
            (Order::Sequential, scope) => format!("fence.sc.{scope}"),
            (_, scope) => format!("fence.acq_rel.{scope}"),
        };
        ptx(b, &text, &Type::Void, &[], Effect::Opaque);
    }

    fn atomic(&self, b: &Builder, operation: Atomic, ty: &Type, location: &Location) -> Option<Value> {
        let text = self.atomic_text(operation, ty)?;
        let Location { pointer, space, scope, order } = *location;
        let (reads, writes) = (!matches!(operation, Atomic::Store(_)), !matches!(operation, Atomic::Load));
        let acquires = reads && !matches!(order, Order::Relaxed | Order::Release);
        let releases = writes && !matches!(order, Order::Relaxed | Order::Acquire);
        let mut qualifiers = match (acquires, releases) {
            _ if self.sm < VOLTA && !(reads && writes) => ".volatile".to_owned(),
            _ if self.sm < PASCAL => String::new(),
            _ if self.sm < VOLTA => format!(".{}", scope_name(scope)),
            (true, true) => format!(".acq_rel.{}", scope_name(scope)),
            (true, false) => format!(".acquire.{}", scope_name(scope)),
            (false, true) => format!(".release.{}", scope_name(scope)),
            (false, false) => format!(".relaxed.{}", scope_name(scope)),
        };
        qualifiers += match space {
            Space::Global => ".global",
            Space::Local => ".shared",
            _ => "",
        };
        // There is no constraint for a half, and only an addition cares that its operands are floats.
        let carrier = if matches!(operation, Atomic::Update(..)) { ty.clone() } else { Type::Int(ty.bits()) };
        let operands = match operation {
            Atomic::Load => vec![],
            Atomic::Store(x) | Atomic::Exchange(x) | Atomic::Update(_, x) => vec![x],
            Atomic::CompareExchange { expected, desired } => vec![expected, desired],
        };
        let mut inputs = vec![b.typed(pointer, &carrier, space)];
        inputs.extend(operands.iter().map(|x| b.reinterpret(x, &carrier)));

        if order == Order::Sequential || releases && self.sm < VOLTA {
            self.fence(b, scope, order);
        }
        let result = if reads { &carrier } else { &Type::Void };
        let (inputs, effect) = (inputs.iter().collect::<Vec<_>>(), Effect::Atomic(operation.kind()));
        let old = ptx(b, &text.replace('@', &qualifiers), result, &inputs, effect);
        if acquires && self.sm < VOLTA {
            self.fence(b, scope, order);
        }
        Some(if reads { b.reinterpret(&old, ty) } else { old })
    }

    fn atomic_add_flushes(&self, ty: &Type, space: Space) -> bool {
        *ty == F32 && space != Space::Local && !self.flushes_denormals
    }

    fn sub_group_barrier(&self, b: &Builder, width: u32) {
        self.regroup(b, &section(b, width).1);
    }

    fn ballot(&self, b: &Builder, width: u32, condition: &Value) -> Value {
        let (first, mask) = section(b, width);
        let text = "{ .reg .pred p; setp.ne.u32 p, $1, 0; vote.sync.ballot.b32 $0, p, $2; }";
        let votes = ptx(b, text, &I32, &[&b.resize(condition, &I32, false), &mask], Effect::Varying);
        b.binary("lshr", &b.and(&votes, &mask), &first)
    }

    fn shuffle(&self, b: &Builder, width: u32, word: &Value, lane: &Value) -> Value {
        shuffle(b, "idx", width, word, lane)
    }

    fn shuffle_xor(&self, b: &Builder, width: u32, word: &Value, flips: &Value) -> Value {
        shuffle(b, "bfly", width, word, &b.and(flips, &(width - 1).into()))
    }

    fn reduce(&self, b: &Builder, width: u32, combine: Combine, x: &Value) -> Option<Value> {
        let name = combine_name(combine, 32).filter(|_| self.sm >= AMPERE && x.ty == I32)?;
        Some(ptx(b, &format!("redux.sync.{name} $0, $1, $2"), &I32, &[x, &section(b, width).1], Effect::Varying))
    }

    fn keep_order(&self, b: &Builder) {
        ptx(b, "{ .reg .b32 here; activemask.b32 here; bar.warp.sync here; }", &Type::Void, &[], Effect::Opaque);
    }

    fn lanes_here(&self, b: &Builder) -> Value {
        ptx(b, "activemask.b32 $0", &I32, &[], Effect::Opaque)
    }

    fn regroup(&self, b: &Builder, lanes: &Value) {
        ptx(b, "bar.warp.sync $0", &Type::Void, &[lanes], Effect::Opaque);
    }

    fn matrix_place(&self, b: &Builder, matrix: &Matrix, lane: &Value, index: &Value) -> Option<[Value; 2]> {
        (self.sm >= AMPERE).then(|| tensor::place(b, matrix, lane, index))?
    }

    fn multiply_matrices(&self, b: &Builder, product: &Product, shares: [&Value; 3]) -> Option<Value> {
        (self.sm >= AMPERE).then(|| tensor::multiply(b, product, shares))?
    }

    fn read_pixel(&self, b: &Builder, pixel: &Pixel, bits: u32, count: usize) -> Vec<Value> {
        surface::read(b, pixel, bits, count)
    }

    fn write_pixel(&self, b: &Builder, pixel: &Pixel, channels: &[Value]) {
        surface::write(b, pixel, channels);
    }

    fn sample(&self, b: &Builder, pixel: &Pixel, ty: &Type, is_signed: bool) -> Vec<Value> {
        surface::sample(b, pixel, ty, is_signed)
    }

    fn image_size(&self, b: &Builder, handle: &Value, axis: usize) -> Value {
        surface::size(b, handle, axis)
    }

    fn math(&self, b: &Builder, name: &str, result: &Type, arguments: &[&Value]) -> Value {
        let name = format!("{MATH_PREFIX}{name}{}", if arguments[0].ty == F32 { "f" } else { "" });
        // The only pointer that such a function takes is to an `int`.
        let typed = |&x: &&Value| if x.ty == Type::Pointer { b.typed(x, &I32, Space::Generic) } else { x.clone() };
        let effect = if arguments.iter().any(|x| x.ty == Type::Pointer) { Effect::Opaque } else { Effect::None };
        let arguments: Vec<_> = arguments.iter().map(typed).collect();
        b.unit.declare(&name, || format!("declare {result} @{name}({})", list(arguments.iter().map(|x| &x.ty))));
        let name = if REDUCES_ANGLES.contains(&&*name) { with_far_angles_apart(b.unit, &name) } else { name };
        b.emit(result, Op::Native(Native::Function(name.into()), effect), &arguments.iter().collect::<Vec<_>>())
    }

    fn approximate(&self, b: &Builder, name: &str, x: &Value) -> Value {
        let name = match name {
            "exp2" => "ex2",
            "log2" => "lg2",
            "recip" => "rcp",
            same => same,
        };
        ptx::arithmetic(b, &format!("{name}.approx.{}", self.float(x)), &[x])
    }

    fn fast_divide(&self, b: &Builder, x: &Value, y: &Value, whole_range: bool) -> Value {
        b.require(x.ty == F32 && y.ty == F32);
        ptx::arithmetic(b, &format!("div.{}.{}", if whole_range { "full" } else { "approx" }, self.float(x)), &[x, y])
    }

    fn is_approximate(&self, code: &Native) -> bool {
        match code {
            Native::Function(name) => name.contains(MATH_PREFIX),
            Native::Assembly { text, .. } => text.contains(".approx.") || text.starts_with("div.full."),
        }
    }

    fn round_to(&self, b: &Builder, x: &Value, signed: bool, to: &Type, mode: FPRoundingMode) -> Value {
        let mode = rounding_name(mode);
        let kind = [['u', 's'][usize::from(signed)], 'f'][usize::from(x.ty.is_float())];
        let text = format!("cvt.{mode}.f{}.{kind}{} $0, $1", to.bits(), x.ty.bits());
        b.reinterpret(&ptx(b, &text, if to.bits() == 16 { &I16 } else { to }, &[x], Effect::None), to)
    }

    fn rounded(&self, b: &Builder, name: &str, mode: FPRoundingMode, operands: &[&Value]) -> Value {
        ptx::arithmetic(b, &format!("{name}.{}.{}", rounding_name(mode), self.float(operands[0])), operands)
    }

    fn widen_half(&self, b: &Builder, x: &Value) -> Value {
        ptx(b, "cvt.f32.f16 $0, $1", &F32, &[x], Effect::None)
    }

    fn round_to_bfloat16(&self, b: &Builder, x: &Value) -> Option<Value> {
        (self.sm >= AMPERE).then(|| ptx(b, "cvt.rn.bf16.f32 $0, $1", &I16, &[x], Effect::None))
    }

    fn half_arithmetic(&self, b: &Builder, name: &str, operands: &[&Value]) -> Option<Value> {
        // An instruction that names its rounding is never fused.
        let pairs = if operands[0].ty == I32 { "x2" } else { "" };
        (self.sm >= HALVES).then(|| ptx::arithmetic(b, &format!("{name}.rn.f16{pairs}"), operands))
    }

    fn print(&self, b: &Builder, format: &Value, arguments: &Value) -> Value {
        b.call("vprintf", Effect::Opaque, &I32, &[format, arguments])
    }

    fn fail_assertion(&self, b: &Builder, [text, file, line, function]: [&Value; 4]) {
        let character_size = Value::from(1_u64);
        b.call("__assertfail", Effect::Fault, &Type::Void, &[text, file, line, function, &character_size]);
    }

    fn trap(&self, b: &Builder) {
        ptx(b, "trap", &Type::Void, &[], Effect::Opaque);
    }

    fn module(&self, unit: &Unit, kernel: &str, bounds: &Bounds) -> String {
        let types = list(unit.functions.borrow()[kernel].parameters.iter().map(|parameter| &parameter.ty));
        let mut notes = format!("void ({types})* @{kernel}, !\"kernel\", i32 1");
        if let Some([x, y, z]) = bounds.required {
            notes += &format!(", !\"reqntidx\", i32 {x}, !\"reqntidy\", i32 {y}, !\"reqntidz\", i32 {z}");
        } else if let Some(items) = bounds.max_items {
            notes += &format!(", !\"maxntidx\", i32 {items}");
        }
        if let Some(groups) = bounds.resident_groups {
            notes += &format!(", !\"minctasm\", i32 {groups}");
        }
        let versions = "!nvvmir.version = !{!1}\n!1 = !{i32 2, i32 0}";
        format!("{HEADER}{unit}\n!nvvm.annotations = !{{!0}}\n!0 = !{{{notes}}}\n{versions}\n")
    }

    fn math_function(&self, unit: &Unit) -> Option<String> {
        unit.declared(MATH_PREFIX)
    }
}
