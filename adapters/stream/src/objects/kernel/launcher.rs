//! Where a launch goes once it has been worked out: to a queue, or to a graph that is being recorded.

use urox_core::Result;

use super::tuning::{Generic, Tuning};
use crate::driver::{Arguments, Dispatch};
use crate::objects::queue::{Order, Queue};
use crate::submit::{Deferral, Event};
use crate::{Driver, Gpu};

pub(crate) trait Launcher<D: Driver>: Sized {
    type Outcome;
    /// Whether the kernel is on its way afterwards.
    const RUNS: bool;

    fn gpu(&self) -> &'static Gpu<D>;

    fn launch(
        self,
        dispatch: Dispatch,
        deferral: Deferral,
        write: impl FnOnce(&mut Arguments),
    ) -> Result<Self::Outcome>;

    /// The same for a kernel that may have a specialized form for this launch. Only a queue makes use of that.
    fn launch_tuned(self, _: &Tuning<D>, launch: Generic<impl Fn(&mut Arguments)>) -> Result<Self::Outcome> {
        self.launch(launch.dispatch, launch.deferral, launch.write)
    }
}

impl<D: Driver> Launcher<D> for (&Queue<D>, Order<'_, D>) {
    type Outcome = Option<Event<D>>;
    const RUNS: bool = true;

    #[inline(always)]
    fn gpu(&self) -> &'static Gpu<D> {
        self.0.gpu()
    }

    #[inline(always)]
    fn launch(
        self,
        dispatch: Dispatch,
        deferral: Deferral,
        write: impl FnOnce(&mut Arguments),
    ) -> Result<Self::Outcome> {
        self.0.launch(
            self.1,
            deferral,
            #[inline(always)]
            |arguments| {
                write(arguments);
                dispatch
            },
        )
    }

    #[inline(never)]
    fn launch_tuned(self, tuning: &Tuning<D>, launch: Generic<impl Fn(&mut Arguments)>) -> Result<Self::Outcome> {
        tuning.launch(self.0, self.1, launch)
    }
}

/// Gives the launch back, with its arguments if there is a place for them.
pub(crate) struct Recorder<'a, D: Driver>(pub &'static Gpu<D>, pub Option<&'a mut Arguments>);

impl<D: Driver> Launcher<D> for Recorder<'_, D> {
    type Outcome = Dispatch;
    const RUNS: bool = false;

    fn gpu(&self) -> &'static Gpu<D> {
        self.0
    }

    fn launch(self, dispatch: Dispatch, _: Deferral, write: impl FnOnce(&mut Arguments)) -> Result<Dispatch> {
        if let Some(arguments) = self.1 {
            arguments.0.clear();
            write(arguments);
        }
        Ok(dispatch)
    }
}
