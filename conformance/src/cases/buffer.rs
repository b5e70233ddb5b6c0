//! Making, partitioning and mapping buffers.

use super::prelude::*;

const READ_WRITE: ur_mem_flags_t = UR_MEM_FLAG_READ_WRITE;

pub fn cases(cases: &mut Group) {
    cases.add("knows_its_size_and_context", |t| {
        let buffer = t.buffer_with(READ_WRITE, 1001, null_mut())?;
        buffer.has(UR_MEM_INFO_SIZE, 1001usize)?;
        buffer.has(UR_MEM_INFO_CONTEXT, *t.context)
    });
    for (name, flags) in [
        ("no_flags", ur_mem_flags_t::NONE),
        ("write_only", UR_MEM_FLAG_WRITE_ONLY),
        ("in_host_memory", READ_WRITE | UR_MEM_FLAG_ALLOC_HOST_POINTER),
    ] {
        cases.add(format_args!("kernel_writes_it/{name}"), move |t| {
            let buffer = t.buffer_with(flags, 400, null_mut())?;
            t.queue()?.run(&t.kernel(c"iota")?, 100, &[Argument::Buffer(*buffer), value(3u32)])?;
            t.buffer_holds(&buffer, &counting(3, 100))
        });
    }
    for (name, flags) in [
        ("using_host_memory", READ_WRITE | UR_MEM_FLAG_USE_HOST_POINTER),
        ("copied_from_host_memory", READ_WRITE | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER),
        ("read_only", UR_MEM_FLAG_READ_ONLY | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER),
    ] {
        cases.add(format_args!("kernel_reads_its_first_contents/{name}"), move |t| {
            let host = t.memory_of(Kind::Heap, &counting(5, 100))?;
            let (source, out) = (t.buffer_with(flags, 400, host.start())?, t.buffer_of(&[0u32; 100])?);
            t.queue()?.run(&t.kernel(c"add")?, 100, &[*out, *source, *source].map(Argument::Buffer))?;
            t.buffer_holds(&out, &Vec::from_iter((5u32..105).map(|word| word * 2)))
        });
    }
    cases.add("copies_host_memory_at_creation", |t| {
        let host = t.memory_of(Kind::Heap, &counting(5, 100))?;
        let buffer = t.buffer_with(READ_WRITE | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, 400, host.start())?;
        host.write(&[0u32; 100])?;
        t.buffer_holds(&buffer, &counting(5, 100))
    });
    for (name, flags, size, has_host, error) in [
        ("size_zero", READ_WRITE, 0, false, UR_RESULT_ERROR_INVALID_BUFFER_SIZE),
        ("using_no_host_memory", UR_MEM_FLAG_USE_HOST_POINTER, 64, false, UR_RESULT_ERROR_INVALID_HOST_PTR),
        ("copying_no_host_memory", UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, 64, false, UR_RESULT_ERROR_INVALID_HOST_PTR),
        ("host_memory_without_a_flag", READ_WRITE, 64, true, UR_RESULT_ERROR_INVALID_HOST_PTR),
    ] {
        cases.add(format_args!("refuses_{name}"), move |t| {
            t.checks_arguments()?;
            let host = t.alloc(Kind::Heap, 64)?;
            let properties = buffer_properties(if has_host { host.start() } else { null_mut() });
            urMemBufferCreate(*t.context, flags, size, &properties, &mut null_mut()).gives(error)?;
            if has_host {
                Ok(())
            } else {
                urMemBufferCreate(*t.context, flags, size, null(), &mut null_mut()).gives(error)
            }
        });
    }
    cases.add("refuses_an_impossible_size", |t| {
        t.urox_only()?;
        urMemBufferCreate(*t.context, READ_WRITE, 1 << 50, null(), &mut null_mut()).fails()?;
        t.still_works(&t.queue()?)
    });
    sub_buffer_cases(cases);
}

fn partition(parent: &Buffer, origin: usize, size: usize, out: *mut ur_mem_handle_t) -> Call {
    let region = ur_buffer_region_t { stype: UR_STRUCTURE_TYPE_BUFFER_REGION, pNext: null(), origin, size };
    urMemBufferPartition(**parent, READ_WRITE, UR_BUFFER_CREATE_TYPE_REGION, &region, out)
}

/// A buffer of the words 0 to 3071, and its middle third.
fn thirds(t: &Session) -> Checked<(Buffer, Buffer)> {
    let parent = t.buffer_of(&counting(0, 3072))?;
    let part = Buffer::create(|out| partition(&parent, 4096, 4096, out))?;
    Ok((parent, part))
}

fn with_middle_third(word: u32) -> Vec<u32> {
    [counting(0, 1024), vec![word; 1024], counting(2048, 1024)].concat()
}

fn sub_buffer_cases(cases: &mut Group) {
    cases.add("part/reads_its_parent", |t| t.buffer_holds(&thirds(t)?.1, &counting(1024, 1024)));
    cases.add("part/kernel_writes_through_to_its_parent", |t| {
        let (parent, part) = thirds(t)?;
        t.queue()?.run(&t.kernel(c"store")?, 1024, &[Argument::Buffer(*part), value(9u32)])?;
        t.buffer_holds(&parent, &with_middle_third(9))
    });
    cases.add("part/map_writes_through_to_its_parent", |t| {
        let ((parent, part), queue) = (thirds(t)?, t.queue()?);
        let view = map(&queue, &part, UR_MAP_FLAG_WRITE, 0, 4096)?;
        write_host(view, &[8u32; 1024]);
        unmap(&queue, &part, view)?;
        t.buffer_holds(&parent, &with_middle_third(8))
    });
    cases.add("part/sees_later_writes_to_its_parent", |t| {
        let (parent, part) = thirds(t)?;
        t.queue()?.run(&t.kernel(c"iota")?, 3072, &[Argument::Buffer(*parent), value(7u32)])?;
        t.buffer_holds(&part, &counting(1031, 1024))
    });
    cases.add("part/outlives_its_parent", |t| {
        let (parent, part) = thirds(t)?;
        drop(parent);
        let _successor = t.buffer_of(&[0u32; 3072])?;
        t.buffer_holds(&part, &counting(1024, 1024))
    });
    cases.add("part/bounds_its_own_transfers", |t| {
        t.checks_arguments()?;
        let ((_parent, part), queue, host) = (thirds(t)?, t.queue()?, t.alloc(Kind::Heap, 8)?);
        urEnqueueMemBufferRead(*queue, *part, true, 4092, 8, host.start(), 0, null(), null_mut())
            .gives(UR_RESULT_ERROR_INVALID_SIZE)
    });
    for (name, origin, size) in
        [("size_zero", 0, 0), ("a_region_past_the_end", 4096, 4097), ("an_end_that_wraps", 4096, usize::MAX)]
    {
        cases.add(format_args!("part/refuses_{name}"), move |t| {
            t.checks_arguments()?;
            partition(&t.buffer_of(&[0u8; 8192])?, origin, size, &mut null_mut())
                .gives(UR_RESULT_ERROR_INVALID_BUFFER_SIZE)
        });
    }
}

#[track_caller]
pub fn map(queue: &Queue, buffer: &Buffer, flags: ur_map_flags_t, offset: usize, size: usize) -> Checked<*mut c_void> {
    let mut view = null_mut();
    urEnqueueMemBufferMap(**queue, **buffer, true, flags, offset, size, 0, null(), null_mut(), &mut view).ok()?;
    ensure!(!view.is_null(), "the mapping is null")?;
    Ok(view)
}

#[track_caller]
pub fn unmap(queue: &Queue, buffer: &Buffer, view: *mut c_void) -> Checked {
    Event::create(|out| urEnqueueMemUnmap(**queue, **buffer, view, 0, null(), out))?.wait()
}

/// A buffer of the words 0 to 99, which a kernel wrote, with the host memory that it may use.
fn written_by_kernel(t: &Session, flags: ur_mem_flags_t) -> Checked<(Memory<'_>, Buffer, Queue)> {
    let (host, queue) = (t.alloc(Kind::Heap, 400)?, t.queue()?);
    let pointer = if flags.has(UR_MEM_FLAG_USE_HOST_POINTER) { host.start() } else { null_mut() };
    let buffer = t.buffer_with(READ_WRITE | flags, 400, pointer)?;
    queue.launch(&t.kernel(c"iota")?, 100, &[Argument::Buffer(*buffer), value(0u32)])?;
    Ok((host, buffer, queue))
}

pub fn map_cases(cases: &mut Group) {
    for (name, flags) in [
        ("plain", READ_WRITE),
        ("in_host_memory", UR_MEM_FLAG_ALLOC_HOST_POINTER),
        ("using_host_memory", UR_MEM_FLAG_USE_HOST_POINTER),
    ] {
        cases.add(format_args!("{name}/read_sees_a_kernels_output"), move |t| {
            let (_host, buffer, queue) = written_by_kernel(t, flags)?;
            let view = map(&queue, &buffer, UR_MAP_FLAG_READ, 40, 80)?;
            let seen = read_host(view, 20);
            unmap(&queue, &buffer, view)?;
            same("the mapping", &seen, &counting(10, 20))
        });
        for (mode, access, written) in [
            ("write_keeps_what_it_does_not_touch", UR_MAP_FLAG_WRITE, 5),
            ("read_and_write", UR_MAP_FLAG_READ | UR_MAP_FLAG_WRITE, 5),
            ("invalidating_write", UR_MAP_FLAG_WRITE_INVALIDATE_REGION, 20),
        ] {
            cases.add(format_args!("{name}/{mode}"), move |t| {
                let (_host, buffer, queue) = written_by_kernel(t, flags)?;
                let view = map(&queue, &buffer, access, 40, 80)?;
                write_host(view, &vec![999u32; written]);
                unmap(&queue, &buffer, view)?;
                let mut expected = counting(0, 100);
                expected[10..][..written].fill(999);
                t.buffer_holds(&buffer, &expected)
            });
        }
    }
    // libsycl's host accessors read their own pointer after a map.
    cases.add("using_host_memory/maps_to_that_memory", |t| {
        let (host, buffer, queue) = written_by_kernel(t, UR_MEM_FLAG_USE_HOST_POINTER)?;
        let view = map(&queue, &buffer, UR_MAP_FLAG_READ, 40, 80)?;
        unmap(&queue, &buffer, view)?;
        equal("the mapping", view, host.at(40))
    });
    cases.add("two_regions_at_once", |t| {
        let (buffer, queue) = (t.buffer_of(&[0u32; 8])?, t.queue()?);
        let low = map(&queue, &buffer, UR_MAP_FLAG_WRITE, 0, 16)?;
        let high = map(&queue, &buffer, UR_MAP_FLAG_WRITE, 16, 16)?;
        write_host(low, &[1u32; 4]);
        write_host(high, &[2u32; 4]);
        unmap(&queue, &buffer, low)?;
        unmap(&queue, &buffer, high)?;
        t.buffer_holds(&buffer, &[1u32, 1, 1, 1, 2, 2, 2, 2])
    });
    cases.add("without_blocking_is_ready_at_its_event", |t| {
        let (buffer, queue, iota) = (t.buffer_of(&[0u32; 8])?, t.queue()?, t.kernel(c"iota")?);
        let _hold = t.hold(&queue)?;
        queue.launch(&iota, 8, &[Argument::Buffer(*buffer), value(4u32)])?;
        let mut view = null_mut();
        Event::create(|out| {
            urEnqueueMemBufferMap(*queue, *buffer, false, UR_MAP_FLAG_READ, 0, 32, 0, null(), out, &mut view)
        })?
        .wait()?;
        let seen = read_host(view, 8);
        unmap(&queue, &buffer, view)?;
        same("the mapping", &seen, &counting(4, 8))
    });
    cases.add("refuses_a_region_past_the_end", |t| {
        t.checks_arguments()?;
        let (buffer, queue) = (t.buffer_of(&[0u8; 64])?, t.queue()?);
        urEnqueueMemBufferMap(*queue, *buffer, true, UR_MAP_FLAG_READ, 60, 8, 0, null(), null_mut(), &mut null_mut())
            .gives(UR_RESULT_ERROR_INVALID_SIZE)
    });
    cases.add("unmap_refuses_what_was_never_mapped", |t| {
        let (buffer, queue, host) = (t.buffer_of(&[0u8; 64])?, t.queue()?, t.alloc(Kind::Heap, 64)?);
        urEnqueueMemUnmap(*queue, *buffer, host.start(), 0, null(), null_mut()).fails()?;
        t.still_works(&queue)
    });
}
