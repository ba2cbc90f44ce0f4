//! Puts each operation that the supervisor is about to make to the judge that the hook asks.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use lane_guard_disk::{Entry, RealDisk, Resolved, ResolvedPath, is_within, resolve_on_disk};
use lane_guard_fence::live::{
    self, Admission, Answer, Execution, Existing, Launch, Operation, Origin, Scope, Unsupported, Waiting,
};
use lane_guard_state::user_directory;
use lane_guard_table::WriteKind;

use super::authority::{Fenced, Supervision, locked};
use super::known_links::may_have_been_linked_since;
use super::layer::{Layer, access};
use super::neighbours::Neighbours;
use super::recording::Recording;
use super::refusals::{Blocker, Refused};
use super::routing::Stopped;
use super::{fresh, preflight, quiet};
use crate::judging::creations::Creations;
use crate::judging::{AffectedPaths, AllowedCreation, CurrentTable, Hit, JudgeError, Loaded, Own, Verdict, Via};
use crate::record::PendingChange;

/// How long symlinks are taken to stay as they are. The table, the grants and mounts are checked for every call.
const LEASE: Duration = Duration::from_millis(1);
/// How many fences' tables stay open. No process has more fences around it.
const MAX_TABLES: usize = 16;

#[derive(PartialEq)]
pub enum Answered {
    Refused,
    Allowed,
    /// It may change something in an open lane.
    AllowedByGrant,
}

pub struct LiveJudge {
    pub(super) supervision: &'static Supervision,
    /// The fences of the last caller's scope.
    fences: (Scope, Vec<Fenced>),
    tables: Vec<(Arc<Layer>, CurrentTable)>,
    rearrangements: u64,
    neighbours: Neighbours,
    /// Nothing that the tables know of the disk is older.
    leases_ended: SystemTime,
    /// Why the last operation was not allowed.
    pub(super) refused: Option<Refused>,
    /// Why the last program was not allowed.
    stopped: Option<Stopped>,
    /// What `allow create` has let the operations of the current call write.
    creation: Vec<AllowedCreation>,
    /// What the current call is about to change in open lanes.
    change: PendingChange,
    /// The directories that a program which is being held would make.
    pub(super) foreseen: fresh::FreshDirectories,
}

impl LiveJudge {
    pub fn new(supervision: &'static Supervision) -> LiveJudge {
        let fences = (0, supervision.fences_of(0));
        LiveJudge {
            supervision,
            fences,
            tables: Vec::new(),
            rearrangements: 0,
            neighbours: Neighbours::new(&supervision.state),
            leases_ended: SystemTime::now(),
            refused: None,
            stopped: None,
            creation: Vec::new(),
            change: PendingChange::default(),
            foreseen: Default::default(),
        }
    }

    fn end_leases(&mut self) {
        self.leases_ended = SystemTime::now();
        self.tables.iter().filter_map(|(_, table)| table.last_loaded()).for_each(|loaded| loaded.end_lease());
    }

    /// What the operation has put into a lane with `allow create` is now the innermost session's.
    fn record_creations(&mut self, operation: Operation) {
        let session = self.fences.1.last().and_then(|fence| fence.layer.session.clone()).unwrap_or_default();
        let creations = Creations { state: &self.supervision.state, session: &session };
        let Some(top) = path_in(operation) else { return };
        for AllowedCreation { path, lanes, .. } in
            self.creation.extract_if(.., |creation| is_within(&creation.path, top))
        {
            match operation {
                Operation::Remove { .. } => creations.withdraw_claim(&path),
                _ => creations.record(&path, lanes, matches!(operation, Operation::Create { .. })),
            }
        }
    }

    /// Records nothing, since a rehearsal asks too.
    pub(super) fn weigh(&mut self, origin: Origin, operation: Operation, links: &[ResolvedPath]) -> Answered {
        // A link and an exchange are each asked about twice before they are made.
        let is_second_half = match operation {
            Operation::Move { from, .. } => self.creation.iter().any(|creation| creation.path == *from),
            other => matches!(other, Operation::Link(_)),
        };
        if !is_second_half {
            self.creation.clear();
        }
        if matches!(operation, Operation::Create { .. } | Operation::Move { .. }) && self.neighbours.have_changed() {
            self.end_leases();
        }
        let linked = match operation {
            Operation::Write { file, .. }
            | Operation::Append(file)
            | Operation::SetAttribute(file)
            | Operation::Link(file) => match *file {
                Existing { entry: Entry::File { id, links }, ref path } if links > 1 || path.is_none() => {
                    Some((id, links))
                }
                _ => None,
            },
            _ => None,
        };
        if linked.is_some_and(|(id, links)| !locked(&self.supervision.links).has(id, links))
            && may_have_been_linked_since(path_in(operation).map(|path| &**path), self.leases_ended)
        {
            self.end_leases();
        }
        let is_recorded = OnceCell::new();
        let found = self.ask_each(origin.scope, Some(operation), |affected| {
            let hit = first_hit(affected, operation, links)?;
            is_recorded.get_or_init(|| hit.is_none() && Recording::concerns(affected, operation));
            Ok(hit)
        });
        self.refused = found.map(|(layer, needs_root, hit)| Refused::new(&layer, needs_root, hit, path_in(operation)));
        if let Some((id, links)) = linked.filter(|_| self.refused.is_none()) {
            locked(&self.supervision.links).note(id, links);
        }
        match (&self.refused, is_recorded.get()) {
            (Some(_), _) => Answered::Refused,
            (None, Some(true)) => Answered::AllowedByGrant,
            (None, _) => Answered::Allowed,
        }
    }

    /// Under the outermost fence's table and grants, since an inner table may be the agent's own.
    fn record(&mut self, operation: Operation) {
        let (Some(outermost), Some(innermost)) = (self.fences.1.first(), self.fences.1.last()) else { return };
        let Some(loaded) = self.tables.first().and_then(|(_, table)| table.last_loaded()) else { return };
        let sessions = [innermost, outermost].map(|fence| fence.layer.session.as_ref());
        let session = sessions.into_iter().flatten().find(|session| !session.key.is_empty());
        let lineage: Vec<String> = session.iter().flat_map(|session| session.lineage()).map(String::from).collect();
        let access = || access(loaded, outermost.layer.session.as_ref());
        let affected = AffectedPaths { judge: &loaded.judge(&access), disk: &RealDisk };
        self.supervision.recording.before(affected, &lineage, operation, &mut self.change);
    }

    /// Asks about each fence around a scope, until one has something to say.
    pub(super) fn ask_each<T>(
        &mut self,
        scope: Scope,
        operation: Option<Operation>,
        ask: impl Fn(AffectedPaths) -> Result<Option<T>, JudgeError>,
    ) -> Option<(Arc<Layer>, bool, Result<T, String>)> {
        if self.fences.0 != scope {
            self.fences = (scope, self.supervision.fences_of(scope));
        }
        if self.fences.1.is_empty() {
            let outermost = self.supervision.fences_of(0).swap_remove(0).layer;
            return Some((outermost, false, Err("the process belongs to no known fence".into())));
        }
        let rearrangements = self.supervision.rearrangements.load(SeqCst);
        if std::mem::replace(&mut self.rearrangements, rearrangements) != rearrangements {
            self.end_leases();
        }
        let (supervision, foreseen) = (self.supervision, &self.foreseen);
        self.fences.1.iter().enumerate().find_map(|(depth, Fenced { layer, started, .. })| {
            let loaded = match load(&mut self.tables, layer, depth == 0) {
                Ok(loaded) => loaded,
                Err(fault) => return Some((Arc::clone(layer), false, Err(fault))),
            };
            let is_fresh = |directory: &Path| {
                let directory = &*before(operation, directory);
                let is_new = locked(&supervision.fresh).is_in_new_tree(directory);
                foreseen.is_in_new_tree(directory) || is_new && fresh::was_born_since(directory, *started)
            };
            // Removing a project's host settings switches no hook off, and packages and old checkouts are full of
            // them. Those in and above the directory where the command started are closed by name.
            let is_spared = |project: &Path| matches!(operation, Some(Operation::Remove { .. })) || is_fresh(project);
            let access = || access(loaded, layer.session.as_ref());
            let judge = loaded.judge(&access).sparing(&is_spared);
            judge.set_fresh(is_fresh);
            let answer = ask(AffectedPaths { judge: &judge, disk: &RealDisk }).map_err(|fault| fault.to_string());
            self.creation.append(&mut judge.take_allowed_creations());
            Some((Arc::clone(layer), loaded.grants_need_sudo(), answer.transpose()?))
        })
    }
}

/// Where a directory is now, which the operation would leave at this path.
fn before<'p>(operation: Option<Operation>, directory: &'p Path) -> Cow<'p, Path> {
    match operation {
        Some(Operation::Move { from, to, .. }) if let Ok(rest) = directory.strip_prefix(&**to) => {
            from.join(rest).components().collect::<PathBuf>().into()
        }
        _ => directory.into(),
    }
}

pub fn load<'a>(
    tables: &'a mut Vec<(Arc<Layer>, CurrentTable)>,
    layer: &Arc<Layer>,
    is_outermost: bool,
) -> Result<&'a Loaded, String> {
    let mut index = tables.iter().position(|(known, _)| Arc::ptr_eq(known, layer)).unwrap_or(tables.len());
    if index == tables.len() {
        let mut table = CurrentTable::new(layer.table.as_ref());
        table.lease(LEASE);
        let close = layer.close(&table.load().map_err(|fault| fault.to_string())?.table);
        table.set_host_files(close.map_err(|fault| format!("the table cannot be used: {fault}"))?);
        table.set_start_up_files(layer.start_up_files());
        if is_outermost {
            table.keep_survey();
        }
        if index == MAX_TABLES {
            // The outermost, which comes first, is needed for every call.
            tables.remove(1);
            index -= 1;
        }
        tables.push((Arc::clone(layer), table));
    }
    tables[index].1.load().map_err(|fault| fault.to_string())
}

/// The first closed place that the operation reaches, with the symlinks that it has followed.
pub fn first_hit(
    affected: AffectedPaths,
    operation: Operation,
    links: &[ResolvedPath],
) -> Result<Option<Hit>, JudgeError> {
    // The survey knows all links but those behind a `**`.
    let links = links.iter().filter(|_| affected.judge.table.has_any_depth_lanes());
    let links: Vec<_> = links.filter_map(|link| Some((link, resolve_on_disk(link).ok()?.path))).collect();
    let at = |path: &ResolvedPath, entry: &Entry| {
        let onward = |(link, target): &(&ResolvedPath, ResolvedPath)| {
            Some(((*link).clone(), path.strip_prefix(&**target).ok()?.to_owned()))
        };
        Resolved { path: path.clone(), entry: entry.clone(), links: links.iter().filter_map(onward).collect() }
    };
    let mut first = None;
    let found = &mut |hit| {
        first = Some(hit);
        false
    };
    match operation {
        Operation::Create { path, entry } => match entry {
            Entry::Symlink(text) => affected.hits_of_symlink(&at(path, &Entry::Missing), text, found),
            _ => affected.hits_of_new_name(&at(path, &Entry::Missing), found),
        },
        Operation::Append(Existing { path: Some(path), entry }) => affected.hits_of_append(&at(path, entry), found),
        Operation::Write { file, .. }
        | Operation::Append(file)
        | Operation::SetAttribute(file)
        | Operation::Link(file) => match file {
            Existing { path: Some(path), entry } => affected.hits(&at(path, entry), WriteKind::Contents, None, found),
            Existing { path: None, entry: Entry::File { id, .. } } => return affected.hit_of_inode(*id),
            Existing { path: None, .. } => Ok(()),
        },
        Operation::WriteVolume(top) => affected.hits(&at(top, &Entry::Directory), WriteKind::NameAndBelow, None, found),
        Operation::Remove { path, entry } => affected.hits(&at(path, entry), WriteKind::Name, Some(path), found),
        Operation::Move { from, to, entry, replaced } => {
            affected.hits_of_move(&at(from, entry), &at(to, replaced), found)
        }
    }?;
    Ok(first)
}

/// The path that the program asked for.
pub fn path_in<'a>(operation: Operation<'a>) -> Option<&'a ResolvedPath> {
    match operation {
        Operation::Create { path, .. }
        | Operation::Remove { path, .. }
        | Operation::Move { to: path, .. }
        | Operation::WriteVolume(path) => Some(path),
        Operation::Write { file, .. }
        | Operation::Append(file)
        | Operation::SetAttribute(file)
        | Operation::Link(file) => file.path.as_ref(),
    }
}

impl live::Judge for LiveJudge {
    fn allows(&mut self, origin: Origin, operation: Operation, links: &[ResolvedPath]) -> bool {
        let answer = self.weigh(origin, operation, links);
        if answer == Answered::AllowedByGrant {
            self.record(operation);
        }
        answer != Answered::Refused
    }

    fn note_refused(&mut self, origin: Origin, operation: Operation) {
        if let Some(refused) = self.refused.take() {
            let level = quiet::report_level(origin.thread, operation, &self.supervision.state);
            locked(&self.supervision.refusals).add(origin.scope, refused, level);
        }
    }

    fn may_have_closed_below(&mut self, origin: Origin, path: &ResolvedPath) -> bool {
        let ask = |affected: AffectedPaths| {
            Ok((affected.may_have_closed_below(path)? || affected.depends_on_names_below(path)?).then_some(()))
        };
        self.ask_each(origin.scope, None, ask).is_some()
    }

    fn note_done(&mut self, origin: Origin, operation: Operation) {
        if !self.creation.is_empty() {
            self.record_creations(operation);
        }
        let fresh = || locked(&self.supervision.fresh);
        let rearranges = match operation {
            Operation::Create { path, entry: Entry::Directory } => return fresh().note_made(path),
            Operation::Create { entry: &Entry::File { id, links }, .. } if id.inode != 0 => {
                return locked(&self.supervision.links).note(id, links + 1);
            }
            Operation::Remove { path, entry: Entry::Directory } => return fresh().note_removed(path),
            Operation::Move { from, to, entry: Entry::Directory, .. } => {
                fresh().note_moved(from, to);
                true
            }
            Operation::Create { path, entry: Entry::Symlink(_) }
            | Operation::Move { to: path, entry: Entry::Symlink(_), .. } => {
                let ask = |affected: AffectedPaths| Ok(affected.may_have_closed_below(path)?.then_some(()));
                self.ask_each(origin.scope, None, ask).is_some()
            }
            _ => false,
        };
        if rearranges {
            self.supervision.rearrangements.fetch_add(1, SeqCst);
            self.neighbours.tell();
        }
    }

    fn note_served(&mut self, is_writing: bool) {
        if !self.change.is_empty() {
            self.supervision.recording.after(std::mem::take(&mut self.change), is_writing);
        }
    }

    fn note_unsupported(&mut self, origin: Origin, work: Unsupported) {
        locked(&self.supervision.refusals).add_unsupported(origin.scope, work);
    }

    fn allows_program(&mut self, origin: Origin, execution: &mut dyn Execution) -> io::Result<bool> {
        self.stopped = self.supervision.screen(origin, execution)?;
        Ok(self.stopped.is_none())
    }

    fn note_refused_program(&mut self, origin: Origin, process: &mut dyn Waiting) {
        self.stopped.take().into_iter().for_each(|stopped| self.supervision.tell_stopped(origin, stopped, process));
    }

    fn pauses_program(&mut self, name: &OsStr) -> bool {
        preflight::needs_preflight(name)
    }

    fn admit(&mut self, origin: Origin, launch: &Launch, process: &mut dyn Waiting) -> Admission {
        preflight::admit(self, origin, launch, process)
    }

    #[cfg(target_os = "linux")]
    fn route(&mut self, origin: Origin, address: live::Address, dial: &mut live::Dial) -> io::Result<live::Route> {
        self.supervision.route(origin, address, dial)
    }

    #[cfg(target_os = "linux")]
    fn note_binding(&mut self, origin: Origin) {
        self.supervision.note_binding(origin);
    }

    fn answer(&mut self, origin: Origin, request: &[u8]) -> Answer {
        self.supervision.answer(origin.scope, request)
    }

    /// In this user's directory, where no other user can lock it. A host's sandbox may keep that from being written.
    fn open_locks(&mut self, device: u64) -> io::Result<[File; 2]> {
        let open = |path: PathBuf| {
            File::open(&path).or_else(|_| File::options().append(true).create(true).mode(0o600).open(&path))
        };
        let both = |directory: PathBuf| {
            Ok([
                open(directory.join(format!("names-{device}.gate")))?,
                open(directory.join(format!("names-{device}.lock")))?,
            ])
        };
        user_directory(&self.supervision.state).and_then(both).or_else(|_| {
            let table = PathBuf::from(&self.supervision.fences_of(0)[0].layer.table);
            Ok([File::open(table.with_file_name("."))?, File::open(table)?])
        })
    }
}

impl Refused {
    /// `asked` is the path to name if nothing could be decided.
    pub(super) fn new(
        layer: &Layer,
        needs_root: bool,
        hit: Result<Hit, String>,
        asked: Option<&ResolvedPath>,
    ) -> Refused {
        let (path, blocker) = match hit {
            Err(fault) => (asked.cloned(), Blocker::Fault(fault)),
            Ok(Hit { path, verdict, via }) => {
                let blocker = match verdict {
                    _ if matches!(via, Via::PerhapsHardLink(_)) => Blocker::Fault(UNSEARCHED.into()),
                    Verdict::Closed(lane, _, reason) => Blocker::Lane(lane, reason),
                    Verdict::Own(Own::StartUp) => Blocker::StartUpFile,
                    _ => Blocker::OwnFile,
                };
                (Some(if let Via::PerhapsHardLink(name) = via { name } else { path }), blocker)
            }
        };
        Refused {
            blocker,
            paths: path.iter().map(|path| path.to_path_buf()).collect(),
            unlisted: 0,
            program: None,
            table: layer.table.clone().into(),
            needs_root,
            session: layer.session.clone().unwrap_or_default(),
            is_new_session: layer.is_new_session,
        }
    }
}

const UNSEARCHED: &str = "it has other hard links, and not every closed lane could be searched for them";
