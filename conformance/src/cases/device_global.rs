//! Variables at program scope.

use std::ffi::CStr;

use super::prelude::*;

const NAME: &CStr = c"totals";

fn fresh(t: &Session) -> Checked<(Program, Queue)> {
    t.needs(UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT)?;
    require(t.form()? != Form::OpenClSource, "OpenCL C cannot name a variable for the host")?;
    Ok((t.built(GLOBALS)?, t.queue()?))
}

fn write(queue: &Queue, program: &Program, name: &CStr, offset: usize, words: &[u32]) -> Call {
    let (size, source) = (size_of_val(words), words.as_ptr().cast());
    urEnqueueDeviceGlobalVariableWrite(
        **queue,
        **program,
        name.as_ptr(),
        true,
        size,
        offset,
        source,
        0,
        null(),
        null_mut(),
    )
}

#[track_caller]
fn holds(queue: &Queue, program: &Program, offset: usize, expected: &[u32]) -> Checked {
    let mut found = vec![u32::MAX; expected.len()];
    let (size, target) = (size_of_val(expected), found.as_mut_ptr().cast());
    urEnqueueDeviceGlobalVariableRead(
        **queue,
        **program,
        NAME.as_ptr(),
        true,
        size,
        offset,
        target,
        0,
        null(),
        null_mut(),
    )
    .ok()?;
    same("the variable", &found, expected)
}

pub fn cases(cases: &mut Group) {
    cases.add("is_shared_by_host_and_kernel", |t| {
        let (program, queue) = fresh(t)?;
        write(&queue, &program, NAME, 0, &[1, 2, 3, 4]).ok()?;
        queue.launch(&program.kernel(c"add_to_totals")?, 4, &[value(10u32)])?;
        holds(&queue, &program, 0, &[11, 12, 13, 14])
    });
    cases.add("a_write_does_not_wait_for_earlier_work", |t| {
        t.urox_only()?;
        let ((program, queue), words) = (fresh(t)?, t.memory_of(Kind::Device, &[7u32, 8])?);
        write(&queue, &program, NAME, 0, &[0; 2]).ok()?;
        let mut hold = t.hold_for(&queue, PATIENCE)?;
        let written = Event::create(|out| {
            let (name, source) = (NAME.as_ptr(), words.start());
            urEnqueueDeviceGlobalVariableWrite(*queue, *program, name, false, 8, 0, source, 0, null(), out)
        })?;
        ensure!(!hold.is_released(), "the write waited")?;
        hold.release();
        written.has(UR_EVENT_INFO_REFERENCE_COUNT, 1u32).and(holds(&queue, &program, 0, &[7, 8]))
    });
    cases.add("starts_as_zero_and_takes_an_offset", |t| {
        let (program, queue) = fresh(t)?;
        write(&queue, &program, NAME, 4, &[7, 8]).ok()?;
        holds(&queue, &program, 0, &[0, 7, 8, 0])?;
        holds(&queue, &program, 8, &[8])
    });
    cases.add("each_program_has_its_own", |t| {
        let ((first, queue), (second, _)) = (fresh(t)?, fresh(t)?);
        write(&queue, &first, NAME, 0, &[1; 4]).ok()?;
        write(&queue, &second, NAME, 0, &[2; 4]).ok()?;
        holds(&queue, &first, 0, &[1; 4])
    });
    cases.add("has_an_address_and_a_size", |t| {
        let ((program, queue), mut size, mut address) = (fresh(t)?, 0, null_mut());
        urProgramGetGlobalVariablePointer(*t.device, *program, NAME.as_ptr(), &mut size, &mut address).ok()?;
        equal("the size", size, 16)?;
        write(&queue, &program, NAME, 0, &[5, 6, 7, 8]).ok()?;
        same("the variable", &t.read_at(address, 4)?, &counting(5, 4))
    });
    cases.add("an_unknown_name_is_refused", |t| {
        let (program, queue) = fresh(t)?;
        write(&queue, &program, c"absent", 0, &[1]).fails()?;
        urProgramGetGlobalVariablePointer(*t.device, *program, c"absent".as_ptr(), null_mut(), &mut null_mut())
            .gives(UR_RESULT_ERROR_INVALID_VALUE)
    });
    cases.add("writing_past_its_end_is_refused", |t| {
        let (program, queue) = fresh(t)?;
        write(&queue, &program, NAME, 12, &[1, 2]).fails()?;
        holds(&queue, &program, 0, &[0; 4])
    });
}
