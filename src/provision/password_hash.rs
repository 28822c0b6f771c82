//! A password as `/etc/shadow` holds it: SHA-512 crypt, which cloud-init takes in place of the password itself.

use ring::digest::{Context, SHA512};

const ROUNDS: usize = 5000;
const LONGEST_SALT: usize = 16;
const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

fn sum<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut context = Context::new(&SHA512);
    for part in parts {
        context.update(part);
    }
    context.finish().as_ref().into()
}

fn repeated_to(length: usize, bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().cycle().take(length).collect()
}

/// Whether cloud-init would treat the password as a hash.
pub fn is_hash(password: &str) -> bool {
    matches!(password.split('$').collect::<Vec<_>>()[..], ["", "1" | "2a" | "2y" | "5" | "6", _, _, ..])
}

/// The salt may hold only letters and digits.
pub fn hash(password: &str, salt: &str) -> String {
    let salt: String = salt.chars().take(LONGEST_SALT).collect();
    let digest = digest(password.as_bytes(), salt.as_bytes());
    let mut text = format!("$6${salt}$");
    let mut write = |bytes: [u8; 3], count: usize| {
        let bits = u32::from_be_bytes([0, bytes[0], bytes[1], bytes[2]]);
        text.extend((0..count).map(|at| char::from(DIGITS[(bits >> (6 * at)) as usize % 64])));
    };
    for group in 0..21 {
        let mut bytes = [group, group + 21, group + 42].map(|at| digest[at]);
        bytes.rotate_left(group % 3);
        write(bytes, 4);
    }
    write([0, 0, digest[63]], 2);
    text
}

fn digest(password: &[u8], salt: &[u8]) -> Vec<u8> {
    let alternate = sum([password, salt, password]);
    let filler = repeated_to(password.len(), &alternate);
    let bits = std::iter::successors(Some(password.len()), |length| Some(length >> 1)).take_while(|length| *length > 0);
    let by_bit = bits.map(|length| if length % 2 == 1 { &alternate[..] } else { password });
    let mut digest = sum([password, salt, &filler].into_iter().chain(by_bit));
    let key = repeated_to(password.len(), &sum(std::iter::repeat_n(password, password.len())));
    let spice = repeated_to(salt.len(), &sum(std::iter::repeat_n(salt, 16 + usize::from(digest[0]))));
    for round in 0..ROUNDS {
        let (first, last) = if round % 2 == 1 { (&key, &digest) } else { (&digest, &key) };
        let parts = [Some(first), (round % 3 != 0).then_some(&spice), (round % 7 != 0).then_some(&key), Some(last)];
        digest = sum(parts.into_iter().flatten().map(Vec::as_slice));
    }
    digest
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As `openssl passwd -6` gives them.
    #[test]
    fn short_and_long_passwords_hash_as_elsewhere() {
        assert_eq!(
            hash("hunter2", "0123456789"),
            "$6$0123456789$6M.7EcKM5nihFEeu.sxEyrXA.u6T/pNF2E3sgp7oMCz3BNxlWqu2YuL08uSDWTKYSFipRZCaHJ.vFVpNZgAKL/"
        );
        assert_eq!(
            hash(&"é".repeat(40), "saltsaltsaltsaltcut"),
            "$6$saltsaltsaltsalt$yS/ZLkIuPyu8I2YqLZ7uQfauctTRZJAXaLI.KMrWCt8c0H83Te.g803rd341wAcb30iLpuOjUVIMgKQsDvqOI."
        );
    }
}
