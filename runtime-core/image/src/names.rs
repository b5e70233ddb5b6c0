//! Kernel names as people read them. DPC++ mangles them, and templates make them thousands of characters long.

use std::borrow::Cow;
use std::fmt::{self, Write};

use cpp_demangle::DemangleOptions;

/// A message's names are cut to this where standard error is no terminal.
const WIDTH_IN_LOGS: usize = 160;
/// A mangled name can refer to its own parts, and so grow without bound.
const MAX_DEMANGLED_BYTES: usize = 64 << 10;
/// What a command group adds to the name of a kernel inside it.
const COMMAND_GROUP: &str = "::{lambda(sycl::handler&)#1}::operator()(sycl::handler&) const";

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}

/// The whole name as its source has it, on one line. DPC++ names a kernel as C++ would the name of its type.
pub fn demangled(name: &str) -> String {
    let mut text = Bounded(String::new());
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let is_written =
        symbol.is_some_and(|it| it.structured_demangle(&mut text, &DemangleOptions::new().no_return_type()).is_ok());
    let text = if is_written || text.0.len() > MAX_DEMANGLED_BYTES { &text.0 } else { name };
    printable(&text.trim_start_matches("typeinfo name for ").replace("sycl::_V1::", "sycl::"))
}

/// Text from a file or a program must not move the cursor or start a line.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// The demangled name in at most `width` characters. Argument lists give way first, and the function or class last.
pub fn fitted(name: &str, width: usize) -> String {
    let (whole, fits) = (demangled(name), |text: &str| text.chars().count() <= width);
    if fits(&whole) {
        return whole;
    }
    let whole = whole.replace(COMMAND_GROUP, "").replace("(anonymous namespace)::", "");
    let kept = Vec::from_iter(1..=width).partition_point(|&kept| fits(&with_lists_cut(&whole, kept)));
    let mut text = with_lists_cut(&whole, kept);
    let head = |text: &str| text.find(['<', '(']).unwrap_or(text.len());
    while let Some(at) = text[..head(&text)].find("::").filter(|_| !fits(&format!("{}…", &text[..head(&text)]))) {
        text = format!("…{}", &text[at + "::".len()..]);
    }
    if fits(&text) { text } else { text.chars().take(width.saturating_sub(1)).chain(['…']).collect() }
}

/// Keeps the first `kept` characters inside each outermost pair of brackets.
fn with_lists_cut(name: &str, kept: usize) -> String {
    let (mut text, mut depth, mut seen) = (String::new(), 0usize, 0);
    for character in name.chars() {
        depth = depth.saturating_sub(matches!(character, '>' | ')').into());
        seen = if depth == 0 { 0 } else { seen + 1 };
        if seen <= kept + 1 {
            text.push(if seen > kept { '…' } else { character });
        }
        depth += usize::from(matches!(character, '<' | '('));
    }
    text
}

/// The message with each mangled name in it demangled, and cut to the width of standard error.
pub fn readable(message: &str) -> Cow<'_, str> {
    if !message.contains("_Z") {
        return message.into();
    }
    let width = terminal_size::terminal_size_of(std::io::stderr()).map_or(WIDTH_IN_LOGS, |(width, _)| width.0.into());
    let ends_name = |character: char| !character.is_ascii_alphanumeric() && !"_$".contains(character);
    let pieces = message.split_inclusive(ends_name).map(|piece| {
        let (word, end) = piece.split_at(piece.trim_end_matches(ends_name).len());
        if word.starts_with("_Z") { fitted(word, width) + end } else { piece.to_owned() }
    });
    pieces.collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAMBDA: &str = "_ZTSZN3app5solveIfLi256EEEvRN4sycl3_V15queueEPT_EUlNS2_7nd_itemILi3EEEE_";

    #[test]
    fn names_are_demangled_and_kept_on_one_line() {
        assert_eq!(demangled("_ZTSN2ns3addIfEE"), "ns::add<float>");
        assert_eq!(demangled("_Znonsense"), "_Znonsense");
        assert_eq!(demangled("a\n\u{1b}[2Jé"), "a\u{fffd}\u{fffd}[2Jé");
        assert_eq!(readable("kernel \"_ZTS3Sum\": é, MY_ZONE, _ZTS3Max"), "kernel \"Sum\": é, MY_ZONE, Max");
    }

    #[test]
    fn argument_lists_are_cut_before_the_name() {
        assert_eq!(fitted(LAMBDA, 200), "app::solve<float, 256>(sycl::queue&, float*)::{lambda(sycl::nd_item<3>)#1}");
        assert_eq!(fitted(LAMBDA, 51), "app::solve<float,…>(sycl::…)::{lambda(sycl::…)#1}");
        assert_eq!(fitted("_ZTSN7library7kernels6detail4sortIfEE", 20), "…detail::sort<…>");
        for width in 1..100 {
            let name = fitted(LAMBDA, width);
            assert!(name.chars().count() <= width && (width < 20 || name.contains("app::solve<")), "{name}");
        }
    }
}
