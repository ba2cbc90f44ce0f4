//! Turns a command that names local files into a job for a gate, which takes one script and one text as its input.

use std::fmt::Write as _;
use std::path::{Component, Path};

use lane_guard_enforce::routes::is_named;
use lane_guard_shell::quote;
use lane_guard_table::{Gate, GateLanguage};

use super::operands::{Meaning, Usage, awk_may_open_files, may_open_files, opens_next_string};
use crate::refusal::shown;

const INPUT: &str = "input/input.txt";
/// For the lines that the client puts around a job.
const RESERVED_LENGTH: usize = 200;
/// Where the gate keeps its own files, and where we put those that cannot keep their names.
const TAKEN_NAMES: [&str; 5] = ["input", "out", "job.sh", "job.py", "files"];
/// They change nothing that a job could notice.
const IDLE_PYTHON_OPTIONS: [&str; 6] = ["-u", "-B", "-E", "-I", "-s", "-q"];

/// What a word leads to on this machine.
pub enum Local {
    Nothing,
    Directory,
    Text(String),
    /// It is not UTF-8, or is too long.
    Unsendable,
}

/// A command as it would run here.
#[derive(Clone, Copy, Default)]
pub struct LocalCommand<'a> {
    pub words: &'a [String],
    pub stdin: Option<&'a str>,
    /// Files that it reads without naming them in its words.
    pub files: &'a [String],
    pub variables: &'a [(String, String)],
}

impl LocalCommand<'_> {
    pub fn may_read_stdin(&self) -> bool {
        self.words.split_first().is_some_and(|(program, arguments)| Usage::of(program, arguments).may_read_stdin)
    }
}

pub struct PackedJob {
    pub code: String,
    pub input: String,
    pub files: Vec<SentFile>,
}

pub struct SentFile {
    /// Empty for the standard input.
    pub local_name: String,
    pub name_at_gate: String,
    text: String,
}

struct Files<'a> {
    look: &'a mut dyn FnMut(&str) -> Result<Local, String>,
    sent: Vec<SentFile>,
}

/// The job that does what the command would do here. The error says why there is none.
pub fn pack(
    command: LocalCommand,
    language: GateLanguage,
    look: &mut dyn FnMut(&str) -> Result<Local, String>,
) -> Result<PackedJob, String> {
    let (program, arguments) = command.words.split_first().ok_or("the command is empty")?;
    let mut files = Files { look, sent: Vec::new() };
    for name in command.files {
        if !can_keep_name(name) {
            return Err(format!("`{}` cannot have that name at the gate, so name it in the command", shown(name)));
        }
        files.send(name)?.ok_or_else(|| format!("there is no file `{}`", shown(name)))?;
    }
    let (code, input) = match language {
        GateLanguage::Bash => for_shell(program, arguments, command, &mut files)?,
        GateLanguage::Python => for_python(program, arguments, command, &mut files)?,
    };
    let job = PackedJob { code, input, files: files.sent.into_iter().filter(|it| !it.local_name.is_empty()).collect() };
    for (what, text, limit) in [
        ("its files and input come", &job.input, Gate::MAX_INPUT_LENGTH),
        ("its code comes", &job.code, Gate::MAX_CODE_LENGTH - RESERVED_LENGTH),
    ] {
        let length = text.chars().count();
        if length > limit {
            return Err(format!("{what} to {length} characters, and a gate takes {limit}"));
        }
    }
    Ok(job)
}

impl Files<'_> {
    fn text_of(&mut self, name: &str) -> Result<Option<String>, String> {
        match (self.look)(name)? {
            Local::Text(text) => Ok(Some(text)),
            Local::Nothing | Local::Directory => Ok(None),
            Local::Unsendable => Err(format!(
                "`{}` is not UTF-8 text of up to {} characters, and a gate takes nothing else",
                shown(name),
                Gate::MAX_INPUT_LENGTH
            )),
        }
    }

    /// The name that a file will have at the gate, if there is such a file.
    fn send(&mut self, name: &str) -> Result<Option<String>, String> {
        if let Some(known) = self.sent.iter().find(|file| file.local_name == name) {
            return Ok(Some(known.name_at_gate.clone()));
        }
        let Some(text) = self.text_of(name)? else { return Ok(None) };
        let name_at_gate = match can_keep_name(name) {
            true => name.to_owned(),
            false => format!("files/{}/{}", self.sent.len(), name.rsplit('/').next().unwrap_or_default()),
        };
        Ok(Some(self.sent.push_mut(SentFile { local_name: name.into(), name_at_gate, text }).name_at_gate.clone()))
    }

    /// For text that may be a file's name or may be data, and so cannot be changed.
    fn send_unchanged(&mut self, text: &str) -> Result<(), String> {
        if can_keep_name(text) {
            return self.send(text).map(drop);
        }
        match (self.look)(text)? {
            Local::Nothing | Local::Directory => Ok(()),
            _ => Err(format!(
                "`{}` may be meant as a file, and only a file below the working directory keeps its name at the gate",
                shown(text)
            )),
        }
    }

    /// Sends each file that code may open by a name in quotes, and gives the code with the names at the gate.
    fn send_opened(&mut self, mut code: &str) -> Result<String, String> {
        let (mut sent, may_open) = (String::new(), may_open_files(code));
        while let Some(start) = code.find(['"', '\''])
            && let Some(length) = code[start + 1..].find(&code[start..=start])
        {
            let (text, end) = (&code[start + 1..][..length], start + 1 + length);
            let name = match opens_next_string(&code[..start]) {
                true => self.send(text)?,
                false if may_open => self.send_unchanged(text).map(|()| None)?,
                false => None,
            };
            sent.extend([&code[..=start], name.as_deref().unwrap_or(text), &code[end..=end]]);
            code = &code[end + 1..];
        }
        Ok(sent + code)
    }

    /// The arguments as the job is to have them.
    fn send_arguments(&mut self, arguments: &[String], usage: &Usage) -> Result<Vec<String>, String> {
        let not_a_file = |name: &str| format!("`{}` is a directory, and only files can be sent", shown(name));
        if usage.reads_directory {
            return Err(not_a_file("."));
        }
        usage.named_in_script.iter().try_for_each(|name| self.send_unchanged(name))?;
        let mut may_open_values = usage.may_open_values;
        for (word, meaning) in arguments.iter().zip(&usage.meanings) {
            if let Meaning::FileFrom(start) = *meaning
                && !may_open_values
            {
                // By way of the copy, since a pipe can be read only once.
                let name = self.send(&word[start..])?;
                let script = self.sent.iter().find(|file| Some(&file.name_at_gate) == name.as_ref());
                may_open_values = script.is_none_or(|script| awk_may_open_files(&script.text));
            }
        }
        let send = |(word, meaning): (&String, &Meaning)| match *meaning {
            Meaning::Data | Meaning::Script(_) => Ok(word.clone()),
            Meaning::Assignment if !may_open_values => Ok(word.clone()),
            Meaning::Code => self.send_opened(word),
            Meaning::Operand => match self.send(word)? {
                None if matches!((self.look)(word)?, Local::Directory) => Err(not_a_file(word)),
                name => Ok(name.unwrap_or_else(|| word.clone())),
            },
            Meaning::FileFrom(start) => {
                Ok(self.send(&word[start..])?.map_or_else(|| word.clone(), |name| [&word[..start], &name].concat()))
            }
            Meaning::Assignment => {
                let assignment = word.strip_prefix("--").and_then(|it| it.split_once('=')).map_or(&**word, |it| it.1);
                let value = assignment.split_once('=').map_or("", |(_, value)| value);
                [word, value].into_iter().try_for_each(|text| self.send_unchanged(text))?;
                Ok(word.clone())
            }
        };
        arguments.iter().zip(&usage.meanings).map(send).collect()
    }

    /// Joins the texts, and has `unpack` write the line that takes each out again: its name and its range of bytes.
    fn join(&self, code: &mut String, unpack: impl Fn(&str, usize, usize) -> String) -> String {
        let mut input = String::new();
        for SentFile { name_at_gate, text, .. } in &self.sent {
            *code += &unpack(name_at_gate, input.len(), input.len() + text.len());
            input += text;
        }
        input
    }

    /// Gives the file in which the job finds its standard input, and that alone is the job's input if it can be.
    fn send_stdin(&mut self, stdin: Option<&str>) -> Option<&'static str> {
        const NAME: &str = "files/stdin";
        let text = stdin.filter(|text| !text.is_empty())?;
        if self.sent.is_empty() {
            return Some(INPUT);
        }
        self.sent.push(SentFile { local_name: String::new(), name_at_gate: NAME.into(), text: text.into() });
        Some(NAME)
    }
}

/// Whether a file can have this name in the job's directory.
fn can_keep_name(name: &str) -> bool {
    let mut steps = Path::new(name).components().filter(|step| *step != Component::CurDir).peekable();
    steps.peek().is_some_and(|first| TAKEN_NAMES.iter().all(|taken| first.as_os_str() != *taken))
        && steps.all(|step| matches!(step, Component::Normal(_)))
}

/// Gives the job's code and its input.
fn for_shell(
    program: &str,
    arguments: &[String],
    command: LocalCommand,
    files: &mut Files,
) -> Result<(String, String), String> {
    let usage = Usage::of(program, arguments);
    // The system's programs are the gate's own.
    let script = if program.contains('/') && can_keep_name(program) { files.send(program)? } else { None };
    let mut sent = files.send_arguments(arguments, &usage)?;
    let (stdin_name, mut code) = (files.send_stdin(command.stdin), String::new());
    let input = match &files.sent[..] {
        [] => command.stdin.unwrap_or_default().into(),
        // A default Airlock gate cannot unpack files, but can be given one as its input.
        [SentFile { local_name, text, .. }]
            if let Some((last, others)) = arguments.split_last()
                && last == local_name
                && usage.ignores_names
                && usage.meanings.last() == Some(&Meaning::Operand)
                && !text.is_empty()
                && !others.iter().any(|word| word.contains(local_name.as_str())) =>
        {
            sent[others.len()] = INPUT.into();
            text.clone()
        }
        _ => files.join(&mut code, |name, start, end| {
            let directory = name.rsplit_once('/').map(|(directory, _)| format!("mkdir -p -- {}; ", quote(directory)));
            let text =
                if start == end { ":".into() } else { format!("head -c {end} {INPUT} | tail -c {}", end - start) };
            format!("{}{text} > {}\n", directory.unwrap_or_default(), quote(name))
        }),
    };
    code.extend(script.map(|name| format!("chmod +x -- {}\n", quote(&name))));
    code.extend(command.variables.iter().map(|(name, value)| format!("{name}={} ", quote(value))));
    code += &quote(program);
    sent.iter().for_each(|word| code.extend([" ", &quote(word)]));
    code.extend(stdin_name.map(|name| format!(" < {name}")));
    Ok((code, input))
}

fn for_python(
    program: &str,
    arguments: &[String],
    command: LocalCommand,
    files: &mut Files,
) -> Result<(String, String), String> {
    const ONLY_CODE: &str = "that gate runs only Python code: `python3 -c CODE`, or `python3 SCRIPT`";
    if !is_named(program.as_ref(), "python") {
        return Err(ONLY_CODE.into());
    }
    let mut stdin = command.stdin;
    let idle = arguments.iter().take_while(|word| IDLE_PYTHON_OPTIONS.contains(&word.as_str())).count();
    let (name, rest) = arguments[idle..].split_first().map_or(("-", &[][..]), |(name, rest)| (name, rest));
    let (script, rest) = match (name, rest) {
        ("-c", [code, rest @ ..]) => (files.send_opened(code)?, rest),
        ("-", _) => (stdin.take().ok_or(ONLY_CODE)?.into(), rest),
        _ if name.starts_with('-') => return Err(ONLY_CODE.into()),
        _ => (files.text_of(name)?.ok_or_else(|| format!("there is no script `{}`", shown(name)))?, rest),
    };
    let sent = files.send_arguments(rest, &Usage::of(name, rest))?;
    let (stdin_name, mut code) = (files.send_stdin(stdin), String::new());
    let mut input = files.join(&mut code, |name, start, end| {
        let make = |(directory, _)| format!("__import__(\"os\").makedirs({}, exist_ok=True); ", literal(directory));
        let bytes = if start == end {
            "b\"\"".into()
        } else {
            format!("open(\"/work/{INPUT}\", \"rb\").read()[{start}:{end}]")
        };
        format!(
            "{}open({}, \"wb\").write({bytes}); ",
            name.rsplit_once('/').map(make).unwrap_or_default(),
            literal(name)
        )
    });
    if stdin_name == Some(INPUT) {
        input = stdin.unwrap_or_default().into();
    }
    for (name, value) in command.variables {
        let _ = write!(code, "__import__(\"os\").environ[{}] = {}; ", literal(name), literal(value));
    }
    if !sent.is_empty() || stdin_name.is_some() {
        let words: Vec<String> = [name].into_iter().chain(sent.iter().map(String::as_str)).map(literal).collect();
        let _ = write!(code, "import sys; sys.argv = [{}]; ", words.join(", "));
        code.extend(stdin_name.map(|name| format!("sys.stdin = open(\"/work/{name}\", encoding=\"utf-8\")")));
    }
    let line_end = if code.is_empty() { "" } else { "\n" };
    Ok(([&code, line_end, script.trim_start_matches('\u{feff}')].concat(), input))
}

/// A Python string.
fn literal(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_control() => format!("\\x{:02x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
