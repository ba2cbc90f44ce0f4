//! The fixed fence: a picture of what is closed when the command starts, held with mounts or else with Landlock.

mod allow_list;
mod inherited;
mod mounts;
mod namespace;
mod ssh;
mod writability;

use std::io;
use std::path::Path;

use self::allow_list::{AllowList, Seal};
use crate::kernel::{Privileges, Rules};
use crate::{Backend, Boundary, FenceError, Plan, Survey};
use inherited::Inherited;
use namespace::UserNamespace;
use ssh::SshSettings;
pub use writability::could_create;

type Result<T> = std::result::Result<T, FenceError>;

/// Confines this process, which must have one thread. After an error it is fit only to report it and exit.
///
/// `if_mounted` is closed only by mounts: those paths are not worth the directories that Landlock would freeze.
pub fn raise(plan: &Plan, if_mounted: &[Boundary]) -> Result<Backend> {
    let privileges = Privileges::current().doing("read the capabilities of", "this process")?;
    let backend = match Inherited::list().and_then(|inherited| Ok((inherited, NamespaceRoute::find(&privileges)?))) {
        Ok((inherited, route)) => {
            let wider = (!if_mounted.is_empty()).then(|| plan.also_closing(if_mounted));
            let plan = wider.as_ref().unwrap_or(plan);
            route.mount(plan, &privileges)?;
            inherited.reopen(plan)?;
            Backend::Mounts
        }
        Err(namespace) => {
            AllowList::new(namespace)?.enforce(&writability::within_reach(plan))?;
            Backend::Landlock
        }
    };
    privileges.drop_those_that_undo_a_fence().doing("drop the privileges of", "this process")?;
    Ok(backend)
}

/// Finds out what [`raise`] would do, and leaves this process as it is.
pub fn survey(plan: &Plan) -> Result<Survey> {
    let privileges = Privileges::current().doing("read the capabilities of", "this process")?;
    let trial = Inherited::list().and_then(|_| match NamespaceRoute::seal(&privileges) {
        Some(_) if namespace::could_unshare_mounts() => Ok(()),
        _ => UserNamespace::create(&privileges).map(drop),
    });
    let Err(namespace) = trial else {
        return Ok(Survey { backend: Backend::Mounts, namespace_refusal: None, frozen: Vec::new() });
    };
    let namespace_refusal = Some(io::Error::new(namespace.kind(), namespace.to_string()));
    AllowList::new(namespace)?;
    let plan = writability::within_reach(plan);
    let frozen = allow_list::frozen(&plan).into_iter().filter(|directory| writability::can_change(directory));
    Ok(Survey { backend: Backend::Landlock, namespace_refusal, frozen: frozen.map(Path::to_owned).collect() })
}

/// Adds the rules of the Landlock backend to a set that is about to be enforced.
pub fn allow_all_but(rules: &mut Rules, plan: &Plan) -> Result<()> {
    allow_list::allow_around(rules, plan)
}

/// How this process comes by a mount namespace.
enum NamespaceRoute {
    /// It has made one by its own right, and so keeps its ids and its privileges over the network.
    Unshared(Seal),
    Through(UserNamespace),
}

impl NamespaceRoute {
    fn find(privileges: &Privileges) -> io::Result<NamespaceRoute> {
        match NamespaceRoute::seal(privileges) {
            Some(seal) if namespace::unshare_mounts().is_ok() => Ok(NamespaceRoute::Unshared(seal)),
            _ => UserNamespace::create(privileges).map(NamespaceRoute::Through),
        }
    }

    fn seal(privileges: &Privileges) -> Option<Seal> {
        privileges.can_mount().then(Seal::new).flatten()
    }

    fn mount(self, plan: &Plan, privileges: &Privileges) -> Result<()> {
        match self {
            NamespaceRoute::Unshared(seal) => {
                mounts::apply(plan)?;
                seal.enforce()
            }
            NamespaceRoute::Through(namespace) => {
                // Read while root's files can still be told from other users'.
                let ssh = (!privileges.can_map_every_id()).then(SshSettings::read);
                namespace.enter().doing("enter a user namespace for", "this process")?;
                ssh.map_or(Ok(()), SshSettings::show_as_own)?;
                mounts::apply(plan)
            }
        }
    }
}

trait Doing<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for std::result::Result<T, E> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| FenceError::Failed { action, path: path.as_ref().to_owned(), cause: cause.into() })
    }
}
