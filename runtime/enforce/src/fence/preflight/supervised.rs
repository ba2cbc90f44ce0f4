//! In the live fence, the supervisor holds the program meanwhile.

use std::io;
use std::process::Command;

use lane_guard_disk::{FileId, ResolvedPath};
use lane_guard_fence::live::{Admission, Launch, Operation, Origin, Waiting};

use super::super::authority::locked;
use super::super::fresh::FreshDirectories;
use super::super::live_judge::{Answered, LiveJudge};
use super::super::quiet::ReportLevel;
use super::super::refusals::{Refused, Report, event_for};
use super::server::{JudgeServer, answer_questions, connect, helper_path};
use super::{CheckedProgram, Task};
use crate::judging::AffectedPaths;

pub fn admit(judge: &mut LiveJudge, origin: Origin, launch: &Launch, process: &mut dyn Waiting) -> Admission {
    let Some(held) = CheckedProgram::of(launch) else { return Admission::Allowed };
    if matches!(held, CheckedProgram::Git { .. }) && !process.has_started() {
        return Admission::OnceStarted;
    }
    let mut hold = Hold { judge, origin, process, program: held.title(), report: Report::default() };
    let heard = hold.ask_helper(launch);
    let Hold { judge, process, program, report, .. } = hold;
    judge.foreseen = FreshDirectories::default();
    let supervision = judge.supervision;
    if report.refused.is_empty() {
        if let Some(cause) = heard.err().filter(|_| process.is_alive()) {
            locked(&supervision.refusals).add_unchecked(origin.scope, program, cause.to_string());
        }
        return Admission::Allowed;
    }
    // The fence's own report may be long in coming, as when it holds a whole agent.
    let told = process.tell(&(supervision.explain)(&report));
    let is_told = told.is_ok_and(|stream| Some(stream) == supervision.standard_error);
    let mut refusals = locked(&supervision.refusals);
    for refused in report.refused {
        match is_told {
            true => refusals.fold(event_for(&refused)),
            false => refusals.add(origin.scope, refused, ReportLevel::Told),
        }
    }
    Admission::Refused
}

pub fn standard_error() -> Option<FileId> {
    let status = rustix::fs::fstat(io::stderr());
    status.map_or(None, |status| Some(FileId { device: status.st_dev as _, inode: status.st_ino }))
}

struct Hold<'a> {
    judge: &'a mut LiveJudge,
    origin: Origin,
    process: &'a mut dyn Waiting,
    program: String,
    report: Report,
}

impl Hold<'_> {
    fn ask_helper(&mut self, launch: &Launch) -> io::Result<()> {
        // It runs outside the fence, to which it is closed as one of our own files. Our main thread reaps it.
        let path = helper_path()?;
        let (mut helper, channel) = connect(Command::new(&path))?;
        let started = self.process.spawn_with_its_ids(&mut helper);
        started.map_err(|cause| io::Error::other(format!("cannot run {}: {cause}", path.display())))?;
        drop(helper);
        let fences = self.judge.supervision.fences_of(self.origin.scope);
        answer_questions(
            channel,
            &Task::foresee(launch, fences.iter().map(|fenced| (*fenced.layer).clone()).collect()),
            self,
        )
    }
}

impl JudgeServer for Hold<'_> {
    fn allows(&mut self, operation: Operation) -> bool {
        self.judge.weigh(self.origin, operation, &[]) != Answered::Refused
    }

    fn refuse(&mut self) {
        if let Some(refused) = self.judge.refused.take() {
            self.report.add(Refused { program: Some(self.program.clone()), ..refused });
        }
    }

    fn foreseen(&mut self) -> &mut FreshDirectories {
        &mut self.judge.foreseen
    }

    fn may_have_closed_below(&mut self, path: &ResolvedPath, is_new: bool) -> bool {
        let ask = |affected: AffectedPaths| Ok(affected.may_close_any_name_below(path, is_new)?.then_some(()));
        self.judge.ask_each(self.origin.scope, None, ask).is_some()
    }

    fn input(&mut self, descriptor: i32) -> io::Result<Vec<u8>> {
        // Some of it may be lost, and the program must not take the rest for the whole.
        self.process.copy_input(descriptor).inspect_err(|cause| {
            let fault = Err(format!("its input cannot be read beforehand: {cause}"));
            self.judge.refused = Some(Refused::new(&self.judge.supervision.fences_of(0)[0].layer, false, fault, None));
            self.refuse();
        })
    }

    fn answers(&mut self) -> io::Result<Vec<u8>> {
        self.process.peek_at_input()
    }

    fn is_waiting(&self) -> bool {
        self.process.is_alive()
    }
}
