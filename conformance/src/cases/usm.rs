//! Allocating, querying and freeing USM.

use super::prelude::*;

pub fn description(align: u32, hints: ur_usm_advice_flags_t) -> ur_usm_desc_t {
    ur_usm_desc_t { stype: UR_STRUCTURE_TYPE_USM_DESC, pNext: null(), hints, align }
}

fn aligned(align: u32) -> ur_usm_desc_t {
    description(align, ur_usm_advice_flags_t::NONE)
}

pub fn cases(cases: &mut Group) {
    for kind in Kind::USM {
        allocation_cases(cases, kind);
        query_cases(cases, kind);
        refusal_cases(cases, kind);
    }
    cases.add("heap/is_of_unknown_type", |t| {
        t.needs_usm(Kind::Device)?;
        (*t.context, t.alloc(Kind::Heap, 64)?.start()).has(UR_USM_ALLOC_INFO_TYPE, UR_USM_TYPE_UNKNOWN)
    });
    cases.add("heap/cannot_be_freed", |t| {
        t.urox_only()?;
        urUSMFree(*t.context, t.alloc(Kind::Heap, 64)?.start()).fails()
    });
    cases.add("device/freeing_twice_is_refused", |t| {
        t.urox_only()?;
        let address = t.alloc(Kind::Device, 4096)?.start();
        urUSMFree(*t.context, address).fails()?;
        let (first, second) = (t.alloc(Kind::Device, 4096)?, t.alloc(Kind::Device, 4096)?);
        ensure!(first.start() != second.start(), "one block was handed out twice")
    });
    cases.add("device/an_inner_address_cannot_be_freed", |t| {
        t.urox_only()?;
        let memory = t.memory_of(Kind::Device, &counting(1, 1024))?;
        urUSMFree(*t.context, memory.at(256)).fails()?;
        let _successor = t.zeros(1024)?;
        memory.holds(&counting(1, 1024))
    });
    cases.add("device/holds_data_beyond_4_gib", beyond_4_gib);
    cases.add_in(Process::Own, "device/exhaustion_is_an_error_and_passes", exhaustion);
}

fn allocation_cases(cases: &mut Group, kind: Kind) {
    cases.add(format_args!("{kind}/kernel_reads_and_writes_it"), move |t| {
        let (left, right) = (t.memory_of(kind, &counting(0, 100))?, t.memory_of(kind, &[7u32; 100])?);
        let out = t.memory_of(kind, &[0u32; 100])?;
        t.queue()?.run(&t.kernel(c"add")?, 100, &[out.argument(), left.argument(), right.argument()])?;
        out.holds(&counting(7, 100))
    });
    cases.add(format_args!("{kind}/live_allocations_never_overlap"), move |t| {
        let mut random = fastrand::Rng::with_seed(1);
        let mut live = Vec::new();
        for seed in 0..120 {
            let magnitude = random.u32(1..19);
            let contents = noise(random.usize(1..1 << magnitude), seed);
            live.push((t.memory_of(kind, &contents)?, contents));
            if seed % 3 == 2 {
                live.swap_remove(random.usize(..live.len()));
            }
        }
        live.iter().try_for_each(|(memory, contents)| memory.holds(contents))
    });
    cases.add(format_args!("{kind}/is_aligned_as_asked"), move |t| {
        let mut live = Vec::new();
        for (align, size) in [0, 1, 2, 8, 16, 64, 128].into_iter().flat_map(|align| [(align, 1), (align, 200)]) {
            let memory = t.alloc_with(kind, &aligned(align), null_mut(), size)?;
            let address = memory.start().addr();
            ensure!(address.is_multiple_of(align.max(1) as usize), "{address:#x} is not aligned to {align}")?;
            live.push(memory);
        }
        Ok(())
    });
    cases.add(format_args!("{kind}/large_alignment_is_honoured_or_refused"), move |t| {
        t.needs_usm(kind)?;
        let _neighbour = t.alloc(kind, 100)?;
        [4096, 1 << 16, 1 << 21].into_iter().try_for_each(|align| {
            let mut start = null_mut();
            let call = t.usm_alloc(kind, &aligned(align), null_mut(), 100, &mut start);
            if call.code != UR_RESULT_SUCCESS {
                return call.gives_one_of(&[UR_RESULT_ERROR_INVALID_VALUE, UR_RESULT_ERROR_UNSUPPORTED_ALIGNMENT]);
            }
            let _memory = t.adopt(kind, start, 100)?;
            ensure!(start.addr().is_multiple_of(align as usize), "{start:?} is not aligned to {align}")
        })
    });
    cases.add(format_args!("{kind}/free_waits_or_keeps_it_for_pending_work"), move |t| {
        let (queue, out) = (t.queue()?, t.zeros(256)?);
        let (source, add) = (t.memory_of(kind, &[21u32; 256])?, t.kernel(c"add")?);
        let _hold = t.hold(&queue)?;
        queue.launch(&add, 256, &[out.argument(), source.argument(), source.argument()])?;
        drop(source);
        let _successors = (0..8).map(|_| t.memory_of(kind, &[0u32; 256])).collect::<Checked<Vec<_>>>()?;
        queue.finish()?;
        out.holds(&[42u32; 256])
    });
    cases.add(format_args!("{kind}/pending_writes_never_reach_the_next_owner"), move |t| {
        let (queue, store) = (t.queue()?, t.kernel(c"store")?);
        let target = t.alloc(kind, 1024)?;
        let _hold = t.hold(&queue)?;
        queue.launch(&store, 256, &[target.argument(), value(0xdead_u32)])?;
        drop(target);
        let successors = (0..8).map(|_| t.memory_of(kind, &[1u32; 256])).collect::<Checked<Vec<_>>>()?;
        queue.finish()?;
        successors.iter().try_for_each(|memory| memory.holds(&[1u32; 256]))
    });
}

fn query_cases(cases: &mut Group, kind: Kind) {
    cases.add(format_args!("{kind}/any_address_in_it_gives_its_type"), move |t| {
        let memory = t.alloc(kind, 1000)?;
        let expected = match kind {
            Kind::Device => UR_USM_TYPE_DEVICE,
            Kind::Host => UR_USM_TYPE_HOST,
            _ => UR_USM_TYPE_SHARED,
        };
        [0, 1, 999]
            .into_iter()
            .try_for_each(|offset| (*t.context, memory.at(offset)).has(UR_USM_ALLOC_INFO_TYPE, expected))
    });
    cases.add(format_args!("{kind}/any_address_in_it_gives_its_extent"), move |t| {
        let (_neighbour, memory) = (t.alloc(kind, 1000)?, t.alloc(kind, 1000)?);
        [0, 999].into_iter().try_for_each(|offset| {
            let address = (*t.context, memory.at(offset));
            address.has(UR_USM_ALLOC_INFO_BASE_PTR, memory.start())?;
            let size: usize = address.get(UR_USM_ALLOC_INFO_SIZE)?;
            ensure!(size >= 1000, "an allocation of 1000 bytes reports {size}")
        })
    });
    if kind != Kind::Host {
        cases.add(format_args!("{kind}/knows_its_device"), move |t| {
            (*t.context, t.alloc(kind, 64)?.at(8)).has(UR_USM_ALLOC_INFO_DEVICE, *t.device)
        });
    }
}

fn refusal_cases(cases: &mut Group, kind: Kind) {
    let unknown_hints = description(0, ur_usm_advice_flags_t(UNNAMED));
    for (name, description, size, error) in [
        ("size_zero", aligned(0), 0, UR_RESULT_ERROR_INVALID_USM_SIZE),
        ("odd_alignment", aligned(24), 64, UR_RESULT_ERROR_INVALID_VALUE),
        ("unknown_hints", unknown_hints, 64, UR_RESULT_ERROR_INVALID_ENUMERATION),
    ] {
        cases.add(format_args!("{kind}/refuses_{name}"), move |t| {
            t.checks_arguments()?;
            t.needs_usm(kind)?;
            t.usm_alloc(kind, &description, null_mut(), size, &mut null_mut()).gives(error)
        });
    }
    // Asking a real driver for more shared memory than the card has can hang the card.
    if kind != Kind::Shared {
        cases.add(format_args!("{kind}/refuses_an_impossible_size"), move |t| {
            t.needs_usm(kind)?;
            for size in [1 << 50, usize::MAX - 8, usize::MAX] {
                let call = t.usm_alloc(kind, null(), null_mut(), size, &mut null_mut());
                call.gives(UR_RESULT_ERROR_INVALID_USM_SIZE).during(format_args!("{size} bytes"))?;
            }
            t.memory_of(kind, &[1u32])?.holds(&[1u32])
        });
    }
}

/// Filling the device must not fill the host, which an OpenCL driver may use to back any allocation.
/// A size of which the device has room for one and not for two.
pub fn most_of_free_memory(t: &Session) -> Checked<usize> {
    t.urox_only().and_then(|()| needs_own_memory(t))?;
    t.device.offers(UR_DEVICE_INFO_GLOBAL_MEM_FREE)?;
    let size = (t.device.get::<u64>(UR_DEVICE_INFO_GLOBAL_MEM_FREE)? / 5 * 3).next_multiple_of(2 << 20);
    let limit = t.device.get::<u64>(UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE)?.min(5 << 30);
    require(size <= limit, "the device has more memory than this case takes").map(|()| size as usize)
}

pub fn needs_own_memory(t: &Session) -> Checked {
    let is_opencl = t.adapter.get::<ur_backend_t>(UR_ADAPTER_INFO_BACKEND)? == UR_BACKEND_OPENCL;
    require(!is_opencl && !t.claims(UR_DEVICE_INFO_HOST_UNIFIED_MEMORY), "the device's memory may be the host's")
}

/// Touches only a few pages, so that it is cheap on any device.
fn beyond_4_gib(t: &Session) -> Checked {
    const SIZE: usize = (4 << 30) + (1 << 20);
    let limit: u64 = t.device.get(UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE)?;
    let free = t.device.get(UR_DEVICE_INFO_GLOBAL_MEM_FREE).unwrap_or(limit);
    require(limit.min(free) >= SIZE as u64, "the device cannot allocate more than 4 GiB")?;
    let (memory, queue, iota) = (t.alloc(Kind::Device, SIZE)?, t.queue()?, t.kernel(c"iota")?);
    let places = [0, (4 << 30) - 512, SIZE - 1024];
    for (first, offset) in (1u32..).zip(places) {
        queue.fill(memory.at(offset), &[0xffu8], 1024)?;
        queue.run(&iota, 256, &[Argument::Pointer(memory.at(offset)), value(first)])?;
    }
    for (first, offset) in (1..).zip(places) {
        same(&format!("words at byte {offset}"), &t.read_at(memory.at(offset), 256)?, &counting(first, 256))?;
    }
    (*t.context, memory.at(SIZE - 1)).has(UR_USM_ALLOC_INFO_BASE_PTR, memory.start())
}

fn exhaustion(t: &Session) -> Checked {
    needs_own_memory(t)?;
    let total = t.device.get::<u64>(UR_DEVICE_INFO_GLOBAL_MEM_SIZE)? as usize;
    let limit = t.device.get::<u64>(UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE)? as usize;
    let (queue, block) = (t.queue()?, (total / 8).min(limit));
    let fill_device = |block: usize| -> Checked<usize> {
        let mut blocks = Vec::new();
        loop {
            require(blocks.len() * block <= total, "the driver promises more memory than the device has")?;
            let mut start = null_mut();
            let call = t.usm_alloc(Kind::Device, null(), null_mut(), block, &mut start);
            if call.code != UR_RESULT_SUCCESS {
                call.gives_one_of(&[UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, UR_RESULT_ERROR_OUT_OF_RESOURCES])?;
                return Ok(blocks.len() * block);
            }
            blocks.push(t.adopt(Kind::Device, start, block)?);
        }
    };
    // The second round needs whatever a pool kept of the first.
    let (first, second) = (fill_device(block / 4)?, fill_device(block)?);
    ensure!(second + 2 * block >= first, "{first} bytes were freed, and only {second} could be allocated again")?;
    t.still_works(&queue)
}
