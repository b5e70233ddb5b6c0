//! Dividing an integer by a constant with a multiplication, by Granlund and Montgomery's method. The assembler leaves that
//! to the compiler ahead of it, even for a power of two.

use super::kernel::{Instruction, Type};

/// `None` unless the instruction is such a quotient or remainder. A divisor that is not positive is left to the hardware.
pub fn by_constant(instruction: &Instruction, divisor: i128) -> Option<String> {
    let kind = instruction.types().next().filter(|it| !it.is_float() && it.bits >= 32)?;
    let ([result], [dividend, _]) = instruction.results_and_sources() else { return None };
    let (x, bits, guard) = (dividend.concat(), kind.bits, instruction.guard);
    let divisor = u128::try_from(kind.read(divisor)).ok().filter(|&it| it > 0)?;
    let log = divisor.next_power_of_two().ilog2();
    let word = |number: u128| format!("{:#x}", Type { class: 'u', bits }.read(number as i128));
    let last = match instruction.name() {
        "div" => format!("mov.b{bits} {result}, %urox_q"),
        "rem" => format!("mad.lo.u{bits} {result}, %urox_q, {}, %urox_x", word(divisor.wrapping_neg())),
        _ => return None,
    };
    let quotient = if kind.class == 's' {
        let shift = log.max(1) - 1;
        let factor = word((1 << (bits + shift)) / divisor + 1);
        format!(
            "mad.hi.s{bits} %urox_q, %urox_x, {factor}, %urox_x; shr.s{bits} %urox_q, %urox_q, {shift}; \
             shr.u{bits} %urox_t, %urox_x, {}; add.s{bits} %urox_q, %urox_q, %urox_t",
            bits - 1
        )
    } else if divisor.is_power_of_two() {
        format!("shr.u{bits} %urox_q, %urox_x, {log}")
    } else {
        let factor = word((((1 << log) - divisor) << bits) / divisor + 1);
        format!(
            "mul.hi.u{bits} %urox_t, %urox_x, {factor}; sub.u{bits} %urox_q, %urox_x, %urox_t; \
             shr.u{bits} %urox_q, %urox_q, 1; add.u{bits} %urox_q, %urox_q, %urox_t; shr.u{bits} %urox_q, %urox_q, {}",
            log - 1
        )
    };
    Some(format!("{{ .reg .b{bits} %urox_x, %urox_q, %urox_t; mov.b{bits} %urox_x, {x}; {quotient}; {guard}{last}; }}"))
}
