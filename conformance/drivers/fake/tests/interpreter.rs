//! Expected values are worked from the PTX manual's definitions.

mod support;

use support::{Gpu, HEADER, code};
use urox_fake_gpu::error::Code;

const STORE_OWN: &str = "mad.wide.u32 %d0, %t, 4, %out; st.global.u32 [%d0], %r0;";

#[test]
fn arithmetic() {
    let gpu = Gpu::new();
    for (body, expected) in [
        ("mul.hi.s32 %r0, -2, 3;", u32::MAX),
        ("mul.hi.u32 %r0, -2, 3;", 2),
        ("mul.hi.u64 %d0, -1, -1; cvt.u32.u64 %r0, %d0;", u32::MAX - 1),
        ("div.s32 %r0, -7, 2;", -3_i32 as u32),
        ("rem.u32 %r0, -7, 10;", 9),
        ("shr.s32 %r0, -8, 40;", u32::MAX),
        ("shl.b32 %r0, 1, 32;", 0),
        ("add.u32 %r1, -1, 2; shr.u32 %r0, %r1, 1;", 0),
        ("add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0;", 6),
        ("sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0;", 4),
        ("bfe.s32 %r0, 0xf00, 8, 4;", u32::MAX),
        ("bfi.b32 %r0, 0xab, 0xffffffff, 4, 8;", 0xffff_fabf),
        ("prmt.b32 %r0, 0x33221180, 0x77665544, 0x8704;", 0xff77_8044),
        ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3),
        ("clz.b32 %r0, 0x00ff0000;", 8),
        ("cvt.s32.s8 %r0, 0x80;", -128_i32 as u32),
        ("cvt.sat.u8.s32 %r0, 300;", 255),
        ("cvt.rzi.s32.f32 %r0, -2.7;", -2_i32 as u32),
        ("cvt.rni.s32.f64 %r0, 2.5;", 2),
        ("cvt.rp.f32.u32 %r0, 16777217;", 16_777_218_f32.to_bits()),
        ("fma.rm.f32 %r0, 1.0, 1.0, -1e-9;", 1_f32.next_down().to_bits()),
        ("setp.ltu.f32 %p0, 0f7FC00000, 1.0; selp.u32 %r0, 1, 2, %p0;", 1),
        ("setp.lt.s32 %p0|%p1, -1, 0; @!%p1 mov.u32 %r0, 7;", 7),
        ("add.rp.f32 %r0, 1.0, 1e-30;", 1_f32.next_up().to_bits()),
        ("mul.rz.f32 %r0, 1e30, -1e30;", f32::MIN.to_bits()),
        ("div.rz.f32 %r0, 1.0, 3.0;", 0x3eaa_aaaa),
        ("add.rm.f64 %d0, 1.0, -1e-30; cvt.u32.u64 %r0, %d0;", u32::MAX),
        ("add.rp.f64 %d0, 1.0, 1e-30; cvt.u32.u64 %r0, %d0;", 1),
        ("cvt.rn.f16.f32 %r0, 65520.0;", 0x7c00),
        ("cvt.rz.f16.f64 %r0, 65520.0;", 0x7bff),
        ("cvt.f32.f16 %r0, 1;", (1.0_f32 / (1 << 24) as f32).to_bits()),
        ("cvt.rn.bf16x2.f32 %r0, 1.0, -2.0;", 0x3f80_c000),
        ("cvt.rna.tf32.f32 %r0, 0f3F801000;", 0x3f80_2000),
        ("add.f16x2 %r0, 0x3c004000, 0x3c004000;", 0x4000_4400),
        ("set.gt.f32.s32 %r0, 1, -1;", 1_f32.to_bits()),
        ("testp.subnormal.f32 %p0, 0f00000001; selp.u32 %r0, 1, 2, %p0;", 1),
        ("bfind.s32 %r0, -9;", 3),
        ("mul24.lo.s32 %r0, 0x01ffffff, 5;", -5_i32 as u32),
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a),
        ("mov.b64 %d0, {1, 2}; mov.b64 {_, %r0}, %d0;", 2),
    ] {
        assert_eq!(gpu.run(1, "", &format!("{body} {STORE_OWN}")).unwrap()[0], expected, "{body}");
    }
}

#[test]
fn a_barrier_orders_shared_memory() {
    let body = "mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 4, %r1; st.shared.u32 [%r2], %t; bar.sync 0;
        sub.u32 %r3, 63, %t; cvta.shared.u64 %d1, tile; mad.wide.u32 %d1, %r3, 4, %d1; ld.u32 %r0, [%d1];";
    let words = Gpu::new().run(64, ".shared .align 4 .b8 tile[256];", &format!("{body} {STORE_OWN}")).unwrap();
    assert_eq!(words, (0..64).rev().collect::<Vec<_>>());
}

#[test]
fn shuffles_stay_within_a_warp() {
    let words = Gpu::new().run(64, "", &format!("shfl.sync.up.b32 %r0, %t, 2, 0, -1; {STORE_OWN}")).unwrap();
    assert_eq!(words, (0..64).map(|t| if t % 32 < 2 { t } else { t - 2 }).collect::<Vec<_>>());
}

#[test]
fn lanes_meet_only_those_that_name_the_same_mask() {
    let body = "setp.ge.u32 %p0, %t, 16; @%p0 bar.warp.sync 0xffff0000; @%p0 st.shared.u32 [flag], 7;
        bar.warp.sync -1; ld.shared.u32 %r0, [flag];";
    let words = Gpu::new().run(32, ".shared .align 4 .b8 flag[4];", &format!("{body} {STORE_OWN}")).unwrap();
    assert_eq!(words[..32], [7; 32]);

    let mismatched = "setp.ge.u32 %p0, %t, 1; selp.u32 %r1, -1, 3, %p0; bar.warp.sync %r1;";
    assert_eq!(code(Gpu::new().run(32, "", mismatched)), Code::LAUNCH_TIMEOUT);
}

#[test]
fn a_warp_multiplies_matrices() {
    // A[row][k] = row, and B[k][column] = column, so D[row][column] = 16 * row * column + C.
    let body = "shr.u32 %r1, %t, 2; mul.lo.u32 %r1, %r1, 0x01010101; add.u32 %r2, %r1, 0x08080808;
        mma.sync.aligned.m16n8k16.row.col.s32.u8.u8.s32 {%r4, %r5, %r6, %r0}, {%r1, %r2}, {%r1}, {0, 0, 0, %t};";
    let words = Gpu::new().run(32, "", &format!("{body} {STORE_OWN}")).unwrap();
    assert_eq!(words[..32], (0..32).map(|t| 16 * (t / 4 + 8) * (t % 4 * 2 + 1) + t).collect::<Vec<_>>());
}

#[test]
fn a_spinning_thread_lets_the_others_run() {
    let body = "atom.global.add.u32 %r0, [%out], 1;
        again: ld.volatile.global.u32 %r0, [%out]; setp.lt.u32 %p0, %r0, 40; @%p0 bra again;";
    assert_eq!(Gpu::new().run(40, "", body).unwrap()[0], 40);
}

#[test]
fn recursion_and_initialised_globals() {
    let declarations = ".global .u32 numbers[2] = {9, 5}; .global .u64 second = generic(numbers)+4;
        .func (.param .b32 result) factorial(.param .b32 n) {
            .reg .b32 %a, %b; .reg .pred %more; ld.param.b32 %a, [n]; mov.b32 %b, 1; setp.gt.u32 %more, %a, 1;
            @!%more bra done; sub.u32 %b, %a, 1;
            { .param .b32 x; .param .b32 y; st.param.b32 [x], %b; call (y), factorial, (x); ld.param.b32 %b, [y]; }
            done: mul.lo.u32 %a, %a, %b; st.param.b32 [result], %a; ret; }";
    let body = "ld.global.u64 %d1, [second]; ld.u32 %r1, [%d1]; .param .b32 x; .param .b32 y;
        st.param.b32 [x], %r1; call.uni (y), factorial, (x); ld.param.b32 %r0, [y];";
    assert_eq!(Gpu::new().run(1, declarations, &format!("{body} {STORE_OWN}")).unwrap()[0], 120);
}

#[test]
fn faults_have_the_real_codes_and_name_the_instruction() {
    for (body, expected) in [
        ("st.global.u32 [%out+256], %t;", Code::ILLEGAL_ADDRESS),
        ("st.global.v2.u32 [%out+4], {%t, %t};", Code::MISALIGNED_ADDRESS),
        ("ld.shared.u32 %r0, [%t];", Code::ILLEGAL_ADDRESS),
        ("trap;", Code::LAUNCH_FAILED),
        ("dp4a.u32.u32 %r0, %r1, %r2, %r3;", Code::ILLEGAL_INSTRUCTION),
    ] {
        let error = Gpu::new().run(1, "", body).unwrap_err();
        assert_eq!(error.code, expected, "{body}");
        assert!(error.reason.contains(body.split([' ', ';']).next().unwrap()), "{}", error.reason);
    }
}

#[test]
fn bad_text_is_refused_at_load() {
    let gpu = Gpu::new();
    let whole = format!("{HEADER}.entry k() {{ .reg .b32 %r<2>; add.u32 %r0, %r1, 1; ret; }}");
    assert_eq!(code(gpu.load(&whole)), Code::SUCCESS);
    assert_eq!(code(gpu.load(&whole.replace("8.0", "9.9"))), Code::UNSUPPORTED_PTX_VERSION);
    for (good, bad) in [("sm_80", "sm_90"), ("add", "sum"), ("%r1", "%r2"), (", 1", ""), ("}", ""), ("ret", "bra out")]
    {
        assert_eq!(code(gpu.load(&whole.replace(good, bad))), Code::INVALID_PTX, "{bad}");
    }
}
