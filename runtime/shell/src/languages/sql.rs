//! What is typed into the SQLite shell: statements and dot-commands.

use super::Effects;
use crate::symbolic_text::has_anything;
use crate::syntax::is_name_byte;

/// Whether the main database is changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum DatabaseWrite {
    #[default]
    None,
    Perhaps,
    Sure,
}

const READING_COMMANDS: [&str; 24] = [
    "bail",
    "changes",
    "databases",
    "dbinfo",
    "dump",
    "echo",
    "eqp",
    "exit",
    "explain",
    "fullschema",
    "header",
    "headers",
    "help",
    "indexes",
    "indices",
    "mode",
    "nullvalue",
    "print",
    "quit",
    "schema",
    "separator",
    "tables",
    "timer",
    "width",
];
const READING_PRAGMAS: [&str; 12] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
    "foreign_key_check",
    "integrity_check",
    "quick_check",
    "foreign_keys",
    "busy_timeout",
];
const CHANGING: [&str; 10] =
    ["insert", "update", "delete", "replace", "create", "drop", "alter", "vacuum", "reindex", "analyze"];

#[derive(Default)]
struct Reader {
    effects: Effects,
    change: DatabaseWrite,
    /// A change may land in a temporary or attached database, or be rolled back.
    is_diverted: bool,
}

pub fn effects<'a>(scripts: impl Iterator<Item = &'a str>) -> (Effects, DatabaseWrite) {
    let mut reader = Reader::default();
    for script in scripts {
        reader.effects.is_unknown |= has_anything(script);
        reader.effects.is_unknown |= reader.read(script).is_none();
    }
    let change =
        if reader.is_diverted && reader.change == DatabaseWrite::Sure { DatabaseWrite::Perhaps } else { reader.change };
    (reader.effects, change)
}

impl Reader {
    fn read(&mut self, mut rest: &str) -> Option<()> {
        let mut words: Vec<String> = Vec::new();
        while let Some(character) = rest.chars().next() {
            let length = rest.bytes().take_while(|&byte| is_name_byte(byte)).count().max(character.len_utf8());
            let (token, after) = rest.split_at(length);
            let (line, next_line) = after.split_once('\n').filter(|_| ".-#".contains(character)).unwrap_or((after, ""));
            rest = match character {
                '.' if words.is_empty() => {
                    self.dot_command(line);
                    next_line
                }
                '#' if words.is_empty() => next_line,
                '-' if after.starts_with('-') => next_line,
                '/' if after.starts_with('*') => after[1..].split_once("*/")?.1,
                '\'' | '"' | '`' | '[' => {
                    let (name, after) = after.split_once(if character == '[' { ']' } else { character })?;
                    // A function can be called by a quoted name.
                    words.push(if after.trim_start().starts_with('(') {
                        name.to_ascii_lowercase()
                    } else {
                        "'".into()
                    });
                    after
                }
                ';' => {
                    self.statement(&std::mem::take(&mut words));
                    after
                }
                _ if character.is_whitespace() => after,
                _ => {
                    words.push(token.to_ascii_lowercase());
                    after
                }
            };
        }
        self.statement(&words);
        Some(())
    }

    fn note(&mut self, change: DatabaseWrite) {
        if change > self.change {
            self.change = change;
        }
    }

    fn statement(&mut self, words: &[String]) {
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        let calls = |function: &str| words.windows(2).any(|pair| pair[0] == function && pair[1] == "(");
        self.effects.is_unknown |=
            ["writefile", "load_extension", "edit", "zipfile"].into_iter().any(calls) || has("attach");
        self.is_diverted |= ["temp", "temporary", "attach", "rollback"].into_iter().any(has);
        match words.first().map_or("select", String::as_str) {
            "select" | "values" | "explain" | "begin" | "commit" | "end" | "rollback" => {}
            "with" if ["insert", "update", "delete"].into_iter().any(has) || has("replace") && has("into") => {
                self.note(DatabaseWrite::Sure)
            }
            "with" => {}
            "pragma"
                if words.len() == 2 && !has("optimize") && !has("wal_checkpoint") && !has("incremental_vacuum") => {}
            "pragma" if words.get(1).is_some_and(|name| READING_PRAGMAS.contains(&name.as_str())) => {}
            "vacuum" if has("into") => self.effects.is_unknown = true,
            first if CHANGING.contains(&first) => self.note(DatabaseWrite::Sure),
            _ => self.note(DatabaseWrite::Perhaps),
        }
    }

    fn dot_command(&mut self, line: &str) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let file = words.last().filter(|_| words.len() == 2).map(|file| file.trim_matches(['\'', '"']));
        match (words.first().copied().unwrap_or_default(), file) {
            (reading, _) if READING_COMMANDS.contains(&reading) => {}
            ("timeout", _) => {}
            ("import" | "restore", _) => {
                self.effects.is_unknown |= line.contains('|');
                self.is_diverted |= line.contains("-temp") || line.contains("-schema");
                self.note(DatabaseWrite::Sure);
            }
            ("output" | "once", None) if words.len() == 1 => {}
            ("output" | "once" | "log", Some("stdout" | "stderr" | "off")) => {}
            ("backup" | "save" | "clone" | "output" | "once" | "log", Some(file)) if !file.starts_with(['|', '-']) => {
                self.effects.files.push(file.to_owned());
            }
            _ => {
                self.effects.is_unknown = true;
                self.note(DatabaseWrite::Perhaps);
            }
        }
    }
}
