//! Every info query, asked for its size only, with the exact size, with room to spare and with too little.

use std::fmt::Debug;

use super::prelude::*;
use super::query_types::{self as shapes, Shape, Shapes};
use super::{command_buffer, image, usm_pool, virtual_memory};

const UNTOUCHED: u8 = 0xa5;

type Ask<'a> = &'a dyn Fn(usize, *mut c_void, *mut usize) -> Call;

/// Queries that the header does not call optional, but whose subject an object may lack.
fn may_be_unanswered(name: &str) -> bool {
    let of_device_queues = ["UR_QUEUE_INFO_SIZE", "UR_QUEUE_INFO_DEVICE_DEFAULT"].contains(&name);
    of_device_queues || name == "UR_PROGRAM_INFO_IL" || name.ends_with("_EXP")
}

/// The header names `INVALID_SIZE` and `INVALID_NULL_POINTER` for the other families only.
fn has_few_documented_errors(name: &str) -> bool {
    ["PROFILING_INFO", "BUILD_INFO", "GROUP_INFO", "USM_ALLOC_INFO", "PHYSICAL_MEM_INFO"]
        .iter()
        .any(|family| name.contains(family))
}

fn check(t: &Session, name: &str, shape: Shape, optional: bool, ask: Ask) -> Checked {
    let mut size = usize::MAX;
    let call = ask(0, null_mut(), &mut size);
    if optional || may_be_unanswered(name) {
        call.optional()?.ok()?
    } else {
        call.ok()?
    }
    let fits = match shape {
        Shape::Flag => size == 1,
        Shape::Text => size < 1 << 24,
        Shape::Bytes(bytes) => size == bytes,
        Shape::ListOf(item) => size < 1 << 24 && size.is_multiple_of(item),
    };
    ensure!(fits, "the size {size} does not fit the answer's type")?;
    // The caller's buffer is itself an input to this query, and the IL is no text.
    if size == 0 && shape != Shape::Text || ["UR_PROGRAM_INFO_BINARIES", "UR_PROGRAM_INFO_IL"].contains(&name) {
        return Ok(());
    }

    // Words, so that the buffer is aligned for any answer.
    let answer = |offered: usize, size_out: *mut usize| {
        let mut words = vec![u64::from_ne_bytes([UNTOUCHED; 8]); size.div_ceil(8) + 4];
        let call = ask(offered, words.as_mut_ptr().cast(), size_out);
        (call, bytemuck::cast_slice::<_, u8>(&words).to_vec())
    };
    let untouched = |bytes: &[u8]| ensure!(bytes.iter().all(|byte| *byte == UNTOUCHED), "it wrote past the size given");

    let (call, bytes) = answer(size, null_mut());
    call.ok().and(untouched(&bytes[size..])).during("with the exact size")?;
    ensure!(size < 4 || bytes[..size].iter().any(|byte| *byte != UNTOUCHED), "it wrote no answer")?;
    match shape {
        Shape::Flag => ensure!(bytes[0] <= 1, "a boolean is {}", bytes[0])?,
        Shape::Text => drop(valid_text(&bytes[..size])?),
        _ => {}
    }

    let mut reported = usize::MAX;
    let (call, bytes) = answer(size + 16, &mut reported);
    call.ok()
        .and(untouched(&bytes[size + 16..]))
        .and(equal("the size", reported, size))
        .during("with room to spare")?;

    if size > 1 || t.checks_arguments().is_ok() {
        let (call, bytes) = answer(size - 1, null_mut());
        let errors = [UR_RESULT_ERROR_INVALID_SIZE, UR_RESULT_ERROR_INVALID_VALUE];
        call.gives_one_of(&errors[..1 + usize::from(has_few_documented_errors(name))])
            .and(untouched(&bytes[size - 1..]))
            .during("with too little room")?;
    }
    Ok(())
}

/// Makes an object, and lends it to a function.
type Lend<Id> = fn(&Session, &dyn Fn(&dyn Source<Id>) -> Checked) -> Checked;

trait Source<Id> {
    fn ask(&self, id: Id, size: usize, value: *mut c_void, size_out: *mut usize) -> Call;
}

impl<Id: Copy + Debug, T: Queried<Id>> Source<Id> for T {
    fn ask(&self, id: Id, size: usize, value: *mut c_void, size_out: *mut usize) -> Call {
        self.query(id, size, value, size_out)
    }
}

fn family<Id: Copy + 'static>(
    cases: &mut Group,
    family: &str,
    ids: &'static [(Id, &str)],
    shapes: Shapes,
    lend: Lend<Id>,
) {
    for &(id, name) in ids.iter().filter(|(_, name)| name.starts_with("UR_")) {
        let short = name.split_once("_INFO_").map_or(name, |(_, short)| short);
        let listed =
            shapes.iter().flat_map(|(shape, names)| names.split_whitespace().map(move |entry| (*shape, entry)));
        let mut listed = listed.filter(|(_, entry)| entry.trim_end_matches('?') == short);
        let (shape, entry) = listed.next().unwrap_or_else(|| panic!("{name} has no shape in query_types.rs"));
        cases.add(format_args!("{family}/{}", short.to_lowercase()), move |t| {
            lend(t, &|object| {
                check(t, name, shape, entry.ends_with('?'), &|size, value, out| object.ask(id, size, value, out))
            })
        });
    }
    cases.add(format_args!("{family}/refuses_a_size_that_disagrees_with_its_buffer"), move |t| {
        if has_few_documented_errors(ids[0].1) {
            t.urox_only()?
        } else {
            t.checks_arguments()?
        }
        lend(t, &|object| {
            let (id, mut room) = (ids[0].0, [0u64; 64]);
            let size_errors = [UR_RESULT_ERROR_INVALID_SIZE, UR_RESULT_ERROR_INVALID_VALUE];
            object.ask(id, 0, room.as_mut_ptr().cast(), null_mut()).optional()?.gives_one_of(&size_errors)?;
            object.ask(id, 8, null_mut(), &mut 0).gives(UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
            object.ask(id, 0, null_mut(), null_mut()).gives(UR_RESULT_ERROR_INVALID_NULL_POINTER)
        })
    });
}

fn finished_kernel(t: &Session, queue: &Queue) -> Checked<Event> {
    let event = queue.launch_after(&[], &t.kernel(c"empty")?, 1, &[])?;
    event.wait().map(|()| event)
}

pub fn cases(cases: &mut Group) {
    family(cases, "adapter", ur_adapter_info_t::ALL, shapes::ADAPTER, |t, run| run(&*t.adapter));
    family(cases, "platform", ur_platform_info_t::ALL, shapes::PLATFORM, |t, run| run(&*t.platform));
    family(cases, "device", ur_device_info_t::ALL, shapes::DEVICE, |t, run| run(&*t.device));
    family(cases, "context", ur_context_info_t::ALL, shapes::CONTEXT, |t, run| run(&*t.context));
    family(cases, "queue", ur_queue_info_t::ALL, shapes::QUEUE, |t, run| run(&*t.queue()?));
    family(cases, "event", ur_event_info_t::ALL, shapes::EVENT, |t, run| {
        let queue = t.queue()?;
        run(&*finished_kernel(t, &queue)?)
    });
    family(cases, "profiling", ur_profiling_info_t::ALL, shapes::PROFILING, |t, run| {
        let queue = t.queue_with(UR_QUEUE_FLAG_PROFILING_ENABLE)?;
        run(&*finished_kernel(t, &queue)?)
    });
    family(cases, "buffer", ur_mem_info_t::ALL, shapes::MEM, |t, run| run(&*t.buffer_of(&[0u8; 8])?));
    family(cases, "image", ur_image_info_t::ALL, shapes::IMAGE, |t, run| run(&*image::plain(t)?));
    family(cases, "sampler", ur_sampler_info_t::ALL, shapes::SAMPLER, |t, run| run(&*image::sampler(t)?));
    family(cases, "program", ur_program_info_t::ALL, shapes::PROGRAM, |t, run| run(&**t.main_program()?));
    family(cases, "build", ur_program_build_info_t::ALL, shapes::PROGRAM_BUILD, |t, run| {
        run(&(**t.main_program()?, *t.device))
    });
    family(cases, "kernel", ur_kernel_info_t::ALL, shapes::KERNEL, |t, run| run(&*t.kernel(c"iota")?));
    family(cases, "work_group", ur_kernel_group_info_t::ALL, shapes::KERNEL_GROUP, |t, run| {
        run(&(*t.kernel(c"iota")?, *t.device))
    });
    family(cases, "sub_group", ur_kernel_sub_group_info_t::ALL, shapes::KERNEL_SUB_GROUP, |t, run| {
        require(t.device.get::<u32>(UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS)? > 0, "the device claims no sub-groups")?;
        run(&(*t.kernel(c"iota")?, *t.device))
    });
    family(cases, "usm", ur_usm_alloc_info_t::ALL, shapes::USM_ALLOC, |t, run| run(&(*t.context, t.zeros(8)?.start())));
    family(cases, "usm_pool", ur_usm_pool_info_t::ALL, shapes::USM_POOL, |t, run| run(&*usm_pool::pool(t)?));
    family(cases, "physical_memory", ur_physical_mem_info_t::ALL, shapes::PHYSICAL_MEM, |t, run| {
        run(&*virtual_memory::physical(t, virtual_memory::granularity(t)?)?)
    });
    family(cases, "granularity", ur_virtual_mem_granularity_info_t::ALL, shapes::VIRTUAL_MEM_GRANULARITY, |t, run| {
        run(&virtual_memory::granularities(t)?)
    });
    family(cases, "command_buffer", ur_exp_command_buffer_info_t::ALL, shapes::COMMAND_BUFFER, |t, run| {
        run(&*command_buffer::create(t, command_buffer::PLAIN)?)
    });
    family(cases, "peer", ur_exp_peer_info_t::ALL, shapes::PEER, |t, run| {
        t.needs(UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP)?;
        run(&(*t.device, *t.other_device()?))
    });
    cases.add("an_answer_may_go_to_an_unaligned_buffer", |t| {
        t.urox_only()?;
        let mut words = [0u64; 2];
        t.device
            .query(UR_DEVICE_INFO_GLOBAL_MEM_SIZE, 8, words.as_mut_ptr().wrapping_byte_add(1).cast(), null_mut())
            .ok()?;
        t.device
            .has(UR_DEVICE_INFO_GLOBAL_MEM_SIZE, bytemuck::pod_read_unaligned::<u64>(&bytemuck::bytes_of(&words)[1..9]))
    });
    cases.add("urox_extensions_are_text", |t| {
        t.urox_only()?;
        t.adapter.text(UROX_ADAPTER_INFO_DIAGNOSIS)?;
        ensure!(!t.device.text(UROX_DEVICE_INFO_TARGET)?.is_empty(), "the target is empty")
    });
}
