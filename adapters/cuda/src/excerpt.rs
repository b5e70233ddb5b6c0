//! Cutting one kernel out of an image's PTX, where a second copy of it is sure to do what the image's cubin does.

use std::collections::{HashMap, HashSet};

use urox_core::image::ptx::Tokens;

/// A directive or a declaration at the top level.
struct Item<'a> {
    text: &'a [u8],
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Every excerpt has it.
    Header,
    Function,
    /// Work-group memory, which lasts for one launch.
    Shared,
    /// A variable of the module, or a function that the driver supplies. A second module would have its own.
    State,
}

fn is_name(token: &[u8]) -> bool {
    matches!(token, [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$', ..])
}

/// The items in order, each with the name that it declares.
fn items(text: &[u8]) -> Option<Vec<(&[u8], Item<'_>)>> {
    let (mut tokens, mut items, mut start) = (Tokens::new(text), Vec::new(), 0);
    while let Some(first) = tokens.next() {
        let (mut name, mut role, mut depth) = (None, None, 0_u32);
        if [&b".version"[..], b".target", b".address_size", b".file"].contains(&first) {
            // These end with their line.
            let end = memchr::memchr(b'\n', &text[tokens.offset()..])? + tokens.offset();
            while ends_before(&tokens, end) {
                tokens.next();
            }
            role = Some(Role::Header);
        } else {
            for token in [first].into_iter().chain(tokens.by_ref()) {
                match token {
                    b"{" | b"(" => depth += 1,
                    b"}" | b")" => depth = depth.checked_sub(1)?,
                    _ if depth > 0 => {}
                    b".entry" | b".func" => role = role.or(Some(Role::Function)),
                    b".shared" => role = Some(Role::Shared),
                    b".extern" | b".global" | b".const" | b".texref" | b".surfref" | b".alias" => {
                        role = Some(Role::State)
                    }
                    _ if is_name(token) => name = name.or(Some(token)),
                    _ => {}
                }
                if depth == 0 && matches!(token, b";" | b"}") {
                    break;
                }
            }
        }
        let text = &text[std::mem::replace(&mut start, tokens.offset())..tokens.offset()];
        items.extend(role.map(|role| (name.unwrap_or_default(), Item { text, role })));
    }
    Some(items)
}

fn ends_before(tokens: &Tokens, end: usize) -> bool {
    let mut ahead = tokens.clone();
    ahead.next().is_some() && ahead.offset() <= end
}

/// What the assembler may do to an excerpt's arithmetic in more than one way.
#[derive(Default)]
pub struct Freedom {
    /// With no rounding stated, a product and a sum may be fused.
    pub multiplies: bool,
    pub adds: bool,
    pub approximates: bool,
}

impl Freedom {
    fn note(&mut self, token: &[u8]) {
        let has = |wanted: &[&[u8]]| token.split(|&byte| byte == b'.').skip(1).any(|part| wanted.contains(&part));
        let is_loose = || {
            has(&[b"f16", b"f16x2", b"bf16", b"bf16x2", b"f32", b"f32x2", b"f64"])
                && !has(&[b"rn", b"rz", b"rm", b"rp"])
        };
        self.multiplies |= token.starts_with(b"mul.") && is_loose();
        self.adds |= (token.starts_with(b"add.") || token.starts_with(b"sub.")) && is_loose();
        self.approximates |= has(&[b"approx", b"full"]);
    }
}

/// A module with only `kernel` and what it uses. `None` if that has state, or arithmetic whose bits the assembler chooses.
pub fn of_kernel(text: &[u8], kernel: &[u8]) -> Option<Vec<u8>> {
    let (text, freedom) = cut(text, kernel)?;
    (!(freedom.approximates || freedom.multiplies && freedom.adds)).then_some(text)
}

/// The same whatever its arithmetic is.
pub fn cut(text: &[u8], kernel: &[u8]) -> Option<(Vec<u8>, Freedom)> {
    let items = items(text)?;
    let mut by_name = HashMap::<_, Vec<_>>::new();
    items.iter().for_each(|(name, item)| by_name.entry(*name).or_default().push(item));
    let (mut used, mut unread, mut freedom) = (HashSet::from([kernel]), vec![kernel], Freedom::default());
    while let Some(name) = unread.pop() {
        for item in by_name.get(name)? {
            let mut is_in_mov = false;
            for token in Tokens::new(item.text) {
                freedom.note(token);
                is_in_mov = token != b";" && (is_in_mov || token.starts_with(b"mov."));
                let role = by_name.get(token).map(|items| items[0].role);
                // A function's address differs between modules.
                let is_indirect = is_in_mov && role == Some(Role::Function) || token.starts_with(b".call");
                if role == Some(Role::State) || is_indirect {
                    return None;
                }
                unread.extend((role.is_some() && used.insert(token)).then_some(token));
            }
        }
    }
    let kept = items.iter().filter(|(name, item)| item.role == Role::Header || used.contains(name));
    Some((kept.flat_map(|(_, item)| item.text).copied().chain([b'\n']).collect(), freedom))
}

#[cfg(test)]
mod tests {
    const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64";
    const HELPER: &str = "\n.func (.param .b32 result) helper(.param .b32 x) { { ld.shared.u32 %r1, [tile]; } }";
    const TILE: &str = "\n.extern .shared .align 4 .b8 tile[];";

    fn excerpt(body: &str) -> Option<String> {
        let others = "\n.global .u32 table[2] = {1, 2};\n.extern .func vprintf(.param .b64 x);\n\
            .visible .entry other() { ld.global.u32 %r1, [table]; sin.approx.f32 %f1, %f1; }";
        let text =
            format!("{HEADER}{TILE}{others}{HELPER}\n.visible .entry wanted() {{ {body} }}\n.section .debug {{ }}");
        super::of_kernel(text.as_bytes(), b"wanted").map(|text| String::from_utf8(text).unwrap())
    }

    #[test]
    fn a_kernel_comes_with_what_it_uses_and_no_more() {
        let call = "call.uni (r), helper, (a);";
        assert_eq!(excerpt("ret;").unwrap(), format!("{HEADER}\n.visible .entry wanted() {{ ret; }}\n"));
        assert_eq!(excerpt(call).unwrap(), format!("{HEADER}{TILE}{HELPER}\n.visible .entry wanted() {{ {call} }}\n"));
        assert_eq!(super::of_kernel(HEADER.as_bytes(), b"absent"), None);
    }

    #[test]
    fn state_and_addresses_of_functions_rule_it_out() {
        for body in [
            "ld.global.u32 %r1, [table+4];",
            "call vprintf, (a);",
            "mov.u64 %rd1, helper;",
            "p: .callprototype ()_ ();",
        ] {
            assert_eq!(excerpt(body), None, "{body}");
        }
    }

    #[test]
    fn so_does_arithmetic_that_the_assembler_may_choose() {
        for (body, is_exact) in [
            ("mul.f32 a, b, c; add.f32 a, a, d;", false),
            ("mul.ftz.f16x2 a, b, c; sub.f16x2 a, a, d;", false),
            ("div.full.f32 a, b, c;", false),
            ("ex2.approx.ftz.f32 a, b;", false),
            ("mul.rn.f32 a, b, c; add.f32 a, a, d;", true),
            ("mul.f64 a, b, c; fma.rn.f64 a, a, d, e; add.s64 f, g, h;", true),
            ("mul.wide.s32 a, b, c; add.f32 d, e, f; div.rn.f32 d, d, e;", true),
        ] {
            assert_eq!(excerpt(body).is_some(), is_exact, "{body}");
        }
    }
}
