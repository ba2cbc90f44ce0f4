//! Sorts patterns, as the first step of building a trie.

use crate::{Segment, Token};

/// Ends each segment of a key, and occurs nowhere else: no name has a NUL.
const END: u8 = 0;

/// A stable sort by the order of [`Segment`]. Gives how many leading segments each item shares with the one before it.
///
/// Comparing patterns in place follows three pointers a step, which is slow once they do not fit the cache.
/// So each is written out once, as bytes that sort in the same order.
pub fn sort_by_segments<'a, T: Copy>(items: &mut Vec<T>, segments: impl Fn(&T) -> &'a [Segment]) -> Vec<usize> {
    let (mut bytes, mut starts) = (Vec::new(), vec![0]);
    for item in items.iter() {
        segments(item).iter().for_each(|segment| push_key(segment, &mut bytes));
        starts.push(bytes.len());
    }
    let mut keys: Vec<(&[u8], usize)> = starts.windows(2).map(|range| &bytes[range[0]..range[1]]).zip(0..).collect();
    keys.sort_unstable();
    *items = keys.iter().map(|(_, at)| items[*at]).collect();
    let mut previous: &[u8] = &[];
    let shared = |(key, _)| {
        let pairs = std::mem::replace(&mut previous, key).iter().zip(key);
        pairs.take_while(|(one, other)| one == other).filter(|(byte, _)| **byte == END).count()
    };
    keys.into_iter().map(shared).collect()
}

fn push_key(segment: &Segment, key: &mut Vec<u8>) {
    match segment {
        Segment::Literal(name) => {
            key.push(1);
            key.extend_from_slice(name);
        }
        Segment::Glob(tokens) => {
            key.push(2);
            for token in tokens {
                match token {
                    Token::Byte(byte) => key.extend([1, *byte]),
                    Token::Class(ranges) => {
                        // A range can start at NUL, so each bound is written as two digits.
                        let bounds = ranges.iter().flat_map(|(low, high)| [low, high]);
                        key.push(2);
                        key.extend(bounds.flat_map(|bound| [2 + bound / 16, 2 + bound % 16]));
                        key.push(1);
                    }
                    Token::Star => key.push(3),
                }
            }
        }
        Segment::AnyDepth => key.push(3),
    }
    key.push(END);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_the_segments() {
        let classes = [vec![(0, 9)], vec![(0, 9), (16, 255)], vec![(1, 2)]].map(Token::Class);
        let tokens = [&[Token::Star, Token::Byte(1), Token::Byte(b'a')][..], &classes].concat();
        let globs = tokens.iter().flat_map(|first| {
            tokens.iter().map(|second| vec![first.clone(), second.clone()]).chain([vec![first.clone()]])
        });
        let names = [&b"b"[..], b"a", b"a\x01", b"\xff"].map(|name| Segment::Literal(name.to_vec()));
        let all: Vec<Segment> = globs.map(Segment::Glob).chain(names).chain([Segment::AnyDepth]).collect();
        let pairs = all.iter().flat_map(|first| all.iter().map(|second| [first.clone(), second.clone()]));
        let pairs: Vec<_> = pairs.collect();
        let mut sorted: Vec<(&[Segment], usize)> = pairs.iter().flat_map(|it| [&it[..], &it[..1]]).zip(0..).collect();
        let shared = sort_by_segments(&mut sorted, |item| item.0);
        assert!(sorted.is_sorted());
        for (pair, shared) in sorted.windows(2).zip(&shared[1..]) {
            assert_eq!(pair[0].0.iter().zip(pair[1].0).take_while(|(one, other)| one == other).count(), *shared);
        }
    }
}
