//! An exit beside a background compiler that takes a lock of the driver's.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{env, process, thread};

use urox_core::background;

static DRIVER: Mutex<()> = Mutex::new(());
static HANDLER_HAS_BEGUN: AtomicBool = AtomicBool::new(false);

/// Some milliseconds in this program's own code, where a signal can stop it.
fn compute() {
    let count = AtomicU32::new(0);
    while count.fetch_add(1, SeqCst) < 1_000_000 {}
}

extern "C" fn load_a_module() {
    HANDLER_HAS_BEGUN.store(true, SeqCst);
    thread::sleep(Duration::from_millis(50));
    if DRIVER.try_lock().is_err() {
        process::abort();
    }
}

fn exit_while_linking() -> ! {
    urox_core::process::at_exit(load_a_module);
    let (locked, is_locked) = mpsc::channel();
    background::AHEAD.run(move || {
        background::stoppable(&["exe"], || {
            background::unstoppable(|| {
                let _held = DRIVER.lock();
                locked.send(()).unwrap();
                while !background::has_stopped() {}
                compute();
            });
            while !HANDLER_HAS_BEGUN.load(SeqCst) {
                std::hint::spin_loop();
            }
            // It was never stopped.
            process::abort();
        })
    });
    is_locked.recv().unwrap();
    process::exit(7)
}

#[test]
fn a_compiler_is_stopped_only_once_it_has_let_go_of_the_driver() {
    if env::var_os("IS_CHILD").is_some() {
        exit_while_linking();
    }
    let child = process::Command::new(env::current_exe().unwrap()).env("IS_CHILD", "1").output().unwrap();
    assert_eq!(child.status.code(), Some(7));
}
