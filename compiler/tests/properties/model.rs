//! A slow and obvious reading of a policy, over a world of paths that is small enough to list.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use fastrand::Rng;
use globset::GlobBuilder;
use lane_guard_disk::{Entry, LastLink, ResolvedPath, resolve};
use lane_guard_enforce::judging::{Judge, OwnFiles, Verdict};
use lane_guard_state::{Access, Session};
use lane_guard_table::{Policy, Table, freeze};

const SEGMENTS: [&str; 20] = [
    "a", "b", "ab", ".a", "*", "a*", "*b", "?", "??", "??*", "[ab]", "[!a]", "{a,b}", "{a,b*}", "a?", "*a*", ".*",
    "[.a]", "[.a][.a]", "{?,??*}",
];

/// For every name of up to three characters, which of the segments globset says that it matches.
static NAMES: LazyLock<Vec<(String, Vec<bool>)>> = LazyLock::new(|| {
    let matchers =
        SEGMENTS.map(|glob| GlobBuilder::new(glob).literal_separator(true).build().unwrap().compile_matcher());
    let letters = ["", "a", "b", "c", "."];
    let names = letters.iter().flat_map(|x| letters.iter().flat_map(move |y| letters.map(|z| format!("{x}{y}{z}"))));
    let names: BTreeSet<String> = names.filter(|name| !["", ".", ".."].contains(&name.as_str())).collect();
    names
        .into_iter()
        .map(|name| (name.clone(), matchers.iter().map(|matcher| matcher.is_match(&name)).collect()))
        .collect()
});

/// A few segments, and every path of up to four names that they can tell apart.
pub struct World {
    palette: Vec<usize>,
    /// Each path's names, as indices of [`NAMES`].
    paths: Vec<Vec<usize>>,
}

/// Indices of [`SEGMENTS`], with `None` for `**`.
#[derive(Clone, Debug, PartialEq)]
pub struct Glob(Vec<Option<usize>>);

#[derive(Clone, Debug)]
pub struct Lane {
    pub name: String,
    pub protected: bool,
    pub paths: Vec<Glob>,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub lanes: Vec<Lane>,
    pub exclusions: Vec<Glob>,
}

/// For each path of the world.
pub type Set = Vec<bool>;

impl World {
    pub fn new(random: &mut Rng) -> World {
        let palette: Vec<usize> = (0..4).map(|_| random.usize(..SEGMENTS.len())).collect();
        let kind = |name: usize| palette.iter().map(|segment| NAMES[name].1[*segment]).collect::<Vec<_>>();
        let names: BTreeMap<_, _> = (0..NAMES.len()).map(|name| (kind(name), name)).collect();
        let mut paths = vec![Vec::new()];
        let mut at = 0;
        while paths[at].len() < 4 {
            let parent = paths[at].clone();
            paths.extend(names.values().map(|name| [&parent[..], &[*name]].concat()));
            at += 1;
        }
        World { palette, paths }
    }

    pub fn size(&self) -> usize {
        self.paths.len()
    }

    pub fn depth(&self, path: usize) -> usize {
        self.paths[path].len()
    }

    pub fn text(&self, path: usize) -> String {
        format!("/{}", self.paths[path].iter().map(|name| &*NAMES[*name].0).collect::<Vec<_>>().join("/"))
    }

    pub fn glob(&self, random: &mut Rng) -> Glob {
        let depth = if random.u8(..30) == 0 { 0 } else { random.usize(1..=2) };
        Glob((0..depth).map(|_| random.choice(&self.palette).copied()).collect())
    }

    pub fn exclusion(&self, random: &mut Rng) -> Glob {
        let mut glob = Glob((0..random.usize(1..=2)).map(|_| random.choice(&self.palette).copied()).collect());
        if random.u8(..3) == 0 {
            glob.0.insert(random.usize(..2), None);
        }
        glob
    }

    pub fn lane(&self, random: &mut Rng, name: String) -> Lane {
        let paths = (0..1 + random.usize(..4) / 3).map(|_| self.glob(random)).collect();
        Lane { name, protected: random.u8(..4) != 0, paths }
    }

    pub fn model(&self, random: &mut Rng) -> Model {
        Model {
            lanes: (0..random.usize(1..=4)).map(|number| self.lane(random, format!("l{number}"))).collect(),
            exclusions: (0..random.usize(..4)).map(|_| self.exclusion(random)).collect(),
        }
    }

    pub fn roots(&self, glob: &Glob) -> Set {
        self.paths.iter().map(|path| matches(&glob.0, path)).collect()
    }

    pub fn covered(&self, glob: &Glob) -> Set {
        self.paths.iter().map(|path| (0..=path.len()).any(|depth| matches(&glob.0, &path[..depth]))).collect()
    }
}

fn matches(glob: &[Option<usize>], path: &[usize]) -> bool {
    match (glob, path) {
        ([], _) => path.is_empty(),
        ([None], _) => !path.is_empty(),
        ([None, rest @ ..], _) => (0..=path.len()).any(|skipped| matches(rest, &path[skipped..])),
        ([Some(segment), rest @ ..], [name, below @ ..]) => NAMES[*name].1[*segment] && matches(rest, below),
        (_, []) => false,
    }
}

pub fn is_subset(one: &Set, other: &Set) -> bool {
    one.iter().zip(other).all(|(one, other)| !one || *other)
}

pub fn intersects(one: &Set, other: &Set) -> bool {
    one.iter().zip(other).any(|(one, other)| *one && *other)
}

impl Glob {
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub fn has_any_depth(&self) -> bool {
        self.0.contains(&None)
    }

    pub fn text(&self) -> String {
        format!(
            "/{}",
            self.0.iter().map(|segment| segment.map_or("**", |at| SEGMENTS[at])).collect::<Vec<_>>().join("/")
        )
    }

    /// Whether globset matches the path itself, and whether it matches that or a parent.
    pub fn judge(&self, path: &str) -> (bool, bool) {
        let matcher = GlobBuilder::new(&self.text()).literal_separator(true).build().unwrap().compile_matcher();
        let is_root =
            |path: &std::path::Path| if path.parent().is_none() { self.0.is_empty() } else { matcher.is_match(path) };
        (is_root(path.as_ref()), std::path::Path::new(path).ancestors().any(is_root))
    }
}

/// One path of one lane.
pub struct Rule<'a> {
    pub lane: &'a Lane,
    pub glob: &'a Glob,
    pub line: u32,
    pub roots: Set,
    pub covered: Set,
}

/// A model worked out for every path.
pub struct Reading<'a> {
    pub rules: Vec<Rule<'a>>,
    pub excluded: Set,
}

impl Model {
    /// Each path stands on a line of its own, from line 2 on: first the lanes', then the exclusions.
    pub fn text(&self) -> String {
        let lanes = self.lanes.iter().map(|lane| {
            let paths: Vec<String> = lane.paths.iter().map(|glob| format!("\"{}\"", glob.text())).collect();
            format!("lane {} {} {}\n", lane.name, paths.join(",\n"), if lane.protected { "" } else { "unprotected" })
        });
        let exclusions = self.exclusions.iter().map(|glob| format!("exclude \"{}\"\n", glob.text()));
        ["settings { std off }\n".into()].into_iter().chain(lanes).chain(exclusions).collect()
    }

    pub fn read(&self, world: &World) -> Reading<'_> {
        let paths = self.lanes.iter().flat_map(|lane| lane.paths.iter().map(move |glob| (lane, glob)));
        let rule =
            |((lane, glob), line)| Rule { lane, glob, line, roots: world.roots(glob), covered: world.covered(glob) };
        let exclusions: Vec<Set> = self.exclusions.iter().map(|glob| world.covered(glob)).collect();
        let excluded = (0..world.size()).map(|path| exclusions.iter().any(|covered| covered[path])).collect();
        Reading { rules: paths.zip(2..).map(rule).collect(), excluded }
    }
}

impl Reading<'_> {
    /// The pairs of lines of two lanes that can be rooted at one path, where neither is narrower.
    pub fn overlaps(&self) -> BTreeSet<(u32, u32)> {
        let pairs = self.rules.iter().flat_map(|one| self.rules.iter().map(move |other| (one, other)));
        let pairs = pairs.filter(|(one, other)| one.line < other.line && one.lane.name != other.lane.name);
        let pairs = pairs.filter(|(one, other)| {
            intersects(&one.roots, &other.roots)
                && is_subset(&one.roots, &other.roots) == is_subset(&other.roots, &one.roots)
        });
        pairs.map(|(one, other)| (one.line, other.line)).collect()
    }

    /// For each rule, the paths that it holds against exclusions and other lanes.
    pub fn held(&self) -> Vec<Set> {
        let held = |rule: &Rule| {
            let beats = |other: &&Rule| {
                let is_narrower = is_subset(&other.roots, &rule.roots) && other.roots != rule.roots;
                other.lane.name != rule.lane.name && (other.glob.depth() > rule.glob.depth() || is_narrower)
            };
            let rivals: Vec<&Rule> = self.rules.iter().filter(beats).collect();
            let holds = |path: usize| {
                rule.covered[path] && !self.excluded[path] && !rivals.iter().any(|rival| rival.covered[path])
            };
            (0..self.excluded.len()).map(holds).collect()
        };
        self.rules.iter().map(held).collect()
    }

    /// For each path, the lane that owns it.
    pub fn owners(&self) -> Vec<Option<&Lane>> {
        let held = self.held();
        (0..self.excluded.len()).map(|path| Some(self.rules[held.iter().position(|set| set[path])?].lane)).collect()
    }
}

/// The hook's own judgement, on a frozen table.
pub struct Hook(Table);

impl Hook {
    pub fn new(policy: &Policy) -> Hook {
        Hook(Table::from_bytes(freeze(policy).unwrap()).unwrap())
    }

    pub fn verdict(&self, path: &str) -> Verdict {
        self.ask(path, |judge, path| judge.verdict(path).unwrap())
    }

    /// The lanes that have a say.
    pub fn holders(&self, path: &str) -> BTreeSet<String> {
        let name = |verdict| match verdict {
            Verdict::Open(lane, ..) | Verdict::Closed(lane, ..) => Some(lane.name),
            _ => None,
        };
        self.ask(path, |judge, path| judge.verdicts(path).unwrap()).into_iter().filter_map(name).collect()
    }

    fn ask<T>(&self, path: &str, question: impl Fn(&Judge, &ResolvedPath) -> T) -> T {
        let resolved =
            resolve(&ResolvedPath::root(), path.as_ref(), LastLink::Keep, |_| Ok(Entry::Missing)).unwrap().path;
        assert_eq!(resolved.as_bytes(), path.as_bytes(), "the path is not normal");
        let (session, own) = (Session::default(), OwnFiles::default());
        question(&Judge::new(&self.0, &own, &|| Access::without_grants(&session)), &resolved)
    }

    /// The lane's name, and whether it is closed.
    pub fn owner(&self, path: &str) -> Option<(String, bool)> {
        match self.verdict(path) {
            Verdict::Open(lane, ..) => Some((lane.name, false)),
            Verdict::Closed(lane, ..) => Some((lane.name, true)),
            _ => None,
        }
    }
}
