//! From a call to a decision.

use std::borrow::Cow;

use lane_guard_disk::{DiskError, LastLink, Lookups, Resolved, ResolvedPath};
use lane_guard_enforce::judging::creations::Expected;
use lane_guard_enforce::judging::{AffectedPaths, AllowedCreation, Hit, Judge, JudgeError};
use lane_guard_table::{OnClosed, TableError, WriteKind};

use crate::recording::UnfencedWrite;
use crate::refusal::shown;
use crate::{Action, Call, Cause, Decision, Refusal, Surroundings, Target, exec, patch};

/// What a call is about to put into a lane with `allow create`, and how to know it once it is there.
pub type Claim = (AllowedCreation, Expected);

/// What must be noted if a call goes ahead.
#[derive(Default)]
pub struct Consequences {
    pub claims: Vec<Claim>,
    /// Those that may be in an open lane, and that no supervisor will record.
    pub writes: Vec<UnfencedWrite>,
    /// Where a line that leaves the fence may change paths that it does not name.
    pub unknown_below: Vec<ResolvedPath>,
}

/// A denial that ends the deciding early.
pub type Outcome<T> = Result<T, Box<Refusal>>;

impl From<TableError> for Box<Refusal> {
    fn from(error: TableError) -> Self {
        Refusal::fault(format_args!("the table cannot be used: {error}"))
    }
}

impl From<DiskError> for Box<Refusal> {
    fn from(error: DiskError) -> Self {
        Refusal::fault(shown(&error.to_string()))
    }
}

impl From<JudgeError> for Box<Refusal> {
    fn from(error: JudgeError) -> Self {
        match error {
            JudgeError::Table(error) => error.into(),
            JudgeError::Disk(error) => error.into(),
        }
    }
}

pub fn decide(judge: &Judge, call: &Call, surroundings: Surroundings) -> Decision {
    decide_and_claim(judge, call, surroundings).0
}

pub fn decide_and_claim(judge: &Judge, call: &Call, surroundings: Surroundings) -> (Decision, Consequences) {
    let lookups = Lookups::new(surroundings.disk);
    let mut case = Case { judge, call, surroundings, lookups, consequences: Consequences::default(), question: None };
    let decision = match call.action {
        Action::Exec(command) => exec::decide(&mut case, command),
        Action::Write(targets) => case.file_tool(targets),
        Action::Edit(targets, _) if !judge.table.allows().anything() => case.file_tool(targets),
        Action::Edit(targets, edit) => {
            case.file_tool(&Vec::from_iter(targets.iter().map(|target| Target { edit: edit(), ..target.clone() })))
        }
        Action::Patch(input) => patch::targets(input).map_err(Refusal::malformed).and_then(|all| case.file_tool(&all)),
    };
    let decision = decision.and_then(|decision| Ok(case.lookups.finish().map(|()| decision)?));
    match (decision, case.question) {
        (Err(refusal), _) => (Decision::Deny(refusal), Consequences::default()),
        // Approving a question that leaves the fence must not carry a closed lane through with it.
        (Ok(Decision::Ask(_)), Some(closed)) => (Decision::Deny(closed), Consequences::default()),
        (Ok(_), Some(closed)) => (Decision::Ask(closed), case.consequences),
        (Ok(decision), None) => (decision, case.consequences),
    }
}

/// One call while it is being decided.
pub struct Case<'a, 'j> {
    pub judge: &'a Judge<'j>,
    pub call: &'a Call<'a>,
    pub surroundings: Surroundings<'a>,
    pub lookups: Lookups<'a>,
    pub consequences: Consequences,
    /// With `on-closed ask`: the closed lanes met so far.
    question: Option<Box<Refusal>>,
}

impl Case<'_, '_> {
    /// The path with `~` and the call's directory filled in.
    pub fn absolute<'p>(&self, path: &'p str) -> Outcome<Cow<'p, str>> {
        let (base, rest) = match path.strip_prefix('~') {
            _ if path.starts_with('/') => return Ok(path.into()),
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                ((self.surroundings.environment)("HOME").unwrap_or_default().into(), rest)
            }
            _ => (Cow::from(self.call.cwd), path),
        };
        if !base.starts_with('/') || base.contains('\0') {
            let missing = if rest.len() < path.len() { "HOME" } else { "`cwd`" };
            return Err(Refusal::malformed(format_args!("it needs {missing} to be an absolute path")));
        }
        Ok([&*base, if rest.is_empty() { "" } else { "/" }, rest].concat().into())
    }

    pub fn resolve(&self, absolute: &str, last: LastLink) -> Outcome<Resolved> {
        self.lookups
            .resolve(absolute, last)
            .map_err(|cause| Refusal::malformed(format_args!("{} cannot be judged: {cause}", shown(absolute))))
    }

    /// The closed places that a write reaches and that `matter`: the first, or all if the owner will be asked.
    pub fn hits(
        &self,
        target: &Resolved,
        kind: WriteKind,
        source: Option<&ResolvedPath>,
        matter: impl Fn(&Hit) -> bool,
    ) -> Outcome<Vec<Hit>> {
        self.gather(self.judge, matter, |affected, found| affected.hits(target, kind, source, found))
    }

    /// The same for any search, by any judge.
    pub fn gather(
        &self,
        judge: &Judge,
        matter: impl Fn(&Hit) -> bool,
        search: impl FnOnce(AffectedPaths, &mut dyn FnMut(Hit) -> bool) -> Result<(), JudgeError>,
    ) -> Outcome<Vec<Hit>> {
        let mut hits = Vec::new();
        search(AffectedPaths { judge, disk: self.surroundings.disk }, &mut |hit| {
            hits.extend(matter(&hit).then_some(hit));
            hits.is_empty() || self.asks()
        })?;
        Ok(hits)
    }

    pub fn asks(&self) -> bool {
        self.judge.table.settings().on_closed == OnClosed::Ask
    }

    /// Ends the deciding with a denial, unless the owner is to be asked about this lane.
    pub fn refuse(&mut self, action: &str, hit: Hit, cause: Cause) -> Outcome<()> {
        let lines = if self.judge.is_recording() { self.judge.lines(&hit.verdict)? } else { Vec::new() };
        let mut refusal = Refusal::closed(action, hit, cause);
        refusal.lines = lines;
        if !self.asks() || refusal.arm.is_none() {
            return Err(refusal);
        }
        match &mut self.question {
            None => self.question = Some(refusal),
            Some(question) if question.lanes.contains(&refusal.lanes[0]) => {}
            Some(question) => {
                let addition = format!(" It also needs the lane `{}`.", refusal.lanes[0]);
                question.summary.push_str(&addition);
                question.reason.push_str(&addition);
                question.lanes.append(&mut refusal.lanes);
                question.lines.append(&mut refusal.lines);
            }
        }
        Ok(())
    }
}
