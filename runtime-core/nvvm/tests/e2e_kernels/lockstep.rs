//! The lockstep passes: on control flow that nobody would write, and on kernels that need none of them.

use std::fmt::Write;
use std::fs;

use urox_spirv::{Gpu, Options};

use crate::{TYPED_POINTERS, assemble, build, run};

/// `meet` checks that the lanes which a collective takes are at one place, and are the same for each kind of collective.
const PRELUDE: &str = "
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define INLINE static inline __attribute__((always_inline))
INLINE uint meet(uint place) {
  const uint bit = 1u << get_sub_group_local_id(), lanes = sub_group_reduce_add(bit);
  const uint below = sub_group_scan_exclusive_add(1u), highest = sub_group_reduce_max(place);
  return !(lanes & bit) || below != popcount(lanes & (bit - 1)) || sub_group_any(highest != place);
}
";

/// A function whose blocks jump anywhere, by a lane's own numbers. With `together` it has collectives, and must still
/// give the same result.
fn tangle(random: &mut fastrand::Rng, name: &str) -> String {
    let blocks = random.u32(3..9);
    let mut text = format!("INLINE uint {name}(uint x, uint shared, bool together) {{\n  uint y = 1, fuel = 24;\n");
    for block in 0..blocks {
        let condition = ["x >> 9 & 1", "(x >> 11 & 7) == 0", "(shared + fuel) % 3"][random.usize(..3)];
        let meeting = if random.bool() { format!("if (together) y += meet({block});") } else { String::new() };
        let target = if random.bool() { random.u32(block..=blocks) } else { random.u32(..=blocks) };
        let step = format!("x = x * 69069 + y; {meeting} y ^= x >> {block};");
        writeln!(text, "b{block}: {step}\n  if (fuel && ({condition})) {{ --fuel; goto b{target}; }}").unwrap();
    }
    text + &format!("b{blocks}: return x + y;\n}}\n")
}

#[test]
fn any_control_flow_keeps_its_values_and_its_lanes_meet_after_it() {
    const KERNELS: usize = 30;
    let (mut random, mut source) = (fastrand::Rng::with_seed(3), PRELUDE.to_owned());
    for index in 0..KERNELS {
        let (function, size) = (format!("tangle_{index}"), [32, 32, 8][index % 3]);
        source += &tangle(&mut random, &function);
        source += &format!(
            "__attribute__((intel_reqd_sub_group_size({size}))) kernel void check_{index}(global uint *words) {{
               const uint x = get_local_id(0) * 2654435761u, shared = words[2];
               const bool is_same = {function}(x, shared, true) == {function}(x, shared, false);
               if (sub_group_reduce_add(1u) != get_sub_group_size() || !is_same) words[1] = __LINE__;
               atomic_inc(words);
             }}\n"
        );
    }
    let file = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
    fs::write(&file, source).unwrap();
    let program = build(file.path().to_str().unwrap(), TYPED_POINTERS);
    assert_eq!(program.kernels().count(), KERNELS);
    program.kernels().for_each(|kernel| run(&program, kernel, 90, 45));
}

#[test]
fn a_kernel_that_needs_no_lockstep_gets_none() {
    let program = build("independent.cl", TYPED_POINTERS);
    assert_eq!(program.kernels().count(), 10);
    for kernel in program.kernels() {
        let ir = program.translate(kernel, Options::new(Gpu::Nvidia(90))).unwrap().ir;
        let has_added_code = ["bar.warp.sync", "vote.sync", "alloca i1"].iter().any(|sign| ir.contains(sign));
        assert_eq!(has_added_code, kernel.starts_with("needs_it"), "{kernel}");
    }
}

/// The fake GPU takes either kind of barrier, so this looks at the code.
#[test]
fn sub_groups_that_share_a_warp_get_barriers_that_let_it_split() {
    let kernel = |size| {
        format!(
            "__attribute__((intel_reqd_sub_group_size({size}))) kernel void of_{size}(global int *x) {{
               barrier(CLK_GLOBAL_MEM_FENCE);
               *x = work_group_any(x[1]) + work_group_reduce_add(x[2]);
             }}\n"
        )
    };
    let file = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
    fs::write(&file, kernel(16) + &kernel(32)).unwrap();
    let program = build(file.path().to_str().unwrap(), TYPED_POINTERS);
    for (kernel, sm, splits) in [("of_16", 70, true), ("of_16", 60, false), ("of_32", 90, false)] {
        let ptx = String::from_utf8(assemble(&program, kernel, sm).1).unwrap();
        let has = |names: [&str; 2]| names.map(|name| ptx.contains(name));
        let found = [has(["barrier.sync", "barrier.red"]), has(["bar.sync", "bar.red"])];
        assert_eq!(found, [[splits; 2], [!splits; 2]], "{kernel} for sm_{sm}");
    }
}
