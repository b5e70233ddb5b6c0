//! The seam between the translator and a GPU vendor's compiler. Nothing outside this folder knows a vendor.
//!
//! A target fills its hardware's lanes in order of the work-items' linear local id. A sub-group is an aligned section
//! of those lanes, `width` wide.

mod nvidia;

use spirv::{FPRoundingMode, Scope};

use crate::ir::types::{Matrix, Type};
use crate::ir::{AtomicKind, Builder, Native, Op, Space, Unit, Value};

/// What a kernel is translated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gpu {
    /// With its compute capability, as in `90`.
    Nvidia(u32),
}

impl Gpu {
    pub(crate) fn target(self, flushes_denormals: bool) -> Box<dyn Target> {
        match self {
            Self::Nvidia(sm) => Box::new(nvidia::Nvidia { sm, flushes_denormals }),
        }
    }
}

/// A place in an image, with one to three coordinates.
pub(crate) struct Pixel {
    pub handle: Value,
    pub at: Vec<Value>,
}

#[derive(Clone, Copy)]
pub(crate) enum Register {
    LocalId,
    LocalSize,
    GroupId,
    GroupCount,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

/// An operation that folds two values into one. Arithmetic is integer or floating-point by the values' type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Combine {
    Add,
    Multiply,
    /// Also the floating-point minimum.
    Min,
    Max,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy)]
pub(crate) enum Atomic<'a> {
    Load,
    Store(&'a Value),
    Exchange(&'a Value),
    CompareExchange { expected: &'a Value, desired: &'a Value },
    Update(Combine, &'a Value),
}

impl Atomic<'_> {
    pub fn kind(self) -> AtomicKind {
        match self {
            Self::Load => AtomicKind::Load,
            Self::Store(_) => AtomicKind::Store,
            Self::Exchange(_) => AtomicKind::Claim,
            Self::CompareExchange { desired, .. } if desired.as_integer().is_some() => AtomicKind::Claim,
            Self::CompareExchange { .. } => AtomicKind::CompareExchange,
            _ => AtomicKind::Update,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Location<'a> {
    pub pointer: &'a Value,
    pub space: Space,
    pub scope: Scope,
    pub order: Order,
}

/// A times B plus C. The shapes fit, and A and B have one element type, of which 16-bit integers stand for bfloat16.
pub(crate) struct Product<'a> {
    pub matrices: [&'a Matrix; 3],
    /// For A and B, if they are integers.
    pub signed: [bool; 2],
    pub saturates: bool,
}

/// What limits a kernel's work-groups.
pub(crate) struct Bounds {
    pub required: Option<[u32; 3]>,
    pub max_items: Option<u32>,
    /// No more than this many need fit on a compute unit at once.
    pub resident_groups: Option<u32>,
}

pub(crate) trait Target {
    /// The size of the sub-groups of a kernel that requires none. It is at most 32.
    fn widest_sub_group(&self) -> u32;
    /// Whether a lane that spins lets the others of its hardware thread go on.
    fn lanes_progress_alone(&self) -> bool;
    /// How many bytes of local memory a kernel may declare. More must be asked for at the launch.
    fn max_static_local(&self) -> u64;

    fn register(&self, b: &Builder, register: Register, axis: usize) -> Value;
    /// The inverse of that.
    fn register_read_by(&self, op: &Op) -> Option<(Register, usize)>;
    /// An `i32` of zero that no stage of the compiler can tell is one.
    fn unknown_zero(&self, b: &Builder) -> Value;
    /// How many bytes of dynamic local memory the launch has.
    fn dynamic_local_size(&self, b: &Builder) -> Value;
    fn clock(&self, b: &Builder, scope: Scope) -> Value;
    fn points_into(&self, b: &Builder, pointer: &Value, class: spirv::StorageClass) -> Value;

    /// Sub-groups, which have `width` lanes, may wait for each other at different ones.
    fn barrier(&self, b: &Builder, width: u32);
    /// A barrier that also tells whether `condition` holds for all work-items, or else for any.
    fn barrier_vote(&self, b: &Builder, width: u32, all: bool, condition: &Value) -> Value;
    /// A word of global memory for each cooperative launch, whose lower 31 bits start as zeros.
    fn launch_counter(&self, b: &Builder) -> Value;
    fn fence(&self, b: &Builder, scope: Scope, order: Order);
    /// Gives the old value. `None`, with nothing written, if the hardware lacks the operation for that type.
    fn atomic(&self, b: &Builder, operation: Atomic, ty: &Type, location: &Location) -> Option<Value>;
    /// Whether an atomic addition of that type takes denormals for zero.
    fn atomic_add_flushes(&self, ty: &Type, space: Space) -> bool;

    /// Every lane of the sub-group that has not ended must reach this and the next four.
    fn sub_group_barrier(&self, b: &Builder, width: u32);
    /// An `i32` with a bit for each lane of the sub-group.
    fn ballot(&self, b: &Builder, width: u32, condition: &Value) -> Value;
    /// The `i32` of lane `lane % width`.
    fn shuffle(&self, b: &Builder, width: u32, word: &Value, lane: &Value) -> Value;
    /// That of the lane whose number differs from this one's in the bits of `flips % width`.
    fn shuffle_xor(&self, b: &Builder, width: u32, word: &Value, flips: &Value) -> Value;
    /// `None`, with nothing written, if there is no instruction for it.
    fn reduce(&self, b: &Builder, width: u32, combine: Combine, x: &Value) -> Option<Value>;
    /// Keeps memory accesses on their side, for whichever lanes are here together. It waits for no lane.
    fn keep_order(&self, b: &Builder);
    /// Names the lanes that are here together, for `regroup`.
    fn lanes_here(&self, b: &Builder) -> Value;
    /// A barrier for just those lanes.
    fn regroup(&self, b: &Builder, lanes: &Value);

    /// The row and column of a lane's element, as the matrix hardware wants them. `None` if it takes no such matrix.
    fn matrix_place(&self, b: &Builder, matrix: &Matrix, lane: &Value, index: &Value) -> Option<[Value; 2]>;
    /// `None` if the hardware has no such product.
    fn multiply_matrices(&self, b: &Builder, product: &Product, shares: [&Value; 3]) -> Option<Value>;

    /// A pixel's channels are integers here, with the bits that the image holds.
    fn read_pixel(&self, b: &Builder, pixel: &Pixel, bits: u32, count: usize) -> Vec<Value>;
    fn write_pixel(&self, b: &Builder, pixel: &Pixel, channels: &[Value]);
    /// Four channels of `ty`, which has 32 bits.
    fn sample(&self, b: &Builder, pixel: &Pixel, ty: &Type, is_signed: bool) -> Vec<Value>;
    /// The number of pixels along an axis of an image that is not sampled.
    fn image_size(&self, b: &Builder, handle: &Value, axis: usize) -> Value;

    /// Calls the C math function `name` for the type of the first argument, `float` or `double`.
    fn math(&self, b: &Builder, name: &str, result: &Type, arguments: &[&Value]) -> Value;
    /// `sin`, `cos`, `exp2`, `log2`, `sqrt` or `recip` of a `float`, or `rsqrt` of either type, to about 2 ulp or 2^-21.
    fn approximate(&self, b: &Builder, name: &str, x: &Value) -> Value;
    /// A `float` quotient that is within 2 ulp. Without `whole_range`, a divisor over 2^126 counts as infinite.
    fn fast_divide(&self, b: &Builder, x: &Value, y: &Value, whole_range: bool) -> Value;
    /// Whether code from one of the last three is such that a compiler's result could differ from the hardware's.
    fn is_approximate(&self, code: &Native) -> bool;
    /// Converts a wider float, or an integer of 32 or 64 bits, to a float.
    fn round_to(&self, b: &Builder, x: &Value, signed: bool, to: &Type, mode: FPRoundingMode) -> Value;
    /// `add`, `sub`, `mul`, `div`, `fma` or `sqrt` of floats or doubles.
    fn rounded(&self, b: &Builder, name: &str, mode: FPRoundingMode, operands: &[&Value]) -> Value;
    fn widen_half(&self, b: &Builder, x: &Value) -> Value;
    /// The bits of the nearest. `None` if there is no instruction for it.
    fn round_to_bfloat16(&self, b: &Builder, x: &Value) -> Option<Value>;
    /// `add`, `sub`, `mul` or `fma` of halves, or of pairs of them in an `i32`. `None` if there is no such instruction.
    fn half_arithmetic(&self, b: &Builder, name: &str, operands: &[&Value]) -> Option<Value>;

    /// `arguments` points to the values, laid out as a struct. A negative result is a failure.
    fn print(&self, b: &Builder, format: &Value, arguments: &Value) -> Value;
    /// Takes the text, file, line and function.
    fn fail_assertion(&self, b: &Builder, arguments: [&Value; 4]);
    /// Ends the kernel with a fault.
    fn trap(&self, b: &Builder);

    /// The whole module. `kernel` names its entry function.
    fn module(&self, unit: &Unit, kernel: &str, bounds: &Bounds) -> String;
    /// One of the math library's functions that the module needs.
    fn math_function(&self, unit: &Unit) -> Option<String>;
}
