//! Text with parts that cannot be known. A hole starts with NUL, which no shell string or path can hold.

pub const HOLE: char = '\0';
/// Any text at all.
pub const ANYTHING: &str = "\0";
/// Text that, in a path, stays below the directory before it: a number, a date, a name that `find` printed.
pub const NAMES: &str = "\0\u{1}";

pub fn has_hole(text: &str) -> bool {
    memchr::memchr(HOLE as u8, text.as_bytes()).is_some()
}

pub fn starts_with_anything(text: &str) -> bool {
    text.starts_with(ANYTHING) && !text.starts_with(NAMES)
}

pub fn has_anything(text: &str) -> bool {
    memchr::memchr_iter(HOLE as u8, text.as_bytes()).any(|at| starts_with_anything(&text[at..]))
}

/// With one character for each hole, of either kind.
pub fn flatten(text: &str) -> String {
    text.replace(NAMES, ANYTHING)
}

/// Some path below a directory.
pub fn below(directory: &str) -> String {
    format!("{}/{NAMES}", directory.trim_end_matches('/'))
}

/// One path that stands for any of these.
pub fn any_of<'a>(paths: impl Iterator<Item = &'a str> + Clone) -> String {
    let Some(first) = paths.clone().next() else { return ANYTHING.into() };
    if paths.clone().all(|path| path == first) {
        return first.into();
    }
    let shared = |path: &str| first.bytes().zip(path.bytes()).take_while(|(left, right)| left == right).count();
    let common = &first.as_bytes()[..paths.clone().map(shared).min().unwrap_or(0)];
    let directory = &first[..common.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)];
    let escapes =
        |rest: &str| rest.starts_with(['/', '-']) || has_anything(rest) || rest.split('/').any(|name| name == "..");
    let hole = if paths.into_iter().any(|path| escapes(&path[directory.len()..])) { ANYTHING } else { NAMES };
    [directory, hole].concat()
}

/// The last name in a path, as `basename` gives it.
pub fn file_name(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    &path[path.bytes().rposition(|byte| byte == b'/').map_or(0, |slash| slash + 1)..]
}

/// Where a path leads from an absolute one if `..` is removed as text, as `cd` and Node's `path.resolve` do.
pub fn join_as_text(base: &str, path: &str) -> String {
    let base = if path.starts_with('/') { "" } else { base };
    let mut joined = String::with_capacity(base.len() + path.len() + 2);
    for name in [base, path].into_iter().flat_map(|part| part.split(['/'])) {
        match name {
            "" | "." => {}
            ".." => joined.truncate(joined.rfind('/').unwrap_or(0)),
            _ => joined.extend(["/", name]),
        }
    }
    if joined.is_empty() { "/".into() } else { joined }
}
