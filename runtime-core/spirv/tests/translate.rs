//! What can be seen without a compiler: interfaces, linking, and what bad input gets. `urox-nvvm` tests the values.

use spirv::Op;
use urox_spirv::{Geometry, Gpu, Options, Problem, Program, specialize, untranslatable};

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!("../../../conformance/kernels/built/", $name, ".spv")).as_slice()
    };
}

const HOPPER: Gpu = Gpu::Nvidia(90);

fn instruction(op: Op, operands: &[u32]) -> Vec<u32> {
    [&[(operands.len() as u32 + 1) << 16 | op as u32], operands].concat()
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// A module with an empty kernel "a" and a kernel "b". %1 is void, %2 a 32-bit integer and %3 a constant 7 of it.
fn module(declarations: &[Vec<u32>], body: &[Vec<u32>]) -> Vec<u8> {
    let function = |id, body: &[Vec<u32>]| {
        let start = [instruction(Op::Function, &[1, id, 0, 4]), instruction(Op::Label, &[id + 10])];
        [&start, body, &[instruction(Op::Return, &[]), instruction(Op::FunctionEnd, &[])]].concat().concat()
    };
    let parts = [
        vec![spirv::MAGIC_NUMBER, 0x10400, 0, 1000, 0],
        instruction(Op::MemoryModel, &[2, 2]),
        instruction(Op::EntryPoint, &[6, 5, 'a' as u32]),
        instruction(Op::EntryPoint, &[6, 6, 'b' as u32]),
        instruction(Op::TypeVoid, &[1]),
        instruction(Op::TypeInt, &[2, 32, 0]),
        instruction(Op::Constant, &[2, 3, 7]),
        instruction(Op::TypeFunction, &[4, 1]),
        declarations.concat(),
        function(5, &[]),
        function(6, body),
    ];
    bytes(&parts.concat())
}

#[track_caller]
fn complaint(image: &[u8]) -> String {
    let errors = untranslatable(image, HOPPER);
    assert_eq!(errors.len(), 1, "{errors:?}");
    errors[0].to_string()
}

fn first_kernel(program: &Program) -> Result<String, Problem> {
    let name = program.kernels().next().unwrap();
    program.translate(name, Options::new(HOPPER)).map(|translation| translation.ir).map_err(|error| error.problem)
}

#[test]
fn a_refusal_names_only_its_kernel_and_the_instruction() {
    let refused = |body| complaint(&module(&[], &[body]));
    assert_eq!(
        refused(instruction(Op::ImageQueryOrder, &[2, 20, 3])),
        "kernel b: OpImageQueryOrder at word 45: Urox cannot translate this instruction"
    );
    assert!(refused(vec![1 << 16 | 9999]).starts_with("kernel b: opcode 9999 at word 45"));
    assert!(refused(instruction(Op::FAdd, &[2, 20, 3, 3])).contains("OpFAdd at word 45: the SPIR-V is malformed"));
    assert!(refused(instruction(Op::IAdd, &[2, 20, 3, 99])).contains("%99"));
    assert!(refused(instruction(Op::ControlBarrier, &[3, 3, 3])).contains("work-group or sub-group"));
    let esimd = untranslatable(&module(&[instruction(Op::Capability, &[5617])], &[]), HOPPER);
    assert!(esimd.len() == 2 && esimd[0].to_string().contains("an ESIMD kernel"), "{esimd:?}");
    let odd_size = module(&[instruction(Op::ExecutionMode, &[6, 35, 64])], &[]);
    assert!(complaint(&odd_size).contains("kernel b: Urox cannot translate a required sub-group size of 64"));
}

#[test]
fn a_value_must_exist_on_every_path_to_its_use() {
    let body = |otherwise| {
        [
            instruction(Op::IEqual, &[20, 21, 3, 3]),
            instruction(Op::BranchConditional, &[21, 30, otherwise]),
            instruction(Op::Label, &[30]),
            instruction(Op::IAdd, &[2, 22, 3, 3]),
            instruction(Op::Branch, &[31]),
            instruction(Op::Label, &[31]),
            instruction(Op::IMul, &[2, 23, 22, 3]),
        ]
    };
    let with_bool = |body: &[Vec<u32>]| module(&[instruction(Op::TypeBool, &[20])], body);
    assert_eq!(untranslatable(&with_bool(&body(30)), HOPPER), []);
    assert!(complaint(&with_bool(&body(31))).starts_with("kernel b: OpIMul"));
}

#[test]
fn circular_and_exploding_declarations_are_refused() {
    let using = |ty| [instruction(Op::Undef, &[ty, 900])];
    assert!(complaint(&module(&[instruction(Op::TypeStruct, &[20, 20])], &using(20))).contains("circular"));
    let doubling = |id| instruction(Op::TypeStruct, &if id == 20 { [id, 2, 2] } else { [id, id - 1, id - 1] });
    assert!(complaint(&module(&(20..80).map(doubling).collect::<Vec<_>>(), &using(79))).contains("this large"));
}

#[test]
fn decorations_and_blocks_have_limits() {
    let decorated = |count| module(&vec![instruction(Op::Decorate, &[3, 22]); count], &[]);
    assert_eq!(untranslatable(&decorated(256), HOPPER), []);
    assert!(complaint(&decorated(257)).contains("more than 256 decorations of %3"));
    let block = |label| [instruction(Op::Branch, &[label]), instruction(Op::Label, &[label])].concat();
    let blocks: Vec<_> = (100..100 + (1 << 16)).map(block).collect();
    assert!(complaint(&module(&[], &blocks)).contains("more than 65536 blocks"));
}

#[test]
fn a_cut_module_is_malformed_or_has_lost_its_kernels() {
    let whole = built!("small");
    for length in 0..whole.len() {
        match Program::link(&[&whole[..length]]) {
            Ok(program) => assert_eq!(program.kernels().count(), 0, "at {length} bytes"),
            Err(error) => assert!(matches!(error.problem, Problem::Malformed(_)), "{error}"),
        }
    }
}

#[test]
fn damage_never_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut refusals = 0;
    for image in [built!("small"), built!("globals"), built!("constants"), built!("caller")] {
        let words: Vec<_> = image.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        for _ in 0..2000 {
            let (mut words, at) = (words.clone(), random.usize(5..words.len()));
            words[at] = words[at] & 0xffff_0000 | if random.bool() { random.u32(..60) } else { random.u32(..410) };
            refusals += untranslatable(&bytes(&words), HOPPER).len();
            _ = specialize(&bytes(&words), &[(1, &[1; 4])]);
        }
    }
    assert!(refusals > 1000);
}

#[test]
fn an_import_needs_its_module_and_survives_the_image() {
    assert!(matches!(first_kernel(&Program::link(&[built!("caller")]).unwrap()), Err(Problem::Undefined(_))));
    assert_eq!(untranslatable(built!("caller"), HOPPER), []);
    let linked = Program::link(&[built!("caller"), built!("callee")]).unwrap();
    assert_eq!(first_kernel(&Program::link(&[&linked.image()]).unwrap()).unwrap(), first_kernel(&linked).unwrap());
}

#[test]
fn specialization_replaces_the_default() {
    let constant = [instruction(Op::Decorate, &[20, 1, 5]), instruction(Op::SpecConstant, &[2, 20, 1111])];
    let image = module(&constant, &[instruction(Op::IAdd, &[2, 21, 20, 3])]);
    let ir = |image: &[u8]| Program::link(&[image]).unwrap().translate("b", Options::new(HOPPER)).unwrap().ir;
    assert!(ir(&image).contains("add i32 1111, 7"));
    assert!(ir(&specialize(&image, &[(5, &2222_u32.to_le_bytes()), (6, &[1])]).unwrap()).contains("add i32 2222, 7"));
    assert!(specialize(&image, &[(5, &[0; 8])]).unwrap_err().to_string().contains("8 bytes"));
}

#[test]
fn the_offset_is_a_last_parameter() {
    let program = Program::link(&[built!("main")]).unwrap();
    for kernel in program.kernels() {
        let parameters =
            |geometry| program.translate(kernel, Options { geometry, ..Options::new(HOPPER) }).unwrap().parameters;
        let (plain, with_offset) = (parameters(Geometry::Plain), parameters(Geometry::Offset));
        assert_eq!(
            (&with_offset[..plain.len()], with_offset.len(), with_offset[plain.len()].size),
            (&plain[..], plain.len() + 1, 12)
        );
    }
}
