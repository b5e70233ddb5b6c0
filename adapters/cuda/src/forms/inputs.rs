//! Telling a kernel's integer parameters from its pointers, and finding which of those it writes through.

use std::collections::{BTreeSet, HashMap, HashSet};

use urox_tuning::{Access, Input, Kind, Place, Tunable};

use super::kernel::{Instruction, Kernel};

/// The indexes of the fields that an address may be based on, and [`UNKNOWN`] for anything that was read elsewhere.
type Bases = BTreeSet<usize>;
const UNKNOWN: usize = usize::MAX;

/// The bases of each 64-bit register. A product or a quotient is taken for an offset.
fn bases<'a>(kernel: &'a Kernel, places: &[Place]) -> HashMap<&'a str, Bases> {
    let (mut all, mut has_grown) = (HashMap::<_, Bases>::new(), true);
    while std::mem::take(&mut has_grown) {
        for instruction in &kernel.instructions {
            let ((results, sources), fields) = (instruction.results_and_sources(), kernel.fields(instruction));
            for &result in results.iter().filter(|result| kernel.width(result) == Some(64)) {
                let place = fields.iter().find(|field| field.register == result).map(|field| field.place);
                let is_packed = || sources.iter().any(|source| source[0] == "{");
                let inherited = |from: usize| {
                    sources.iter().skip(from).flatten().filter_map(|it| all.get(it)).flatten().copied().collect()
                };
                let found: Bases = match instruction.name() {
                    "mul" | "shl" | "shr" | "div" | "rem" | "cvt" => continue,
                    "ld" | "atom" if instruction.types().all(|it| it.bits < 64) => continue,
                    "ld" | "atom" => [places.iter().position(|&it| Some(it) == place).unwrap_or(UNKNOWN)].into(),
                    "mov" if is_packed() => [UNKNOWN].into(),
                    "mad" => inherited(2),
                    _ => inherited(0),
                };
                let known = all.entry(result).or_default();
                found.into_iter().for_each(|base| has_grown |= known.insert(base));
            }
        }
    }
    all
}

pub fn of(kernel: &Kernel) -> Tunable {
    let instructions = || kernel.instructions.iter();
    // Floats are loaded as bits too. They are left alone, since nothing is gained by folding them.
    let arithmetic = instructions().filter(|it| it.computes_with_floats());
    let floats: HashSet<_> = arithmetic.flat_map(|it| it.results_and_sources().1).flatten().collect();
    let (mut places, mut pointers) = (Vec::new(), Bases::new());
    for field in instructions().flat_map(|it| kernel.fields(it)) {
        if !field.parameter.is_float && !floats.contains(&field.register) && !places.contains(&field.place) {
            pointers.extend((field.parameter.is_pointer && field.place.size == 8).then_some(places.len()));
            places.push(field.place);
        }
    }
    let (bases, mut written) = (bases(kernel, &places), Bases::new());
    for access in instructions().filter(|it| !it.has(&["param", "shared", "local"])) {
        let Some(address) = access.address() else { continue };
        let own: Bases = address.iter().filter_map(|it| bases.get(it)).flatten().copied().collect();
        if access.name() != "ld" {
            written.extend(own.iter().copied().chain(own.is_empty().then_some(UNKNOWN)));
        }
        pointers.extend(own);
    }
    let input = |(index, &place): (usize, &Place)| {
        let access = Access { is_written: written.contains(&index), may_step_back: true, may_be_restricted: false };
        if pointers.contains(&index) { Input { place, kind: Kind::Pointer(access) } } else { Input::integer(place) }
    };
    let geometry = Input::geometry().filter(|it| it.place != Place::DYNAMIC_LOCAL);
    let meets_others = |it: &Instruction| {
        ["atom", "red"].contains(&it.name()) || it.has(&["volatile", "relaxed", "acquire", "release"])
    };
    Tunable {
        inputs: geometry.chain(places.iter().enumerate().map(input)).collect(),
        is_repeatable: !written.contains(&UNKNOWN) && !instructions().any(meets_others),
        ..Tunable::default()
    }
}
