//! A driver in the test's own thread. It runs a stream only as far as a wait demands, so a missing dependency shows.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::ffi::{CStr, CString, c_void};

use urox_core::abi::*;
use urox_core::backend::{ForeignMemory, TextureSupport};
use urox_core::image::{Choice, Target};
use urox_core::info::DeviceQuery;
use urox_core::settings::{self, Setting};
use urox_core::{Answered, Pointer, Result};

use crate::driver::arrays::ArrayCopy;
use crate::driver::*;

#[derive(Clone, Copy)]
enum Work {
    /// A kernel, by its first argument, or a copy, by its size.
    Run(usize),
    /// A stream and how much of its work must be done.
    Wait(usize, usize),
}

#[derive(Default)]
struct Stream {
    waiting: VecDeque<Work>,
    done: usize,
}

#[derive(Default)]
pub struct Machine {
    streams: Vec<Stream>,
    events: Vec<Option<(usize, usize)>>,
    pub graphs: Vec<Vec<usize>>,
    pub calls: HashMap<&'static str, usize>,
    /// What the driver has been given, and what has run.
    pub given: Vec<usize>,
    pub ran: Vec<usize>,
    /// A kernel that the driver refuses to launch.
    pub refused: Option<usize>,
    /// Whether work runs as soon as it is given.
    pub is_eager: bool,
}

thread_local! {
    /// Loom runs all of a model's threads on this one.
    pub static MACHINE: RefCell<Machine> = RefCell::default();
}

impl Machine {
    fn run(&mut self, stream: usize, end: usize) {
        while self.streams[stream].done < end
            && let Some(work) = self.streams[stream].waiting.pop_front()
        {
            match work {
                Work::Run(id) => self.ran.push(id),
                Work::Wait(other, end) => self.run(other, end),
            }
            self.streams[stream].done += 1;
        }
    }

    fn give(&mut self, stream: Handle, ids: &[usize]) -> Status {
        if self.refused.is_some_and(|id| ids.contains(&id)) {
            return Status::INVALID_VALUE;
        }
        self.given.extend(ids);
        self.streams[stream.0].waiting.extend(ids.iter().map(|&id| Work::Run(id)));
        self.run(stream.0, if self.is_eager { usize::MAX } else { 0 });
        Status::SUCCESS
    }
}

fn call(name: &'static str, body: impl FnOnce(&mut Machine) -> Status) -> Status {
    MACHINE.with_borrow_mut(|machine| {
        *machine.calls.entry(name).or_default() += 1;
        body(machine)
    })
}

fn ok<T>(_: T) -> Status {
    Status::SUCCESS
}

fn ready(is_ready: bool) -> Status {
    if is_ready { Status::SUCCESS } else { Status::NOT_READY }
}

fn add<T: Default>(objects: &mut Vec<T>, handle: *mut Handle) -> Status {
    unsafe { handle.write(Handle(objects.len())) };
    objects.push(T::default());
    Status::SUCCESS
}

fn first_argument(arguments: *mut *mut c_void) -> usize {
    unsafe { *(*arguments).cast() }
}

/// A table in which all but these calls succeed and do nothing.
macro_rules! table {
    ($machine:ident; $($name:ident($($argument:tt: $type:ty),*) => $body:expr,)*) => {{
        extern "C" fn nothing() -> Status {
            Status::SUCCESS
        }
        let mut calls: Calls = unsafe { std::mem::transmute([nothing as *const (); size_of::<Calls>() / 8]) };
        $({
            #[allow(clippy::unit_arg)]
            extern "C" fn function($($argument: $type),*) -> Status {
                call(stringify!($name), |$machine| $body)
            }
            calls.$name = (function as unsafe extern "C" fn($($type),*) -> Status).into();
        })*
        calls
    }};
}

/// A GPU with nothing on it, whose workers are the test's to start.
pub fn gpu() -> &'static Gpu<Mock> {
    MACHINE.take();
    let calls = table! { m;
        StreamCreateWithPriority(out: *mut Handle, _: u32, _: i32) => add(&mut m.streams, out),
        StreamQuery(stream: Handle) => ready(m.streams[stream.0].waiting.is_empty()),
        StreamSynchronize(stream: Handle) => ok(m.run(stream.0, usize::MAX)),
        StreamWaitEvent(stream: Handle, event: Handle, _: u32) =>
            ok(m.streams[stream.0].waiting.extend(m.events[event.0].map(|(other, end)| Work::Wait(other, end)))),
        EventCreate(out: *mut Handle, _: u32) => add(&mut m.events, out),
        EventRecord(event: Handle, stream: Handle) => {
            let Stream { waiting, done } = &m.streams[stream.0];
            ok(m.events[event.0].replace((stream.0, done + waiting.len())))
        },
        EventQuery(event: Handle) => ready(m.events[event.0].is_none_or(|(stream, end)| m.streams[stream].done >= end)),
        EventSynchronize(event: Handle) => ok(m.events[event.0].map(|(stream, end)| m.run(stream, end))),
        LaunchKernel(_: Handle, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, stream: Handle,
            arguments: *mut *mut c_void, _: *mut *mut c_void) => m.give(stream, &[first_argument(arguments)]),
        GraphCreate(out: *mut Handle, _: u32) => add(&mut m.graphs, out),
        GraphInstantiateWithFlags(out: *mut Handle, graph: Handle, _: u64) => ok((m, unsafe { out.write(graph) })),
        GraphLaunch(graph: Handle, stream: Handle) => m.give(stream, &m.graphs[graph.0].clone()),
    };
    let mut gpu = Gpu::new(Box::leak(Box::new(Api { calls, pool_calls: None, driver: Mock, version: 0 })), 0).unwrap();
    (gpu.may_defer, gpu.shortest_graph) = (false, 1);
    Box::leak(Box::new(gpu))
}

pub struct Mock;

/// Methods that the submission path never calls.
macro_rules! unused {
    ($(fn $name:ident($($type:ty),*) -> $result:ty;)*) => {
        $(fn $name($(_: $type),*) -> $result { unreachable!() })*
    };
}

impl Runtime for Mock {
    const KIND: ur_backend_t = UR_BACKEND_CUDA;
    const NAME: &str = "mock";
    const LIBRARIES: &[&str] = &[];
    const INSTALL_ADVICE: &str = "";
    const VISIBILITY_VARIABLE: &str = "";
    const ERRORS: &[KnownError] = &[];

    fn symbol(call: &str) -> String {
        call.into()
    }

    unused! {
        fn load(&Library) -> std::result::Result<Self, String>;
        fn version_text(i32) -> String;
    }
}

impl Devices for Mock {
    const PLATFORM: &str = "";
    const VENDOR: &str = "";
    const VENDOR_ID: u32 = 0;
    const LOCAL_MEMORY_CAP: Setting<u64> = settings::CUDA_LOCAL_MEMORY;
    const PEER_ATTRIBUTES: [i32; 2] = [0; 2];

    fn attribute(_: Attribute) -> Option<i32> {
        None
    }

    fn target(_: &Api<Self>, _: i32) -> Result<Target> {
        Ok(Target::cuda(9, 0, None))
    }

    fn open(&self, _: i32) -> Result<Handle> {
        Ok(Handle(1))
    }

    fn bind(&self, _: i32, _: Handle) -> Result<()> {
        Ok(())
    }

    unused! {
        fn device_info(&Gpu<Self>, DeviceQuery) -> Result<Answered>;
        fn texture_support(&Gpu<Self>) -> Result<TextureSupport>;
        fn exports_memory(&Gpu<Self>) -> Result<bool>;
        fn set_peer_access(Bound<Self>, i32, Handle, bool) -> Result<()>;
    }
}

impl Transfers for Mock {
    fn copy(_: Bound<Self>, _: Pointer, _: Pointer, size: usize, stream: Handle) -> Result<()> {
        call("Memcpy", |machine| machine.give(stream, &[size])).check::<Self>("copy")
    }

    fn identify(&self, _: Pointer) -> Option<ForeignMemory> {
        None
    }

    unused! {
        fn copy_2d(Bound<Self>, &Copy2d, Handle) -> Result<()>;
        fn copy_3d(Bound<Self>, &ArrayCopy, Handle) -> Result<()>;
    }
}

impl Kernels for Mock {
    const MAX_PARAMETER_BYTES: usize = 4096;

    unused! {
        fn compile(&Gpu<Self>, &[&Choice], &CStr, &mut String) -> Result<Option<Vec<u8>>>;
        fn describe_function(Bound<Self>, Handle) -> Result<(CString, Option<Handle>)>;
    }
}

impl Graphs for Mock {
    fn add_node(_: Bound<Self>, graph: Handle, after: &[Handle], node: Node) -> Result<Handle> {
        let Node::Launch(launch) = node else { unreachable!() };
        MACHINE.with_borrow_mut(|machine| {
            let nodes = &mut machine.graphs[graph.0];
            assert_eq!(after, nodes.len().checked_sub(1).map(Handle).as_slice(), "a node must follow the one before");
            nodes.push(first_argument(launch.arguments()));
            Ok(Handle(nodes.len() - 1))
        })
    }

    fn rewrite_node(_: Bound<Self>, graph: Handle, node: Handle, launch: &KernelCall) -> Result<()> {
        MACHINE.with_borrow_mut(|machine| machine.graphs[graph.0][node.0] = first_argument(launch.arguments()));
        Ok(())
    }
}
