use proptest::prelude::*;

use super::Side::{Form, Generic, Turned};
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
    infer(inputs, &Vec::from_iter(launches), 1, &Vec::from_iter(earlier), &blocks)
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
fn every_size_of_a_sweep_gets_a_form_once_it_has_had_enough_launches() {
    let launches = Vec::from_iter((0..128).map(|step| launch(1 + step / 11, 0x1000, 0x2000, 7)));
    let forms = |least| infer(&inputs(READ, WRITTEN), &Vec::from_iter(&launches), least, &[], &blocks).len();
    assert_eq!([forms(7), forms(8), forms(12)], [12, 11, 0]);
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
    assert_eq!(forms.len(), PARTICULAR_FORMS + 1);
    assert!(forms[PARTICULAR_FORMS].to_string().starts_with("? groups of 256; integers ?;"));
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

fn rivals_that(turn: bool) -> [Tactic; 3] {
    [Grouping::Parts(2), Grouping::Parts(4), Grouping::Same].map(|grouping| Tactic {
        grouping,
        turns: turn,
        ..Tactic::default()
    })
}

/// Gives the sides in the order in which they were timed. `time` is also given how many were before.
fn hold(trial: &mut Trial, time: impl Fn(Side, usize) -> u64) -> Vec<Side> {
    let mut order = Vec::new();
    while let Some(side) = trial.next(|_| true, |_| 0) {
        assert_eq!(trial.verdict(), None);
        trial.add(side, time(side, order.len()));
        order.push(side);
    }
    order
}

#[test]
fn a_trial_takes_turns_and_is_not_swayed_by_one_slow_launch() {
    let mut trial = Trial::new(&rivals_that(false));
    trial.forfeit(0);
    assert_eq!(trial.favourite(|_| true), Form(1));
    let time = |side: Side, before| {
        if before == 1 { 90_000_000 } else { side.form().map_or(100_000, |it| [0, 95_000, 90_000][it]) }
    };
    assert_eq!(hold(&mut trial, time), [Form(1), Form(2), Generic].repeat(4));
    assert_eq!(trial.verdict(), Some(Verdict { best: Form(2), time: 90_000, generic: 100_000 }));
    assert_eq!(Verdict { best: Form(2), time: 100, generic: 100 }.winner(), Generic);
    assert_eq!(Trial::new(&rivals_that(false)).next(|_| true, |_| 4), None);
}

#[test]
fn a_trial_is_as_long_as_its_times_are_in_doubt() {
    let launches = |times: [u64; 3], generic| {
        let mut trial = Trial::new(&rivals_that(false));
        let count = hold(&mut trial, |side, _| side.form().map_or(generic, |form| times[form])).len();
        (count, trial.verdict().unwrap().winner())
    };
    assert_eq!(launches([5_000, 5_400, 5_300], 6_000), (32, Form(2)));
    assert_eq!(launches([5_000, 5_400, 5_600], 6_000), (32, Form(0)));
    assert_eq!(launches([50_000, 90_000, 51_000], 70_000), (12, Form(0)));
    assert_eq!(launches([500_000, 490_000, 510_000], 480_000), (8, Generic));
    assert_eq!(launches([50_000_000, 40_000_000, 50_000_000], 50_000_000), (4, Form(1)));
}

#[test]
fn the_forms_that_are_ready_do_not_wait_for_the_rest() {
    let (mut trial, is_ready) = (Trial::new(&rivals_that(false)), |form| form == 1);
    assert_eq!((trial.next(|_| false, |_| 0), trial.favourite(|_| false)), (None, Generic));
    while let Some(side) = trial.next(is_ready, |_| 0) {
        assert!(matches!(side, Form(1) | Generic));
        trial.add(side, if side == Generic { 60_000 } else { 55_000 });
    }
    assert_eq!((trial.verdict(), trial.favourite(is_ready)), (None, Form(1)));
    assert_eq!(hold(&mut trial, |_, _| 50_000), [Form(0), Form(2)].repeat(4));
}

#[test]
fn the_fastest_form_turns_only_if_that_gains() {
    for (turned, best) in [(45_000, Turned(1)), (50_000, Form(1))] {
        let mut trial = Trial::new(&rivals_that(true));
        let order = hold(&mut trial, |side, _| match side {
            Turned(_) => turned,
            Form(1) => 50_000,
            _ => 55_000,
        });
        assert_eq!(order[16..], [Turned(1); 8]);
        assert_eq!(trial.verdict().unwrap().winner(), best);
    }
}

const SETTING: Setting = Setting { compute_units: 100, outgrows_cache: false };

fn kernel(inputs: Vec<Input>) -> Tunable {
    Tunable {
        inputs,
        may_reorder: true,
        most_strands: 4,
        may_part: true,
        least_layer: Some(16),
        own_local: Some(0),
        ..Tunable::default()
    }
}

fn rivals(kernel: &Tunable, setting: Setting, items: u32, groups: [u32; 3], dynamic_local: u32) -> Vec<Tactic> {
    let form = inferred(&kernel.inputs, &[Snapshot::new([items, 1, 1], groups, dynamic_local)], &[]).remove(0);
    Tactic::rivals(kernel, &form, setting)
}

#[test]
fn groups_are_merged_if_there_are_plenty_and_parted_if_there_are_few() {
    let kernel = kernel(Input::geometry().collect());
    let others = |items, [x, y]: [u32; 2], dynamic_local| {
        let all = rivals(&kernel, SETTING, items, [x, y, 1], dynamic_local).into_iter().map(|it| it.grouping);
        Vec::from_iter(all.filter(|&it| it != Grouping::Same))
    };
    let woven = |count, axis| Grouping::Woven { count, axis };
    assert_eq!(others(256, [10, 1], 0), [Grouping::Parts(8)]);
    assert_eq!(others(192, [250, 1], 0), [Grouping::Parts(3)]);
    assert_eq!(others(100, [10, 1], 0), []);
    assert_eq!(others(256, [501, 1], 0), [woven(2, 0)]);
    assert_eq!(others(256, [4001, 1], 0), [woven(2, 0), woven(4, 0)]);
    assert_eq!(others(256, [4000, 1], 16 << 10), [woven(2, 0)]);
    assert_eq!(others(256, [6, 1000], 0), [woven(2, 0), woven(4, 1)]);
    assert_eq!(others(16, [3200, 1], 1024), [Grouping::Layers(8)]);
    assert_eq!(others(16, [3200, 1], 8192), [Grouping::Layers(4)]);
    assert_eq!(others(16, [1000, 1], 1024), []);
    assert_eq!(others(8, [10_000, 1], 1024), []);
    assert_eq!(others(24, [4000, 1], 1024), []);
}

#[test]
fn a_launch_may_turn_if_neither_the_gpu_nor_its_cache_holds_it_all() {
    let turns = |may_reorder, outgrows_cache, groups| {
        let kernel = Tunable { may_reorder, ..kernel(Input::geometry().collect()) };
        rivals(&kernel, Setting { outgrows_cache, ..SETTING }, 256, [groups, 1, 1], 0).iter().any(|it| it.turns)
    };
    assert!(turns(true, true, 4000));
    assert!(!turns(false, true, 4000) && !turns(true, false, 4000) && !turns(true, true, 400));
}

#[test]
fn a_record_is_read_back_only_for_the_same_inputs() {
    let ours = inputs(READ, WRITTEN);
    let assumptions = inferred(&ours, &[launch(1, 0x1000, 0x2000, 7)], &[]).remove(0);
    let mut candidate = Candidate::new(&kernel(ours.clone()), SETTING, assumptions);
    candidate.trial.add(Generic, 5);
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
