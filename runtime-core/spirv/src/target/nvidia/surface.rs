//! PTX's surface and texture instructions.

use super::ptx::{braced, ptx};
use crate::ir::types::{I16, I32, Type};
use crate::ir::{Builder, Effect, Value};
use crate::target::Pixel;

/// An instruction's modifiers, its address operand, and that operand's inputs.
struct Address {
    modifiers: String,
    text: String,
    inputs: Vec<Value>,
}

/// `first` operands come before the address.
fn address(pixel: &Pixel, x: &Value, first: usize) -> Address {
    let mut inputs: Vec<_> = [&pixel.handle, x].into_iter().chain(&pixel.at[1..]).cloned().collect();
    // Three coordinates go in a vector of four.
    inputs.extend(pixel.at.get(2).cloned());
    let text = format!("[${first}, {}]", braced(first + 1..first + inputs.len()));
    Address { modifiers: format!("{}d", pixel.at.len()), text, inputs }
}

/// A surface counts x in bytes.
fn surface(b: &Builder, pixel: &Pixel, bits: u32, count: usize, first: usize) -> Address {
    let address = address(pixel, &b.mul(&pixel.at[0], &(bits / 8 * count as u32).into()), first);
    let vector = if count > 1 { format!(".v{count}") } else { String::new() };
    Address { modifiers: format!("b.{}{vector}.b{bits}.clamp", address.modifiers), ..address }
}

fn register(bits: u32) -> Type {
    if bits == 32 { I32 } else { I16 }
}

/// Runs an instruction that has `count` results.
fn results(b: &Builder, text: &str, ty: &Type, count: usize, inputs: &[Value]) -> Vec<Value> {
    let run = |result: &Type| ptx(b, text, result, &inputs.iter().collect::<Vec<_>>(), Effect::Opaque);
    match Type::structure(vec![ty.clone(); count], false) {
        Ok(all) if count > 1 => {
            let all = run(&all);
            (0..count as u32).map(|index| b.extract(&all, index)).collect()
        }
        _ => vec![run(ty)],
    }
}

pub fn read(b: &Builder, pixel: &Pixel, bits: u32, count: usize) -> Vec<Value> {
    let Address { modifiers, text, inputs } = surface(b, pixel, bits, count, count);
    let text = format!("suld.{modifiers} {}, {text}", braced(0..count));
    results(b, &text, &register(bits), count, &inputs).iter().map(|x| b.resize(x, &Type::Int(bits), false)).collect()
}

pub fn write(b: &Builder, pixel: &Pixel, channels: &[Value]) {
    let bits = channels[0].ty.bits();
    let Address { modifiers, text, mut inputs } = surface(b, pixel, bits, channels.len(), 0);
    let text = format!("sust.{modifiers} {text}, {}", braced(inputs.len()..inputs.len() + channels.len()));
    inputs.extend(channels.iter().map(|x| b.resize(x, &register(bits), false)));
    results(b, &text, &Type::Void, 1, &inputs);
}

pub fn sample(b: &Builder, pixel: &Pixel, ty: &Type, is_signed: bool) -> Vec<Value> {
    let Address { modifiers, text, inputs } = address(pixel, &pixel.at[0], 4);
    let kind = [['u', 's'][usize::from(is_signed)], 'f'][usize::from(ty.is_float())];
    results(b, &format!("tex.{modifiers}.v4.{kind}32.f32 {}, {text}", braced(0..4)), ty, 4, &inputs)
}

pub fn size(b: &Builder, handle: &Value, axis: usize) -> Value {
    ptx(b, &format!("suq.{}.b32 $0, [$1]", ["width", "height", "depth"][axis]), &I32, &[handle], Effect::None)
}
