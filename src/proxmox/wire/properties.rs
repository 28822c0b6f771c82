/// A property string: `main,key=value,…`, whose main key may or may not be named.
#[derive(Clone, Copy, Debug)]
pub struct Properties<'a>(pub &'a str);

impl<'a> Properties<'a> {
    pub fn pairs(self) -> impl Iterator<Item = (Option<&'a str>, &'a str)> {
        let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        self.0.split(',').map(str::trim).filter(|part| !part.is_empty()).map(move |part| match part.split_once('=') {
            Some((key, value)) if is_key(key) => (Some(key), value),
            _ => (None, part),
        })
    }

    pub fn get(self, key: &str) -> Option<&'a str> {
        self.pairs().find(|(name, _)| *name == Some(key)).map(|(_, value)| value)
    }

    /// The value that has no key, or else that of the first of `keys`.
    pub fn main(self, keys: &[&str]) -> Option<&'a str> {
        self.pairs().find(|(name, _)| name.is_none_or(|name| keys.contains(&name))).map(|(_, value)| value)
    }

    /// The same string with another main value, and without the keys in `dropped`.
    pub fn with_main(self, main: &str, dropped: &[&str]) -> String {
        let kept = self
            .pairs()
            .filter_map(|(key, value)| Some(format!("{}={value}", key.filter(|key| !dropped.contains(key))?)));
        std::iter::once(main.to_owned()).chain(kept).collect::<Vec<_>>().join(",")
    }

    /// The same string with another value for one key.
    pub fn with(self, changed: &str, new: &str) -> String {
        self.parts_but(changed).chain([format!("{changed}={new}")]).collect::<Vec<_>>().join(",")
    }

    /// The same string without one key.
    pub fn without(self, dropped: &str) -> String {
        self.parts_but(dropped).collect::<Vec<_>>().join(",")
    }

    fn parts_but(self, dropped: &str) -> impl Iterator<Item = String> {
        let others = self.pairs().filter(move |(key, _)| *key != Some(dropped));
        others.map(|(key, value)| key.map_or(value.into(), |key| format!("{key}={value}")))
    }

    pub fn flag(self, key: &str) -> bool {
        self.get(key).is_some_and(is_true)
    }
}

pub fn is_true(value: &str) -> bool {
    ["1", "on", "yes", "true"].iter().any(|word| word.eq_ignore_ascii_case(value.trim()))
}
