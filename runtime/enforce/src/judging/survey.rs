//! Finds the symlinks that a table's patterns lead through, and looks again only where a directory has changed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lane_guard_disk::{
    DirectoryStamp, Disk, DiskError, Entry, ImpatientDisk, Owners, RealDisk, ResolvedPath, is_within, open_trusted,
    replace, sorted, unless_barred,
};
use lane_guard_state::{user_directory, user_directory_path};
use lane_guard_table::Table;
use serde::{Deserialize, Serialize};

use super::error::Result;
use super::links::{Link, Links};
use super::spelling::Rules;
use super::walker::{Child, Found, Step, Walk, look};

/// Another format needs another name. The file only saves time, so one that cannot be used is made again.
const FILE_NAME: &str = "survey.1";
/// Finding this many names takes longer than reading the file.
const WORTH_SAVING: usize = 64;

/// What a node matched in a directory, as far as that can lead to a symlink.
type Listings = BTreeMap<(OsString, u32), (DirectoryStamp, Vec<Child>)>;

#[derive(Default)]
pub struct Survey {
    pub links: Rc<Links>,
    /// Every directory that the links depend on. Empty before the first walk.
    stamps: BTreeMap<OsString, Option<DirectoryStamp>>,
    looks: Listings,
    /// How many names have been found since the file was read or written.
    unsaved: usize,
    has_unsaved_links: bool,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    table: u64,
    looks: Listings,
    /// Written path, target and hops.
    links: Vec<(OsString, OsString, Vec<OsString>)>,
}

fn stamp(disk: &ImpatientDisk, directory: &Path) -> std::result::Result<Option<DirectoryStamp>, DiskError> {
    // What bars the way is a directory above, which has a stamp of its own.
    unless_barred(disk.stamp(directory)).map(Option::flatten)
}

impl Survey {
    /// What an earlier process has left for this table, or else nothing. Either needs a [`Self::walk`].
    pub fn resume(table: &Table) -> Survey {
        let read = || {
            let path = user_directory_path(table.settings().state_dir.as_ref()).join(FILE_NAME);
            // Most tables have no such file, and this finds that out in one call.
            RealDisk.entry(&path).ok().filter(|entry| *entry != Entry::Missing)?;
            let mut bytes = Vec::new();
            open_trusted(&path, Owners::RootOrMe).ok()?.file.read_to_end(&mut bytes).ok()?;
            postcard::from_bytes(&bytes).ok().filter(|saved: &Saved| saved.table == table.identity())
        };
        let Some(Saved { looks, links, .. }) = read() else { return Survey::default() };
        let path = |text| ResolvedPath::from_kernel(PathBuf::from(text));
        let link = |(written, target, hops): (_, _, Vec<_>)| Link {
            written: path(written),
            target: path(target),
            hops: hops.into_iter().map(path).collect(),
        };
        Survey { links: Links::new(links.into_iter().map(link).collect()).into(), looks, ..Survey::default() }
    }

    /// Leaves the survey for the next process, if that would gain by it.
    pub fn save(&mut self, table: &Table) -> io::Result<()> {
        if self.unsaved < WORTH_SAVING && !self.has_unsaved_links {
            return Ok(());
        }
        (self.unsaved, self.has_unsaved_links) = (0, false);
        let text = |path: &ResolvedPath| path.as_os_str().to_owned();
        let link = |link: &Link| (text(&link.written), text(&link.target), link.hops.iter().map(text).collect());
        let links = self.links.all().iter().map(link).collect();
        let saved = Saved { table: table.identity(), looks: self.looks.clone(), links };
        let path = user_directory(table.settings().state_dir.as_ref())?.join(FILE_NAME);
        replace(&path, &postcard::to_stdvec(&saved).map_err(io::Error::other)?, 0o600)
    }

    /// The directories whose names and modes decide what the links are.
    pub fn directories(&self) -> impl Iterator<Item = &Path> {
        self.stamps.iter().filter(|(_, stamp)| stamp.is_some()).map(|(directory, _)| Path::new(directory))
    }

    pub fn is_current(&self, disk: &ImpatientDisk) -> Result<bool> {
        for (directory, then) in &self.stamps {
            if then.is_some_and(|then| !then.is_settled()) || stamp(disk, directory.as_ref())? != *then {
                return Ok(false);
            }
        }
        Ok(!self.stamps.is_empty())
    }

    /// Brings the links up to date, and answers whether the [`Self::directories`] are others than before.
    pub fn walk(&mut self, rules: Rules, disk: &ImpatientDisk) -> Result<bool> {
        // A walk that fails leaves nothing that could pass for current.
        let (old_stamps, mut old_looks) = (std::mem::take(&mut self.stamps), std::mem::take(&mut self.looks));
        let stamps = RefCell::new(BTreeMap::new());
        let stamp_once = |directory: &Path| {
            let known = stamps.borrow().get(directory.as_os_str()).copied();
            let taken = known.map_or_else(|| stamp(disk, directory), Ok)?;
            if known.is_none() {
                stamps.borrow_mut().insert(directory.as_os_str().to_owned(), taken);
            }
            Ok::<_, DiskError>(taken)
        };
        let mut look = |node, directory: &ResolvedPath| {
            let (key, now) = ((directory.as_os_str().to_owned(), node), stamp_once(directory)?);
            let known = old_looks.remove(&key).filter(|(then, _)| now.is_some_and(|now| then.vouches_for(&now)));
            let (mut children, cost) = match known {
                Some((_, children)) => (children, 0),
                None => {
                    let children = look(disk, &rules, node, directory)?;
                    let cost = children.len();
                    (children, cost)
                }
            };
            children.retain(|child| match child.found {
                None | Some(Found::Barred) => true,
                Some(found) => found == Found::Directory && child.goes_on,
            });
            let is_whole = children.iter().all(|child| child.found != Some(Found::Barred));
            if let Some(now) = now.filter(|now| now.is_settled() && is_whole) {
                self.unsaved += cost;
                self.looks.insert(key, (now, children.clone()));
            }
            Ok(children)
        };
        let mut entry = |path: &Path| {
            path.parent().map(stamp_once).transpose()?;
            disk.entry(path)
        };
        let mut links = Vec::new();
        let mut visit = |step: Step| {
            if step.found == Found::Barred {
                // Neither taking away the right to look nor an outage must make a link forgotten.
                let is_hidden = |link: &&Link| link.hops.iter().any(|hop| is_within(hop, step.real));
                links.extend(self.links.passing_within(step.real).into_iter().filter(is_hidden).cloned());
            } else if !step.last_links.is_empty() {
                links.push(Link {
                    written: step.written.clone(),
                    target: step.real.clone(),
                    hops: step.last_links.into(),
                });
            }
            Ok(true)
        };
        let top = ResolvedPath::root();
        Walk { look: &mut look, entry: &mut entry, visit: &mut visit }.enter(Step::at(0, &top, &top), true)?;

        let mut links = sorted(links);
        links.dedup();
        if links != self.links.all() {
            (self.links, self.has_unsaved_links) = (Links::new(links).into(), true);
        }
        self.stamps = stamps.into_inner();
        fn identity<'a>((path, stamp): (&'a OsString, &Option<DirectoryStamp>)) -> impl PartialEq + use<'a> {
            (path, stamp.map(|stamp| stamp.id))
        }
        Ok(!self.stamps.iter().map(identity).eq(old_stamps.iter().map(identity)))
    }
}
