//! What a host process may do around an adapter: reload it, fork before or while it is used, and exit under it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use super::fold::Chain;
use super::prelude::*;

pub fn cases(cases: &mut Group) {
    cases.add_unopened("a_thousand_reloads_leave_nothing_behind", a_thousand_reloads);
    cases.add_unopened("fork_before_first_use_leaves_both_working", |start| {
        let work = || Session::open(start).and_then(|t| t.triples(&t.built(SMALL)?));
        // Asking for the adapter must not start the driver.
        adapters()?;
        require(is_urox_or_its_loader(), "only Urox promises this")?;
        system::from_forked_child(work)?.during("in the child")?;
        work()
    });
    cases.add_unopened("fork_after_listing_devices", |start| {
        require(is_urox_or_its_loader(), "only Urox promises this")?;
        take_errors_from(all_devices(&adapters()?)?[start.position].adapter);
        let work = || Session::open(start).and_then(|t| t.triples(&t.built(SMALL)?));
        works_or_blames_the_fork(work)?;
        work()
    });
    cases.add_in(Process::Own, "fork_while_other_threads_launch", fork_while_other_threads_launch);
    cases.add_in(Process::Own, "exit_while_another_thread_launches", |t| {
        t.urox_only()?;
        require(t.drives_cuda_or_hip()?, "this backend's driver need not survive calls during exit")?;
        let (queue, fold, state) = (t.queue()?, t.kernel(c"fold")?, t.zeros(1)?);
        queue.run(&fold, 1, &[state.argument(), value(1u32)])?;
        std::mem::forget(state);
        thread::spawn(
            move || while (0..5000).all(|_| queue.launch(&fold, 1, &[]).is_ok()) && queue.finish().is_ok() {},
        );
        thread::sleep(BRIEFLY);
        Ok(())
    });
}

fn works_or_blames_the_fork(work: impl FnOnce() -> Checked) -> Checked {
    match system::from_forked_child(work)? {
        Err(Stop::Fail(reason)) if reason.contains("was forked") => Ok(()),
        verdict => verdict.during("in the child"),
    }
}

/// Each round makes a context and a queue, releases everything, and closes and opens the library.
fn a_thousand_reloads(start: &Start) -> Checked {
    require(is_urox_or_its_loader(), "only Urox promises this")?;
    let is_slow = |t: Session| {
        let is_gpu = t.device.get::<ur_device_type_t>(UR_DEVICE_INFO_TYPE)? == UR_DEVICE_TYPE_GPU;
        Ok(is_gpu && t.backend == UR_BACKEND_OPENCL && !t.drives_cuda_or_hip()?)
    };
    require(!Session::open(start).and_then(is_slow)?, "a GPU's OpenCL driver takes minutes over a thousand contexts")?;
    let rounds = |count| {
        (0..count).try_for_each(|round| {
            let t = Session::open(start)?;
            // A GPU's driver takes tens of milliseconds to make and destroy what the first command needs.
            t.queue().and_then(|queue| if round % 10 == 0 { t.still_works(&queue) } else { queue.finish() })?;
            let adapter = t.adapter;
            drop(t);
            urAdapterRelease(*adapter).ok()?;
            reload(&start.setup.adapter)
        })
    };
    let held = || {
        let count = |folder| std::fs::read_dir(folder).map(Iterator::count).map_err(failure);
        Ok([count("/proc/self/fd")?, count("/proc/self/task")?, system::resident_bytes()?])
    };
    rounds(200)?;
    let before = held()?;
    rounds(800)?;
    let after = held()?;
    // Threads that have been told to end may still be there.
    let is_flat =
        before.iter().zip([0, 16, 4 << 20]).zip(after).all(|((before, slack), after)| after <= before + slack);
    ensure!(is_flat, "files, threads and bytes went from {before:?} to {after:?}")
}

/// Whatever lock another thread holds at the fork, the child must not wait for it.
fn fork_while_other_threads_launch(t: &Session) -> Checked {
    t.urox_only()?;
    require(
        t.drives_cuda_or_hip()?,
        "the exit handler of Intel's CPU driver takes a lock that the fork may leave held",
    )?;
    let (queue, is_over) = (t.queue()?, AtomicBool::new(false));
    t.main_program()?;
    in_threads(3, |thread| {
        if thread == 0 {
            let verdict = (0..20).try_for_each(|_| works_or_blames_the_fork(|| t.still_works(&queue)));
            is_over.store(true, Relaxed);
            return verdict;
        }
        let mut chain = Chain::new(t, thread.into())?;
        while !is_over.load(Relaxed) {
            chain.burst(&queue, 200)?;
            chain.ends_right(&queue)?;
        }
        Ok(())
    })
}
