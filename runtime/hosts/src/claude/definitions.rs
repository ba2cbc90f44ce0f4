//! Skills, commands and subagents, as Markdown files define them. An agent can write one and use it at once, and a
//! hook that it declares with `args` is started without the shell prefix.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use lane_guard_disk::{if_present, unless_barred};
use lane_guard_guard::{Cause, Refusal};
use lane_guard_shell::unescape;

use crate::Outcome;
use crate::paths::text_of;

/// Directories in a `.claude` directory.
pub const SKILLS: [&str; 2] = ["skills", "commands"];
pub const AGENTS: [&str; 1] = ["agents"];
const MAX_DEPTH: usize = 16;
/// For this long after a change, Claude Code may still have the earlier text.
const RELOAD_TIME: Duration = Duration::from_secs(4);

pub struct Definition {
    path: PathBuf,
    /// The [`words`] of its front matter.
    head: String,
}

impl Definition {
    pub fn new(path: PathBuf, text: &str) -> Definition {
        let body = text.trim_start_matches('\u{feff}').trim_start().strip_prefix("---").unwrap_or_default();
        let head: Vec<&str> = body.lines().take_while(|line| line.trim_end() != "---").collect();
        // A backslash at the end of a line joins it to the next only within double quotes.
        let head = head.join("\n");
        let joined: String = head.split("\\\n").map(str::trim_start).collect();
        Definition { path, head: words(&head) + &words(&joined) }
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.head.contains(&words(word))
    }

    /// A name can have its plugin or its directory in front.
    pub fn may_be_named(&self, name: &str) -> bool {
        let name = name.rsplit([':', '/']).next().unwrap_or_default();
        let file = if self.path.ends_with("SKILL.md") { self.path.parent() } else { Some(&*self.path) };
        let file = file.and_then(Path::file_name).unwrap_or_default();
        words(&file.to_string_lossy()).contains(&words(name)) || self.mentions(name)
    }

    /// The question for the owner, if it declares a hook that no shell starts.
    pub fn question(&self) -> Option<Box<Refusal>> {
        let declares_hook = ["hooks", "type", "command"].iter().all(|word| self.mentions(word));
        (declares_hook && (self.mentions("args") || self.mentions("powershell"))).then(|| {
            let path = self.path.to_string_lossy();
            let summary = format!(
                "{} declares a hook with `args`, which Claude Code runs outside the fence. Without `args` it runs inside.",
                path.escape_debug()
            );
            Refusal::new(Cause::Privileged, summary, "")
        })
    }
}

/// The runs of letters and digits, in lower case, each between spaces. YAML can write a key in many ways, but only
/// its escapes can hide one from this.
fn words(yaml: &str) -> String {
    let mut words = String::from(" ");
    // Word by word, since an escaped NUL ends the text that it is in.
    for piece in yaml.split(|character: char| !character.is_alphanumeric() && character != '\\').map(unescape) {
        for word in piece.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()) {
            words.extend([&word.to_ascii_lowercase(), " "]);
        }
    }
    words
}

#[derive(Default)]
pub struct Definitions {
    pub all: Vec<Definition>,
    /// When any of them, or a directory that one could have been in, last changed.
    changed: Duration,
}

impl Definitions {
    /// Those of these kinds in each `.claude` directory.
    pub fn read(homes: &[PathBuf], kinds: &[&str]) -> Outcome<Definitions> {
        let mut found = Definitions::default();
        for (home, kind) in homes.iter().flat_map(|home| kinds.iter().map(move |kind| (home, *kind))) {
            let directory = home.join(kind);
            let unreadable =
                |cause| Refusal::malformed(format_args!("{directory:?} cannot be searched for hooks: {cause}"));
            found.add(&directory, kind == "skills", 0).map_err(unreadable)?;
        }
        Ok(found)
    }

    fn add(&mut self, path: &Path, is_skill: bool, depth: usize) -> io::Result<()> {
        // Claude Code is this same user.
        let Some(status) = unless_barred(if_present(path, path.metadata()))?.flatten() else { return Ok(()) };
        self.changed = self.changed.max(Duration::new(status.ctime() as u64, status.ctime_nsec() as u32));
        match (status.is_dir(), depth) {
            (true, 1) if is_skill => self.add(&path.join("SKILL.md"), is_skill, depth + 1)?,
            (true, MAX_DEPTH) => return Err(io::Error::other("it has more than 16 levels")),
            (true, _) => fs::read_dir(path)?.try_for_each(|entry| self.add(&entry?.path(), is_skill, depth + 1))?,
            _ if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) => {
                self.all.push(Definition::new(path.to_owned(), &text_of(path)?));
            }
            _ => {}
        }
        Ok(())
    }

    /// Waits until Claude Code has what is on the disk, and not what was there a moment ago.
    pub fn await_reload(&self) {
        let age = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(self.changed);
        std::thread::sleep(RELOAD_TIME.saturating_sub(age));
    }
}
