//! Whether a table still says what its policy does.

use std::io;
use std::path::Path;

use lane_guard_compiler::Source;
use lane_guard_table::Origin;

/// What to tell the owner, unless the policy is as it was compiled. A signed table's policy is on another machine.
pub fn staleness(origin: &Origin) -> Option<String> {
    let path = Some(Path::new(&origin.path)).filter(|path| path.is_absolute())?;
    let read = path.metadata().and_then(|metadata| match metadata.is_file() {
        true => Source::read(path),
        false => Err(io::Error::other("it is not a regular file")),
    });
    let policy = path.display();
    Some(match read {
        Ok(source) if source.digest() == origin.digest => return None,
        Ok(_) => format!("{policy} has been edited since it was compiled: run `lane-guard compile` for that to count"),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            format!("{policy} is gone; the table that was compiled from it is still in force")
        }
        Err(error) => format!("{policy} cannot be read, so it may have been edited since it was compiled: {error}"),
    })
}
