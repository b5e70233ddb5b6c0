//! The timeline's own source, over loom's lock and flag, under every order of two threads.

use std::sync::Arc;

use timeline::{Activity, Fence, Owner, Queue, Scope, Timeline};

#[allow(dead_code, clippy::duplicate_mod)]
#[path = "../timeline.rs"]
mod timeline;

mod sync {
    use loom::sync::MutexGuard;
    pub use loom::sync::atomic::AtomicBool;

    #[derive(Default)]
    pub struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }

        pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
            self.0.try_lock().ok()
        }
    }
}

/// Its first command is done as soon as it is enqueued, and its second never.
struct Stuck {
    activity: Activity,
    commands: sync::Mutex<u32>,
}

struct Never;

impl Fence for Never {
    fn is_complete(&self) -> bool {
        false
    }

    fn wait(&self) {}
}

impl Queue for Stuck {
    fn activity(&self) -> &Activity {
        &self.activity
    }

    fn fence(&self) -> Option<Box<dyn Fence>> {
        (*self.commands.lock() > 1).then(|| Box::new(Never) as _)
    }

    fn on_stream(&self, _: &mut dyn FnMut(usize) -> crate::Result<()>) -> crate::Result<()> {
        unreachable!("the timeline carves nothing")
    }
}

#[test]
fn a_ticket_covers_every_earlier_command_whatever_other_frees_do() {
    loom::model(|| {
        let timeline = Arc::new(Timeline::default());
        let queue = Arc::new(Stuck {
            activity: Activity::new(Arc::new(Owner { id: 0, devices: vec![] })),
            commands: sync::Mutex::default(),
        });
        let enqueue = || {
            *queue.commands.lock() += 1;
            if !queue.activity.is_busy() {
                timeline.mark_busy(&queue.activity, Arc::downgrade(&queue) as _);
            }
        };
        enqueue();
        let other = timeline.clone();
        let racing_free = loom::thread::spawn(move || _ = other.now());
        enqueue();
        let position = timeline.now();
        assert!(position.completed.max(timeline.poll(Scope::All).completed) < position.issued);
        racing_free.join().unwrap();
        assert!(timeline.poll(Scope::All).completed < position.issued);
    });
}
