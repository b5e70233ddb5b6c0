//! Thousands of dependent launches at full speed, which is when an adapter may defer and batch them.

use super::fold::{BYTES, Chain, Folds, WORDS};
use super::prelude::*;

pub const LAUNCHES: usize = 3000;

type Burst = fn(&Session, &Queue, &mut Chain) -> Checked;

const BURSTS: [(&str, Burst); 12] = [
    ("mixed_kernels", |_, queue, chain| chain.burst(queue, LAUNCHES)),
    ("events_dropped_at_once", |_, queue, chain| {
        (0..LAUNCHES).try_for_each(|_| chain.next().after(queue, &[]).map(drop))
    }),
    ("events_all_kept", |_, queue, chain| {
        let events = (0..LAUNCHES).map(|_| chain.next().after(queue, &[])).collect::<Checked<Vec<_>>>()?;
        events.iter().rev().try_for_each(Event::wait)
    }),
    ("one_kernel_with_new_arguments", one_kernel),
    ("lengths_from_1_to_70", |_, queue, chain| {
        (1..=70).try_for_each(|length| chain.burst(queue, length).and(chain.ends_right(queue)))
    }),
    ("copies_between_launches", copies_between),
    ("fills_between_launches", fills_between),
    ("temporaries_between_launches", temporaries_between),
    ("snapshots_are_ready_at_their_events", snapshots),
    ("blocking_reads_between_launches", |_, queue, chain| {
        (0..20).try_for_each(|_| {
            chain.burst(queue, LAUNCHES / 20)?;
            let mut seen = [0; WORDS];
            urEnqueueUSMMemcpy(
                **queue,
                true,
                seen.as_mut_ptr().cast(),
                chain.state.start(),
                BYTES,
                0,
                null(),
                null_mut(),
            )
            .ok()?;
            same("the state", &seen, &chain.model)
        })
    }),
    ("handed_between_two_queues", |t, queue, chain| {
        let other = t.queue()?;
        (0..30).try_for_each(|round| {
            let (from, to) = if round % 2 == 0 { (queue, &other) } else { (&other, queue) };
            chain.burst(from, 1 + round * 7)?;
            let last = chain.next().after(from, &[])?;
            chain.next().after(to, &[*last]).map(drop)
        })
    }),
    ("continued_on_an_out_of_order_queue", |t, queue, chain| {
        let (other, mut last) = (t.queue_with(OUT_OF_ORDER)?, queue.marker(&[])?);
        for _ in 0..LAUNCHES {
            last = chain.next().after(&other, &[*last])?;
        }
        last.wait()
    }),
];

pub fn cases(cases: &mut Group) {
    for (seed, (name, burst)) in (1..).zip(BURSTS) {
        // Behind a running kernel, a backlog builds up whatever the speeds of host and device.
        for (suffix, held) in [("", false), ("_behind_a_running_kernel", true)] {
            cases.add(format_args!("{name}{suffix}"), move |t| {
                let (queue, mut chain) = (t.queue()?, Chain::new(t, seed)?);
                let _hold = held.then(|| t.hold(&queue)).transpose()?;
                burst(t, &queue, &mut chain)?;
                chain.ends_right(&queue)
            });
        }
    }
    cases.add("longer_than_any_ring", |t| {
        let (queue, mut chain) = (t.queue()?, Chain::new(t, 20)?);
        let _hold = t.hold_for(&queue, BRIEFLY * 10)?;
        chain.burst(&queue, 40_000)?;
        chain.ends_right(&queue)
    });
    cases.add("on_a_profiling_queue", |t| {
        let (queue, mut chain) = (t.queue_with(UR_QUEUE_FLAG_PROFILING_ENABLE)?, Chain::new(t, 21)?);
        BURSTS[1].1(t, &queue, &mut chain)?;
        chain.ends_right(&queue)
    });
    cases.add("on_a_buffer", |t| {
        let (queue, folds, state) = (t.queue()?, Folds::new(t)?, t.buffer_of(&[0u32; WORDS])?);
        let (mut random, mut model) = (fastrand::Rng::with_seed(22), [0; WORDS]);
        (0..LAUNCHES).try_for_each(|_| folds.pick(&mut random, Argument::Buffer(*state), &mut model).on(&queue))?;
        queue.finish()?;
        t.buffer_holds(&state, &model)
    });
    cases.add("with_changing_offsets", |t| {
        let (queue, mark, out) = (t.queue()?, t.kernel(c"mark")?, t.zeros(10)?);
        mark.set(&[out.argument(), value(10u32), value(1u32)])?;
        (0..LAUNCHES).try_for_each(|step| queue.launch(&mark, Range::of(&[1]).moved_by(&[step % 10]), &[]))?;
        queue.finish()?;
        out.holds(&Vec::from_iter((1..=10).map(|word| word * LAUNCHES as u32 / 10)))
    });
    cases.add("with_large_arguments", |t| {
        let (queue, fold, state) = (t.queue()?, t.kernel(c"fold_250_words")?, t.zeros(1)?);
        let block = |launch: u32| Argument::Value(bytemuck::cast_slice(&counting(launch * 250, 250)).to_vec());
        let _hold = t.hold(&queue)?;
        (0..600).try_for_each(|launch| queue.launch(&fold, 1, &[state.argument(), block(launch)]))?;
        queue.finish()?;
        state.holds(&[mix_all(0, 0..600 * 250)])
    });
    cases.add("three_chains_share_an_out_of_order_queue", |t| {
        let queue = t.queue_with(OUT_OF_ORDER)?;
        let mut chains =
            (23..26).map(|seed| Ok((Chain::new(t, seed)?, queue.marker(&[])?))).collect::<Checked<Vec<_>>>()?;
        let mut random = fastrand::Rng::with_seed(26);
        for _ in 0..LAUNCHES {
            let (chain, last) = &mut chains[random.usize(..3)];
            *last = chain.next().after(&queue, &[**last])?;
        }
        chains.iter().try_for_each(|(chain, _)| chain.ends_right(&queue))
    });
    cases.add("a_refused_launch_disturbs_nothing", |t| {
        t.checks_arguments()?;
        let (queue, mut chain, empty) = (t.queue()?, Chain::new(t, 27)?, t.kernel(c"empty")?);
        chain.burst(&queue, LAUNCHES / 2)?;
        queue.try_launch(&empty, Range::of(&[1 << 20]).in_groups(&[1 << 20]), &[]).fails()?;
        chain.burst(&queue, LAUNCHES / 2)?;
        chain.ends_right(&queue)
    });
}

fn one_kernel(t: &Session, queue: &Queue, chain: &mut Chain) -> Checked {
    let (fold, words) = (t.kernel(c"fold")?, 0..LAUNCHES as u32);
    chain.model = chain.model.map(|hash| mix_all(hash, words.clone()));
    words.into_iter().try_for_each(|word| queue.launch(&fold, WORDS, &[chain.state.argument(), value(word)]))
}

/// Saves the state in each kind of memory, and folds the saved copy back in later.
fn copies_between(t: &Session, queue: &Queue, chain: &mut Chain) -> Checked {
    let kinds = Kind::ALL.into_iter().filter(|kind| t.needs_usm(*kind).is_ok());
    let (stores, restored) = (kinds.map(|kind| t.alloc(kind, BYTES)).collect::<Checked<Vec<_>>>()?, t.zeros(WORDS)?);
    for round in 0..LAUNCHES / 10 {
        let (store, saved) = (&stores[round / 25 % stores.len()], chain.model);
        queue.copy_all(store, &chain.state)?;
        chain.burst(queue, 1 + round % 13)?;
        queue.copy_all(&restored, store)?;
        chain.fold_in(queue, &restored, saved)?;
    }
    queue.finish()
}

fn fills_between(t: &Session, queue: &Queue, chain: &mut Chain) -> Checked {
    let filled = t.zeros(WORDS)?;
    for round in 0..LAUNCHES / 8 {
        let pattern = noise(1 << (round % 6), round as u64);
        queue.fill(filled.start(), &pattern, BYTES)?;
        chain.fold_in(queue, &filled, bytemuck::pod_read_unaligned(&pattern.repeat(BYTES / pattern.len())))?;
        chain.burst(queue, round % 13)?;
    }
    queue.finish()
}

/// Frees each temporary without waiting, as libsycl does.
fn temporaries_between(t: &Session, queue: &Queue, chain: &mut Chain) -> Checked {
    let iota = t.kernel(c"iota")?;
    (0..300).try_for_each(|round: u32| {
        let temporary = t.alloc(Kind::Device, BYTES)?;
        queue.launch(&iota, WORDS, &[temporary.argument(), value(round)])?;
        chain.burst(queue, 4)?;
        chain.fold_in(queue, &temporary, std::array::from_fn(|index| round + index as u32))
    })
}

/// A kernel writes each snapshot straight to host memory, so that nothing but its event can make it ready.
fn snapshots(t: &Session, queue: &Queue, chain: &mut Chain) -> Checked {
    const COUNT: usize = 30;
    let (add, zeros, host) = (t.kernel(c"add")?, t.zeros(WORDS)?, t.live_words(COUNT * WORDS)?);
    let mut taken = Vec::new();
    for slot in (0..COUNT).map(|index| host.at(index * BYTES)) {
        chain.burst(queue, LAUNCHES / COUNT)?;
        let arguments = [Argument::Pointer(slot), chain.state.argument(), zeros.argument()];
        taken.push((queue.launch_after(&[], &add, WORDS, &arguments)?, slot, chain.model));
    }
    taken.iter().try_for_each(|(event, slot, model)| {
        event.wait().and_then(|()| same("a snapshot", &read_host(*slot, WORDS), model))
    })
}
