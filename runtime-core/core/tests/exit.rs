//! An exit beside a background compiler that takes a lock of the driver's.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{env, process, thread};

use urox_core::background;

static DRIVER: Mutex<()> = Mutex::new(());
static CHECK_HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static HANDLER_HAS_BEGUN: AtomicBool = AtomicBool::new(false);

extern "C" fn load_a_module() {
    HANDLER_HAS_BEGUN.store(true, SeqCst);
    thread::sleep(Duration::from_millis(50));
    if DRIVER.try_lock().is_err() {
        process::abort();
    }
}

fn exit_while_linking() -> ! {
    urox_core::process::at_exit(load_a_module);
    background::check_stops_with(|| {
        CHECK_HAS_BEGUN.store(true, SeqCst);
        drop(DRIVER.lock());
    });
    let (locked, is_locked) = mpsc::channel();
    background::AHEAD.run(move || {
        background::stoppable(&["exe"], || {
            let held = DRIVER.lock();
            locked.send(()).unwrap();
            // This is the program's own code, where a signal can stop it.
            while !CHECK_HAS_BEGUN.load(SeqCst) {
                std::hint::spin_loop();
            }
            drop(held);
            while !HANDLER_HAS_BEGUN.load(SeqCst) {
                std::hint::spin_loop();
            }
            // It was not stopped again.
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
