//! Intel's own adapters on the test driver. They are written against real hardware, so their passing here is evidence
//! that the driver, and the reading of the specification behind it, asks for nothing that hardware does not.

use crate::rig::{CASES, Run};

#[test]
fn the_second_generation_adapter_runs() {
    // `barrier` is left out: this adapter holds back only one of the four lists behind an out-of-order queue.
    for case in ["in_order", "chain", "stream", "fills", "rectangles_and_hints", "specialization", "linked", "offsets"]
    {
        let outcome = Run::stock(&*CASES).arg(case).env("SYCL_UR_USE_LEVEL_ZERO_V2", "1").outcome();
        assert_eq!(outcome.stdout, "ok\n", "{case}");
    }
}

#[test]
fn the_first_generation_adapter_runs() {
    // In longer cases it destroys an event pool before the pool's events, which the specification forbids.
    for case in ["specialization", "linked", "native_command_queue"] {
        let outcome = Run::stock(&*CASES).arg(case).env("SYCL_UR_USE_LEVEL_ZERO_V2", "0").outcome();
        assert_eq!(outcome.stdout, "ok\n", "{case}");
    }
}
