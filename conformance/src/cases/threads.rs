//! Objects used from several threads, and from threads that have made no call before.

use std::sync::Mutex;

use super::fold::Chain;
use super::prelude::*;

pub fn cases(cases: &mut Group) {
    cases.add("each_step_on_a_new_thread", |t| {
        fn on_new_thread<T: Send>(step: impl FnOnce() -> Checked<T> + Send) -> Checked<T> {
            std::thread::scope(|scope| scope.spawn(step).join()).map_err(|_| failure("a thread panicked"))?
        }
        let scope = on_new_thread(|| t.new_scope())?;
        let (queue, program) = (on_new_thread(|| scope.queue())?, on_new_thread(|| scope.built(SMALL))?);
        let (kernel, buffer) =
            (on_new_thread(|| program.kernel(c"triple"))?, on_new_thread(|| scope.buffer_of(&[2u32]))?);
        on_new_thread(|| (*kernel, *t.device).get::<usize>(UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE))?;
        let event = on_new_thread(|| queue.launch_after(&[], &kernel, 1, &[Argument::Buffer(*buffer)]))?;
        on_new_thread(|| event.is_complete())?;
        on_new_thread(|| event.wait())?;
        on_new_thread(|| scope.buffer_holds(&buffer, &[6u32]))?;
        let objects: [Box<dyn Send>; 6] =
            [Box::new(event), Box::new(buffer), Box::new(kernel), Box::new(program), Box::new(queue), Box::new(scope)];
        objects.into_iter().try_for_each(|object| {
            on_new_thread(|| {
                drop(object);
                Ok(())
            })
        })
    });
    cases.add("each_launches_on_its_own_queue", |t| {
        in_threads(8, |thread| {
            let (queue, mut chain) = (t.queue()?, Chain::new(t, thread.into())?);
            chain.burst(&queue, 1000)?;
            chain.ends_right(&queue)
        })
    });
    // No size comes back, so a pool gives each block to the driver.
    cases.add("free_beside_launches", |t| {
        in_threads(3, |thread| {
            if thread == 0 {
                let size = |step: usize| ((9 + step % 6) << 19) + (step << 8);
                return (1..200).try_for_each(|step| t.alloc(Kind::Device, size(step)).map(drop));
            }
            let (queue, mut chain) = (t.queue()?, Chain::new(t, thread.into())?);
            (0..100).try_for_each(|_| chain.burst(&queue, 10).and_then(|()| chain.ends_right(&queue)))
        })
    });
    cases.add("share_an_in_order_queue", |t| {
        let queue = t.queue()?;
        in_threads(4, |thread| {
            let mut chain = Chain::new(t, thread.into())?;
            (0..5).try_for_each(|_| chain.burst(&queue, 200).and_then(|()| chain.ends_right(&queue)))
        })
    });
    cases.add("share_an_out_of_order_queue", |t| {
        let queue = t.queue_with(OUT_OF_ORDER)?;
        in_threads(4, |thread| {
            let mut chain = Chain::new(t, thread.into())?;
            let first = chain.next().after(&queue, &[])?;
            (0..700).try_fold(first, |last, _| chain.next().after(&queue, &[*last]))?.wait()?;
            chain.state.holds(&chain.model)
        })
    });
    // libsycl holds a lock from the first argument to the launch.
    cases.add("share_a_kernel_under_a_lock", |t| {
        let kernel = Mutex::new(t.kernel(c"fold")?);
        in_threads(8, |thread| {
            let (queue, state, words) = (t.queue()?, t.zeros(1)?, thread * 1000..thread * 1000 + 500);
            for word in words.clone() {
                queue.launch(&*kernel.lock().map_err(failure)?, 1, &[state.argument(), value(word)])?;
            }
            queue.finish()?;
            state.holds(&[mix_all(0, words)])
        })
    });
    cases.add("all_wait_for_one_event", |t| {
        let queue = t.queue()?;
        let hold = t.hold(&queue)?;
        let event = queue.marker(&[])?;
        in_threads(6, |thread| {
            match thread % 3 {
                0 => event.wait()?,
                1 => queue.finish()?,
                _ => eventually("the event is complete", || event.is_complete())?,
            }
            hold.was_awaited_by("a wait")
        })
    });
    cases.add("a_wait_does_not_lock_others_out", |t| {
        t.urox_only()?;
        let (queue, empty) = (t.queue()?, t.kernel(c"empty")?);
        queue.run(&empty, 1, &[])?;
        let hold = Mutex::new(t.hold_for(&queue, PATIENCE / 3)?);
        let event = queue.marker(&[])?;
        in_threads(3, |thread| match thread {
            0 => event.wait(),
            1 => queue.finish(),
            _ => {
                std::thread::sleep(BRIEFLY);
                let calls = event.is_complete().and_then(|_| queue.launch(&empty, 1, &[]));
                let mut hold = hold.lock().map_err(failure)?;
                let in_time = !hold.is_released();
                hold.release();
                calls.and(ensure!(in_time, "a status query and a launch waited for another thread's wait"))
            }
        })
    });
    cases.add("a_blocking_copy_does_not_wait_for_another_threads_kernel", |t| {
        t.urox_only()?;
        require(t.drives_cuda_or_hip()?, "this backend's driver need not run independent commands side by side")?;
        let (queue, empty, source) = (t.queue_with(OUT_OF_ORDER)?, t.kernel(c"empty")?, t.zeros(100_000)?);
        queue.run(&empty, 1, &[])?;
        let (first, copied) = (Mutex::new(t.hold_for(&queue, BRIEFLY * 20)?), std::sync::OnceLock::new());
        let dependency = first.lock().map_err(failure)?.event.retained()?;
        in_threads(2, |thread| {
            if thread == 0 {
                let mut words = vec![1u32; 100_000];
                let (to, from) = (words.as_mut_ptr().cast(), source.start());
                urEnqueueUSMMemcpy(*queue, true, to, from, source.size, 1, &*dependency, null_mut()).ok()?;
                return copied.set(()).map_err(|()| failure("copied twice"));
            }
            std::thread::sleep(BRIEFLY);
            // These take the queue's other streams, so that the copy's is the one that was used longest ago.
            (0..15).try_for_each(|_| queue.launch(&empty, 1, &[]))?;
            let second = t.hold_for(&queue, PATIENCE / 3)?;
            first.lock().map_err(failure)?.release();
            eventually("the copy ends", || Ok(copied.get().is_some()))?;
            ensure!(!second.is_released(), "the copy waited for a later kernel that it does not depend on")
        })
    });
    cases.add("allocate_and_free", |t| {
        let kinds: Vec<_> = Kind::USM.into_iter().filter(|kind| t.needs_usm(*kind).is_ok()).collect();
        require(!kinds.is_empty(), "the device claims no USM")?;
        in_threads(6, |thread| {
            (0..60).try_for_each(|round| {
                let data = noise(1 + round * 97, u64::from(thread) * 100 + round as u64);
                t.memory_of(kinds[round % kinds.len()], &data)?.holds(&data)
            })
        })
    });
    cases.add("make_and_release_queues_and_buffers", |t| {
        in_threads(6, |_| (0..30).try_for_each(|_| t.still_works(&t.queue()?)))
    });
    cases.add("build_programs", |t| in_threads(3, |_| t.triples(&t.built(SMALL)?)));
    cases.add("make_contexts", |t| {
        in_threads(4, |_| {
            let scope = t.new_scope()?;
            scope.still_works(&scope.queue()?)
        })
    });
}
