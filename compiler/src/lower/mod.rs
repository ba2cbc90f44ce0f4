//! Turns the syntax tree into the table's model, and reports each word that means nothing.

mod commands;
mod gates;
mod glob;
mod includes;
mod lanes;
mod long_form;
mod path;
mod programs;
mod standard;
mod values;

use std::path::PathBuf;

use lane_guard_grammar::tree::Tree;
use lane_guard_grammar::{Span, nearest};
use lane_guard_table::{Origin, Policy, UNFITTED_HOME};

pub use commands::{Commands, OwnerBlock, OwnerReadOnly, lineage};
pub use includes::WrittenInclude;
pub use path::{absolute_glob, escape, literal_path, literal_rule, lower_anywhere, written};
pub use standard::standard;
pub use values::name_fault;

use crate::sets::{Budget, Entry};
use crate::{Finding, Site, Source};

/// What a policy's paths may depend on.
#[derive(Clone, Debug)]
pub enum Context {
    /// Paths may be relative to the policy, or start with `~`.
    Local { home: Option<PathBuf> },
    /// For a table that is deployed elsewhere: no relative paths, and `~` is left for that machine to fill in.
    Portable,
}

impl Context {
    pub fn here() -> Self {
        Context::Local { home: lane_guard_disk::locations::home() }
    }

    pub(crate) fn home(&self) -> Option<&str> {
        match self {
            Context::Local { home } => home.as_ref()?.to_str(),
            Context::Portable => Some(UNFITTED_HOME),
        }
    }
}

/// Where the rules of a [`Policy`] are written, in its order.
#[derive(Clone, Debug, Default)]
pub struct Spans {
    pub(crate) state_dir: Option<Span>,
    pub(crate) lane_paths: Vec<Vec<Span>>,
    pub(crate) excepts: Vec<Vec<Span>>,
    pub(crate) exclusions: Vec<Span>,
    pub(crate) unfenced: Vec<Span>,
    pub(crate) routes: Vec<Span>,
}

impl Spans {
    pub(crate) fn site(&self, entry: &Entry) -> Site {
        let spans = match (entry.lane, entry.except_of) {
            (Some(lane), _) => self.lane_paths.get(lane),
            (_, Some(lane)) => self.excepts.get(lane),
            _ => Some(&self.exclusions),
        };
        let span = spans.and_then(|spans| spans.get(entry.index)).filter(|span| !span.range().is_empty());
        span.map_or(Site::from(&entry.rule.line), |span| Site::in_file(entry.rule.line.file, *span))
    }

    /// Makes room for rules whose text is not here, so that more can follow them.
    pub(crate) fn pad(&mut self, policy: &Policy) {
        self.lane_paths.resize_with(policy.lanes.len(), Vec::new);
        self.excepts.resize_with(policy.lanes.len(), Vec::new);
        self.exclusions.resize(policy.exclusions.len(), Span::default());
    }

    /// For one more rule of a lane, or one more exclusion, that is written where an earlier one is.
    pub(crate) fn repeat(&mut self, lane: Option<usize>, index: usize) {
        if let Some(spans) = lane.map_or(Some(&mut self.exclusions), |lane| self.lane_paths.get_mut(lane)) {
            spans.extend(spans.get(index).copied());
        }
    }
}

pub struct Lowering<'a> {
    pub source: &'a Source,
    context: &'a Context,
    /// For the memory that rules take, above all with `{a,b}` and `a|b`, which can make much of little text.
    budget: Budget,
    pub policy: Policy,
    pub spans: Spans,
    pub findings: Vec<Finding>,
    pub includes: Vec<WrittenInclude>,
    pub read_only: Vec<OwnerReadOnly>,
    pub blocks: Vec<OwnerBlock>,
    pub uses_standard: bool,
    /// False if a line was dropped, so that nothing may be concluded from what is absent.
    pub is_whole: bool,
}

impl<'a> Lowering<'a> {
    fn new(source: &'a Source, context: &'a Context, syntax_errors: Vec<Finding>) -> Self {
        Self {
            source,
            context,
            budget: Budget::for_text(source.text().len()),
            policy: Policy::default(),
            spans: Spans::default(),
            is_whole: syntax_errors.is_empty(),
            findings: syntax_errors,
            includes: Vec::new(),
            read_only: Vec::new(),
            blocks: Vec::new(),
            uses_standard: true,
        }
    }

    pub fn of(source: &'a Source, context: &'a Context, tree: &Tree, syntax_errors: Vec<Finding>) -> Self {
        let mut this = Self::new(source, context, syntax_errors);
        let path = match context {
            Context::Local { .. } => source.path.as_os_str(),
            Context::Portable => source.path.file_name().unwrap_or_default(),
        };
        this.policy.origin = Origin { path: path.to_string_lossy().into(), digest: source.digest(), serial: None };
        this.add_settings(&tree.settings);
        this.add_lanes(&tree.lanes);
        this.add_exclusions(&tree.exclusions);
        this.add_includes(&tree.includes);
        this.add_gates(&tree.gates);
        this.add_routes(tree);
        this.add_unfenced(&tree.unfenced);
        this.add_commands(tree);
        this
    }

    /// Where an `expect` line runs unless it says.
    pub fn directory(&self) -> String {
        let own = self.source.path.parent().filter(|_| matches!(self.context, Context::Local { .. }));
        own.map_or("/".into(), |directory| directory.to_string_lossy().into())
    }

    pub fn is_past_its_limit(&self) -> bool {
        self.spend(1).is_err()
    }

    fn spend(&self, cost: usize) -> Result<(), path::Fault> {
        let help = "use fewer `{a,b}` and `a|b` alternatives, and fewer or simpler paths";
        self.budget.spend(cost).map_err(|_| path::Fault::too_complex("with this, the policy expands to too much", help))
    }

    /// Each search reads all the names, so only the first findings get one.
    fn suggestion<'n>(&self, word: &str, names: impl Iterator<Item = &'n str>) -> Option<&'n str> {
        const MAX_SUGGESTIONS: usize = 20;
        (self.findings.len() < MAX_SUGGESTIONS).then(|| nearest(word, names))?
    }

    /// Reports something that is left out of the policy.
    fn drop_with<T>(&mut self, finding: Finding) -> Option<T> {
        self.is_whole = false;
        self.findings.push(finding);
        None
    }
}
