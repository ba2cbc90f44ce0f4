//! Finds the paths that may be named in text that we do not understand.

const MAX_PATH_LENGTH: usize = 4095;

/// Each piece of the text that could be a path: the whole, each quoted stretch, and each word.
pub fn named_paths(text: &str) -> impl Iterator<Item = &str> {
    let parts_words = |character: char| character.is_whitespace() || "\"'`()[]{}<>,;:=|&@\\\0\u{1}".contains(character);
    let words = text.split(parts_words).map(|word| match word.strip_prefix('-') {
        // As in `-o../prod/out`.
        Some(option) => option.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()),
        None => word.strip_prefix("$HOME").unwrap_or(word),
    });
    let stretches = text.split(['"', '\'', '\n']).chain(text.split_once('=').map(|(_, value)| value));
    stretches.chain(words).filter(|path| !path.is_empty() && path.len() <= MAX_PATH_LENGTH)
}
