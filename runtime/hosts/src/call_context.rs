//! The questions that an adapter puts to the guard about one tool call.

use lane_guard_enforce::fence::enclosing_session;
use lane_guard_guard::{Action, Call, Decision, Edit, Exec, Guard, Refusal, Target, patch};
use lane_guard_state::Session;

use crate::Outcome;
use crate::paths::{expand_home, resolve_as_text};

pub struct CallContext<'a> {
    pub guard: &'a mut Guard,
    pub tool: &'a str,
    pub cwd: &'a str,
    pub session: &'a Session,
    pub owner: bool,
}

impl CallContext<'_> {
    pub fn decide(&mut self, action: Action) -> Decision {
        let CallContext { tool, cwd, session, owner, .. } = *self;
        match self.guard.decide(&Call { tool, action, cwd, session, owner }) {
            // Where the whole host is inside the fence, a yes could open nothing.
            Decision::Ask(refusal) if !matches!(enclosing_session(), Ok(None)) => Decision::Deny(refusal),
            decision => decision,
        }
    }

    pub fn write_files(&mut self, paths: impl IntoIterator<Item = String>) -> Decision {
        self.edit_files(paths.into_iter().collect(), &Edit::default)
    }

    pub fn edit_files(&mut self, mut paths: Vec<String>, edit: &dyn Fn() -> Edit) -> Decision {
        paths.dedup();
        self.decide(Action::Edit(&Vec::from_iter(paths.into_iter().map(Target::contents)), edit))
    }

    /// Judges each path as the kernel would take it, and with `..` removed as text.
    pub fn apply_patch(&mut self, directory: &str, patch: &str) -> Outcome<Decision> {
        let base = resolve_as_text(self.cwd, directory);
        let mut targets = Vec::new();
        for target in patch::targets(patch).map_err(Refusal::malformed)? {
            let path = &target.path;
            let joined = if path.starts_with('/') { path.to_string() } else { format!("{base}/{path}") };
            let readings = [joined, resolve_as_text(&base, &expand_home(path))];
            targets.extend(readings.map(|path| Target { path: path.into(), ..target.clone() }));
        }
        targets.dedup();
        Ok(self.decide(Action::Write(&targets)))
    }

    /// For a command that will run where the fence cannot be started.
    pub fn run_beyond_fence(&mut self, command: &str, workdir: &str) -> Decision {
        self.decide(Action::Exec(Exec { command, workdir, beyond_fence: true, ..Exec::default() }))
    }

    /// Turns an adapter's own refusal into a logged denial.
    pub fn deny(&mut self, refusal: Box<Refusal>) -> Decision {
        self.guard.deny(self.tool, self.session, refusal)
    }

    /// The same for an adapter's own question.
    pub fn ask(&mut self, question: Box<Refusal>) -> Decision {
        let decision = Decision::Ask(question);
        self.guard.record(self.tool, self.session, &decision);
        decision
    }

    /// Whether what the host starts by itself is free of a fence that commands have.
    pub fn would_escape_fence(&mut self) -> Outcome<bool> {
        Ok(self.guard.load()?.table.settings().fence.is_on() && enclosing_session().map_err(Refusal::fault)?.is_none())
    }

    /// Whether a command with this decision runs inside the fence, once any question has been approved.
    pub fn is_fenced(&mut self, decision: &Decision) -> Outcome<bool> {
        Ok(match decision {
            Decision::Ask(refusal) => {
                !refusal.cause.asks_to_leave() && self.guard.load()?.table.settings().fence.is_on()
            }
            other => *other == Decision::Fenced,
        })
    }
}
