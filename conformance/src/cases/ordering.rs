//! Barriers, progress without further calls, and waits that are no longer than they must be.

use super::burst::LAUNCHES;
use super::fold::Chain;
use super::prelude::*;

pub fn cases(cases: &mut Group) {
    barrier_cases(cases);
    for (load, launches) in [("alone", 0), ("after_a_burst", LAUNCHES)] {
        progress_cases(cases, load, launches);
        promptness_cases(cases, load, launches);
    }
    cases.add("independent_kernels_overlap_on_an_out_of_order_queue", |t| {
        needs_streams(t)?;
        let (queue, empty) = (t.queue_with(OUT_OF_ORDER)?, t.kernel(c"empty")?);
        queue.run(&empty, 1, &[])?;
        let hold = t.hold_for(&queue, PATIENCE / 3)?;
        queue.launch_after(&[], &empty, 1, &[])?.wait()?;
        ensure!(!hold.is_released(), "a kernel waited for an earlier one that it does not depend on")
    });
}

/// Elsewhere the driver decides which commands run together.
fn needs_streams(t: &Session) -> Checked {
    t.urox_only()?;
    require(t.drives_cuda_or_hip()?, "only the CUDA and HIP adapters promise this")
}

fn barrier_cases(cases: &mut Group) {
    const SLOTS: usize = 200;
    type Fence = fn(&Queue) -> Checked<Event>;
    let fences: [(&str, bool, Fence); 3] = [
        ("barrier", true, |queue| queue.barrier(&[])),
        ("barrier_with_properties", true, |queue| {
            Event::create(|out| urEnqueueEventsWaitWithBarrierExt(**queue, null(), 0, null(), out))
        }),
        ("marker", false, |queue| queue.marker(&[])),
    ];
    for (name, blocks_later_commands, fence) in fences {
        cases.add(format_args!("{name}_covers_all_earlier_work"), move |t| {
            let (queue, other) = (t.queue_with(OUT_OF_ORDER)?, t.queue()?);
            let (store, add) = (t.kernel(c"store")?, t.kernel(c"add")?);
            let (slots, doubled) = (t.zeros(SLOTS)?, t.zeros(SLOTS)?);
            let copies = [t.alloc(Kind::Host, SLOTS * 4)?, t.alloc(Kind::Host, SLOTS * 4)?];
            (1..=4u32).try_for_each(|round| {
                let hold = t.hold(&queue)?;
                // Only some writers are late, so the fence must cover whichever streams they landed on.
                for slot in 0..SLOTS {
                    let late = if slot % 41 == round as usize { &[*hold.event][..] } else { &[] };
                    queue.launch_after(late, &store, 1, &[Argument::Pointer(slots.at(slot * 4)), value(round)])?;
                }
                let event = fence(&queue)?;
                let explicit = if blocks_later_commands { &[][..] } else { &[*event] };
                queue.launch_after(explicit, &add, SLOTS, &[doubled.argument(), slots.argument(), slots.argument()])?;
                for (queue, copy, after) in [(&queue, &copies[0], explicit), (&other, &copies[1], &[*event])] {
                    let (count, events) = counted(after);
                    urEnqueueUSMMemcpy(
                        **queue,
                        false,
                        copy.start(),
                        slots.start(),
                        SLOTS * 4,
                        count,
                        events,
                        null_mut(),
                    )
                    .ok()?;
                }
                other.finish()?;
                queue.finish()?;
                copies.iter().try_for_each(|copy| copy.holds(&[round; SLOTS]))?;
                doubled.holds(&[round * 2; SLOTS])
            })
        });
    }
    cases.add("barrier_holds_back_every_later_command", |t| {
        let (queue, store, add) = (t.queue_with(OUT_OF_ORDER)?, t.kernel(c"store")?, t.kernel(c"add")?);
        let (source, out, hold) = (t.zeros(1)?, t.zeros(SLOTS)?, t.hold(&queue)?);
        queue.barrier(&[*queue.launch_after(&[*hold.event], &store, 1, &[source.argument(), value(4u32)])?])?;
        for target in (0..SLOTS).map(|slot| Argument::Pointer(out.at(slot * 4))) {
            queue.launch(&add, 1, &[target, source.argument(), source.argument()])?;
        }
        queue.finish()?;
        out.holds(&[8u32; SLOTS])
    });
    cases.add("barrier_still_holds_after_a_later_one_is_over", |t| {
        let (queue, other) = (t.queue_with(OUT_OF_ORDER)?, t.queue()?);
        let (store, add, empty) = (t.kernel(c"store")?, t.kernel(c"add")?, t.kernel(c"empty")?);
        let (source, out) = (t.zeros(1)?, t.zeros(1)?);
        let sum = [out.argument(), source.argument(), source.argument()];
        // A first launch may outlast the hold.
        queue.run(&add, 1, &sum)?;
        queue.run(&empty, 1, &[])?;
        let _hold = t.hold(&other)?;
        queue.barrier(&[*other.launch_after(&[], &store, 1, &[source.argument(), value(4u32)])?])?;
        queue.barrier(&[*t.queue()?.launch_after(&[], &empty, 1, &[])?])?;
        queue.launch(&add, 1, &sum)?;
        queue.finish()?;
        out.holds(&[8u32])
    });
    cases.add("barriers_alone_order_a_chain", |t| {
        let (queue, mut chain) = (t.queue_with(OUT_OF_ORDER)?, Chain::new(t, 1)?);
        for _ in 0..500 {
            chain.burst(&queue, 1)?;
            urEnqueueEventsWaitWithBarrier(*queue, 0, null(), null_mut()).ok()?;
        }
        chain.ends_right(&queue)
    });
}

/// libsycl never flushes, so a program that polls host memory depends on this.
fn progress_cases(cases: &mut Group, load: &str, launches: usize) {
    type Signal = fn(&Session, &Queue, &Memory, &Memory) -> Checked<Option<Queue>>;
    let signals: [(&str, Signal); 4] = [
        ("kernel", |t, queue, flag, _| {
            queue.launch(&t.kernel(c"store")?, 1, &[flag.argument(), value(1u32)]).map(|()| None)
        }),
        ("fill", |_, queue, flag, _| queue.fill(flag.start(), &[1u32], 4).map(|()| None)),
        ("copy", |_, queue, flag, one| queue.copy_all(flag, one).map(|()| None)),
        ("kernel_on_a_dependent_queue", |t, queue, flag, _| {
            let (other, last) = (t.queue_with(OUT_OF_ORDER)?, queue.launch_after(&[], &t.kernel(c"empty")?, 1, &[])?);
            other.launch_after(&[*last], &t.kernel(c"store")?, 1, &[flag.argument(), value(1u32)])?;
            Ok(Some(other))
        }),
    ];
    for (name, signal) in signals {
        cases.add(format_args!("starts_with_no_further_call/{name}_{load}"), move |t| {
            t.urox_only()?;
            let (queue, flag, one) = (t.queue()?, t.live_words(1)?, t.memory_of(Kind::Device, &[1u32])?);
            let mut chain = Chain::new(t, 2)?;
            chain.burst(&queue, launches)?;
            // Releasing a queue would be a further call.
            let _other_queue = signal(t, &queue, &flag, &one)?;
            eventually("the host sees the flag", || Ok(flag.live_word(0) == 1))?;
            chain.ends_right(&queue)
        });
    }
}

/// The later kernel spins until the wait returns, so a wait that includes it ends only with the hold's timer.
fn promptness_cases(cases: &mut Group, load: &str, launches: usize) {
    type Wait = fn(&Queue, &Event) -> Checked;
    let waits: [(&str, Wait); 3] = [
        ("wait", |_, event| event.wait()),
        ("polling", |_, event| eventually("the event is complete", || event.is_complete())),
        ("another_queue", |other, event| other.marker(&[**event])?.wait()),
    ];
    for (name, wait) in waits {
        cases.add(format_args!("an_event_excludes_later_kernels/{name}_{load}"), move |t| {
            needs_streams(t)?;
            let (queue, other, mut chain) = (t.queue()?, t.queue()?, Chain::new(t, 3)?);
            chain.burst(&queue, 50)?;
            drop(t.hold(&queue)?);
            chain.burst(&queue, launches)?;
            let event = chain.next().after(&queue, &[])?;
            let mut hold = t.hold_for(&queue, PATIENCE / 3)?;
            chain.burst(&queue, 20)?;
            wait(&other, &event)?;
            ensure!(!hold.is_released(), "the event was not complete until a later kernel ended")?;
            hold.release();
            chain.ends_right(&queue)
        });
    }
}
