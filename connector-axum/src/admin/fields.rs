//! The names and values of a query or a submitted form.

#[derive(Clone, Default)]
pub(super) struct Fields(Vec<(String, String)>);

impl Fields {
    pub(super) fn parse(encoded: &[u8]) -> Self {
        let mut fields = Self::default();
        url::form_urlencoded::parse(encoded).for_each(|(name, value)| fields.add_typed(&name, &value));
        fields
    }

    /// Adds what a browser sent. That has every line break as CRLF, whatever the text had.
    pub(super) fn add_typed(&mut self, name: &str, value: &str) {
        self.add(name, value.replace("\r\n", "\n"));
    }

    /// The first value of this name, or nothing.
    pub(super) fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(known, _)| known == name)
    }

    /// The value without the spaces around it, unless that leaves nothing.
    pub(super) fn given(&self, name: &str) -> Option<&str> {
        Some(self.get(name).trim()).filter(|value| !value.is_empty())
    }

    /// The values of this name that are not empty.
    pub(super) fn all(&self, name: &str) -> Vec<String> {
        self.only(&[name]).0.into_iter().map(|(_, value)| value).collect()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(super) fn add(&mut self, name: &str, value: impl Into<String>) {
        self.0.push((name.to_owned(), value.into()));
    }

    /// These fields, with this as the only value of its name.
    pub(super) fn with(&self, name: &str, value: impl ToString) -> Self {
        self.with_all(name, [value])
    }

    /// These fields, with these as the only values of their name.
    pub(super) fn with_all(&self, name: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut fields = self.without(name);
        values.into_iter().for_each(|value| fields.add(name, value.to_string()));
        fields
    }

    pub(super) fn without(&self, name: &str) -> Self {
        Self(self.0.iter().filter(|(known, _)| known != name).cloned().collect())
    }

    /// Only the fields of these names that have a value.
    pub(super) fn only(&self, names: &[&str]) -> Self {
        let wanted = self.0.iter().filter(|(name, value)| names.contains(&name.as_str()) && !value.is_empty());
        Self(wanted.cloned().collect())
    }

    /// A query with its `?`, or nothing.
    pub(super) fn query(&self) -> String {
        let given = self.iter().filter(|(_, value)| !value.is_empty());
        let encoded = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        if encoded.is_empty() { encoded } else { format!("?{encoded}") }
    }
}
