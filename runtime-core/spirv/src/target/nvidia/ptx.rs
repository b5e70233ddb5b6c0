//! Inline PTX, for what NVVM's intrinsics lack or get wrong.

use crate::ir::types::Type;
use crate::ir::{Builder, Effect, Native, Op, Value, list};

fn constraint(ty: &Type) -> char {
    match ty {
        Type::Float(32) => 'f',
        Type::Float(64) => 'd',
        _ if ty.bits() == 16 => 'h',
        _ if ty.bits() == 32 => 'r',
        _ => 'l',
    }
}

/// Operands in `text` are numbered from the results on. A struct is several results.
pub fn ptx(b: &Builder, text: &str, result: &Type, inputs: &[&Value], effect: Effect) -> Value {
    let results: Vec<_> = match result {
        Type::Void => Vec::new(),
        Type::Struct(layout) => layout.fields.iter().map(|(ty, _)| format!("={}", constraint(ty))).collect(),
        _ => vec![format!("={}", constraint(result))],
    };
    let clobber = matches!(effect, Effect::Opaque | Effect::Atomic(_)).then(|| "~{memory}".to_owned());
    let constraints: Vec<_> =
        results.into_iter().chain(inputs.iter().map(|x| constraint(&x.ty).to_string())).chain(clobber).collect();
    let end = if text.ends_with("; }") { "" } else { ";" };
    let code = Native::Assembly { text: format!("{text}{end}").into(), constraints: constraints.join(",").into() };
    b.emit(result, Op::Native(code, effect), inputs)
}

/// An instruction with one result, of its first input's type, and no effect.
pub fn arithmetic(b: &Builder, name: &str, inputs: &[&Value]) -> Value {
    let operands = list((0..=inputs.len()).map(|number| format!("${number}")));
    ptx(b, &format!("{name} {operands}"), &inputs[0].ty, inputs, Effect::None)
}

/// A vector operand.
pub fn braced(numbers: impl Iterator<Item = usize>) -> String {
    format!("{{{}}}", list(numbers.map(|number| format!("${number}"))))
}
