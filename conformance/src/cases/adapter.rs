//! Adapters, their tables, and platforms.

use std::ffi::c_char;

use super::prelude::*;

extern "C" fn ignore_message(_: ur_logger_level_t, _: *const c_char, _: *mut c_void) {}

pub fn adapter_cases(cases: &mut Group) {
    cases.add("is_the_same_on_each_listing", |t| {
        ensure!(
            adapters()?.iter().any(|adapter| **adapter == *t.adapter),
            "a second urAdapterGet lacks the first handle"
        )
    });
    cases.add("listing_refuses_an_array_of_no_entries", |t| {
        t.checks_arguments()?;
        urAdapterGet(0, &mut null_mut(), null_mut()).gives(UR_RESULT_ERROR_INVALID_SIZE)
    });
    cases.add("counts_references", |t| {
        let before: u32 = t.adapter.get(UR_ADAPTER_INFO_REFERENCE_COUNT)?;
        urAdapterRetain(*t.adapter).ok()?;
        t.adapter.has(UR_ADAPTER_INFO_REFERENCE_COUNT, before + 1)?;
        urAdapterRelease(*t.adapter).ok()?;
        t.adapter.has(UR_ADAPTER_INFO_REFERENCE_COUNT, before)
    });
    cases.add("has_a_known_backend", |t| {
        let backend: ur_backend_t = t.adapter.get(UR_ADAPTER_INFO_BACKEND)?;
        ensure!(backend.is_known() && backend != UR_BACKEND_UNKNOWN, "the backend is {backend:?}")
    });
    cases.add("takes_a_logger_callback", |t| {
        urAdapterSetLoggerCallback(*t.adapter, Some(ignore_message), null_mut(), UR_LOGGER_LEVEL_ERROR).ok()?;
        urAdapterSetLoggerCallbackLevel(*t.adapter, UR_LOGGER_LEVEL_QUIET).ok()
    });
    cases.add("last_error_explains_a_failure_to_its_own_thread", |t| {
        t.urox_only()?;
        urQueueFinish(null_mut()).fails()?;
        let message = last_error();
        ensure!(message.contains("hQueue"), "the message does not name the parameter: {message:?}")?;
        in_threads(1, |_| urEventRetain(null_mut()).fails())?;
        equal("the message after another thread's failure", last_error(), message)
    });
    cases.add("fills_every_slot", |t| {
        t.urox_only()?;
        let empty = entry_points().into_iter().filter(|entry| !(entry.is_filled)());
        equal("the list of empty slots", empty.map(|entry| entry.name).collect(), Vec::new())
    });
    cases.add("handles_start_with_the_dispatch_table", |t| {
        let (queue, buffer) = (t.queue()?, t.buffer_of(&[0u8])?);
        let (event, program) = (queue.marker(&[])?, t.built(SMALL)?);
        let kernel = program.kernel(c"triple")?;
        let tables = [
            ("adapter", table_of(*t.adapter)),
            ("platform", table_of(*t.platform)),
            ("device", table_of(*t.device)),
            ("context", table_of(*t.context)),
            ("queue", table_of(*queue)),
            ("event", table_of(*event)),
            ("buffer", table_of(*buffer)),
            ("program", table_of(*program)),
            ("kernel", table_of(*kernel)),
        ];
        let finish = |table: Option<&ur_dditable_t>| table?.Queue.urQueueFinish.map(|function| function as usize);
        let expected = finish(tables[0].1);
        tables.into_iter().try_for_each(|(kind, table)| {
            ensure!(expected.is_some() && finish(table) == expected, "a loader could not dispatch on a {kind} handle")
        })
    });
}

pub fn platform_cases(cases: &mut Group) {
    cases.add("is_the_same_on_each_listing", |t| {
        let found = platforms(t.adapter)?.into_iter().filter(|platform| **platform == *t.platform).count();
        equal("the number of times that the platform is listed", found, 1)
    });
    cases.add("listing_writes_only_the_entries_asked_for", |t| {
        let mut handles = [null_mut(); 2];
        urPlatformGet(*t.adapter, 1, handles.as_mut_ptr(), null_mut()).ok()?;
        equal("which entries are null", handles.map(|handle| handle.is_null()), [false, true])
    });
    cases.add("listing_refuses_an_array_of_no_entries", |t| {
        t.checks_arguments()?;
        urPlatformGet(*t.adapter, 0, &mut null_mut(), null_mut()).gives(UR_RESULT_ERROR_INVALID_SIZE)
    });
    cases.add("listing_refuses_to_write_nothing", |t| {
        t.checks_arguments()?;
        urPlatformGet(*t.adapter, 0, null_mut(), null_mut()).gives(UR_RESULT_ERROR_INVALID_VALUE)
    });
    cases.add("knows_its_adapter", |t| t.platform.has(UR_PLATFORM_INFO_ADAPTER, *t.adapter));
    cases.add("has_a_name", |t| ensure!(!t.platform.text(UR_PLATFORM_INFO_NAME)?.is_empty(), "the name is empty"));
    cases.add("reports_the_api_version", |t| {
        let mut version = ur_api_version_t(UNNAMED);
        urPlatformGetApiVersion(*t.platform, &mut version).ok()?;
        equal("the version", version, UR_API_VERSION_CURRENT)
    });
    cases.add("translates_optimisation_options", |t| {
        [c"", c"-O0", c"-O1", c"-O2", c"-O3"].into_iter().try_for_each(|option| {
            let mut translated = null();
            urPlatformGetBackendOption(*t.platform, option.as_ptr(), &mut translated)
                .ok()
                .during(format_args!("{option:?}"))?;
            ensure!(c_text(translated).is_some(), "{option:?} translates to a null pointer")
        })
    });
    cases.add("refuses_an_unknown_option", |t| {
        urPlatformGetBackendOption(*t.platform, c"-no-such-option".as_ptr(), &mut null())
            .gives(UR_RESULT_ERROR_INVALID_VALUE)
    });
}
