//! The analyser's own bookkeeping: what it has found, where it is, and how much work it may still do.

use std::path::Path;
use std::rc::Rc;

use lane_guard_disk::{Entry, LastLink, Lookups};

use crate::overlay::Overlay;
use crate::state::{Control, Directory, Input, Shell, State, Status};
use crate::symbolic_text::{self, ANYTHING, has_hole};
use crate::{Analysis, ContainedBy, Context, Result, ShellError, Unknown, zsh};

/// One step is about one word, one path or one command.
const MAX_STEPS: usize = 1_000_000;
/// Past this, loops and globs are summed up instead of followed item by item.
const MAX_EXACT_STEPS: usize = 100_000;
const MAX_NESTING: usize = 128;

pub struct Analyser<'a> {
    pub context: Context<'a>,
    pub found: Analysis,
    /// What would contain the part that is being followed.
    pub contained_by: ContainedBy,
    /// What is being followed was read from a script on disk.
    pub is_in_script: bool,
    /// What is being followed runs for files that may or may not be found.
    pub is_only_possible: bool,
    /// The functions and scripts being followed, outermost first.
    pub calls: Vec<Rc<str>>,
    /// Something so far may have changed the disk in ways that the overlay lacks.
    pub is_disk_uncertain: bool,
    /// How many commands and redirects have written.
    pub writers: usize,
    /// What has been opened with `<`: on which descriptor, from where, and by which path.
    pub read_files: Vec<(Option<u32>, Rc<Directory>, String)>,
    pub search: Search,
    pub dialect: Dialect,
    pub lookups: Lookups<'a>,
    steps: usize,
    depth: usize,
}

/// `find` is first taken to yield some path below its start. Only if such a path is written is the disk searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    NotMet,
    Assumed,
    Wanted,
    OnDisk,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Bash,
    /// Bash, in which something has been met that zsh reads otherwise.
    Ambiguous,
    Zsh,
}

pub fn analyse(script: &str, context: Context) -> Result<Analysis> {
    if has_hole(script) || has_hole(context.cwd) || context.variables.iter().any(|(_, value)| has_hole(value)) {
        return Err(ShellError::Limit("the command holds a NUL byte"));
    }
    let (mut found, dialect) = follow(script, context, Dialect::Bash)?;
    if dialect == Dialect::Ambiguous && context.reads_scripts {
        zsh::merge(&mut found, follow(script, context, Dialect::Zsh)?.0);
    }
    Ok(found)
}

fn follow(script: &str, context: Context, dialect: Dialect) -> Result<(Analysis, Dialect)> {
    let mut analyser = Analyser::new(context, Search::NotMet, dialect);
    analyser.run_line(script)?;
    if analyser.search == Search::Wanted {
        analyser = Analyser::new(context, Search::OnDisk, dialect);
        analyser.run_line(script)?;
    }
    Ok((analyser.found, analyser.dialect))
}

impl<'a> Analyser<'a> {
    fn new(context: Context<'a>, search: Search, dialect: Dialect) -> Self {
        Analyser {
            context,
            found: Analysis::default(),
            contained_by: ContainedBy::AnyFence,
            is_in_script: false,
            is_only_possible: false,
            calls: Vec::new(),
            is_disk_uncertain: !context.disk.is_complete(),
            writers: 0,
            read_files: Vec::new(),
            search,
            dialect,
            lookups: Lookups::new(context.disk),
            steps: 0,
            depth: 0,
        }
    }

    fn run_line(&mut self, script: &str) -> Result<()> {
        let cwd = self.lookups.resolve(&[self.context.cwd, "/"].concat(), LastLink::Follow);
        let physical = cwd.map_err(|_| ShellError::Limit("its directory cannot be resolved"))?.path;
        let directory = Directory { logical: crate::quote::lossy(physical.as_bytes()), physical, is_known: true };
        let mut state = State {
            shell: Shell::new(Rc::new(directory)),
            overlay: Overlay::default(),
            input: Input { is_inherited: true, ..Input::new(ANYTHING) },
            output: None,
            status: Status::Either,
            control: Control::Running,
            is_doubtful: false,
        };
        for (name, value) in self.context.variables {
            self.export(&mut state, name, value)?;
        }
        let states = self.run_text(script, state)?;
        self.run_traps(states)?;
        Ok(self.lookups.finish()?)
    }

    /// To be asked where the two shells part: whether to go zsh's way.
    pub fn takes_zsh_reading(&mut self) -> bool {
        if self.dialect == Dialect::Bash {
            self.dialect = Dialect::Ambiguous;
        }
        self.dialect == Dialect::Zsh
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            Err(ShellError::Limit("following the command takes too many steps"))
        } else {
            Ok(())
        }
    }

    pub fn spend_on(&mut self, text: &str) -> Result<()> {
        self.spend(1 + text.len() / 128)
    }

    pub fn is_within_budget(&self) -> bool {
        self.steps < MAX_EXACT_STEPS
    }

    pub fn nested<T>(&mut self, follow: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(ShellError::Limit("the command's shells, wrappers and functions nest more than 128 deep"));
        }
        self.spend(1)?;
        self.depth += 1;
        let followed = follow(self);
        self.depth -= 1;
        followed
    }

    /// Follows a part that is at least this hard to contain.
    pub fn while_contained_by<T>(&mut self, contained_by: ContainedBy, follow: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.contained_by;
        self.contained_by = outer.min(contained_by);
        let followed = follow(self);
        self.contained_by = outer;
        followed
    }

    /// What will be at a path by this point in the line.
    pub fn entry(&self, state: &State, path: &Path) -> Entry {
        state.overlay.entry(&self.lookups, path).unwrap_or_else(|| self.lookups.entry(path))
    }

    pub fn unknown<T: AsRef<str>>(&mut self, state: &State, what: String, texts: impl IntoIterator<Item = T>) {
        self.is_disk_uncertain = true;
        let texts: Vec<Rc<str>> = texts.into_iter().map(|text| text.as_ref().into()).collect();
        self.steps += texts.iter().map(|text| 1 + text.len() / 128).sum::<usize>();
        self.found.unknowns.push(Unknown {
            program: None,
            what: symbolic_text::flatten(&what),
            directory: state.shell.directory.physical.clone(),
            texts,
            contained_by: self.contained_by,
        });
    }
}
