//! Reference counts, and releasing objects in any order, with or without work pending.

use std::any::Any;
use std::fmt::Debug;

use super::prelude::*;

pub fn counts_references<T: Counted, Id: Copy + Debug>(object: &Owned<T>, id: Id) -> Checked
where
    *mut T: Queried<Id>,
{
    let before: u32 = object.get(id)?;
    ensure!(before > 0, "a live object has no references")?;
    let more = [object.retained()?, object.retained()?];
    object.has(id, before + 2)?;
    drop(more);
    object.has(id, before)?;
    in_threads(4, |_| (0..500).try_for_each(|_| object.retained().map(drop)))?;
    object.has(id, before).during("after threads retained and released it")
}

const OBJECTS: [&str; 6] = ["context", "queue", "program", "kernel", "buffer", "event"];

pub fn cases(cases: &mut Group) {
    cases.add("references/context", |t| counts_references(&context_of(&[t.device])?, UR_CONTEXT_INFO_REFERENCE_COUNT));
    cases.add("references/queue", |t| counts_references(&t.queue()?, UR_QUEUE_INFO_REFERENCE_COUNT));
    cases.add("references/buffer", |t| counts_references(&t.buffer_of(&[0u8])?, UR_MEM_INFO_REFERENCE_COUNT));
    cases.add("references/program", |t| counts_references(&t.program(SMALL)?, UR_PROGRAM_INFO_REFERENCE_COUNT));
    cases.add("references/kernel", |t| counts_references(&t.kernel(c"empty")?, UR_KERNEL_INFO_REFERENCE_COUNT));
    cases.add("references/event", |t| {
        let queue = t.queue()?;
        let event = queue.marker(&[])?;
        queue.finish()?;
        counts_references(&event, UR_EVENT_INFO_REFERENCE_COUNT)
    });
    for (first, name) in OBJECTS.into_iter().enumerate() {
        cases.add(format_args!("release_order/{name}_first"), move |t| {
            release_in_order(t, std::array::from_fn(|step| (first + step) % 6))?;
            release_in_order(t, std::array::from_fn(|step| (first + 6 - step) % 6))
        });
    }
    cases.add("a_kernel_works_after_its_program_is_released", |t| t.multiplies(&t.built(SMALL)?.kernel(c"triple")?, 3));
    cases.add("children_work_after_their_context_is_released", |t| {
        let scope = t.new_scope()?;
        let (queue, buffer, kernel) =
            (scope.queue()?, scope.buffer_of(&[2u32])?, scope.built(SMALL)?.kernel(c"triple")?);
        drop(scope);
        queue.launch(&kernel, 1, &[Argument::Buffer(*buffer)])?;
        let mut word = 0u32;
        urEnqueueMemBufferRead(*queue, *buffer, true, 0, 4, (&raw mut word).cast(), 0, null(), null_mut()).ok()?;
        equal("the result", word, 6)
    });
    cases.add("a_context_may_go_with_usm_still_allocated", |t| {
        let scope = t.new_scope()?;
        std::mem::forget((scope.zeros(100)?, scope.alloc(Kind::Host, 100)?));
        drop(scope);
        t.memory_of(Kind::Device, &[5u32])?.holds(&[5u32])
    });
    pending_cases(cases);
}

fn release_in_order(t: &Session, order: [usize; 6]) -> Checked {
    let scope = t.new_scope()?;
    let (queue, program, buffer) = (scope.queue()?, scope.built(SMALL)?, scope.buffer_of(&[1u32; 64])?);
    let kernel = program.kernel(c"triple")?;
    (0..50).try_for_each(|_| queue.launch(&kernel, 64, &[Argument::Buffer(*buffer)]))?;
    let event = queue.launch_after(&[], &kernel, 64, &[])?;
    let objects: [Box<dyn Any>; 6] =
        [Box::new(scope), Box::new(queue), Box::new(program), Box::new(kernel), Box::new(buffer), Box::new(event)];
    let mut objects = objects.map(Some);
    order.into_iter().for_each(|index| objects[index] = None);
    t.still_works(&t.queue()?)
}

const PENDING: u32 = 1000;

/// Each releases something behind a held queue, with enough launches pending for an adapter to defer them.
fn pending_cases(cases: &mut Group) {
    cases.add("pending/kernel_and_program_are_released", |t| {
        let (queue, state, program) = (t.queue()?, t.memory_of(Kind::Device, &[1u32])?, t.built(SMALL)?);
        let kernel = program.kernel(c"triple")?;
        queue.run(&kernel, 1, &[state.argument()])?;
        let _hold = t.hold(&queue)?;
        (1..PENDING).try_for_each(|_| queue.launch(&kernel, 1, &[]))?;
        drop((kernel, program));
        queue.finish()?;
        state.holds(&[3u32.wrapping_pow(PENDING)])
    });
    cases.add("pending/each_launch_has_a_kernel_that_is_released_at_once", |t| {
        let (queue, state) = (t.queue()?, t.zeros(1)?);
        let _hold = t.hold(&queue)?;
        (0..300u32).try_for_each(|word| queue.launch(&t.kernel(c"fold")?, 1, &[state.argument(), value(word)]))?;
        queue.finish()?;
        state.holds(&[mix_all(0, 0..300)])
    });
    for (order, flags) in ORDERS {
        cases.add(format_args!("pending/{order}_queue_is_released"), move |t| {
            let (queue, store, out) = (t.queue_with(flags)?, t.kernel(c"store")?, t.zeros(PENDING as usize)?);
            let hold = t.hold(&queue)?;
            (0..PENDING).try_for_each(|slot| {
                queue.launch(&store, 1, &[Argument::Pointer(out.at(slot as usize * 4)), value(slot + 1)])
            })?;
            let end = queue.marker(&[])?;
            drop(queue);
            // A pooled stream must not hand the next queue a wrong idea of what has finished.
            t.queue_with(flags)?.marker(&[])?.wait()?;
            end.wait()?;
            hold.was_awaited_by("the released queue's last event")?;
            out.holds(&counting(1, PENDING as usize))
        });
    }
    cases.add("pending/queue_is_released_with_no_event_left", |t| {
        let (queue, fold, state) = (t.queue()?, t.kernel(c"fold")?, t.live_words(1)?);
        (0..PENDING).try_for_each(|word| queue.launch(&fold, 1, &[state.argument(), value(word)]))?;
        drop(queue);
        eventually("the released queue's work is done", || Ok(state.live_word(0) == mix_all(0, 0..PENDING)))
    });
    cases.add("pending/buffer_is_released", |t| {
        let (queue, fold, state) = (t.queue()?, t.kernel(c"fold_from")?, t.zeros(1)?);
        let source = t.buffer_of(&[7u32])?;
        let _hold = t.hold(&queue)?;
        (0..PENDING).try_for_each(|_| queue.launch(&fold, 1, &[state.argument(), Argument::Buffer(*source)]))?;
        drop((source, fold));
        let _successors = (0..8).map(|_| t.buffer_of(&[0u32])).collect::<Checked<Vec<_>>>()?;
        queue.finish()?;
        state.holds(&[mix_all(0, [7; PENDING as usize])])
    });
    cases.add("pending/usm_is_freed_after_its_queue_is_released", |t| {
        let (queue, store, target) = (t.queue()?, t.kernel(c"store")?, t.zeros(256)?);
        let _hold = t.hold(&queue)?;
        let event = queue.launch_after(&[], &store, 256, &[target.argument(), value(0xdead_u32)])?;
        drop(queue);
        drop(target);
        let successors = (0..8).map(|_| t.memory_of(Kind::Device, &[1u32; 256])).collect::<Checked<Vec<_>>>()?;
        event.wait()?;
        successors.iter().try_for_each(|memory| memory.holds(&[1u32; 256]))
    });
}
