//! Finding what some launches have in common.

use std::collections::BTreeMap;

use crate::{Assumption, Assumptions, Blocks, Input, Kind, Known, Snapshot, aliasing};

/// A number that takes no more values than this, each several times, sorts launches into kinds.
const FEW_VALUES: usize = 16;
const REPEATS: usize = 4;
/// Launches that are like no other, such as a program's warm-up or checks, are overlooked up to one in this many.
const MOST_ODD: usize = 4;
/// Once a kernel has this many forms, the next covers them all. So arguments that keep changing end in one general form.
pub const PARTICULAR_FORMS: usize = 16;
/// The widest load.
const ALIGNMENT: u64 = 16;
/// Past this, an integer is probably an address or a seed, which the next run will not repeat.
const LARGEST_CONSTANT: u64 = 1 << 40;

/// Assumptions for each kind that has at least `least` of the `launches`, commonest first. `earlier` are those of the
/// kernel's other forms.
pub fn infer(
    inputs: &[Input],
    launches: &[&Snapshot],
    least: usize,
    earlier: &[&Assumptions],
    blocks: &impl Blocks,
) -> Vec<Assumptions> {
    let sorts = |input: &&Input| {
        let mut values: Vec<_> = launches.iter().map(|launch| launch.read(input.place)).collect();
        values.sort_unstable();
        let variety = variety(values.chunk_by(u64::eq).map(<[_]>::len));
        matches!(input.kind, Kind::Number { .. }) && variety <= FEW_VALUES.min(launches.len() / REPEATS)
    };
    let sorting: Vec<_> = inputs.iter().filter(sorts).collect();
    let mut kinds = BTreeMap::<Vec<u64>, Vec<&Snapshot>>::new();
    for &launch in launches {
        kinds.entry(sorting.iter().map(|input| launch.read(input.place)).collect()).or_default().push(launch);
    }
    let mut kinds: Vec<_> = kinds.into_values().collect();
    kinds.sort_by_key(|kind| std::cmp::Reverse(kind.len()));
    // Many kinds are a sign of several counters, and not of a few sizes.
    if variety(kinds.iter().map(Vec::len)) > FEW_VALUES {
        kinds = vec![launches.to_vec()];
    }
    // An odd launch is a kind only if it is the only one.
    kinds.retain(|kind| kind.len() >= least.max(2).min(launches.len()));
    match PARTICULAR_FORMS.saturating_sub(earlier.len()) {
        0 if !launches.is_empty() => vec![shared_by(inputs, launches, earlier, blocks)],
        room => kinds.iter().take(room).map(|kind| shared_by(inputs, kind, &[], blocks)).collect(),
    }
}

/// How many classes count, given the number of launches in each.
fn variety(sizes: impl Iterator<Item = usize> + Clone) -> usize {
    let odd = sizes.clone().filter(|&size| size == 1).count();
    if odd * MOST_ODD <= sizes.clone().sum() { sizes.count() - odd } else { sizes.count() }
}

fn shared_by(inputs: &[Input], launches: &[&Snapshot], earlier: &[&Assumptions], blocks: &impl Blocks) -> Assumptions {
    let assume = |(index, &input): (usize, &Input)| {
        let seen = launches.iter().map(|launch| Known::exactly(launch.read(input.place)));
        let known = seen.chain(earlier.iter().map(|it| it.0[index].known)).reduce(Known::or).unwrap_or_default();
        Assumption { input, known: worth_keeping(input.kind, known), is_alone: false }
    };
    let mut assumptions = Assumptions(inputs.iter().enumerate().map(assume).collect());
    let reaches: Vec<_> = launches.iter().map(|launch| aliasing::reaches(&assumptions, launch, blocks)).collect();
    for (index, it) in assumptions.0.iter_mut().enumerate() {
        it.is_alone = matches!(it.input.kind, Kind::Pointer(access) if access.may_be_restricted)
            && it.known.exact().is_none()
            && reaches.iter().all(|launch| aliasing::is_alone(launch, index))
            && earlier.iter().all(|earlier| earlier.0[index].is_alone);
    }
    assumptions
}

/// Drops the bits that only happen to have agreed.
fn worth_keeping(kind: Kind, known: Known) -> Known {
    let mask = match (kind, known.exact()) {
        (_, Some(0)) => return known,
        (Kind::Number { .. }, Some(number)) if (number as i64).unsigned_abs() < LARGEST_CONSTANT => return known,
        (Kind::Number { small_bits }, _) => u64::MAX << small_bits,
        (Kind::Pointer(_), _) => ALIGNMENT - 1,
    };
    if known.most() & mask == 0 { Known { mask, bits: 0 } } else { Known::default() }
}
