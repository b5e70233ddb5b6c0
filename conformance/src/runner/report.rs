//! Results as text, JUnit XML and a Markdown table.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{fmt, io};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::protocol::DeviceSummary;
use crate::case::{Checked, Stop};

pub struct Outcome {
    pub name: String,
    pub time: Duration,
    pub verdict: Checked,
}

pub struct DeviceReport {
    pub device: DeviceSummary,
    pub outcomes: Vec<Outcome>,
}

impl Outcome {
    pub fn print(&self, verbose: bool) {
        match &self.verdict {
            Err(Stop::Fail(reason)) => println!("FAIL {}: {reason}", self.name),
            Err(Stop::Skip(reason)) if verbose => println!("skip {}: {reason}", self.name),
            Ok(()) if verbose => println!("pass {} ({} ms)", self.name, self.time.as_millis()),
            _ => {}
        }
    }

    fn feature(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Totals {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Totals {
    pub fn of<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Self {
        let mut totals = Self::default();
        for outcome in outcomes {
            match outcome.verdict {
                Ok(()) => totals.passed += 1,
                Err(Stop::Fail(_)) => totals.failed += 1,
                Err(Stop::Skip(_)) => totals.skipped += 1,
            }
        }
        totals
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}

pub fn junit(reports: &[DeviceReport]) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites")
        .write_inner_content(|xml| reports.iter().try_for_each(|report| write_suite(xml, report)))?;
    Ok(xml.into_inner())
}

fn write_suite(xml: &mut Writer<Vec<u8>>, report: &DeviceReport) -> io::Result<()> {
    let (totals, device) = (Totals::of(&report.outcomes), printable(&report.device.to_string()));
    xml.create_element("testsuite")
        .with_attribute(("name", device.as_str()))
        .with_attribute(("tests", report.outcomes.len().to_string().as_str()))
        .with_attribute(("failures", totals.failed.to_string().as_str()))
        .with_attribute(("skipped", totals.skipped.to_string().as_str()))
        .write_inner_content(|xml| report.outcomes.iter().try_for_each(|outcome| write_case(xml, &device, outcome)))?;
    Ok(())
}

fn write_case(xml: &mut Writer<Vec<u8>>, device: &str, outcome: &Outcome) -> io::Result<()> {
    let time = format!("{:.3}", outcome.time.as_secs_f64());
    let case = xml.create_element("testcase").with_attributes([
        ("classname", device),
        ("name", &outcome.name),
        ("time", &time),
    ]);
    let (tag, reason) = match &outcome.verdict {
        Ok(()) => return case.write_empty().map(drop),
        Err(Stop::Fail(reason)) => ("failure", printable(reason)),
        Err(Stop::Skip(reason)) => ("skipped", printable(reason)),
    };
    case.write_inner_content(|xml| {
        let element = xml.create_element(tag).with_attribute(("message", reason.lines().next().unwrap_or_default()));
        element.write_text_content(BytesText::new(&reason)).map(drop)
    })?;
    Ok(())
}

/// XML cannot hold most control characters, even escaped, and a crashing driver may print any.
fn printable(text: &str) -> String {
    text.chars().filter(|c| *c == '\n' || !c.is_control()).collect()
}

/// Each cell holds the cases passed out of the feature's cases, or a dash if all were skipped.
pub fn feature_table(reports: &[DeviceReport]) -> String {
    let row = |first: &str, cell: &dyn Fn(&DeviceReport) -> String| {
        format!("| {first} | {} |\n", reports.iter().map(cell).collect::<Vec<_>>().join(" | "))
    };
    let mut table = row("Feature", &|report| report.device.to_string().replace('|', "\\|"));
    table += &row("---", &|_| "---".to_owned());
    let features: BTreeSet<_> = reports.iter().flat_map(|report| &report.outcomes).map(Outcome::feature).collect();
    for feature in features {
        table += &row(feature, &|report| match Totals::of(
            report.outcomes.iter().filter(|outcome| outcome.feature() == feature),
        ) {
            Totals { passed: 0, failed: 0, .. } => "-".to_owned(),
            Totals { passed, failed: 0, skipped } => format!("{passed}/{}", passed + skipped),
            Totals { passed, failed, skipped } => {
                format!("{passed}/{}, **{failed} failed**", passed + failed + skipped)
            }
        });
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report() -> DeviceReport {
        let verdicts = [
            ("usm/a", Ok(())),
            ("usm/b", Err(Stop::Fail("1 < 2 & \"x\"\u{1b}\nmore".into()))),
            ("image/c", Err(Stop::Skip("not claimed".into()))),
        ];
        let (backend, kind, name) = ("cuda".into(), "gpu".into(), "Card".into());
        DeviceReport {
            device: DeviceSummary { position: 0, backend, index: 0, kind, name, first_of_platform: true },
            outcomes: verdicts
                .map(|(name, verdict)| Outcome { name: name.into(), time: Duration::ZERO, verdict })
                .into(),
        }
    }

    #[test]
    fn junit_counts_and_escapes() {
        let xml = String::from_utf8(junit(&[report()]).unwrap()).unwrap();
        assert!(xml.contains(r#"<testsuite name="cuda:0 (Card)" tests="3" failures="1" skipped="1">"#), "{xml}");
        assert!(xml.contains(r#"<failure message="1 &lt; 2 &amp; &quot;x&quot;">"#), "{xml}");
        assert!(xml.contains(r#"<skipped message="not claimed">"#), "{xml}");
    }

    #[test]
    fn feature_table_tells_unsupported_from_failing() {
        let table = feature_table(&[report()]);
        assert!(table.ends_with("| image | - |\n| usm | 1/2, **1 failed** |\n"), "{table}");
    }
}
