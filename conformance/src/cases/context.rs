//! Contexts.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use super::prelude::*;

pub fn cases(cases: &mut Group) {
    cases.add("lists_its_device", |t| {
        t.context.has(UR_CONTEXT_INFO_NUM_DEVICES, 1u32)?;
        same("devices", &t.context.list(UR_CONTEXT_INFO_DEVICES)?, &[*t.device])
    });
    cases.add("takes_empty_properties", |t| {
        let properties = ur_context_properties_t { stype: UR_STRUCTURE_TYPE_CONTEXT_PROPERTIES, ..Default::default() };
        let scope = t.scope_on(Context::create(|out| urContextCreate(1, &*t.device, &properties, out))?, t.device);
        scope.still_works(&scope.queue()?)
    });
    cases.add("refuses_unknown_flags", |t| {
        t.checks_arguments()?;
        let (stype, flags) = (UR_STRUCTURE_TYPE_CONTEXT_PROPERTIES, ur_context_flags_t(UNNAMED));
        let properties = ur_context_properties_t { stype, pNext: null_mut(), flags };
        urContextCreate(1, &*t.device, &properties, &mut null_mut()).gives(UR_RESULT_ERROR_INVALID_ENUMERATION)
    });
    cases.add("refuses_no_devices_and_a_null_one", |t| {
        t.urox_only()?;
        urContextCreate(0, &*t.device, null(), &mut null_mut()).fails()?;
        urContextCreate(1, &null_mut(), null(), &mut null_mut()).fails()
    });
    cases.add("releasing_one_leaves_another_working", |t| {
        let (first, second) = (t.new_scope()?, t.new_scope()?);
        first.still_works(&first.queue()?)?;
        let memory = second.memory_of(Kind::Device, &counting(1, 16))?;
        drop(first);
        second.still_works(&second.queue()?)?;
        memory.holds(&counting(1, 16))
    });
    cases.add("calls_its_deleter_once_when_destroyed", |t| {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        extern "C" fn deleter(data: *mut c_void) {
            CALLS.fetch_add(data.addr() as u32, SeqCst);
        }
        let context = context_of(&[t.device])?;
        urContextSetExtendedDeleter(*context, Some(deleter), std::ptr::without_provenance_mut(7)).optional()?.ok()?;
        drop(context.retained()?);
        equal("the deleter's sum while the context lives", CALLS.load(SeqCst), 0)?;
        drop(context);
        equal("the deleter's sum", CALLS.load(SeqCst), 7)
    });
}
