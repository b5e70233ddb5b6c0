//! What every enqueued command has in common: its event, its wait list and its place in the queue.

use std::cell::Cell;

use super::prelude::*;
use super::usm_transfer::needs_2d;
use super::{buffer, profiling};

const SIZE: usize = 256;
const PATTERN: &[u8; 4] = &[3; 4];
const ORIGIN: ur_rect_offset_t = ur_rect_offset_t { x: 0, y: 0, z: 0 };
const REGION: ur_rect_region_t = ur_rect_region_t { width: 16, height: 4, depth: 4 };

/// Sources and targets of each kind, for any command to use.
struct Operands<'a> {
    t: &'a Session,
    kernel: Kernel,
    usm: [Memory<'a>; 2],
    buffers: [Buffer; 2],
    heap: [Memory<'a>; 2],
    mappable: Buffer,
    mapping: Cell<*mut c_void>,
}

type Enqueue = fn(&Operands, &Queue, u32, *const ur_event_handle_t, *mut ur_event_handle_t) -> Call;

#[rustfmt::skip]
const COMMANDS: &[(&str, ur_command_t, Enqueue)] = &[
    ("kernel", UR_COMMAND_KERNEL_LAUNCH, |o, q, n, list, out| q.enqueue(&o.kernel, 64.into(), &[], (n, list), out)),
    ("marker", UR_COMMAND_EVENTS_WAIT, |_, q, n, list, out| urEnqueueEventsWait(**q, n, list, out)),
    ("barrier", UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, |_, q, n, list, out| urEnqueueEventsWaitWithBarrier(**q, n, list, out)),
    ("barrier_with_properties", UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, |_, q, n, list, out| {
        let stype = UR_STRUCTURE_TYPE_EXP_ENQUEUE_EXT_PROPERTIES;
        urEnqueueEventsWaitWithBarrierExt(**q, &ur_exp_enqueue_ext_properties_t { stype, ..Default::default() }, n, list, out)
    }),
    ("usm_copy", UR_COMMAND_USM_MEMCPY, |o, q, n, list, out| {
        urEnqueueUSMMemcpy(**q, false, o.usm[1].start(), o.usm[0].start(), SIZE, n, list, out)
    }),
    ("usm_copy_to_heap", UR_COMMAND_USM_MEMCPY, |o, q, n, list, out| {
        urEnqueueUSMMemcpy(**q, false, o.heap[1].start(), o.usm[0].start(), SIZE, n, list, out)
    }),
    ("usm_copy_from_heap", UR_COMMAND_USM_MEMCPY, |o, q, n, list, out| {
        urEnqueueUSMMemcpy(**q, false, o.usm[1].start(), o.heap[0].start(), SIZE, n, list, out)
    }),
    ("usm_fill", UR_COMMAND_USM_FILL, |o, q, n, list, out| {
        urEnqueueUSMFill(**q, o.usm[1].start(), 4, PATTERN.as_ptr().cast(), SIZE, n, list, out)
    }),
    ("usm_odd_fill", UR_COMMAND_USM_FILL, |o, q, n, list, out| {
        urEnqueueUSMFill(**q, o.usm[1].start(), 3, b"abc".as_ptr().cast(), 255, n, list, out)
    }),
    ("usm_copy_2d", UR_COMMAND_USM_MEMCPY_2D, |o, q, n, list, out| {
        urEnqueueUSMMemcpy2D(**q, false, o.usm[1].start(), 32, o.usm[0].start(), 64, 16, 4, n, list, out)
    }),
    ("usm_fill_2d", UR_COMMAND_USM_FILL_2D, |o, q, n, list, out| {
        urEnqueueUSMFill2D(**q, o.usm[1].start(), 32, 4, PATTERN.as_ptr().cast(), 16, 4, n, list, out)
    }),
    ("usm_prefetch", UR_COMMAND_USM_PREFETCH, |o, q, n, list, out| {
        urEnqueueUSMPrefetch(**q, o.usm[0].start(), SIZE, UR_USM_MIGRATION_FLAG_DEFAULT, n, list, out)
    }),
    ("buffer_read", UR_COMMAND_MEM_BUFFER_READ, |o, q, n, list, out| {
        urEnqueueMemBufferRead(**q, *o.buffers[0], false, 0, SIZE, o.heap[1].start(), n, list, out)
    }),
    ("buffer_write", UR_COMMAND_MEM_BUFFER_WRITE, |o, q, n, list, out| {
        urEnqueueMemBufferWrite(**q, *o.buffers[1], false, 0, SIZE, o.heap[0].start(), n, list, out)
    }),
    ("buffer_copy", UR_COMMAND_MEM_BUFFER_COPY, |o, q, n, list, out| {
        urEnqueueMemBufferCopy(**q, *o.buffers[0], *o.buffers[1], 0, 0, SIZE, n, list, out)
    }),
    ("buffer_fill", UR_COMMAND_MEM_BUFFER_FILL, |o, q, n, list, out| {
        urEnqueueMemBufferFill(**q, *o.buffers[1], PATTERN.as_ptr().cast(), 4, 0, SIZE, n, list, out)
    }),
    ("buffer_read_rectangle", UR_COMMAND_MEM_BUFFER_READ_RECT, |o, q, n, list, out| {
        let host = o.heap[1].start();
        urEnqueueMemBufferReadRect(**q, *o.buffers[0], false, ORIGIN, ORIGIN, REGION, 16, 64, 16, 64, host, n, list, out)
    }),
    ("buffer_write_rectangle", UR_COMMAND_MEM_BUFFER_WRITE_RECT, |o, q, n, list, out| {
        let host = o.heap[0].start();
        urEnqueueMemBufferWriteRect(**q, *o.buffers[1], false, ORIGIN, ORIGIN, REGION, 16, 64, 16, 64, host, n, list, out)
    }),
    ("buffer_copy_rectangle", UR_COMMAND_MEM_BUFFER_COPY_RECT, |o, q, n, list, out| {
        urEnqueueMemBufferCopyRect(**q, *o.buffers[0], *o.buffers[1], ORIGIN, ORIGIN, REGION, 16, 64, 16, 64, n, list, out)
    }),
    ("buffer_map", UR_COMMAND_MEM_BUFFER_MAP, |o, q, n, list, out| {
        urEnqueueMemBufferMap(**q, *o.mappable, false, UR_MAP_FLAG_READ, 0, SIZE, n, list, out, o.mapping.as_ptr())
    }),
    ("buffer_unmap", UR_COMMAND_MEM_UNMAP, |o, q, n, list, out| {
        let call = urEnqueueMemUnmap(**q, *o.mappable, o.mapping.get(), n, list, out);
        if call.code == UR_RESULT_SUCCESS {
            o.mapping.set(null_mut());
        }
        call
    }),
];

impl<'a> Operands<'a> {
    fn new(t: &'a Session, command: ur_command_t) -> Checked<Self> {
        let (stale, heap) = ([1u8; SIZE], noise(SIZE, 1));
        let operands = Self {
            t,
            kernel: t.kernel(c"fold_from")?,
            usm: [t.memory_of(Kind::Device, &stale)?, t.memory_of(Kind::Device, &stale)?],
            buffers: [t.buffer_of(&stale)?, t.buffer_of(&stale)?],
            heap: [t.memory_of(Kind::Heap, &heap)?, t.alloc(Kind::Heap, SIZE)?],
            mappable: t.buffer_of(&stale)?,
            mapping: Cell::new(null_mut()),
        };
        operands.kernel.set(&[operands.usm[1].argument(), operands.usm[0].argument()])?;
        match command {
            UR_COMMAND_USM_MEMCPY_2D => needs_2d(t, UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT)?,
            UR_COMMAND_USM_FILL_2D => needs_2d(t, UR_CONTEXT_INFO_USM_FILL2D_SUPPORT)?,
            UR_COMMAND_MEM_UNMAP => {
                operands.mapping.set(buffer::map(t.transfer_queue()?, &operands.mappable, UR_MAP_FLAG_WRITE, 0, SIZE)?);
            }
            _ => {}
        }
        Ok(operands)
    }

    /// Rewrites every source and target on the device, so that a command that runs too early leaves other data.
    fn produce(&self, queue: &Queue) -> Checked {
        let iota = self.t.kernel(c"iota")?;
        let targets = self.usm.iter().map(Memory::argument).chain(self.buffers.iter().map(|b| Argument::Buffer(**b)));
        (1u32..)
            .zip(targets)
            .try_for_each(|(index, target)| queue.launch(&iota, SIZE / 4, &[target, value(index << 8)]))
    }

    fn targets(&self) -> Checked<Vec<u8>> {
        Ok([self.usm[1].read()?, self.t.read_buffer(&self.buffers[1])?, self.heap[1].read()?].concat())
    }
}

impl Drop for Operands<'_> {
    fn drop(&mut self) {
        if let (false, Ok(queue)) = (self.mapping.get().is_null(), self.t.transfer_queue()) {
            note_release(urEnqueueMemUnmap(**queue, *self.mappable, self.mapping.get(), 0, null(), null_mut()));
            note_release(urQueueFinish(**queue));
        }
    }
}

#[derive(Clone, Copy)]
struct Command {
    kind: ur_command_t,
    enqueue: Enqueue,
}

impl Command {
    #[track_caller]
    fn after(self, operands: &Operands, queue: &Queue, events: &[ur_event_handle_t]) -> Checked<Event> {
        let (count, events) = counted(events);
        Event::create(|out| (self.enqueue)(operands, queue, count, events, out))
    }

    /// Runs the command behind a held producer, and expects the data of a run that finishes each step first.
    fn follows(
        self,
        t: &Session,
        flags: ur_queue_flags_t,
        order: fn(Self, &Operands, &Queue, &Queue) -> Checked<Event>,
    ) -> Checked {
        let (producer, queue) = (t.queue()?, t.queue_with(flags)?);
        let (stepwise, operands) = (Operands::new(t, self.kind)?, Operands::new(t, self.kind)?);
        stepwise.produce(&producer)?;
        producer.finish()?;
        (self.enqueue)(&stepwise, &queue, 0, null(), null_mut()).ok()?;
        queue.finish()?;

        let hold = t.hold(&producer)?;
        operands.produce(&producer)?;
        order(self, &operands, &producer, &queue)?.wait()?;
        hold.was_awaited_by("the command")?;
        same("the targets", &operands.targets()?, &stepwise.targets()?)
    }
}

pub fn cases(cases: &mut Group) {
    for &(name, kind, enqueue) in COMMANDS {
        let command = Command { kind, enqueue };
        cases.add(format_args!("{name}/event_describes_it"), move |t| {
            let (queue, operands) = (t.queue()?, Operands::new(t, kind)?);
            let event = command.after(&operands, &queue, &[])?;
            event.wait()?;
            event.has(UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, UR_EVENT_STATUS_COMPLETE)?;
            event.has(UR_EVENT_INFO_COMMAND_QUEUE, *queue)?;
            event.has(UR_EVENT_INFO_CONTEXT, *t.context)?;
            event.has(UR_EVENT_INFO_COMMAND_TYPE, kind)
        });
        cases.add(format_args!("{name}/follows_its_in_order_queue"), move |t| {
            command.follows(t, IN_ORDER, |command, operands, producer, _| command.after(operands, producer, &[]))
        });
        for (order, flags) in ORDERS {
            cases.add(format_args!("{name}/follows_its_wait_list_{order}"), move |t| {
                command.follows(t, flags, |command, operands, producer, queue| {
                    let (done, pending) = (queue.marker(&[])?, producer.marker(&[])?);
                    command.after(operands, queue, &[*done, *pending, *done])
                })
            });
        }
        cases.add(format_args!("{name}/follows_a_barrier"), move |t| {
            command.follows(t, OUT_OF_ORDER, |command, operands, producer, queue| {
                urEnqueueEventsWaitWithBarrier(**queue, 1, &*producer.marker(&[])?, null_mut()).ok()?;
                command.after(operands, queue, &[])
            })
        });
        cases.add(format_args!("{name}/is_timed_on_a_profiling_queue"), move |t| {
            let (queue, operands) = (t.queue_with(UR_QUEUE_FLAG_PROFILING_ENABLE)?, Operands::new(t, kind)?);
            profiling::times(&command.after(&operands, &queue, &[])?).map(drop)
        });
        cases.add(format_args!("{name}/refuses_a_bad_wait_list"), move |t| {
            t.checks_arguments()?;
            let (queue, operands) = (t.queue()?, Operands::new(t, kind)?);
            let event = queue.marker(&[])?;
            let (good, with_null) = ([*event], [*event, null_mut()]);
            for (what, count, list) in
                [("no list", 1, null()), ("no count", 0, good.as_ptr()), ("a null event", 2, with_null.as_ptr())]
            {
                enqueue(&operands, &queue, count, list, null_mut())
                    .gives(UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST)
                    .during(what)?;
            }
            command.after(&operands, &queue, &good)?.wait()
        });
    }
}
