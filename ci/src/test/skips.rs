//! The cases that each device is expected to skip, so that a lost feature fails and does not pass as a skip.
//!
//! `conformance/skips/DEVICE.txt` lists them, one on a line, by their step names without the device. A line that ends in
//! a `#` comment is for a case whose outcome depends on the machine, and is only ever changed by hand.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::workspace;

#[derive(Default)]
pub struct Skips {
    lists: BTreeMap<String, List>,
}

struct List {
    file: PathBuf,
    /// Each case, and its comment if it has one.
    expected: BTreeMap<String, Option<String>>,
    unexpected: BTreeSet<String>,
    now_passing: BTreeSet<String>,
}

impl Skips {
    /// A device with no list in `folder`, such as a real GPU of any model, may skip anything.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut lists = BTreeMap::new();
        for file in workspace::entries(folder)? {
            let Some(device) = workspace::file_name(&file).strip_suffix(".txt").map(str::to_owned) else { continue };
            let entry = |line: &str| match line.split_once('#') {
                Some((case, comment)) => (case.trim().to_owned(), Some(comment.trim().to_owned())),
                None => (line.trim().to_owned(), None),
            };
            let expected = fs::read_to_string(&file)?.lines().map(entry).filter(|(case, _)| !case.is_empty()).collect();
            lists.insert(device, List { file, expected, unexpected: BTreeSet::new(), now_passing: BTreeSet::new() });
        }
        Ok(Self { lists })
    }

    /// Splits `GROUP/DEVICE/CASE` into the device's list and `GROUP/CASE`.
    fn locate(&mut self, name: &str) -> Option<(&mut List, String)> {
        let (group, rest) = name.split_once('/')?;
        let (device, case) = rest.split_once('/')?;
        Some((self.lists.get_mut(device)?, format!("{group}/{case}")))
    }

    /// Returns whether the skip was expected.
    pub fn note_skip(&mut self, name: &str) -> bool {
        let Some((list, case)) = self.locate(name) else { return true };
        let is_expected = list.expected.contains_key(&case);
        list.unexpected.extend((!is_expected).then_some(case));
        is_expected
    }

    pub fn note_pass(&mut self, name: &str) {
        if let Some((list, case)) = self.locate(name)
            && list.expected.get(&case) == Some(&None)
        {
            list.now_passing.insert(case);
        }
    }

    /// How many listed cases passed.
    pub fn stale(&self) -> usize {
        self.lists.values().map(|list| list.now_passing.len()).sum()
    }

    /// Makes the lists agree with the cases that ran, and leaves the other lines alone.
    pub fn write(self) -> Result<()> {
        for List { file, mut expected, unexpected, now_passing } in self.lists.into_values() {
            expected.retain(|case, _| !now_passing.contains(case));
            expected.extend(unexpected.into_iter().map(|case| (case, None)));
            let line = |(case, comment)| match comment {
                Some(comment) => format!("{case} # {comment}\n"),
                None => format!("{case}\n"),
            };
            fs::write(file, expected.into_iter().map(line).collect::<String>())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_skip_is_unexpected_until_it_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("cpu.txt");
        fs::write(&file, " sycl/a/mended \r\n\nsycl/a/not_run\nsycl/a/large # needs memory\nsycl/a/still\n").unwrap();
        let mut skips = Skips::read(folder.path()).unwrap();
        assert!(skips.note_skip("sycl/cpu/a/still") && skips.note_skip("sycl/cuda/a/lost"));
        assert!(!skips.note_skip("sycl/cpu/a/lost"));
        skips.note_pass("sycl/cpu/a/mended");
        skips.note_pass("sycl/cpu/a/large");
        assert_eq!(skips.stale(), 1);
        skips.write().unwrap();
        let expected = "sycl/a/large # needs memory\nsycl/a/lost\nsycl/a/not_run\nsycl/a/still\n";
        assert_eq!(fs::read_to_string(file).unwrap(), expected);
    }
}
