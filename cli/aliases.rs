//! The predecessor's three commands, as other names for this program. Each is turned into our own command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::bail;
use lane_guard_disk::locations::ALIASES;

use crate::common::TableArgument;

/// Arguments that the predecessor refused with exit status 1.
pub struct Usage(pub &'static str);

type Words = Result<Vec<String>, Usage>;

/// Our own arguments for these, which are as given unless the program was called by an alias.
pub fn translate(arguments: Vec<OsString>) -> anyhow::Result<Result<Vec<OsString>, Usage>> {
    let called = arguments.first().and_then(|program| Path::new(program).file_name()?.to_str());
    let Some(alias) = ALIASES.iter().position(|name| Some(*name) == called) else { return Ok(Ok(arguments)) };
    let texts: Option<Vec<&str>> = arguments[1..].iter().map(|argument| argument.to_str()).collect();
    let Some(mut words) = texts else { bail!("an argument is not UTF-8") };
    let mut table = TableArgument { given: take_option(&mut words, "--table").map(PathBuf::from) };
    let ours = match alias {
        0 => arm(&words),
        1 => bind(words),
        _ => lane(words, &mut table)?,
    };
    Ok(ours.map(|mut ours| {
        let end_of_options = ours.iter().position(|word| word == "--").unwrap_or(ours.len());
        ours.insert(end_of_options, format!("--table={}", table.path().display()));
        ["lane-guard".into()].into_iter().chain(ours.into_iter().map(OsString::from)).collect()
    }))
}

/// Removes `NAME VALUE` or `NAME=VALUE`. A missing value is empty.
fn take_option<'a>(words: &mut Vec<&'a str>, name: &str) -> Option<&'a str> {
    let place = words.iter().position(|word| word.split('=').next() == Some(name))?;
    let attached = words.remove(place).split_once('=').map(|(_, value)| value);
    Some(attached.or_else(|| (place < words.len()).then(|| words.remove(place))).unwrap_or_default())
}

fn owned(words: &[&str]) -> Words {
    Ok(words.iter().map(|&word| word.to_owned()).collect())
}

fn count(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&number| number > 0 && text.bytes().all(|byte| byte.is_ascii_digit()))
}

fn arm(words: &[&str]) -> Words {
    const USAGE: Usage = Usage("usage: lane-guard-arm [MINUTES] LANE, with a whole number of minutes from 1 up");
    let (minutes, lane) = match *words {
        ["", lane] => (60, lane),
        [lane] if !lane.starts_with(|first: char| first.is_ascii_digit() || first == '-') => (60, lane),
        [minutes, lane] => (count(minutes).ok_or(USAGE)?, lane),
        _ => return Err(USAGE),
    };
    owned(&["arm", "--", lane, &format!("{minutes}m")])
}

fn bind(mut words: Vec<&str>) -> Words {
    const USAGE: Usage = Usage("usage: lane-guard-bind LANE SESSION [--ttl-hours WHOLE_HOURS], or --unbind SESSION");
    let hours = take_option(&mut words, "--ttl-hours").map(|hours| count(hours).ok_or(USAGE)).transpose()?;
    match (words.as_slice(), hours) {
        ([_, ""], _) => Err(USAGE),
        (["--unbind", session], _) => owned(&["unbind", "--", session]),
        ([lane, session], None) => owned(&["bind", "--", lane, session]),
        ([lane, session], Some(hours)) => owned(&["bind", &format!("--ttl={hours}h"), "--", lane, session]),
        _ => Err(USAGE),
    }
}

fn lane(mut words: Vec<&str>, table: &mut TableArgument) -> anyhow::Result<Words> {
    if let Some(config) = take_option(&mut words, "--config").map(Path::new) {
        if !config.extension().is_some_and(|extension| extension == "lg" || extension == "lgt") {
            bail!("--config now names a policy (.lg); `lane-guard import {}` makes one", config.display());
        }
        table.given = Some(config.with_extension("lgt"));
    }
    let (&[name, path, protected @ ("true" | "false")], description @ ([] | [_])) = words.split_at(words.len().min(3))
    else {
        return Ok(Err(Usage("usage: lane-guard-lane [--config POLICY] NAME PATH true|false [DESCRIPTION]")));
    };
    if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
        return Ok(Err(Usage("a lane's name may hold only a-z, 0-9 and -")));
    }
    if !path.starts_with('/') {
        return Ok(Err(Usage("a lane's path must be absolute")));
    }
    if table.open()?.0.lane_index(name)?.is_some() {
        return Ok(owned(&["lane", if protected == "true" { "protect" } else { "unprotect" }, "--", name]));
    }
    let mut ours = vec!["lane".to_owned(), "add".to_owned()];
    ours.extend((protected == "false").then(|| "--unprotected".to_owned()));
    ours.extend(description.iter().filter(|text| !text.is_empty()).map(|text| format!("--description={text}")));
    ours.extend(["--".to_owned(), name.to_owned(), lane_guard_compiler::escape(path)]);
    Ok(Ok(ours))
}
