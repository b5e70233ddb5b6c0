//! An unusable image gives a precise error and a readable log, and a good image still builds.

use super::prelude::*;

type Damage = fn(Form) -> Vec<u8>;

fn foreign(form: Form) -> Vec<u8> {
    SMALL.image(if form == Form::Spirv { Form::Ptx } else { Form::Spirv })
}

/// Drops the last part, which ends a function in every form. Text keeps its NUL.
fn cut_short(form: Form) -> Vec<u8> {
    let mut image = SMALL.image(form);
    image.truncate(image.len() * 7 / 32 * 4);
    if form == Form::Ptx {
        image.push(0);
    }
    image
}

fn noise_after_header(form: Form) -> Vec<u8> {
    let mut image = SMALL.image(form);
    let damaged = 20..image.len() - 1;
    image[damaged.clone()].copy_from_slice(&noise(damaged.len(), 9));
    image
}

const DAMAGES: [(&str, Damage); 6] = [
    ("noise", |_| noise(1024, 8)),
    ("zeros", |_| vec![0; 1024]),
    ("three_bytes", |form| SMALL.image(form)[..3].to_vec()),
    ("cut_short", cut_short),
    ("noise_after_the_header", noise_after_header),
    ("for_another_backend", foreign),
];

const REFUSALS: [ur_result_t; 4] = [
    UR_RESULT_ERROR_INVALID_BINARY,
    UR_RESULT_ERROR_INVALID_NATIVE_BINARY,
    UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE,
    UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
];

pub fn cases(cases: &mut Group) {
    for (name, damage) in DAMAGES {
        cases.add(name, move |t| {
            let form = t.form()?;
            require(form != Form::OpenClSource, "the device takes no image, only source")?;
            is_refused(t, &damage(form))?;
            t.triples(&t.built(SMALL)?)
        });
    }
    cases.add("with_a_missing_function", |t| {
        CALLER.needs(t.form()?)?;
        is_refused(t, &CALLER.image(t.form()?))
    });
    cases.add("spirv_on_a_device_without_it", |t| {
        require(t.form()? != Form::Spirv, "the device takes SPIR-V")?;
        let (image, mut handle) = (SMALL.image(Form::Spirv), null_mut());
        let call = urProgramCreateWithIL(*t.context, image.as_ptr().cast(), image.len(), null(), &mut handle);
        if call.code == UR_RESULT_SUCCESS { fails_to_build(t, &Program::own(handle)) } else { call.fails() }
    });
    cases.add("ptx_for_a_later_architecture", |t| {
        require(t.form()? == Form::Ptx, "the device does not take PTX")?;
        let text = String::from_utf8_lossy(&SMALL.image(Form::Ptx)).into_owned();
        is_refused(t, text.replace(".version 6.3", ".version 9.9").replace("sm_50", "sm_990").as_bytes())
    });
}

fn is_refused(t: &Session, image: &[u8]) -> Checked {
    let mut handle = null_mut();
    let call = t.create_program(image, &mut handle)?;
    if call.code == UR_RESULT_SUCCESS { fails_to_build(t, &Program::own(handle)) } else { call.gives_one_of(&REFUSALS) }
}

fn fails_to_build(t: &Session, program: &Program) -> Checked {
    urProgramBuild(*t.context, **program, null()).gives_one_of(&REFUSALS)?;
    (**program, *t.device).has(UR_PROGRAM_BUILD_INFO_STATUS, UR_PROGRAM_BUILD_STATUS_ERROR)?;
    let log = t.build_log(program)?;
    ensure!(!is_urox() || !log.trim().is_empty(), "the build failed with an empty log")?;
    urKernelCreate(**program, c"triple".as_ptr(), &mut null_mut()).fails()
}
