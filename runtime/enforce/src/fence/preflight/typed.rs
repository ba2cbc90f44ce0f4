//! The fixed fence has no supervisor, so the hook asks about the commands that it can read.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use lane_guard_disk::ResolvedPath;
use lane_guard_fence::live::{Launch, Operation};

use super::super::fresh::FreshDirectories;
use super::super::live_judge::{first_hit, path_in};
use super::Task;
use super::server::{JudgeServer, answer_questions, connect, helper_path};
use crate::judging::{AffectedPaths, Hit};

/// The closed places that the program would write, as far as that can be found out by the deadline.
pub fn hits_of_typed(affected: AffectedPaths, table: &Path, launch: &Launch, deadline: Instant) -> Vec<Hit> {
    let mut typed = Typed { affected, deadline, foreseen: FreshDirectories::default(), last: None, hits: Vec::new() };
    lane_guard_fence::best_effort(typed.ask_helper(table, launch));
    typed.hits
}

struct Typed<'a, 'j> {
    affected: AffectedPaths<'a, 'j>,
    deadline: Instant,
    foreseen: FreshDirectories,
    last: Option<Hit>,
    hits: Vec<Hit>,
}

impl Typed<'_, '_> {
    fn ask_helper(&mut self, table: &Path, launch: &Launch) -> io::Result<()> {
        // The fixed fence does not keep a missing helper from being made, so it runs inside.
        let (this, path) = (std::env::current_exe()?, helper_path()?);
        let mut fenced = Command::new(&this);
        fenced.args([if this == path { "run" } else { "fence" }, "--fixed", "--table"]).arg(table).arg("--").arg(path);
        let (mut fenced, channel) = connect(fenced)?;
        let mut helper = fenced.spawn()?;
        drop(fenced);
        let heard = answer_questions(channel, &Task::foresee(launch, Vec::new()), self);
        helper.kill().and(helper.wait()).and(heard)
    }
}

impl JudgeServer for Typed<'_, '_> {
    fn allows(&mut self, operation: Operation) -> bool {
        // Only what exists when the command starts is closed.
        let is_new = path_in(operation).is_some_and(|path| self.foreseen.is_in_new_tree(path));
        self.last = if is_new { None } else { first_hit(self.affected, operation, &[]).unwrap_or(None) };
        self.last.is_none()
    }

    fn refuse(&mut self) {
        self.hits.extend(self.last.take());
    }

    fn foreseen(&mut self) -> &mut FreshDirectories {
        &mut self.foreseen
    }

    fn may_have_closed_below(&mut self, path: &ResolvedPath, is_new: bool) -> bool {
        !is_new && self.affected.may_close_any_name_below(path, false).unwrap_or(true)
    }

    fn input(&mut self, _: i32) -> io::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn answers(&mut self) -> io::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn is_waiting(&self) -> bool {
        Instant::now() < self.deadline
    }
}
