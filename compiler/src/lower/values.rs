//! Settings, and the names, durations and choices that statements share.

use std::collections::HashMap;

use lane_guard_grammar::tree::Property;
use lane_guard_grammar::{Span, Text, nearest, one_of, parse_duration, parse_size};
use lane_guard_table::{FenceSetting, OnClosed};

use super::Lowering;
use crate::{Code, Finding};

const LANGUAGE_VERSION: &str = "1";
const MAX_NAME_LENGTH: usize = 128;

/// Why a lane or a gate cannot have this name. Names go on command lines, so they need no quoting.
pub fn name_fault(name: &str) -> Option<String> {
    let is_valid = name.starts_with(char::is_alphanumeric)
        && name.len() <= MAX_NAME_LENGTH
        && name.chars().all(|character| character.is_alphanumeric() || matches!(character, '-' | '_' | '.'));
    (!is_valid).then(|| {
        format!(
            "a name is up to {MAX_NAME_LENGTH} letters, digits, `-`, `_` and `.`, and starts with a letter or digit"
        )
    })
}

impl Lowering<'_> {
    pub(super) fn add_settings(&mut self, settings: &[Property]) {
        self.refuse_repeats(settings, Code::BadValue);
        let mut lowered = self.policy.settings.clone();
        for Property { key, values } in settings {
            let value = &values[0];
            match &**key {
                "state-dir" => {
                    self.spans.state_dir = Some(value.span);
                    lowered.state_dir = self.plain_path(value).unwrap_or_default();
                }
                "arm-max" => self.set_duration(&mut lowered.arm_max_seconds, value, Code::BadValue),
                "bind-ttl" => self.set_duration(&mut lowered.bind_ttl_seconds, value, Code::BadValue),
                "record-ttl" => self.set_duration(&mut lowered.record.ttl_seconds, value, Code::BadValue),
                "record-max" => match parse_size(value) {
                    Ok(bytes) => lowered.record.max_bytes = bytes,
                    Err(message) => self.findings.push(
                        Finding::new(Code::BadValue, value.span, message)
                            .help("write a whole number with a unit: 512KiB, 200MiB, 1GiB"),
                    ),
                },
                "fence" => {
                    let choices =
                        [("on", FenceSetting::On), ("off", FenceSetting::Off), ("fixed", FenceSetting::Fixed)];
                    lowered.fence = self.choice(value, &choices, Code::BadValue);
                }
                "std" => self.uses_standard = self.switch(value, Code::BadValue),
                "on-closed" => {
                    let choices = [("deny", OnClosed::Deny), ("ask", OnClosed::Ask)];
                    lowered.on_closed = self.choice(value, &choices, Code::BadValue);
                }
                _ if &**value == LANGUAGE_VERSION => {}
                _ => self.findings.push(
                    Finding::new(Code::BadValue, value.span, format!("unknown policy version `{}`", &**value))
                        .help(format!("this release of lane-guard reads version {LANGUAGE_VERSION}")),
                ),
            }
        }
        self.policy.settings = lowered;
    }

    pub(super) fn refuse_repeats(&mut self, properties: &[Property], code: Code) {
        let mut seen: Vec<&Text> = Vec::new();
        for Property { key, .. } in
            properties.iter().filter(|property| !matches!(&*property.key, "key" | "except" | "allow"))
        {
            match seen.iter().find(|first| first.value == key.value) {
                None => seen.push(key),
                Some(first) => self.findings.push(
                    Finding::new(code, key.span, format!("`{}` is given twice", &**key))
                        .label("again here")
                        .related(first.span, "first here")
                        .help("keep one of them"),
                ),
            }
        }
    }

    /// Checks the names of all lanes, or of all gates.
    pub(super) fn check_names<'t>(&mut self, what: &str, names: impl Iterator<Item = &'t Text<'t>>) {
        let mut seen: HashMap<&str, Span> = HashMap::with_capacity(names.size_hint().0);
        for name in names {
            if let Some(help) = name_fault(name) {
                let message = format!("`{}` cannot be the name of a {what}", &**name);
                self.findings.push(Finding::new(Code::BadValue, name.span, message).help(help));
            }
            let first = *seen.entry(name).or_insert(name.span);
            if first != name.span {
                let help = match what {
                    "lane" => "rename one, or give one lane both paths, separated by a comma",
                    _ => "rename one",
                };
                self.findings.push(
                    Finding::new(Code::DuplicateName, name.span, format!("two {what}s are named `{}`", &**name))
                        .label("named again here")
                        .related(first, "first named here")
                        .help(help),
                );
            }
        }
    }

    pub(super) fn set_duration(&mut self, seconds: &mut u64, text: &Text, code: Code) {
        match parse_duration(text).map_err(String::from) {
            Ok(parsed) => *seconds = parsed,
            Err(message) => self.findings.push(
                Finding::new(code, text.span, message).help("write whole numbers with units: 90s, 15m, 1h30m, 7d"),
            ),
        }
    }

    pub(super) fn switch(&mut self, text: &Text, code: Code) -> bool {
        self.choice(text, &[("on", true), ("off", false)], code)
    }

    /// The first choice stands in for a word that is none of them.
    pub(super) fn choice<T: Copy>(&mut self, text: &Text, choices: &[(&str, T)], code: Code) -> T {
        let chosen = choices.iter().find(|(word, _)| *word == &**text).map(|(_, value)| *value);
        let reported = || {
            let words = || choices.iter().map(|(word, _)| *word);
            let message = format!("expected {}, found `{}`", one_of(words().map(|word| format!("`{word}`"))), &**text);
            let help = nearest(text, words()).map(|near| format!("did you mean `{near}`?"));
            self.drop_with(Finding { help, ..Finding::new(code, text.span, message) })
        };
        chosen.or_else(reported).unwrap_or(choices[0].1)
    }
}
