//! Copies, fills and hints on USM. Every target has guard bytes on both sides.

use super::prelude::*;

const GUARD: u8 = 0xee;

pub fn copy_cases(cases: &mut Group) {
    for (from, to) in pairs() {
        cases.add(format_args!("{from}_to_{to}"), move |t| {
            let queue = t.queue()?;
            let shapes = [(1, 0, 0), (3, 1, 2), (8, 8, 16), (4097, 5, 64), ((1 << 20) + 13, 64, 3)];
            for ((size, skipped, offset), blocking) in
                shapes.into_iter().flat_map(|shape| [(shape, true), (shape, false)])
            {
                let (data, mut expected) = (noise(skipped + size, size as u64), vec![GUARD; offset + size + 8]);
                let (source, target) = (t.memory_of(from, &data)?, t.memory_of(to, &expected)?);
                let copy = |out| {
                    urEnqueueUSMMemcpy(*queue, blocking, target.at(offset), source.at(skipped), size, 0, null(), out)
                };
                if blocking {
                    copy(null_mut()).ok()?
                } else {
                    Event::create(copy)?.wait()?
                }
                expected[offset..][..size].copy_from_slice(&data[skipped..]);
                target.holds(&expected).during(format_args!("{size} bytes, blocking: {blocking}"))?;
            }
            Ok(())
        });
        cases.add(format_args!("{from}_to_{to}_keeps_queue_order"), move |t| in_queue_order(t, from, to, 4096));
    }
    // Large enough for an adapter to stage it through pinned memory, in several pieces with a ragged end.
    const LARGE: usize = (40 << 20) + 4;
    cases.add("large_heap_to_device_keeps_queue_order", |t| in_queue_order(t, Kind::Heap, Kind::Device, LARGE));
    cases.add("large_device_to_heap_keeps_queue_order", |t| in_queue_order(t, Kind::Device, Kind::Heap, LARGE));
    cases.add("large_copies_from_several_threads", |t| {
        in_threads(3, |thread| {
            let (queue, data) = (t.queue()?, noise((9 << 20) + thread as usize, thread.into()));
            let (device, back) = (t.alloc(Kind::Device, data.len())?, t.alloc(Kind::Heap, data.len())?);
            queue.copy(device.start(), data.as_ptr().cast(), data.len())?;
            queue.copy_all(&back, &device)?;
            queue.finish()?;
            back.holds(&data)
        })
    });
    cases.add("blocking_copy_frees_its_source_for_reuse", |t| {
        let (queue, source, target) = (t.queue()?, t.memory_of(Kind::Heap, &[1u32; 64])?, t.zeros(64)?);
        let _hold = t.hold(&queue)?;
        urEnqueueUSMMemcpy(*queue, true, target.start(), source.start(), 256, 0, null(), null_mut()).ok()?;
        source.write(&[2u32; 64])?;
        queue.finish()?;
        target.holds(&[1u32; 64])
    });
    for (name, size, skipped, offset) in [
        ("size_zero", 0, 0, 0),
        ("reading_past_the_end", 1 << 22, 1 << 21, 0),
        ("writing_past_the_end", 1 << 22, 0, 1 << 21),
    ] {
        cases.add(format_args!("refuses_{name}"), move |t| {
            t.checks_arguments()?;
            let (queue, source, target) =
                (t.queue()?, t.alloc(Kind::Device, 1 << 22)?, t.alloc(Kind::Device, 1 << 22)?);
            urEnqueueUSMMemcpy(*queue, true, target.at(offset), source.at(skipped), size, 0, null(), null_mut())
                .gives(UR_RESULT_ERROR_INVALID_SIZE)?;
            t.still_works(&queue)
        });
    }
    cases.add("blocking_copy_follows_its_wait_list", |t| {
        let (held, queue, source, store) = (t.queue()?, t.queue()?, t.zeros(64)?, t.kernel(c"store")?);
        Kind::ALL.into_iter().try_for_each(|kind| {
            let (target, _hold) = (t.memory_of(kind, &[0u32; 64])?, t.hold(&held)?);
            let written = held.launch_after(&[], &store, 64, &[source.argument(), value(kind as u32 + 1)])?;
            urEnqueueUSMMemcpy(*queue, true, target.start(), source.start(), 256, 1, &*written, null_mut()).ok()?;
            target.holds(&[kind as u32 + 1; 64])
        })
    });
    cases.add("without_a_queue", |t| {
        t.needs(UR_DEVICE_INFO_USM_CONTEXT_MEMCPY_SUPPORT_EXP)?;
        let (source, target) = (t.memory_of(Kind::Host, &counting(3, 64))?, t.zeros(64)?);
        urUSMContextMemcpyExp(*t.context, target.start(), source.start(), 256).ok()?;
        target.holds(&counting(3, 64))
    });
}

fn pairs() -> impl Iterator<Item = (Kind, Kind)> {
    Kind::ALL.into_iter().flat_map(|from| Kind::ALL.map(|to| (from, to)))
}

/// The source is still being written when the copy is submitted, and is overwritten right after it.
fn in_queue_order(t: &Session, from: Kind, to: Kind, size: usize) -> Checked {
    let (queue, data) = (t.queue()?, noise(size, 2));
    let (origin, blank) = (t.memory_of(Kind::Device, &data)?, t.zeros(size / 4)?);
    let (source, target) = (t.alloc(from, size)?, t.alloc(to, size)?);
    let _hold = t.hold(&queue)?;
    queue.copy_all(&source, &origin)?;
    queue.copy_all(&target, &source)?;
    queue.copy_all(&source, &blank)?;
    queue.finish()?;
    target.holds(&data)
}

pub fn fill_cases(cases: &mut Group) {
    for kind in Kind::USM {
        for (name, sizes) in [
            ("1_to_16", Vec::from_iter(1..=16)),
            ("17_to_33", (17..=33).collect()),
            ("64_to_1000", vec![64, 128, 256, 1000]),
        ] {
            cases.add(format_args!("{kind}/patterns_of_{name}_bytes"), move |t| {
                let queue = t.queue()?;
                sizes.iter().try_for_each(|&size| {
                    [0, 1, 4].into_iter().try_for_each(|offset| fill(t, &queue, kind, size, 10, offset))
                })
            });
        }
        cases.add(format_args!("{kind}/one_repeat_and_many"), move |t| {
            let queue = t.queue()?;
            [(1, 1), (24, 1), (1, 100_003), (4, 70_001), (8, 20_001), (12, 20_001)]
                .into_iter()
                .try_for_each(|(size, repeats)| fill(t, &queue, kind, size, repeats, 16))
        });
    }
    cases.add("pattern_of_equal_bytes", |t| {
        let (queue, target) = (t.queue()?, t.zeros(30)?);
        queue.fill(target.start(), &[0x5au8; 24], 120)?;
        queue.finish()?;
        target.holds(&[0x5au8; 120])
    });
    cases.add("pattern_is_copied_at_the_call", |t| {
        let queue = t.queue()?;
        [4, 24, 256].into_iter().try_for_each(|size| {
            let (mut pattern, target) = (noise(size, 3), t.zeros(size)?);
            let _hold = t.hold(&queue)?;
            queue.fill(target.start(), &pattern, size * 4)?;
            std::hint::black_box(&mut pattern).fill(0);
            queue.finish()?;
            target.holds(&noise(size, 3).repeat(4))
        })
    });
    for (name, pattern, size) in [
        ("an_empty_pattern", 0, 16),
        ("size_zero", 4, 0),
        ("a_pattern_larger_than_the_size", 16, 8),
        ("a_partial_pattern", 4, 10),
        ("writing_past_the_end", 4, 1 << 23),
    ] {
        cases.add(format_args!("refuses_{name}"), move |t| {
            t.checks_arguments()?;
            let (queue, target) = (t.queue()?, t.alloc(Kind::Device, 1 << 22)?);
            urEnqueueUSMFill(*queue, target.start(), pattern, [0u8; 16].as_ptr().cast(), size, 0, null(), null_mut())
                .gives(UR_RESULT_ERROR_INVALID_SIZE)?;
            t.still_works(&queue)
        });
    }
}

fn fill(t: &Session, queue: &Queue, kind: Kind, pattern_size: usize, repeats: usize, offset: usize) -> Checked {
    let pattern: Vec<u8> = (1..=pattern_size).map(|byte| (byte % 251) as u8).collect();
    let size = pattern_size * repeats;
    let mut expected = vec![GUARD; offset + size + 16];
    let target = t.memory_of(kind, &expected)?;
    expected[offset..][..size].copy_from_slice(&pattern.repeat(repeats));
    let filled = queue.fill(target.at(offset), &pattern, size).and_then(|()| queue.finish());
    filled.and_then(|()| target.holds(&expected)).during(format_args!("{repeats} x {pattern_size} bytes at {offset}"))
}

/// A context may disclaim these so that libsycl uses its own kernel, and still take the call. Then it must work.
pub fn needs_2d(t: &Session, feature: ur_context_info_t) -> Checked {
    if t.context.get(feature)? {
        return Ok(());
    }
    let (queue, memory) = (t.queue()?, t.zeros(2)?);
    let call = match feature {
        UR_CONTEXT_INFO_USM_FILL2D_SUPPORT => {
            urEnqueueUSMFill2D(*queue, memory.start(), 4, 1, b"x".as_ptr().cast(), 4, 1, 0, null(), null_mut())
        }
        _ => urEnqueueUSMMemcpy2D(*queue, true, memory.at(4), 4, memory.start(), 4, 4, 1, 0, null(), null_mut()),
    };
    call.optional()?.ok().and(queue.finish())
}

pub fn two_dimensional_cases(cases: &mut Group) {
    for (from, to) in pairs() {
        cases.add(format_args!("copy/{from}_to_{to}"), move |t| {
            needs_2d(t, UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT)?;
            let queue = t.queue()?;
            for (width, height, from_pitch, to_pitch) in [(37, 13, 64, 50), (16, 4, 16, 16), (1, 9, 3, 2), (5, 1, 8, 8)]
            {
                let (data, mut expected) = (noise(from_pitch * height, 4), vec![GUARD; to_pitch * height]);
                let (source, target) = (t.memory_of(from, &data)?, t.memory_of(to, &expected)?);
                let (to, from) = (target.start(), source.start());
                urEnqueueUSMMemcpy2D(
                    *queue,
                    true,
                    to,
                    to_pitch,
                    from,
                    from_pitch,
                    width,
                    height,
                    0,
                    null(),
                    null_mut(),
                )
                .ok()?;
                for (to, from) in expected.chunks_mut(to_pitch).zip(data.chunks(from_pitch)) {
                    to[..width].copy_from_slice(&from[..width]);
                }
                target.holds(&expected).during(format_args!("{height} rows of {width} bytes"))?;
            }
            Ok(())
        });
    }
    for kind in Kind::USM {
        cases.add(format_args!("fill/{kind}"), move |t| {
            needs_2d(t, UR_CONTEXT_INFO_USM_FILL2D_SUPPORT)?;
            let queue = t.queue()?;
            for (size, width, height, pitch) in
                [(1, 37, 13, 50), (2, 6, 5, 10), (4, 16, 4, 16), (16, 48, 7, 80), (128, 256, 2, 384)]
            {
                let (pattern, mut expected) = (noise(size, 5), vec![GUARD; pitch * height]);
                let target = t.memory_of(kind, &expected)?;
                let (start, bytes) = (target.start(), pattern.as_ptr().cast());
                urEnqueueUSMFill2D(*queue, start, pitch, size, bytes, width, height, 0, null(), null_mut()).ok()?;
                queue.finish()?;
                expected.chunks_mut(pitch).for_each(|row| row[..width].copy_from_slice(&pattern.repeat(width / size)));
                target.holds(&expected).during(format_args!("a pattern of {size} bytes"))?;
            }
            Ok(())
        });
    }
    cases.add("copy/refuses_bad_shapes", |t| {
        t.checks_arguments()?;
        needs_2d(t, UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT)?;
        let (queue, source, target) = (t.queue()?, t.zeros(1024)?, t.zeros(1024)?);
        let huge = 1 << 30;
        for shape @ (to, from, width, height) in
            [(0, 8, 8, 2), (8, 0, 8, 2), (4, 8, 8, 2), (8, 4, 8, 2), (8, 8, 8, 0), (huge, 8, 8, 2), (8, huge, 8, 2)]
        {
            urEnqueueUSMMemcpy2D(
                *queue,
                true,
                target.start(),
                to,
                source.start(),
                from,
                width,
                height,
                0,
                null(),
                null_mut(),
            )
            .gives(UR_RESULT_ERROR_INVALID_SIZE)
            .during(format_args!("pitches, width and height {shape:?}"))?;
        }
        t.still_works(&queue)
    });
    cases.add("fill/refuses_bad_shapes", |t| {
        t.checks_arguments()?;
        needs_2d(t, UR_CONTEXT_INFO_USM_FILL2D_SUPPORT)?;
        let (queue, target, pattern) = (t.queue()?, t.zeros(1024)?, [0u8; 32]);
        for shape @ (pitch, size, width, height) in [
            (0, 1, 8, 2),
            (4, 1, 8, 2),
            (8, 0, 8, 2),
            (8, 32, 8, 2),
            (8, 1, 0, 2),
            (8, 1, 8, 0),
            (8, 4, 3, 3),
            (1 << 30, 1, 8, 2),
        ] {
            urEnqueueUSMFill2D(
                *queue,
                target.start(),
                pitch,
                size,
                pattern.as_ptr().cast(),
                width,
                height,
                0,
                null(),
                null_mut(),
            )
            .gives(UR_RESULT_ERROR_INVALID_SIZE)
            .during(format_args!("pitch, pattern size, width and height {shape:?}"))?;
        }
        t.still_works(&queue)
    });
}

/// Hints may do nothing, but never change data.
pub fn hint_cases(cases: &mut Group) {
    for kind in Kind::USM {
        cases.add(format_args!("{kind}/prefetch_keeps_the_data"), move |t| {
            let (queue, data) = (t.queue()?, noise(1 << 16, 6));
            let memory = t.memory_of(kind, &data)?;
            for flags in [ur_usm_migration_flags_t::NONE, UR_USM_MIGRATION_FLAG_DEFAULT] {
                Event::create(|out| urEnqueueUSMPrefetch(*queue, memory.at(100), 10_000, flags, 0, null(), out))?
                    .wait()?;
            }
            memory.holds(&data)
        });
        cases.add(format_args!("{kind}/any_advice_keeps_the_data"), move |t| {
            let (queue, data) = (t.queue()?, noise(1 << 16, 7));
            let memory = t.memory_of(kind, &data)?;
            for advice in (0..32).map(|bit| ur_usm_advice_flags_t(1 << bit)).filter(|advice| advice.is_known()) {
                let advised = Event::create(|out| urEnqueueUSMAdvise(*queue, memory.start(), data.len(), advice, out));
                advised.during(format_args!("{advice:?}"))?.wait()?;
            }
            memory.holds(&data)
        });
    }
    for (name, size) in [("size_zero", 0), ("a_size_past_the_end", 1 << 23)] {
        cases.add(format_args!("refuse_{name}"), move |t| {
            t.checks_arguments()?;
            let (queue, memory) = (t.queue()?, t.alloc(Kind::Shared, 1 << 22)?);
            urEnqueueUSMPrefetch(*queue, memory.start(), size, UR_USM_MIGRATION_FLAG_DEFAULT, 0, null(), null_mut())
                .gives(UR_RESULT_ERROR_INVALID_SIZE)?;
            urEnqueueUSMAdvise(*queue, memory.start(), size, UR_USM_ADVICE_FLAG_DEFAULT, null_mut())
                .gives(UR_RESULT_ERROR_INVALID_SIZE)
        });
    }
}
