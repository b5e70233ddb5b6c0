//! Core's view of an event.

use std::ops::Range;

use urox_core::abi::*;
use urox_core::{Result, backend, ensure};

use super::context::Context;
use crate::driver::Handle;
use crate::submit::Event;
use crate::{Driver, Streams};

impl<D: Driver> backend::Event<Streams<D>> for Event<D> {
    fn adopt(context: &Context<D>, native: usize, owned: bool) -> Result<Self> {
        ensure!(native != 0, UR_RESULT_ERROR_INVALID_EVENT, "the native event is null");
        Ok(Self::from_native(context.any_gpu(), Handle(native), owned))
    }

    fn native(&self) -> Result<usize> {
        Ok(self.to_native()?.0)
    }

    fn status(&self) -> Result<ur_event_status_t> {
        Ok(if self.is_complete()? { UR_EVENT_STATUS_COMPLETE } else { UR_EVENT_STATUS_SUBMITTED })
    }

    fn wait(&self) -> Result<()> {
        self.synchronize()
    }

    fn times(&self) -> Result<Range<u64>> {
        self.enqueued()?.renew_clock().and_then(|()| self.span())
    }

    fn submit_time(&self) -> Result<u64> {
        Ok(self.enqueued()?.time)
    }
}
