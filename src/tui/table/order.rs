//! Sorts rows as plain numbers, each a part of a row's key above the row's index, so that comparing follows no pointer.

use crate::model::{Size, Text};

const PART_BYTES: usize = 12;
const INDEX_BITS: u32 = u32::BITS;
/// Texts that agree this far count as equal.
const DEEPEST: usize = 20 * PART_BYTES;

#[derive(Clone, Copy)]
pub enum SortKey<'a> {
    Number(u64),
    Size(Size),
    Text(&'a str),
    /// Last, whichever way the list is sorted.
    Unknown,
}

impl<'a> SortKey<'a> {
    pub fn text(text: Option<&'a Text>) -> Self {
        text.map_or(Self::Unknown, |text| Self::Text(text.raw()))
    }

    pub fn number(number: Option<impl Into<u64>>) -> Self {
        number.map_or(Self::Unknown, |number| Self::Number(number.into()))
    }

    pub fn size(size: Option<Size>) -> Self {
        size.map_or(Self::Unknown, Self::Size)
    }

    pub fn share(share: Option<f64>) -> Self {
        Self::number(share.map(|share| (share * 1e6) as u64))
    }
}

/// Text is sorted in any letter case. Rows with equal keys keep their order, and unknown ones come last either way.
pub fn sorted<'a, P: Copy>(places: &[P], key: impl Fn(P) -> SortKey<'a>, descending: bool) -> Vec<P> {
    let mut order: Vec<u128> = (0..places.len() as u128).collect();
    sort_from(0, &mut order, &|index| key(places[index]), descending);
    order.into_iter().map(|entry| places[index_of(entry)]).collect()
}

fn index_of(entry: u128) -> usize {
    entry as u32 as usize
}

fn sort_from<'a>(depth: usize, order: &mut [u128], key: &impl Fn(usize) -> SortKey<'a>, descending: bool) {
    let (mut goes_on, flip) = (false, if descending { u128::MAX >> INDEX_BITS } else { 0 });
    for entry in order.iter_mut() {
        let index = index_of(*entry);
        // A known key is never zero, so that flipping cannot make it equal to an unknown one.
        let part = match key(index) {
            SortKey::Number(number) | SortKey::Size(Size(number)) => (u128::from(number) + 1) ^ flip,
            SortKey::Text(text) => {
                goes_on |= text.len() > depth + PART_BYTES;
                part_of(text.as_bytes().get(depth..).unwrap_or_default()).max(1) ^ flip
            }
            SortKey::Unknown => u128::MAX,
        };
        *entry = part << INDEX_BITS | index as u128;
    }
    order.sort_unstable();
    if goes_on && depth < DEEPEST {
        let ties = order.chunk_by_mut(|a, b| a >> INDEX_BITS == b >> INDEX_BITS).filter(|ties| ties.len() > 1);
        ties.for_each(|ties| sort_from(depth + PART_BYTES, ties, key, descending));
    }
}

fn part_of(text: &[u8]) -> u128 {
    let (mut bytes, length) = ([0; 16], text.len().min(PART_BYTES));
    bytes[..length].copy_from_slice(&text[..length]);
    bytes.make_ascii_lowercase();
    u128::from_be_bytes(bytes) >> INDEX_BITS
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;

    #[test]
    fn text_is_in_the_order_of_its_lower_case_with_the_unknown_last() {
        let mut random = fastrand::Rng::with_seed(7);
        let starts = ["", "web", "WEB", "a-prefix-longer-than-two-parts-", "A-PREFIX-LONGER-THAN-TWO-PARTS-", "é"];
        let ends = ["", "1", "10", "2", "b"];
        let name = |_| (random.u8(..10) > 0).then(|| [starts[random.usize(..6)], ends[random.usize(..5)]].concat());
        let names: Vec<Option<String>> = (0..500).map(name).collect();
        let key = |place: usize| names[place].as_deref().map_or(SortKey::Unknown, SortKey::Text);
        let lower = |place: &usize| names[*place].as_deref().map(str::to_ascii_lowercase);
        let places: Vec<usize> = (0..names.len()).collect();
        let (mut up, mut down) = (places.clone(), places.clone());
        up.sort_by_key(|place| (names[*place].is_none(), lower(place)));
        down.sort_by_key(|place| Reverse(lower(place)));
        assert_eq!([sorted(&places, key, false), sorted(&places, key, true)], [up, down]);
    }

    #[test]
    fn an_unknown_figure_comes_after_zero_and_after_the_greatest() {
        let figures = [None, Some(0), Some(u64::MAX), Some(5)];
        assert_eq!(sorted(&figures, SortKey::number, false), [Some(0), Some(5), Some(u64::MAX), None]);
        assert_eq!(sorted(&figures, SortKey::number, true), [Some(u64::MAX), Some(5), Some(0), None]);
    }
}
