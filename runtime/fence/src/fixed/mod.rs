//! The fixed fence: closes what exists when the command starts, with read-only mounts or else with Landlock.

mod inherited;
mod landlock;
mod mounts;
mod namespace;
mod ssh;
mod writability;

use std::io;
use std::path::Path;

pub use self::landlock::allow_all_but;
use self::landlock::{EmptyDomain, WriteRuleset};
use crate::kernel::Privileges;
use crate::{Backend, Boundary, FenceError, Plan, Survey};
use inherited::Inherited;
use namespace::UserNamespace;
use ssh::SshSettings;
pub use writability::could_create;

type Result<T> = std::result::Result<T, FenceError>;

/// Confines this process, which must have one thread. After an error it is fit only to report it and exit.
///
/// `if_mounted` is closed only by mounts: those paths are not worth the directories that Landlock would freeze.
pub fn enter(plan: &Plan, if_mounted: &[Boundary]) -> Result<Backend> {
    let privileges = Privileges::current().context("read the capabilities of", "this process")?;
    let backend = match Inherited::list().and_then(|inherited| Ok((inherited, MountNamespace::find(&privileges)?))) {
        Ok((inherited, namespace)) => {
            let wider = (!if_mounted.is_empty()).then(|| plan.also_closing(if_mounted));
            let plan = wider.as_ref().unwrap_or(plan);
            namespace.mount(plan, &privileges)?;
            inherited.reopen(plan)?;
            Backend::Mounts
        }
        Err(namespace) => {
            WriteRuleset::new(namespace)?.enforce(&writability::without_unwritable(plan))?;
            Backend::Landlock
        }
    };
    privileges.drop_those_that_undo_a_fence().context("drop the privileges of", "this process")?;
    Ok(backend)
}

/// Finds out what [`enter`] would do, and leaves this process as it is.
pub fn survey(plan: &Plan) -> Result<Survey> {
    let privileges = Privileges::current().context("read the capabilities of", "this process")?;
    let trial = Inherited::list().and_then(|_| match MountNamespace::empty_domain(&privileges) {
        Some(_) if namespace::could_unshare_mounts() => Ok(()),
        _ => UserNamespace::create(&privileges).map(drop),
    });
    let Err(namespace) = trial else {
        return Ok(Survey { backend: Backend::Mounts, namespace_refusal: None, frozen: Vec::new() });
    };
    let namespace_refusal = Some(io::Error::new(namespace.kind(), namespace.to_string()));
    WriteRuleset::new(namespace)?;
    let plan = writability::without_unwritable(plan);
    let frozen = landlock::frozen(&plan).into_iter().filter(|directory| writability::can_change(directory));
    Ok(Survey { backend: Backend::Landlock, namespace_refusal, frozen: frozen.map(Path::to_owned).collect() })
}

/// How this process gets a mount namespace.
enum MountNamespace {
    /// It has made one with `CAP_SYS_ADMIN`, and so keeps its ids and its privileges over the network.
    Unshared(EmptyDomain),
    InUserNamespace(UserNamespace),
}

impl MountNamespace {
    fn find(privileges: &Privileges) -> io::Result<MountNamespace> {
        match MountNamespace::empty_domain(privileges) {
            Some(domain) if namespace::unshare_mounts().is_ok() => Ok(MountNamespace::Unshared(domain)),
            _ => UserNamespace::create(privileges).map(MountNamespace::InUserNamespace),
        }
    }

    fn empty_domain(privileges: &Privileges) -> Option<EmptyDomain> {
        privileges.can_mount().then(EmptyDomain::new).flatten()
    }

    fn mount(self, plan: &Plan, privileges: &Privileges) -> Result<()> {
        match self {
            MountNamespace::Unshared(domain) => {
                mounts::apply(plan)?;
                domain.enforce()
            }
            MountNamespace::InUserNamespace(namespace) => {
                // Read while root's files can still be told from other users'.
                let ssh = (!privileges.can_map_every_id()).then(SshSettings::read);
                namespace.enter().context("enter a user namespace for", "this process")?;
                ssh.map_or(Ok(()), SshSettings::mount_own_copies)?;
                mounts::apply(plan)
            }
        }
    }
}

trait Context<T> {
    fn context(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for std::result::Result<T, E> {
    fn context(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| FenceError::Failed { action, path: path.as_ref().to_owned(), cause: cause.into() })
    }
}
