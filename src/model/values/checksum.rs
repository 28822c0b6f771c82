use std::str::FromStr;

/// A file's expected sum.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    pub algorithm: &'static str,
    /// In lower case.
    pub digits: String,
}

const ALGORITHMS: [(&str, usize); 6] =
    [("md5", 32), ("sha1", 40), ("sha224", 56), ("sha256", 64), ("sha384", 96), ("sha512", 128)];

/// `sha256:HEX`, a line of `sha256sum`, or the digits alone, whose number tells the algorithm.
impl FromStr for Checksum {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.split_whitespace().next().unwrap_or_default().to_lowercase();
        let (named, digits) = text.split_once([':', '=']).map_or((None, &*text), |(name, digits)| (Some(name), digits));
        let fits = |(name, length): &&(&str, usize)| {
            *length == digits.len() && named.is_none_or(|named| named.replace('-', "") == *name)
        };
        match ALGORITHMS.iter().find(fits).filter(|_| digits.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            Some((algorithm, _)) => Ok(Self { algorithm, digits: digits.into() }),
            None => Err("it is not an MD5, SHA-1 or SHA-2 sum in hex, such as sha256:9f86d0…".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_length_tells_the_algorithm_and_must_fit_a_named_one() {
        let digits = "Ab".repeat(32);
        let expected = Checksum { algorithm: "sha256", digits: digits.to_lowercase() };
        for text in [format!("SHA-256:{digits}"), format!("{digits}  disk.qcow2"), digits.clone()] {
            assert_eq!(text.parse().as_ref(), Ok(&expected));
        }
        assert!(format!("sha512:{digits}").parse::<Checksum>().is_err());
    }
}
