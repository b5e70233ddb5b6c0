use urox_tuning::{Input, Kind, Snapshot, Tunable, infer};

use super::kernel::Kernel;
use super::{read, rewrite};

/// Its arguments are an `int` in `%r1`, a pointer in `%rd1`, and a struct of a `float`, a `short` and a pointer.
fn module(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.global .u32 counter;\n.const .u32 table[2] = {{1, 2}};\n\
         .func helper() {{ ret; }}\n\
         .entry k(.param .u32 count, .param .u64 .ptr .global .align 4 data, .param .align 8 .b8 rest[16]) {{\n\
         .reg .pred %p<9>; .reg .b32 %r<9>; .reg .b64 %rd<9>;\n\
         ld.param.b32 %r1, [count]; ld.param.b64 %rd1, [data]; {body} ret; }}"
    )
}

fn tunable(body: &str) -> Result<Tunable, &'static str> {
    read(module(body).as_bytes(), b"k").map(|(_, tunable)| tunable)
}

/// For three groups of 64, where the `int` is 100 and the `short` is -2.
fn form(body: &str) -> String {
    let (text, tunable) = read(module(body).as_bytes(), b"k").unwrap();
    let mut launch = Snapshot::new([64, 1, 1], [3, 1, 1], 0);
    launch.extend([100, 0x7000_0000_1000, 0xfffe << 32, 0x7000_0000_2004]);
    rewrite::form(&Kernel::parse(&text).unwrap(), &infer(&tunable.inputs, &[&launch], 1, &[], &|_| None)[0])
}

#[test]
fn state_and_what_is_not_understood_are_refused() {
    assert!(tunable("L: @!%p1 bra L; { .reg .b16 low, high; mov.b32 {low, high}, %r1; }").is_ok());
    for body in [
        "st.global.u32 [counter], %r1;",
        "mov.u64 %rd2, table; st.global.u64 [%rd1], %rd2;",
        "call.uni helper;",
        "mov.u32 %r2, %clock;",
        "activemask.b32 %r2;",
        "ld.global.L1::evict_last.b32 %r2, [%rd1];",
        ".loc 1 2 3\n mov.u32 %r2, 0;",
        "{ .reg .b16 t; } { .reg .b32 t; }",
    ] {
        assert!(tunable(body).is_err(), "{body}");
    }
    assert!(read(module("").replace("[16])", "[16]) .explicitcluster").as_bytes(), b"k").is_err());
}

#[test]
fn arithmetic_that_a_constant_could_change_is_refused() {
    let load = "ld.global.b32 %r2, [%rd1];";
    for (body, is_exact) in [
        ("mul.f32 %r3, %r2, %r2; add.f32 %r4, %r3, %r2;", false),
        ("mul.rn.f32 %r3, %r2, %r2; add.f32 %r4, %r3, %r2;", true),
        ("div.approx.f32 %r3, %r2, %r2; add.f32 %r4, %r3, %r2;", false),
        ("cvt.rn.f32.s32 %r3, %r1; div.full.f32 %r4, %r2, %r3;", false),
        ("cvt.rn.f32.s32 %r3, %r1; div.full.f32 %r4, %r3, %r2;", true),
        ("cvt.rn.f32.s32 %r3, %r1; div.rn.f32 %r4, %r2, %r3;", true),
        ("cvt.rn.f32.s32 %r3, %r1; fma.rn.f32 %r4, %r3, %r2, %r3; ex2.approx.f32 %r5, %r4;", true),
        ("mov.u32 %r3, %ntid.x; cvt.rn.f32.u32 %r4, %r3; rcp.approx.f32 %r5, %r4;", false),
        ("ld.param.b32 %r3, [rest]; sin.approx.f32 %r4, %r3;", true),
        // A loop may be unrolled, or never run.
        ("mov.b32 %r3, 0f40000000; L: rsqrt.approx.f32 %r3, %r3; @%p1 bra L;", false),
        ("mov.b32 %r3, 0f40000000; @%p1 add.rn.f32 %r3, %r3, %r2; lg2.approx.f32 %r4, %r3;", false),
        ("selp.f32 %r3, %r2, 0f40000000, %p1; lg2.approx.f32 %r4, %r3;", false),
        ("and.b32 %r3, %r2, %r1; lg2.approx.f32 %r4, %r3;", false),
        // A constant may come back from memory.
        ("st.local.b32 [%rd2], %r1; ld.local.b32 %r3, [%rd3]; lg2.approx.f32 %r4, %r3;", false),
        ("L: ld.b32 %r3, [%rd3]; lg2.approx.f32 %r4, %r3; st.local.b32 [%rd2], %r1; @%p1 bra L;", false),
        ("ld.b32 %r3, [%rd3]; lg2.approx.f32 %r4, %r3; st.local.b32 [%rd2], %r1;", true),
    ] {
        assert_eq!(tunable(&format!("{load} {body}")).is_ok(), is_exact, "{body}");
    }
}

#[test]
fn pointers_are_told_from_integers_and_their_writes_are_found() {
    let arguments = |body: &str| {
        let Tunable { inputs, is_repeatable, .. } = tunable(&format!("ld.param.b64 %rd2, [rest+8]; {body}")).unwrap();
        let spell = |input: &Input| match input.kind {
            Kind::Number { .. } => 'n',
            Kind::Pointer(access) if access.is_written => 'w',
            Kind::Pointer(_) => 'r',
        };
        (inputs[6..].iter().map(spell).collect::<String>(), is_repeatable)
    };
    for (body, kinds, is_repeatable) in [
        ("shl.b64 %rd3, %rd2, 2; add.s64 %rd4, %rd1, %rd3; st.global.b32 [%rd4+4], %r1;", "nwn", true),
        ("cvta.to.global.u64 %rd3, %rd2; ld.global.b32 %r2, [%rd3]; st.shared.b32 [%rd1], %r2;", "nrr", true),
        ("L: st.b32 [%rd4], %r1; selp.b64 %rd4, %rd1, %rd2, %p1; bra L;", "nww", true),
        ("ld.global.b64 %rd3, [%rd2]; st.b32 [%rd3], %r1;", "nrr", false),
        ("cvt.u64.u32 %rd3, %r1; st.b32 [%rd3], %r1;", "nrn", false),
        ("atom.global.add.u32 %r2, [%rd2], 1;", "nrw", false),
        ("ld.volatile.global.b32 %r2, [%rd1];", "nrn", false),
    ] {
        assert_eq!(arguments(body), (kinds.into(), is_repeatable), "{body}");
    }
}

#[test]
fn a_form_has_the_launchs_numbers_and_alignments() {
    let text = form(
        "mov.u32 %r2, %nctaid.x; ld.param.s16 %rd3, [rest+4]; ld.param.b64 %rd2, [rest+8]; st.global.b8 [%rd2+1], 0;",
    );
    for wanted in [
        ") .reqntid 64, 1, 1",
        "[count]; mov.b32 %r1, 0x64;",
        "[data]; and.b64 %rd1, %rd1, 0xfffffffffffffff0;",
        "%nctaid.x; mov.b32 %r2, 0x3;",
        "[rest+4]; mov.b64 %rd3, 0xfffffffffffffffe;",
        "[rest+8]; st.global.b8",
    ] {
        assert!(text.contains(wanted), "{wanted} is not in {text}");
    }
    assert!(!form("st.global.b8 [%rd1+16], 0;").contains("and."));
}

#[test]
fn only_a_divisor_that_is_always_the_same_and_positive_is_replaced() {
    for (divisor, is_replaced) in [
        ("mad.lo.s32 %r2, %r1, 3, -1;", true),
        ("mov.u32 %r2, %ntid.x;", true),
        ("sub.s32 %r2, %r1, 100;", false),
        ("ld.param.s16 %r2, [rest+4];", false),
        ("mov.u32 %r2, %r1; L: add.s32 %r2, %r2, 1; @%p1 bra L;", false),
        ("@%p1 mov.u32 %r2, %r1;", false),
        ("add.sat.s32 %r2, %r1, 0x7fffffff;", false),
    ] {
        assert_eq!(!form(&format!("{divisor} rem.s32 %r3, %r4, %r2;")).contains("rem."), is_replaced, "{divisor}");
    }
}
