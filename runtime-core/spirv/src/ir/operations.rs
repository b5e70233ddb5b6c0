//! LLVM's instructions. Arithmetic picks the integer or the floating-point form by its operands' type.

use super::print::copy_intrinsic;
use super::types::{BOOL, I8, I32, I64, Type};
use super::{Access, Builder, Effect, Mark, Native, Op, Space, Value, list};

impl Builder<'_> {
    /// `op` may be followed by flags.
    pub fn binary(&self, op: &str, x: &Value, y: &Value) -> Value {
        self.require(x.ty == y.ty && if op.starts_with('f') { x.ty.is_float() } else { x.ty.is_int() });
        self.emit(&x.ty, Op::Binary(op.into()), &[x, y])
    }

    pub fn add(&self, x: &Value, y: &Value) -> Value {
        self.binary(if x.ty.is_float() { "fadd" } else { "add" }, x, y)
    }

    pub fn sub(&self, x: &Value, y: &Value) -> Value {
        self.binary(if x.ty.is_float() { "fsub" } else { "sub" }, x, y)
    }

    pub fn mul(&self, x: &Value, y: &Value) -> Value {
        self.binary(if x.ty.is_float() { "fmul" } else { "mul" }, x, y)
    }

    /// `x * y + z`, rounded once.
    pub fn fused(&self, xyz: [&Value; 3]) -> Value {
        match xyz[0].ty.bits() {
            16 => self.emit(&xyz[0].ty, Op::FusedHalves, &xyz),
            _ => self.map(xyz, |xyz| self.intrinsic("fma", &xyz)),
        }
    }

    pub fn divide(&self, x: &Value, y: &Value) -> Value {
        self.binary(if x.ty.is_float() { "fdiv" } else { "udiv" }, x, y)
    }

    pub fn and(&self, x: &Value, y: &Value) -> Value {
        self.binary("and", x, y)
    }

    pub fn or(&self, x: &Value, y: &Value) -> Value {
        self.binary("or", x, y)
    }

    pub fn not(&self, x: &Value) -> Value {
        self.binary("xor", x, &x.like(-1))
    }

    pub fn negate(&self, x: &Value) -> Value {
        self.sub(&x.like(-0.0), x)
    }

    pub fn compare(&self, predicate: &str, x: &Value, y: &Value) -> Value {
        let known = match x.ty.is_float() {
            true => predicate.len() == 3 && !predicate.starts_with('s'),
            false => !predicate.starts_with('o') && !matches!(predicate, "ueq" | "une" | "uno"),
        };
        self.require(x.ty == y.ty && x.ty.bits() > 0 && known);
        self.emit(&x.ty.of(BOOL), Op::Compare(predicate.into()), &[x, y])
    }

    /// Compares with a constant.
    pub fn is(&self, x: &Value, predicate: &str, number: impl Into<f64>) -> Value {
        self.compare(predicate, x, &x.like(number))
    }

    pub fn select(&self, condition: &Value, then: &Value, otherwise: &Value) -> Value {
        self.require(then.ty == otherwise.ty && (condition.ty == BOOL || condition.ty == then.ty.of(BOOL)));
        self.emit(&then.ty, Op::Select, &[condition, then, otherwise])
    }

    /// `x` if it stands in that relation to `y`, else `y`.
    pub fn pick(&self, predicate: &str, x: &Value, y: &Value) -> Value {
        self.select(&self.compare(predicate, x, y), x, y)
    }

    pub fn cast(&self, op: &'static str, x: &Value, to: &Type) -> Value {
        self.require(op == "bitcast" || x.ty.lanes() == to.lanes());
        self.emit(to, Op::Cast(op), &[x])
    }

    pub fn mark(&self, x: &Value, mark: Mark) -> Value {
        self.emit(&x.ty, Op::Copy(Some(mark)), &[x])
    }

    /// Changes the width of integers, or of floating-point numbers.
    pub fn resize(&self, x: &Value, to: &Type, signed: bool) -> Value {
        self.require(x.ty.is_int() && to.is_int() || x.ty.is_float() && to.is_float());
        let op = match (to.is_float(), to.bits() < x.ty.bits()) {
            _ if to.bits() == x.ty.bits() => return x.clone(),
            (true, true) => "fptrunc",
            (true, false) => "fpext",
            (false, true) => "trunc",
            (false, false) if signed => "sext",
            (false, false) => "zext",
        };
        self.cast(op, x, to)
    }

    /// The same bits as another type.
    pub fn reinterpret(&self, x: &Value, to: &Type) -> Value {
        let width = |ty: &Type| ty.bits() * ty.lanes().unwrap_or(1);
        self.require(x.ty == *to || width(to) > 0 && width(&x.ty) == width(to));
        match (&x.ty, to) {
            _ if x.ty == *to => x.clone(),
            (Type::Pointer, _) => self.reinterpret(&self.cast("ptrtoint", x, &I64), to),
            (_, Type::Pointer) => self.cast("inttoptr", &self.reinterpret(x, &I64), to),
            _ => self.cast("bitcast", x, to),
        }
    }

    pub fn to_bits(&self, x: &Value) -> Value {
        self.reinterpret(x, &x.ty.of(Type::Int(x.ty.bits())))
    }

    pub fn extract(&self, whole: &Value, index: u32) -> Value {
        let member = whole.ty.member(index.into());
        self.require(member.is_some());
        self.emit(&member.map_or(I32, |(ty, _)| ty), Op::Extract(index), &[whole])
    }

    pub fn insert(&self, whole: &Value, index: u32, member: &Value) -> Value {
        self.require(whole.ty.member(index.into()).is_some_and(|(ty, _)| ty == member.ty));
        self.emit(&whole.ty, Op::Insert(index), &[whole, member])
    }

    pub fn compose(&self, ty: &Type, members: &[Value]) -> Value {
        self.require(members.len() as u64 == ty.member_count());
        (0..).zip(members).fold(Value::undefined(ty), |whole, (index, member)| self.insert(&whole, index, member))
    }

    /// The elements of a vector, or the scalar itself.
    pub fn elements(&self, x: &Value) -> Vec<Value> {
        match x.ty.lanes() {
            Some(count) => (0..count).map(|index| self.extract(x, index)).collect(),
            None => vec![x.clone()],
        }
    }

    pub fn elements_of_array(&self, x: &Value) -> Vec<Value> {
        (0..x.ty.member_count() as u32).map(|index| self.extract(x, index)).collect()
    }

    /// The inverse of [`Self::elements`], in the shape of `like`.
    pub fn gather(&self, like: &Type, elements: Vec<Value>) -> Value {
        match (like.lanes(), elements.first()) {
            (None, Some(only)) => only.clone(),
            (_, first) => self.compose(&like.of(first.map_or(I32, |first| first.ty.clone())), &elements),
        }
    }

    /// Applies a scalar operation to each element. A scalar among vectors goes with every element.
    pub fn map<const N: usize>(&self, inputs: [&Value; N], mut scalar: impl FnMut([&Value; N]) -> Value) -> Value {
        let Some((shape, count)) = inputs.iter().find_map(|input| Some((&input.ty, input.ty.lanes()?))) else {
            return scalar(inputs);
        };
        let element =
            |input: &Value, lane| input.ty.lanes().map_or_else(|| input.clone(), |_| self.extract(input, lane));
        self.gather(shape, (0..count).map(|lane| scalar(inputs.map(|input| element(input, lane)).each_ref())).collect())
    }

    /// Calls a function that the compiler or a library provides.
    pub fn call(&self, name: &str, effect: Effect, result: &Type, arguments: &[&Value]) -> Value {
        self.unit.declare(name, || format!("declare {result} @{name}({})", list(arguments.iter().map(|x| &x.ty))));
        self.emit(result, Op::Native(Native::Function(name.into()), effect), arguments)
    }

    /// Calls an LLVM intrinsic that is overloaded on its first argument, a scalar, and returns that type.
    pub fn intrinsic(&self, name: &str, arguments: &[&Value]) -> Value {
        let ty = &arguments[0].ty;
        self.require(matches!(ty, Type::Int(_) | Type::Float(_)));
        self.call(
            &format!("llvm.{name}.{}{}", if ty.is_float() { 'f' } else { 'i' }, ty.bits()),
            Effect::None,
            ty,
            arguments,
        )
    }

    pub fn allocate(&self, ty: &Type, align: u64) -> Value {
        self.at_entry(|| self.emit(&Type::Pointer, Op::Allocate { ty: ty.clone(), align }, &[]))
    }

    /// A private variable, set to `initial` here.
    pub fn variable(&self, initial: &Value) -> Value {
        let pointer = self.allocate(&initial.ty, initial.ty.align());
        self.store(initial, &pointer);
        pointer
    }

    /// `pointer` as one to `ty` in `space`, for code that the target provides.
    pub fn typed(&self, pointer: &Value, ty: &Type, space: Space) -> Value {
        self.require(pointer.ty == Type::Pointer);
        let generic = self.cast("bitcast", pointer, &ty.pointer(Space::Generic));
        if space == Space::Generic { generic } else { self.cast("addrspacecast", &generic, &ty.pointer(space)) }
    }

    pub fn load_with(&self, ty: &Type, pointer: &Value, access: Access) -> Value {
        self.require(pointer.ty == Type::Pointer && *ty != Type::Void);
        self.emit(ty, Op::Load(access), &[pointer])
    }

    pub fn store_with(&self, value: &Value, pointer: &Value, access: Access) {
        self.require(pointer.ty == Type::Pointer && value.ty != Type::Void);
        self.emit(&Type::Void, Op::Store(access), &[pointer, value]);
    }

    pub fn load(&self, ty: &Type, pointer: &Value) -> Value {
        self.load_with(ty, pointer, Access::natural(ty))
    }

    pub fn store(&self, value: &Value, pointer: &Value) {
        self.store_with(value, pointer, Access::natural(&value.ty));
    }

    /// The address of item `index` in an array of `element` that starts at `pointer`.
    pub fn step(&self, pointer: &Value, element: &Type, index: &Value, in_bounds: bool) -> Value {
        self.require(pointer.ty == Type::Pointer && matches!(index.ty, Type::Int(_)));
        let stride = match element {
            Type::Int(8..) | Type::Float(_) | Type::Pointer => element.clone(),
            _ => Type::Array(I8.into(), element.size()),
        };
        self.emit(&Type::Pointer, Op::Step { stride, in_bounds }, &[pointer, index])
    }

    pub fn offset(&self, pointer: &Value, bytes: u64) -> Value {
        self.require(pointer.ty == Type::Pointer);
        if bytes == 0 { pointer.clone() } else { self.step(pointer, &I8, &bytes.into(), true) }
    }

    pub fn copy(&self, may_overlap: bool, to: (&Value, Access), from: (&Value, Access), bytes: &Value) {
        self.require(to.0.ty == Type::Pointer && from.0.ty == Type::Pointer);
        let name = copy_intrinsic(may_overlap);
        self.unit.declare(name, || format!("declare void @{name}(i8*, i8*, i64, i1)"));
        let (align, volatile) = ([to.1.align, from.1.align], to.1.volatile || from.1.volatile);
        let bytes = self.resize(bytes, &I64, false);
        self.emit(&Type::Void, Op::CopyMemory { may_overlap, align, volatile }, &[to.0, from.0, &bytes]);
    }
}
