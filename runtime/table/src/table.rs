//! Reads a table in place.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::rc::Rc;

use serde::de::DeserializeOwned;

use crate::features;
use crate::layout::{Header, Key, Kind, LaneTerms, Node, RecordHead, Slot};
use crate::pages::{Pages, Source};
use crate::{
    Allowed, Command, ExclusionHit, Gate, IncludedFile, Lane, Origin, PathRule, Policy, Result, Root, Route, Settings,
    TableError, Tool, Unfenced,
};

/// Any lookup can fail, because damage is found only in the pages that it reads.
pub struct Table {
    pages: Pages,
    header: Header,
    settings: Settings,
    features: Vec<String>,
    is_verified: Cell<bool>,
    commands: RefCell<BTreeMap<String, Rc<Command>>>,
    unfenced: OnceCell<Vec<Unfenced>>,
    routes: OnceCell<Vec<Route>>,
}

impl Table {
    pub fn from_file(file: File) -> Result<Self> {
        Self::open(Source::File(file))
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::open(Source::Memory(bytes))
    }

    fn open(source: Source) -> Result<Self> {
        let pages = Pages::open(source)?;
        let header: Header = pages.value(0)?;
        if !header.slots.get().is_power_of_two() {
            return Err(TableError::Damaged);
        }
        let mut table = Self {
            pages,
            header,
            settings: Settings::default(),
            features: Vec::new(),
            is_verified: Cell::new(false),
            commands: RefCell::default(),
            unfenced: OnceCell::new(),
            routes: OnceCell::new(),
        };
        if table.version() > 1 {
            table.features = table.require(Kind::Features.single())?;
            features::check_known(&table.features)?;
        }
        table.settings = table.require(Kind::Settings.single())?;
        if table.uses(features::RECORD_LIMITS) {
            table.settings.record = table.require(Kind::RecordLimits.single())?;
        }
        Ok(table)
    }

    /// Checks every page, not only those that lookups have touched.
    pub fn verify(&self) -> Result<()> {
        self.pages.verify()
    }

    /// The same, for a table so small that this adds no noticeable time to the hook's start. Each time after the
    /// first success costs nothing.
    pub fn verify_if_small(&self) -> Result<()> {
        const SMALL: usize = 512 << 10;
        if !self.is_verified.get() && self.pages.file_length() <= SMALL {
            self.verify()?;
            self.is_verified.set(true);
        }
        Ok(())
    }

    /// The format that it was written in.
    pub fn version(&self) -> u32 {
        self.header.preamble.version.get()
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// A hash of all that it holds.
    pub fn identity(&self) -> u64 {
        self.header.preamble.identity.get()
    }

    pub fn origin(&self) -> Result<Origin> {
        self.require(Kind::Origin.single())
    }

    pub fn lane_count(&self) -> u32 {
        self.header.lanes.get()
    }

    pub fn has_strict_lanes(&self) -> bool {
        self.header.strict_lanes != 0
    }

    pub fn has_any_depth_lanes(&self) -> bool {
        self.uses(features::ANY_DEPTH)
    }

    pub fn has_excepts(&self) -> bool {
        self.uses(features::EXCEPT)
    }

    /// What at least one lane allows.
    pub fn allows(&self) -> Allowed {
        Allowed { create: self.uses(features::CREATE), append: self.uses(features::APPEND) }
    }

    /// Whether every release that can read this table can read the other too.
    pub fn suffices_for(&self, other: &Policy) -> bool {
        self.version() == crate::FORMAT_VERSION && features::needed_by(other).into_iter().all(|name| self.uses(name))
    }

    fn uses(&self, feature: &str) -> bool {
        self.features.iter().any(|name| name == feature)
    }

    /// A lane without its paths, which [`Table::lane_paths`] and [`Table::lane_excepts`] give.
    pub fn lane(&self, index: u32) -> Result<Lane> {
        let (mut lane, terms): (Lane, _) = (self.require(Kind::Lane.numbered(index))?, self.lane_terms(index)?);
        (lane.line.file, lane.kind, lane.allows) = (terms.file, terms.kind, terms.allows);
        lane.is_unrecorded =
            self.uses(features::RECORD_OFF) && self.find(Kind::Unrecorded.numbered(index))? == Some(true);
        Ok(lane)
    }

    fn lane_terms(&self, lane: u32) -> Result<LaneTerms> {
        Ok(self.find(Kind::LaneTerms.numbered(lane))?.unwrap_or_default())
    }

    fn rule(&self, key: Key, file: u32) -> Result<PathRule> {
        let mut rule: PathRule = self.require(key)?;
        rule.line.file = file;
        Ok(rule)
    }

    /// The exclusion or the `except` that a path has met.
    pub fn lifter(&self, hit: &ExclusionHit) -> Result<PathRule> {
        hit.lane.map_or_else(|| self.exclusion(hit.index), |lane| self.lane_except(lane, hit.index))
    }

    fn lane_except(&self, lane: u32, index: u32) -> Result<PathRule> {
        self.rule(Kind::LaneExcept.key(lane, &index.to_le_bytes()), self.lane_terms(lane)?.file)
    }

    pub fn lane_excepts(&self, lane: u32) -> Result<Vec<PathRule>> {
        (0..self.lane_terms(lane)?.excepts).map(|index| self.lane_except(lane, index)).collect()
    }

    pub fn included(&self) -> Result<Vec<IncludedFile>> {
        Ok(self.find(Kind::Included.single())?.unwrap_or_default())
    }

    pub fn lane_index(&self, name: &str) -> Result<Option<u32>> {
        self.find(Kind::LaneByName.key(0, name.as_bytes()))
    }

    pub fn lane_path(&self, lane: u32, path: u32) -> Result<PathRule> {
        self.rule(Kind::LanePath.key(lane, &path.to_le_bytes()), self.lane_terms(lane)?.file)
    }

    pub fn lane_paths(&self, lane: u32) -> Result<Vec<PathRule>> {
        let count: u32 = self.require(Kind::LanePathCount.numbered(lane))?;
        (0..count).map(|path| self.lane_path(lane, path)).collect()
    }

    pub fn exclusion(&self, index: u32) -> Result<PathRule> {
        self.rule(Kind::Exclusion.numbered(index), self.find(Kind::ExclusionFile.numbered(index))?.unwrap_or(0))
    }

    pub fn exclusions(&self) -> impl Iterator<Item = Result<PathRule>> {
        (0..self.header.exclusions.get()).map(|index| self.exclusion(index))
    }

    pub fn own_rules(&self) -> impl Iterator<Item = Result<PathRule>> {
        (0..self.header.own.get()).map(|index| self.own(index))
    }

    pub fn own(&self, index: u32) -> Result<PathRule> {
        self.require(Kind::Own.numbered(index))
    }

    /// Where every lane and each of the guard's own files begins, parents before what is below them.
    pub fn roots(&self) -> Result<impl Iterator<Item = Result<Root>>> {
        Ok((0..self.node(0)?.roots_end.get()).map(|index| self.root(index)))
    }

    /// The rule for a program, or for a subcommand such as `git stash`.
    pub fn command(&self, name: &str) -> Result<Option<Rc<Command>>> {
        if let Some(known) = self.commands.borrow().get(name) {
            return Ok(Some(Rc::clone(known)));
        }
        let found = self.read_command(name)?.map(Rc::new);
        if let Some(command) = &found {
            self.commands.borrow_mut().insert(name.to_owned(), Rc::clone(command));
        }
        Ok(found)
    }

    fn read_command(&self, name: &str) -> Result<Option<Command>> {
        let Some(command) = self.find(Kind::Command.key(0, name.as_bytes()))? else { return Ok(None) };
        Ok(Some(Command { modes: self.find(Kind::Modes.key(0, name.as_bytes()))?.unwrap_or_default(), ..command }))
    }

    pub fn unfenced(&self) -> Result<&[Unfenced]> {
        self.cached_list(&self.unfenced, Kind::Unfenced)
    }

    pub fn routes(&self) -> Result<&[Route]> {
        self.cached_list(&self.routes, Kind::Routes)
    }

    pub fn tools(&self) -> Result<Vec<Tool>> {
        self.require(Kind::Tools.single())
    }

    pub fn gates(&self) -> Result<Vec<Gate>> {
        self.require(Kind::Gates.single())
    }

    /// The whole policy, as it was frozen.
    pub fn thaw(&self) -> Result<Policy> {
        self.verify()?;
        let lane = |index| {
            Ok(Lane { paths: self.lane_paths(index)?, excepts: self.lane_excepts(index)?, ..self.lane(index)? })
        };
        let command = |name: &String| self.read_command(name)?.ok_or(TableError::Damaged);
        let names: Vec<String> = self.require(Kind::CommandNames.single())?;
        Ok(Policy {
            origin: self.origin()?,
            settings: self.settings.clone(),
            lanes: (0..self.lane_count()).map(lane).collect::<Result<_>>()?,
            exclusions: self.exclusions().collect::<Result<_>>()?,
            own: self.own_rules().collect::<Result<_>>()?,
            commands: names.iter().map(command).collect::<Result<_>>()?,
            unfenced: self.unfenced()?.to_vec(),
            routes: self.routes()?.to_vec(),
            tools: self.tools()?,
            gates: self.gates()?,
            included: self.included()?,
            deferred: self.find(Kind::Deferred.single())?.unwrap_or_default(),
        })
    }

    pub(crate) fn root(&self, index: u32) -> Result<Root> {
        self.require(Kind::Root.numbered(index))
    }

    pub(crate) fn node(&self, id: u32) -> Result<Node> {
        self.pages.value(size_of::<Header>() + id as usize * size_of::<Node>())
    }

    fn cached_list<'a, T: DeserializeOwned>(&self, cell: &'a OnceCell<Vec<T>>, kind: Kind) -> Result<&'a [T]> {
        if let Some(list) = cell.get() {
            return Ok(list);
        }
        let list = self.require(kind.single())?;
        Ok(cell.get_or_init(|| list))
    }

    pub(crate) fn require<T: DeserializeOwned>(&self, key: Key) -> Result<T> {
        self.find(key)?.ok_or(TableError::Damaged)
    }

    pub(crate) fn find<T: DeserializeOwned>(&self, key: Key) -> Result<Option<T>> {
        let decode = |(offset, length)| {
            postcard::from_bytes(&self.pages.bytes(offset, length)?).map_err(|_| TableError::Damaged)
        };
        self.locate(key)?.map(decode).transpose()
    }

    /// The offset and length of a record's value.
    fn locate(&self, key: Key) -> Result<Option<(usize, usize)>> {
        let (hash, slots) = (key.hash(), self.header.slots.get());
        let slots_start = size_of::<Header>() + self.header.nodes.get() as usize * size_of::<Node>();
        for probe in 0..slots {
            let at = hash.wrapping_add(probe) & (slots - 1);
            let slot: Slot = self.pages.value(slots_start + at as usize * size_of::<Slot>())?;
            if slot.offset == 0 {
                return Ok(None);
            }
            if slot.hash != hash {
                continue;
            }
            let head: RecordHead = self.pages.value(slot.offset.get() as usize)?;
            let name_start = slot.offset.get() as usize + size_of::<RecordHead>();
            if head.kind == key.kind as u8
                && head.number == key.number
                && *self.pages.bytes(name_start, head.name_length.get() as usize)? == *key.name
            {
                return Ok(Some((name_start + key.name.len(), head.value_length.get() as usize)));
            }
        }
        Err(TableError::Damaged)
    }
}
