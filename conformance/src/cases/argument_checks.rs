//! Every entry point, with one argument at a time made null, out of range or of the wrong kind.

use super::prelude::*;
use super::samples::{Parameter, Samples, parameters, word};

pub fn cases(cases: &mut Group) {
    for entry in entry_points() {
        if parameters(entry).any(|parameter| documented_mistake(parameter).is_some()) {
            cases.add(format_args!("{}/nulls_and_unknown_values", entry.name), move |t| {
                t.checks_arguments()?;
                sweep(t, entry, |_, parameter| documented_mistake(parameter))
            });
        }
        if parameters(entry).any(|parameter| parameter.handle_kind().is_some()) {
            cases.add(format_args!("{}/wrong_kind_of_handle", entry.name), move |t| {
                t.urox_only()?;
                sweep(t, entry, wrong_kind)
            });
        }
    }
    cases.add("a_failed_call_leaves_its_outputs_null", |t| {
        t.urox_only()?;
        let (mut queue, mut address, mut event) = (t.context.cast(), t.context.cast(), t.context.cast());
        urQueueCreate(*t.context, null_mut(), null(), &mut queue).fails()?;
        urUSMDeviceAlloc(*t.context, *t.device, null(), null_mut(), 0, &mut address).fails()?;
        urEnqueueEventsWait(*t.queue()?, 1, null(), &mut event).fails()?;
        equal("the outputs", [queue.addr(), address.addr(), event.addr()], [0; 3])
    });
}

/// A bad value, and the error that it must give if one is defined.
type Mistake = (usize, Option<ur_result_t>);

fn documented_mistake(parameter: Parameter) -> Option<Mistake> {
    match parameter {
        _ if parameter.is_enumeration() => Some((UNNAMED as usize, Some(UR_RESULT_ERROR_INVALID_ENUMERATION))),
        _ if parameter.is_optional() => None,
        _ if parameter.handle_kind().is_some() => Some((0, Some(UR_RESULT_ERROR_INVALID_NULL_HANDLE))),
        _ => parameter.is_pointer().then_some((0, Some(UR_RESULT_ERROR_INVALID_NULL_POINTER))),
    }
}

fn wrong_kind(samples: &Samples, parameter: Parameter) -> Option<Mistake> {
    let kind = parameter.handle_kind()?;
    let error = match kind {
        "platform" => Some(UR_RESULT_ERROR_INVALID_PLATFORM),
        "device" => Some(UR_RESULT_ERROR_INVALID_DEVICE),
        "context" => Some(UR_RESULT_ERROR_INVALID_CONTEXT),
        "queue" => Some(UR_RESULT_ERROR_INVALID_QUEUE),
        "event" => Some(UR_RESULT_ERROR_INVALID_EVENT),
        "mem" => Some(UR_RESULT_ERROR_INVALID_MEM_OBJECT),
        "program" => Some(UR_RESULT_ERROR_INVALID_PROGRAM),
        "kernel" => Some(UR_RESULT_ERROR_INVALID_KERNEL),
        "sampler" => Some(UR_RESULT_ERROR_INVALID_SAMPLER),
        "exp_command_buffer" => Some(UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_EXP),
        _ => None,
    };
    Some((samples.handle(if kind == "event" { "kernel" } else { "event" })?, error))
}

fn sweep(t: &Session, entry: EntryPoint, mistake: fn(&Samples, Parameter) -> Option<Mistake>) -> Checked {
    let samples = Samples::new(t, entry)?;
    let mut tried = 0;
    for (index, parameter) in parameters(entry).enumerate() {
        let Some((bad, error)) = mistake(&samples, parameter) else { continue };
        let argument = |(other, parameter)| if other == index { Some(word(bad)) } else { samples.argument(parameter) };
        let Some(arguments) = parameters(entry).enumerate().map(argument).collect::<Option<Vec<_>>>() else { continue };
        let call = (entry.call)(&arguments);
        require(call.code != UR_RESULT_ERROR_UNSUPPORTED_FEATURE, format_args!("{} is unsupported", entry.name))?;
        error.map_or_else(|| call.fails(), |error| call.gives(error)).during(parameter.name)?;
        tried += 1;
    }
    require(tried > 0, "the device has none of the objects that the call takes")?;
    t.still_works(&samples.queue)
}
