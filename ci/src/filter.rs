//! Chooses test steps and benchmark rows by the start of their names.

/// No prefix at all chooses everything.
pub struct Filter(Vec<String>);

impl Filter {
    pub fn new(prefixes: &[impl AsRef<str>]) -> Self {
        Self(prefixes.iter().map(|prefix| prefix.as_ref().trim().to_lowercase()).collect())
    }

    pub fn prefixes(&self) -> &[String] {
        &self.0
    }

    pub fn selects(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|prefix| name.to_lowercase().starts_with(prefix))
    }

    /// What the prefixes say after `name/`, for a step whose program has a filter of its own.
    pub fn below(&self, name: &str) -> Vec<String> {
        self.0.iter().filter_map(|prefix| prefix.strip_prefix(name)?.strip_prefix('/')).map(str::to_owned).collect()
    }

    /// Whether some name that starts with `group` could be selected.
    pub fn reaches(&self, group: &str) -> bool {
        self.selects(group) || self.0.iter().any(|prefix| prefix.starts_with(group))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_prefix_reaches_its_group_and_selects_only_below_itself() {
        let filter = Filter::new(&[" SYCL/cpu/usm\r"]);
        assert!(filter.reaches("sycl/") && !filter.selects("sycl/"));
        assert!(filter.selects("sycl/cpu/usm/alignment"));
        assert!(!filter.reaches("sycl/cuda/"));
        assert_eq!(filter.below("sycl/cpu"), ["usm"]);
    }
}
