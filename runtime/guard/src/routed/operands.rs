//! Which of a command's words name files. A pattern that is taken for a file would be sent to the gate, and perhaps
//! renamed, which changes the result.

use lane_guard_enforce::routes::is_named;
use lane_guard_shell::{files_read_by_sed, is_name};

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// A pattern, a number or an option.
    Data,
    /// It may name files in quotes.
    Code,
    /// A text tool's own script, from this byte on. It is sent as it is.
    Script(usize),
    /// A file, if there is one of that name.
    Operand,
    /// The same, from this byte of an option on.
    FileFrom(usize),
    /// `NAME=VALUE`. The value must stay as it is, but the program may open it.
    Assignment,
}

pub struct Usage {
    /// One for each argument.
    pub meanings: Vec<Meaning>,
    /// What a sed script reads.
    pub named_in_script: Vec<String>,
    /// Whether code in the arguments may open the value of an assignment. Code in a file may too.
    pub may_open_values: bool,
    pub may_read_stdin: bool,
    /// It reads the working directory, which no word names.
    pub reads_directory: bool,
    /// A default Airlock gate runs it, and its output is the same whatever its files are called.
    pub ignores_names: bool,
}

/// Each list has spaces between its items. The command grammar cannot stand in for this: it says what is written, and a
/// policy can change it or turn it off. A test keeps these options in step with the standard grammar's.
struct TextTool {
    names: &'static str,
    /// Its first operand is its script, unless one of these is given. Empty if it takes no script.
    scripts: &'static str,
    /// Options whose value is a file.
    files: &'static str,
    /// The other options that take a value. One that is listed twice takes a name first.
    values: &'static str,
    /// Options, or parts of a script, with which it prints a file's name.
    prints_names: &'static str,
}

const PLAIN: TextTool = TextTool { names: "", scripts: "", files: "", values: "", prints_names: "" };
const TEXT_TOOLS: [TextTool; 9] = [
    TextTool {
        names: "awk gawk mawk nawk",
        scripts: "-f --file -e --source -E --exec",
        files: "-f --file -i --include -E --exec",
        values: "-F --field-separator -v --assign -e --source -W -l --load",
        prints_names: "FILENAME ARGV",
    },
    TextTool {
        names: "grep egrep fgrep",
        scripts: "-f --file -e --regexp",
        files: "-f --file --exclude-from",
        values: "-e --regexp -m --max-count -A --after-context -B --before-context -C --context -d -D --label \
                 --include --exclude --exclude-dir --binary-files --directories --devices --group-separator",
        prints_names: "-H --with-filename -l --files-with-matches -L --files-without-match",
    },
    TextTool {
        names: "sed",
        scripts: "-f --file -e --expression",
        files: "-f --file",
        values: "-e --expression -l --line-length",
        prints_names: "F",
    },
    TextTool {
        names: "jq",
        scripts: "-f --from-file",
        files: "--slurpfile --rawfile --argfile",
        values: "--indent -L --library-path --arg --arg --argjson --argjson --slurpfile --slurpfile --rawfile --rawfile \
                 --argfile --argfile",
        prints_names: "input_filename",
    },
    TextTool {
        names: "sort",
        files: "--random-source --files0-from",
        values: "-t --field-separator -k --key -S --buffer-size -T --temporary-directory -o --output --sort \
                 --batch-size --parallel --compress-program",
        ..PLAIN
    },
    TextTool {
        names: "cut",
        values: "-d --delimiter -f --fields -b --bytes -c --characters --output-delimiter",
        ..PLAIN
    },
    TextTool {
        names: "head tail",
        values: "-n --lines -c --bytes -s --sleep-interval --pid --max-unchanged-stats",
        prints_names: "-v --verbose",
        ..PLAIN
    },
    TextTool { names: "uniq", values: "-f --skip-fields -s --skip-chars -w --check-chars", ..PLAIN },
    TextTool { names: "cat", ..PLAIN },
];

fn count(list: &str, word: &str) -> usize {
    list.split_whitespace().filter(|listed| *listed == word).count()
}

fn has(list: &str, word: &str) -> bool {
    count(list, word) > 0
}

fn is_option(word: &str) -> bool {
    word.starts_with('-') && word != "-"
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

impl Usage {
    pub fn of(program: &str, arguments: &[String]) -> Usage {
        let name = program.strip_prefix('/').and_then(|path| path.rsplit('/').next()).unwrap_or(program);
        match TEXT_TOOLS.iter().find(|tool| has(tool.names, name)) {
            Some(tool) => tool.usage(arguments),
            None => Usage::of_unknown(program, arguments),
        }
    }

    fn of_unknown(program: &str, arguments: &[String]) -> Usage {
        let options = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
        let meaning = |(index, word): (usize, &String)| match () {
            () if index > options => Meaning::Operand,
            () if is_option(word) => word.find('=').map_or(Meaning::Data, |sign| Meaning::FileFrom(sign + 1)),
            () if index > 0 && has("-c -e -E", &arguments[index - 1]) && word.contains('(') => Meaning::Code,
            () if is_assignment(word) => Meaning::Assignment,
            () => Meaning::Operand,
        };
        let is_plain_python = is_named(program.as_ref(), "python")
            && matches!(arguments, [option, code, ..] if option == "-c"
                && !["import", "input", "open", "exec", "eval"].iter().any(|word| code.contains(word)));
        let meanings = arguments.iter().enumerate().map(meaning).collect();
        Usage {
            meanings,
            named_in_script: Vec::new(),
            may_open_values: true,
            may_read_stdin: !is_plain_python,
            reads_directory: false,
            ignores_names: false,
        }
    }
}

impl TextTool {
    fn usage(&self, arguments: &[String]) -> Usage {
        let (mut meanings, options) = self.read_options(arguments);
        let given = |list: &str| options.iter().any(|option| has(list, option));
        let mut operands = (0..meanings.len()).filter(|index| meanings[*index] == Meaning::Operand).collect::<Vec<_>>();
        let (is_awk, is_jq) = (has(self.names, "awk"), self.names == "jq");
        // jq's `-f` takes no value: it makes the first operand the script's file.
        if !self.scripts.is_empty() && !operands.is_empty() && (is_jq || !given(self.scripts)) {
            meanings[operands.remove(0)] = if given(self.scripts) { Meaning::FileFrom(0) } else { Meaning::Script(0) };
        }
        let parts = Vec::from_iter(arguments.iter().zip(&meanings).filter_map(|(word, meaning)| match *meaning {
            Meaning::Script(start) => Some(&word[start..]),
            _ => None,
        }));
        let (script, is_whole) = (parts.join("\n"), !given(self.scripts));
        let may_open_values = is_awk && awk_may_open_files(&script);
        for meaning in meanings.iter_mut().filter(|it| may_open_values && matches!(it, Meaning::Script(_))) {
            *meaning = Meaning::Code;
        }
        for index in operands.extract_if(.., |index| is_awk && is_assignment(&arguments[*index])) {
            meanings[index] = Meaning::Assignment;
        }
        if let Some(start) = arguments.iter().position(|word| is_jq && has("--args --jsonargs", word)) {
            operands.extract_if(.., |index| *index > start).for_each(|index| meanings[index] = Meaning::Data);
        }
        let names_stdin = |word: &String| {
            word.ends_with('-') && word != "--"
                || ["/dev/stdin", "/fd/0", "\"-\"", "system"].iter().any(|it| word.contains(it))
        };
        // What follows an option that is not listed may be its value, and no file.
        let is_unlisted =
            |word: &str| word.starts_with("--") && word != "--" && !word.contains('=') && !self.takes_value(word);
        let is_unsure = arguments.iter().any(|word| is_unlisted(word));
        let has_no_input = is_whole
            && (is_awk && only_begins(&script) || is_jq && given("-n --null-input") && !script.contains("input"));
        let others = || arguments.iter().zip(&meanings).filter(|(_, meaning)| **meaning != Meaning::Operand);
        let is_in_script = |part: &str| !is_option(part) && others().any(|(word, _)| word.contains(part));
        Usage {
            named_in_script: if self.names == "sed" { files_read_by_sed(&script) } else { Vec::new() },
            may_open_values,
            may_read_stdin: operands.is_empty() && !has_no_input || is_unsure || arguments.iter().any(names_stdin),
            reads_directory: self.names.contains("grep")
                && operands.is_empty()
                && given("-r -R --recursive -d --directories"),
            ignores_names: !given(self.prints_names) && !self.prints_names.split_whitespace().any(is_in_script),
            meanings,
        }
    }

    fn takes_value(&self, option: &str) -> bool {
        has(self.files, option) || has(self.values, option)
    }

    /// The option with a value that a long one is short for, or else that one. jq takes no such forms.
    fn in_full<'a>(&self, option: &'a str) -> &'a str {
        let is_complete = self.names == "jq" || self.takes_value(option) || option == "--binary";
        let mut listed = self.files.split_whitespace().chain(self.values.split_whitespace());
        listed.find(|name| !is_complete && name.starts_with(option)).unwrap_or(option)
    }

    /// As `getopt_long` does. Also gives each option that was found.
    fn read_options(&self, arguments: &[String]) -> (Vec<Meaning>, Vec<String>) {
        let (mut meanings, mut options) = (Vec::new(), Vec::new());
        while let Some(word) = arguments.get(meanings.len()) {
            if word == "--" {
                meanings.push(Meaning::Data);
                meanings.resize(arguments.len(), Meaning::Operand);
                break;
            } else if !is_option(word) {
                meanings.push(Meaning::Operand);
                continue;
            }
            let mut attached = None;
            if word.starts_with("--") {
                options.push(self.in_full(word.split('=').next().unwrap_or(word)).to_owned());
                attached = word.find('=').map(|sign| sign + 1);
            } else {
                for (at, letter) in word.char_indices().skip(1) {
                    if self.takes_value(options.push_mut(format!("-{letter}"))) {
                        attached = Some(at + letter.len_utf8()).filter(|end| *end < word.len());
                        break;
                    }
                }
            }
            let option = options.last().map_or("", String::as_str);
            let value = |start| match option {
                _ if has(self.files, option) => Meaning::FileFrom(start),
                "-v" | "--assign" => Meaning::Assignment,
                _ if has(self.scripts, option) => Meaning::Script(start),
                _ => Meaning::Data,
            };
            meanings.push(attached.map_or(Meaning::Data, value));
            if attached.is_none() && self.takes_value(option) {
                meanings
                    .extend((count(self.values, option) == 2).then_some(Meaning::Data).into_iter().chain([value(0)]));
            }
        }
        meanings.truncate(arguments.len());
        (meanings, options)
    }
}

/// Whether an awk program is one `BEGIN` block that reads nothing.
fn only_begins(program: &str) -> bool {
    let (text, has_one) = (program.trim(), |brace| program.matches(brace).count() == 1);
    text.starts_with("BEGIN") && text.ends_with('}') && has_one('{') && has_one('}') && !awk_may_open_files(text)
}

pub fn awk_may_open_files(program: &str) -> bool {
    "getline system ARGV @include".split(' ').any(|word| program.contains(word))
}

/// If not, a string in it that happens to be a file's name is only text.
pub fn may_open_files(code: &str) -> bool {
    let words = "getline system ARGV open Path read load import require File <>";
    words.split(' ').any(|word| code.contains(word))
}

/// Whether code that ends like this opens the string that follows, as after `open(` or awk's `getline <`.
pub fn opens_next_string(before: &str) -> bool {
    let before = before.trim_end();
    let Some(call) = before.strip_suffix('(') else { return before.ends_with('<') && before.contains("getline") };
    let name = call.rsplit(|character: char| !character.is_alphanumeric() && character != '_').next().unwrap_or(call);
    matches!(name, "open" | "Path" | "load" | "loadtxt") || name.starts_with("read")
}
