//! Draws the README's chart from the table that `bench` prints.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};

/// The rows that are drawn if the results have them, and their labels.
const ROWS: [(&str, &str); 12] = [
    ("program.stencil.small", "Stencil with halo copies, small"),
    ("program.transformer.small", "Transformer decoding, small"),
    ("program.conjugate_gradient.small", "Conjugate gradients, small"),
    ("program.transformer.large", "Transformer decoding, large"),
    ("program.conjugate_gradient.large", "Conjugate gradients, large"),
    ("launch.in_order", "A burst of launches"),
    ("launch.wait_each", "Waiting for each launch"),
    ("copy.pageable_to_device_256MiB", "Uploading ordinary memory"),
    ("copy.device_to_pageable_256MiB", "Downloading to ordinary memory"),
    ("copy.pinned_to_device_256MiB", "Uploading pinned memory"),
    ("alloc.device_4KiB", "Allocating and freeing"),
    ("fill.pattern_8_256MiB", "Filling with an 8-byte pattern"),
];
const WIDTH: f64 = 720.0;
const ROW_HEIGHT: f64 = 24.0;
/// Where the bars' area starts and ends.
const TOP: f64 = 56.0;
const LEFT: f64 = 240.0;
const RIGHT: f64 = 660.0;

/// The speed-up in the line of `results` that is about `row`.
fn speed_up(results: &str, row: &str) -> Option<f64> {
    results.lines().find_map(|line| match line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        ["", name, _, _, ratio, ""] if name == row => ratio.parse().ok().filter(|it: &f64| it.is_normal() && *it > 0.0),
        _ => None,
    })
}

/// An SVG with a bar for each speed-up, which starts at 1 on a logarithmic scale.
pub fn draw(results: &str) -> Result<String> {
    let bars: Vec<_> = ROWS.iter().filter_map(|(row, label)| Some((label, speed_up(results, row)?))).collect();
    ensure!(!bars.is_empty(), "the results have no speed-up for any row of the chart; run `bench` with a peer");
    let device = results.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).find(|line| !line.is_empty());
    let device = device.filter(|line| !line.starts_with('|')).context("the results do not start with their device")?;
    let device = device.replace('&', "&amp;").replace('<', "&lt;");
    let (least, most) = bars.iter().fold((0.8, 2.0), |(least, most), bar| (bar.1.min(least), bar.1.max(most)));
    let x = |ratio: f64| LEFT + (RIGHT - LEFT) * (ratio / least).log(most / least);
    let bottom = TOP + ROW_HEIGHT * bars.len() as f64;

    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-size="15" font-weight="bold">Urox's speed-up over the adapter that it replaces</text>
<text x="12" y="41" fill="#555">{device}; logarithmic scale</text>
"##,
        bottom + 28.0
    );
    for tick in [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0].into_iter().filter(|tick| *tick <= most) {
        let (x, colour) = (x(tick), if tick == 1.0 { "#555" } else { "#e3e3e3" });
        writeln!(svg, r#"<path d="M{x:.1} {TOP}V{bottom}" stroke="{colour}"/>"#)?;
        writeln!(svg, r##"<text x="{x:.1}" y="{}" text-anchor="middle" fill="#555">{tick}×</text>"##, bottom + 17.0)?;
    }
    for (index, (label, ratio)) in bars.into_iter().enumerate() {
        let (y, start, end) = (TOP + ROW_HEIGHT * index as f64, x(ratio.min(1.0)), x(ratio.max(1.0)));
        let (baseline, decimals) = (y + 16.5, if ratio < 10.0 { 2 } else { 0 });
        writeln!(svg, r#"<text x="{}" y="{baseline}" text-anchor="end">{label}</text>"#, LEFT - 8.0)?;
        writeln!(svg, r##"<path d="M{start:.1} {}H{end:.1}" stroke="#2a6fb0" stroke-width="16"/>"##, y + 12.0)?;
        writeln!(svg, r#"<text x="{:.1}" y="{baseline}">{ratio:.decimals$}×</text>"#, end + 6.0)?;
    }
    Ok(svg + "</svg>\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_readmes_chart_is_that_of_the_saved_results() {
        let current = draw(include_str!("../../../conformance/bench/h100.txt")).unwrap();
        let advice = "run `cargo xtask bench --from conformance/bench/h100.txt --chart docs/speed.svg`";
        assert!(current == include_str!("../../../docs/speed.svg"), "{advice}");
    }

    #[test]
    fn a_row_needs_a_peer_and_the_devices_name_stays_text() {
        let svg = draw("A <GPU>\r\n| launch.in_order | 2 | 1 | 0.500 |\r\n| launch.wait_each | 2 | - | - |").unwrap();
        assert!(svg.contains("A &lt;GPU>") && svg.contains(">0.50×<") && !svg.contains("Waiting"), "{svg}");
        assert!(draw("A GPU\n| launch.wait_each | 2 | - | - |").is_err());
    }
}
