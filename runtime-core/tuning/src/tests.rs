use proptest::prelude::*;

use super::*;

const READ: Access = Access { is_written: false, may_step_back: false, may_be_restricted: true };
const WRITTEN: Access = Access { is_written: true, ..READ };

/// Two allocations of 4 KiB with no gap between them.
fn blocks(address: u64) -> Option<u64> {
    (0x1000..0x3000).contains(&address).then_some(address & !0xfff)
}

fn argument(index: usize, size: usize) -> Place {
    Place::in_argument(std::iter::repeat_n(8, index), 0, size).unwrap()
}

/// Those of a kernel that takes two pointers and an `int`.
fn inputs(first: Access, second: Access) -> Vec<Input> {
    let pointer = |index, access| Input { place: argument(index, 8), kind: Kind::Pointer(access) };
    Input::geometry().chain([pointer(0, first), pointer(1, second), Input::integer(argument(2, 4))]).collect()
}

fn launch(groups: u32, first: u64, second: u64, number: i32) -> Snapshot {
    let mut launch = Snapshot::new([256, 1, 1], [groups, 1, 1], 0);
    launch.extend([first, second, number as u64]);
    launch
}

fn inferred(inputs: &[Input], launches: &[Snapshot], earlier: &[Assumptions]) -> Vec<Assumptions> {
    infer(inputs, &Vec::from_iter(launches), &Vec::from_iter(earlier), &blocks)
}

#[test]
fn each_size_gets_a_form_and_a_counter_stays_free() {
    let launches: Vec<_> = (0..32).map(|step| launch([8, 8, 8, 100][step % 4], 0x1000, 0x2004, step as i32)).collect();
    let forms = inferred(&inputs(READ, WRITTEN), &launches, &[]);
    let ending = "groups of 256; integers ?; of 2 pointers, 1 aligned and 2 with no alias";
    assert_eq!(Vec::from_iter(forms.iter().map(ToString::to_string)), [8, 100].map(|n| format!("{n} {ending}")));
    assert!(forms[0].hold_for(&launch(8, 0x1000, 0x2011, i32::MAX), &blocks));
    for other in [(9, 0x1000, 0x2004, 0), (8, 0x1008, 0x2004, 0), (8, 0x1000, 0x1800, 0), (8, 0x1000, 0x2004, -1)] {
        assert!(!forms[0].hold_for(&launch(other.0, other.1, other.2, other.3), &blocks), "{other:x?}");
    }
}

#[test]
fn a_few_odd_launches_do_not_cost_the_usual_one_its_form() {
    let first_words = |odd: u32| {
        let launches = (0..32).map(|index| launch(if index < odd { 100 + index } else { 8 }, 0x1000, 0x2000, 7));
        let forms = inferred(&inputs(READ, WRITTEN), &Vec::from_iter(launches), &[]);
        Vec::from_iter(forms.iter().map(|form| form.to_string().split(';').next().unwrap().to_owned()))
    };
    assert_eq!(first_words(4), ["8 groups of 256"]);
    assert_eq!(first_words(8), ["8 groups of 256"]);
    assert_eq!(first_words(9), ["? groups of 256"]);
}

#[test]
fn an_argument_that_creeps_ends_in_one_form_for_all() {
    let (inputs, mut forms) = (inputs(READ, WRITTEN), Vec::<Assumptions>::new());
    for length in 1..1000 {
        let next = launch(length, 0x1000, 0x2000, length as i32);
        if !forms.iter().any(|form| form.hold_for(&next, &blocks)) {
            forms.extend(inferred(&inputs, &vec![next; 32], &forms));
        }
    }
    assert_eq!(forms.len(), 5);
    assert!(forms[4].to_string().starts_with("? groups of 256; integers ?;"));
}

#[test]
fn a_pointer_is_alone_only_if_nothing_written_can_be_reached_twice() {
    let alone = |first, second, at: [u64; 2], number| {
        let form = inferred(&inputs(first, second), &[launch(1, at[0], at[1], number)], &[]).remove(0);
        [0, 1].map(|index| form.about(argument(index, 8)).unwrap().is_alone)
    };
    let backwards = Access { may_step_back: true, ..WRITTEN };
    assert_eq!(alone(READ, READ, [0x1000, 0x1000], 0), [true, true]);
    assert_eq!(alone(READ, WRITTEN, [0x1000, 0x1ff0], 0), [false, false]);
    assert_eq!(alone(READ, WRITTEN, [0x1000, 0x2000], 0), [true, true]);
    // The second may be the end of the first allocation.
    assert_eq!(alone(READ, backwards, [0x1000, 0x2000], 0), [false, false]);
    assert_eq!(alone(READ, WRITTEN, [0x1000, 0x2000], -1), [false, false]);
    assert_eq!(alone(READ, backwards, [0x2000, 0x3000], 0), [false, false]);
    assert_eq!(alone(READ, backwards, [0x2000, 0x1000], 0), [true, true]);
    // The first may count from one.
    assert_eq!(alone(READ, WRITTEN, [0x1ffc, 0x2000], 0), [false, false]);
    // Memory from elsewhere.
    assert_eq!(alone(READ, WRITTEN, [0x8000, 0x9000], 0), [false, false]);
    assert_eq!(alone(READ, WRITTEN, [0x8000, 0x1000], 0), [true, true]);
    assert_eq!(alone(READ, Access { may_be_restricted: false, ..WRITTEN }, [0x1000, 0x2000], 0), [true, false]);
}

#[test]
fn a_trial_takes_turns_and_is_not_swayed_by_one_slow_launch() {
    let (mut trial, mut order) = (Trial::new(3), Vec::new());
    trial.forfeit(0);
    assert_eq!(trial.favourite(), 1);
    while let Some(side) = trial.next(|_| 0) {
        assert_eq!(trial.verdict(), None);
        trial.add(side, if order.len() == 1 { 900_000 } else { side.map_or(100, |form| [0, 90, 80][form]) });
        order.push(side);
    }
    assert_eq!(order, [Some(1), Some(2), None].repeat(4));
    assert_eq!(trial.verdict(), Some(Verdict { best: 2, time: 80, generic: 100 }));
    assert_eq!(Verdict { best: 2, time: 100, generic: 100 }.winner(), None);
    assert_eq!(Trial::new(1).next(|_| 4), None);
}

fn kernel(inputs: Vec<Input>) -> Tunable {
    Tunable {
        inputs,
        is_repeatable: true,
        may_take_rounds: true,
        may_part: true,
        may_unroll: false,
        least_layer: Some(16),
    }
}

#[test]
fn groups_are_merged_if_there_are_plenty_and_parted_if_there_are_few() {
    let rivals = |items, groups, dynamic_local| {
        let inputs = Vec::from_iter(Input::geometry());
        let form = inferred(&inputs, &[Snapshot::new([items, 1, 1], [groups, 1, 1], dynamic_local)], &[]).remove(0);
        Vec::from_iter(Tactic::rivals(&kernel(inputs), &form, 100).into_iter().map(|it| it.grouping))
    };
    assert_eq!(rivals(256, 10, 0), [Grouping::Parts(8), Grouping::Same]);
    assert_eq!(rivals(192, 250, 0), [Grouping::Parts(3), Grouping::Same]);
    assert_eq!(rivals(100, 10, 0), [Grouping::Same]);
    assert_eq!(rivals(256, 1000, 0), [Grouping::Same]);
    assert_eq!(rivals(256, 4000, 0), [Grouping::Rounds(2), Grouping::Same]);
    assert_eq!(rivals(16, 3200, 1024), [Grouping::Layers(8), Grouping::Same]);
    assert_eq!(rivals(16, 3200, 8192), [Grouping::Layers(4), Grouping::Same]);
    assert_eq!(rivals(16, 1000, 1024), [Grouping::Same]);
    assert_eq!(rivals(8, 10_000, 1024), [Grouping::Same]);
    assert_eq!(rivals(24, 10_000, 1024), [Grouping::Same]);
}

#[test]
fn a_record_is_read_back_only_for_the_same_inputs() {
    let ours = inputs(READ, WRITTEN);
    let assumptions = inferred(&ours, &[launch(1, 0x1000, 0x2000, 7)], &[]).remove(0);
    let mut candidate = Candidate::new(&kernel(ours.clone()), assumptions, 100);
    candidate.trial.add(None, 5);
    let record = Candidate::write_all(&[&candidate]);
    assert_eq!(Candidate::read_all(&record, Some(&ours)), [candidate]);
    assert_eq!(Candidate::read_all(&record, Some(&inputs(WRITTEN, WRITTEN))), []);
    assert_eq!(Candidate::read_all(&record[1..], Some(&ours)), []);
}

proptest! {
    #[test]
    fn the_commonest_form_takes_a_launch_that_it_came_from(
        launches in prop::collection::vec((1..4u32, 0..0x4000u64, 0..0x4000u64, -2..3i32), 1..33),
    ) {
        let launches: Vec<_> = launches.into_iter().map(|it| launch(it.0, it.1, it.2, it.3)).collect();
        let forms = inferred(&inputs(READ, WRITTEN), &launches, &[]);
        prop_assert!(launches.iter().any(|launch| forms[0].hold_for(launch, &blocks)));
    }
}
