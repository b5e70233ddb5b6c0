//! Rewriting PTX so that a kernel may be started before the one ahead of it has ended.
//!
//! Such a kernel begins with `griddepcontrol.wait`, which returns once that one is over and its writes can be seen. After
//! an ordinary launch it returns at once.

use std::collections::HashSet;

use urox_core::image::Version;
use urox_core::image::ptx::{self, Tokens};

/// The instruction came with this architecture and this version of PTX.
pub const FIRST_SM: u32 = 90;
const FIRST_PTX: Version = Version::new(7, 8);
/// Older PTX may count on a warp's threads keeping step, which the driver grants only for the target that it states.
const OLDEST_TARGET: u32 = 70;
const WAIT: &[u8] = b" griddepcontrol.wait;";

/// Follows a cubin in which every kernel waits, and a list of its brief ones. The driver reads no further than the ELF file.
pub const MARK: &[u8] = b"\0urox: every kernel begins with griddepcontrol.wait";

/// The same text, line for line, with a wait at the start of each kernel. `None` if that could change what they do.
pub fn with_waits(text: &[u8]) -> Option<Vec<u8>> {
    if ptx::target(text)? < OLDEST_TARGET && text != crate::driver::BUILTIN_PTX {
        return None;
    }
    let text = ptx::raise(text, FIRST_PTX, FIRST_SM)?;
    let (mut tokens, mut rewritten, mut copied) = (Tokens::new(&text), Vec::new(), 0);
    while let Some(token) = tokens.next() {
        match token {
            // A copy may write these from a kernel, and the assembler is free to read them ahead of the wait.
            b".const" => return None,
            b".entry" if tokens.find(|&token| token == b"{" || token == b";")? == b"{" => {
                rewritten.extend([&text[copied..tokens.offset()], WAIT].concat());
                copied = tokens.offset();
            }
            _ => {}
        }
    }
    rewritten.extend(&text[copied..]);
    Some(rewritten)
}

/// Whether the body that has just been opened has no loop, call or sleep.
fn is_brief(body: &mut Tokens) -> bool {
    let (mut labels, mut depth, mut previous) = (HashSet::new(), 1, &b""[..]);
    for token in body {
        match token {
            b"{" => depth += 1,
            b"}" if depth == 1 => return true,
            b"}" => depth -= 1,
            b":" => _ = labels.insert(previous),
            _ if previous.starts_with(b"bra") && labels.contains(token) => return false,
            _ if matches!(token.split(|&byte| byte == b'.').next(), Some(b"call" | b"brx" | b"nanosleep")) => break,
            _ => {}
        }
        previous = token;
    }
    false
}

/// Adds the mark to a cubin that was linked from texts that [`with_waits`] gave.
pub fn marked(mut cubin: Vec<u8>, texts: &[Vec<u8>]) -> Vec<u8> {
    cubin.push(0);
    for mut tokens in texts.iter().map(|text| Tokens::new(text)) {
        while let Some(name) = tokens.find(|&token| token == b".entry").and_then(|_| tokens.next()) {
            if tokens.find(|&token| token == b"{" || token == b";") == Some(b"{") && is_brief(&mut tokens) {
                cubin.extend([b" ", name].concat());
            }
        }
    }
    cubin.extend(MARK);
    cubin
}

pub fn is_marked_brief(cubin: &[u8], kernel: &[u8]) -> bool {
    let list = cubin.strip_suffix(MARK).and_then(|rest| rest.rsplit(|&byte| byte == 0).next());
    list.is_some_and(|list| list.split(|&byte| byte == b' ').any(|name| name == kernel))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_kernel_is_brief_if_it_only_branches_forwards() {
        let text = ".func f() { A: bra A; } .extern .entry declared(); .entry straight() { { @p bra B; } B: ret; }
            .entry loops() { { } C: add.u32 a, a, 1; @p bra.uni C; } .entry calls() { { call.uni f, (); } }
            .entry jumps() { brx.idx i, t; } .entry sleeps() { nanosleep.u32 9; } .entry last() { bra C; C: ret; }";
        let cubin = super::marked(b"ELF loops".to_vec(), &[text.into()]);
        let kernels = ["f", "declared", "straight", "loops", "calls", "jumps", "sleeps", "last", "las"];
        let brief = kernels.into_iter().filter(|name| super::is_marked_brief(&cubin, name.as_bytes()));
        assert_eq!(brief.collect::<Vec<_>>(), ["straight", "last"]);
    }

    fn rewrite(text: &str) -> Option<String> {
        super::with_waits(text.as_bytes()).map(|text| String::from_utf8(text).unwrap())
    }

    #[test]
    fn only_the_bodies_of_kernels_get_a_wait() {
        let text = "// .entry a {\n.version 7.0\n.target sm_80\n.extern .entry b();\n.func c() { ret; }\n\
            .entry d(.param .u32 x) .maxntid 1, 1, 1 /* { */\n{ { ret; } }\n.entry e() {}";
        let wanted = "// .entry a {\n.version 7.8\n.target sm_90\n.extern .entry b();\n.func c() { ret; }\n\
            .entry d(.param .u32 x) .maxntid 1, 1, 1 /* { */\n{ griddepcontrol.wait; { ret; } }\n\
            .entry e() { griddepcontrol.wait;}";
        assert_eq!(rewrite(text).unwrap(), wanted);
    }

    #[test]
    fn a_newer_header_stays() {
        assert!(
            rewrite(".version 8.7 .target sm_90a .entry a() {}").unwrap().starts_with(".version 8.7 .target sm_90a ")
        );
    }

    #[test]
    fn old_targets_and_constant_memory_are_left_alone() {
        assert_eq!(rewrite(".version 7.0 .target sm_60 .entry a() {}"), None);
        assert_eq!(rewrite(".version 7.0 .target sm_80 .const .u32 b; .entry a() {}"), None);
        assert!(super::with_waits(crate::driver::BUILTIN_PTX).is_some());
    }
}
