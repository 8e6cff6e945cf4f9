use std::collections::BTreeMap;

use serde::Deserialize;

/// The values of a strategy's options, which the host has checked against their types.
/// One that is neither set nor has a default reads as zero or empty.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// What the user set.
    pub options: BTreeMap<String, String>,
    /// What the table suggests, over the declared defaults.
    pub defaults: BTreeMap<String, String>,
}

impl Settings {
    /// The user's value, else the default.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.options.get(name).or_else(|| self.defaults.get(name)).map(String::as_str)
    }

    /// An integer, a size in bytes or a duration in milliseconds.
    pub fn int(&self, name: &str) -> i64 {
        self.get(name).and_then(|value| value.parse().ok()).unwrap_or_default()
    }

    pub fn float(&self, name: &str) -> f64 {
        self.get(name).and_then(|value| value.parse().ok()).unwrap_or_default()
    }

    pub fn bool(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }

    /// The columns that an option of type `Columns` names.
    pub fn field_ids(&self, name: &str) -> Vec<i32> {
        let ids = self.get(name).unwrap_or_default().split(',');
        ids.filter_map(|id| id.parse().ok()).collect()
    }
}

/// For tests: `[("min-files", "3")].into()`.
impl<const N: usize> From<[(&str, &str); N]> for Settings {
    fn from(options: [(&str, &str); N]) -> Self {
        let options = options.map(|(name, value)| (name.into(), value.into())).into();
        Self { options, ..Self::default() }
    }
}
