//! Sorts rows by small keys that stand beside their places, so that comparing follows no pointer.

use super::table::SortKey;

const HEAD: usize = size_of::<u128>();

/// Rows with equal keys keep the order of their places, and unknown ones come last either way.
pub fn sorted<'a, P: Copy>(places: Vec<P>, key: impl Fn(P) -> SortKey<'a>, descending: bool) -> Vec<P> {
    let (mut known, mut unknown, mut has_tails) = (Vec::with_capacity(places.len()), Vec::new(), false);
    for place in places {
        let head = match key(place) {
            SortKey::Number(number) => number.into(),
            SortKey::Text(text) => {
                has_tails |= text.len() > HEAD;
                head_of(text)
            }
            SortKey::Unknown => {
                unknown.push(place);
                continue;
            }
        };
        known.push((if descending { !head } else { head }, place));
    }
    known.sort_by_key(|(head, _)| *head);
    for ties in known.chunk_by_mut(|a, b| a.0 == b.0).take_while(|_| has_tails).filter(|ties| ties.len() > 1) {
        let mut keyed: Vec<_> = ties.iter().map(|tie| (key(tie.1), *tie)).collect();
        keyed.sort_by(|a, b| a.0.compare(&b.0, descending));
        ties.iter_mut().zip(keyed).for_each(|(tie, (_, sorted))| *tie = sorted);
    }
    known.into_iter().map(|(_, place)| place).chain(unknown).collect()
}

fn head_of(text: &str) -> u128 {
    let (mut head, start) = ([0; HEAD], &text.as_bytes()[..text.len().min(HEAD)]);
    head[..start.len()].copy_from_slice(start);
    head.make_ascii_lowercase();
    u128::from_be_bytes(head)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_comparing_whole_keys() {
        let mut random = fastrand::Rng::with_seed(7);
        let starts = ["", "web", "WEB", "a-prefix-longer-than-the-head-", "A-PREFIX-LONGER-THAN-THE-HEAD-", "é"];
        let mut name = |_| (random.u8(..10) > 0).then(|| format!("{}{}", starts[random.usize(..6)], random.u8(..20)));
        let names: Vec<Option<String>> = (0..500).map(&mut name).collect();
        let key = |place: usize| names[place].as_deref().map_or(SortKey::Unknown, SortKey::Text);
        for descending in [false, true] {
            let mut expected: Vec<usize> = (0..names.len()).collect();
            expected.sort_by(|a, b| key(*a).compare(&key(*b), descending));
            assert_eq!(sorted((0..names.len()).collect(), key, descending), expected);
        }
    }
}
