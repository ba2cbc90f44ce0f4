//! Turns a command that names local files into a job for a gate, which takes one script and one text as its input.

use std::fmt::Write as _;
use std::path::{Component, Path};

use lane_guard_enforce::routes::is_named;
use lane_guard_shell::quote;
use lane_guard_table::{Gate, GateLanguage};

use crate::refusal::shown;

const INPUT: &str = "input/input.txt";
/// For the lines that the client puts around a job.
const RESERVED_LENGTH: usize = 200;
/// Where the gate keeps its own files, and where we put those that cannot keep their names.
const TAKEN_NAMES: [&str; 5] = ["input", "out", "job.sh", "job.py", "files"];
/// A default Airlock gate runs these, but cannot unpack files. They do not care what a file is called.
const TEXT_TOOLS: &str = "awk gawk mawk nawk sed jq grep egrep fgrep sort uniq cut head tail cat wc";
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

pub struct Job {
    pub code: String,
    pub input: String,
}

/// The texts to send, each with its name in the sandbox.
struct Files<'a> {
    look: &'a mut dyn FnMut(&str) -> Result<Local, String>,
    /// With the name that each has here.
    found: Vec<(String, String, String)>,
}

/// The job that does what `words` would do here. The error says why there is none.
pub fn pack(
    words: &[String],
    stdin: Option<&str>,
    language: GateLanguage,
    look: &mut dyn FnMut(&str) -> Result<Local, String>,
) -> Result<Job, String> {
    let (program, arguments) = words.split_first().ok_or("the command is empty")?;
    let files = Files { look, found: Vec::new() };
    let job = match language {
        GateLanguage::Bash => for_shell(program, arguments, stdin, files)?,
        GateLanguage::Python => for_python(program, arguments, stdin, files)?,
    };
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

    /// The name that a file will have in the sandbox. Text that names no file is given back.
    fn send(&mut self, name: &str) -> Result<String, String> {
        if let Some((_, there, _)) = self.found.iter().find(|(here, ..)| here == name) {
            return Ok(there.clone());
        }
        let Some(text) = self.text_of(name)? else { return Ok(name.into()) };
        let mut steps = Path::new(name).components().filter(|step| *step != Component::CurDir).peekable();
        let is_free = steps.peek().is_some_and(|first| TAKEN_NAMES.iter().all(|taken| first.as_os_str() != *taken));
        let there = match is_free && steps.all(|step| matches!(step, Component::Normal(_))) {
            true => name.to_owned(),
            false => format!("files/{}/{}", self.found.len(), name.rsplit('/').next().unwrap_or_default()),
        };
        self.found.push((name.into(), there.clone(), text));
        Ok(there)
    }

    /// The same for each file that code names in quotes, as in `open("data.txt")`.
    fn send_quoted(&mut self, mut code: &str) -> Result<String, String> {
        let mut sent = String::new();
        while let Some(start) = code.find(['"', '\''])
            && let Some(length) = code[start + 1..].find(&code[start..=start])
        {
            let end = start + 1 + length;
            sent.extend([&code[..=start], &self.send(&code[start + 1..end])?, &code[end..=end]]);
            code = &code[end + 1..];
        }
        Ok(sent + code)
    }

    /// The arguments as the job is to have them.
    fn send_arguments(&mut self, program: &str, arguments: &[String]) -> Result<Vec<String>, String> {
        let mut sent: Vec<String> = Vec::new();
        for word in arguments {
            let follows_delimiter = sent.last().is_some_and(|option| matches!(&**option, "-F" | "-d" | "-t"));
            let is_punctuation = word == "/" || program == "jq" && word.starts_with('.') || follows_delimiter;
            let is_option = word.starts_with('-');
            let (whole, count) = (if is_option { word.clone() } else { self.send(word)? }, self.found.len());
            let start = match word.find('=') {
                _ if whole != *word || self.found[..count].iter().any(|(here, ..)| here == word) => {
                    sent.push(whole);
                    continue;
                }
                _ if !is_option && !is_punctuation && matches!((self.look)(word)?, Local::Directory) => {
                    return Err(format!("`{}` is a directory, and only files can be sent", shown(word)));
                }
                _ if word.contains(['"', '\'']) => {
                    sent.push(self.send_quoted(word)?);
                    continue;
                }
                Some(sign) => sign + 1,
                None if word.starts_with("-f") => 2,
                None => word.len(),
            };
            sent.push([&word[..start], &self.send(&word[start..])?].concat());
        }
        Ok(sent)
    }

    /// Joins the texts, and has `unpack` write the line that takes each out again: its name and its range of bytes.
    fn join(&self, code: &mut String, unpack: impl Fn(&str, usize, usize) -> String) -> String {
        let mut input = String::new();
        for (_, name, text) in &self.found {
            *code += &unpack(name, input.len(), input.len() + text.len());
            input += text;
        }
        input
    }

    /// Gives the file in which the job finds its standard input, and that alone is the job's input if it can be.
    fn send_stdin(&mut self, stdin: Option<&str>) -> Option<&'static str> {
        const NAME: &str = "files/stdin";
        let text = stdin.filter(|text| !text.is_empty())?;
        if self.found.is_empty() {
            return Some(INPUT);
        }
        self.found.push((String::new(), NAME.into(), text.into()));
        Some(NAME)
    }
}

fn for_shell(program: &str, arguments: &[String], stdin: Option<&str>, mut files: Files) -> Result<Job, String> {
    let mut sent = files.send_arguments(program, arguments)?;
    let (stdin_name, mut code) = (files.send_stdin(stdin), String::new());
    let input = match &files.found[..] {
        [] => stdin.unwrap_or_default().into(),
        [(here, _, text)]
            if let Some((last, others)) = arguments.split_last()
                && last == here
                && !text.is_empty()
                && TEXT_TOOLS.split(' ').any(|tool| tool == program)
                && !others
                    .iter()
                    .any(|word| word.contains(here.as_str()) && word.contains(['"', '\'', '=']) || word == here)
                && !others.iter().any(|word| word.contains("FILENAME")) =>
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
    code += &quote(program);
    sent.iter().for_each(|word| code.extend([" ", &quote(word)]));
    code.extend(stdin_name.map(|name| format!(" < {name}")));
    Ok(Job { code, input })
}

fn for_python(program: &str, arguments: &[String], mut stdin: Option<&str>, mut files: Files) -> Result<Job, String> {
    const ONLY_CODE: &str = "that gate runs only Python code: `python3 -c CODE`, or `python3 SCRIPT`";
    if !is_named(program.as_ref(), "python") {
        return Err(ONLY_CODE.into());
    }
    let idle = arguments.iter().take_while(|word| IDLE_PYTHON_OPTIONS.contains(&word.as_str())).count();
    let (name, rest) = arguments[idle..].split_first().map_or(("-", &[][..]), |(name, rest)| (name, rest));
    let (script, rest) = match (name, rest) {
        ("-c", [code, rest @ ..]) => (files.send_quoted(code)?, rest),
        ("-", _) => (stdin.take().ok_or(ONLY_CODE)?.into(), rest),
        _ if name.starts_with('-') => return Err(ONLY_CODE.into()),
        _ => (files.text_of(name)?.ok_or_else(|| format!("there is no script `{}`", shown(name)))?, rest),
    };
    let sent = files.send_arguments(program, rest)?;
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
    if !sent.is_empty() || stdin_name.is_some() {
        let words: Vec<String> = [name].into_iter().chain(sent.iter().map(String::as_str)).map(literal).collect();
        let _ = write!(code, "import sys; sys.argv = [{}]; ", words.join(", "));
        code.extend(stdin_name.map(|name| format!("sys.stdin = open(\"/work/{name}\", encoding=\"utf-8\")")));
    }
    let line_end = if code.is_empty() { "" } else { "\n" };
    Ok(Job { code: [&code, line_end, script.trim_start_matches('\u{feff}')].concat(), input })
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
