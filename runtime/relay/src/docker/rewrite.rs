//! Adds guards to a request to create a container.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Value, json};

use super::Denial;
use super::container::{Container, Given, is_flat, split_bind};
use super::extra_mounts::{ExtraMount, Purpose};
use super::json::Fields;

pub fn apply(request: &mut Value, container: &Container, extra_mounts: &[ExtraMount]) -> Result<(), Denial> {
    if extra_mounts.is_empty() {
        return Ok(());
    }
    let host = if is_flat(request)? { request } else { request.at_mut("HostConfig")? };
    let mut added = Vec::new();
    for ExtraMount { mount, target, purpose, .. } in extra_mounts {
        let mount = &container.mounts[*mount];
        let bind = |source: &Path, is_closed: bool| {
            Ok::<_, Denial>(
                json!({ "Type": "bind", "Source": text(source)?, "Target": text(target)?, "ReadOnly": is_closed }),
            )
        };
        match (purpose, mount.given) {
            (Purpose::Close(source), _) => added.push(bind(source, true)?),
            (Purpose::Pin(source) | Purpose::Reopen(source), _) => added.push(bind(source, false)?),
            (Purpose::HideSocket, _) => added.push(bind(Path::new("/dev/null"), true)?),
            (Purpose::HideProcesses, _) => added.push(json!({ "Type": "tmpfs", "Target": text(target)? })),
            // The daemon fills an empty volume from the image, even if it is mounted read-only.
            (Purpose::CloseWhole, Given::Bind(index)) => {
                let bind = &mut host.at_mut("Binds")?[index];
                let (source, target, mut mode) = split_bind(bind);
                // `z` and `Z` have it label the files for SELinux.
                mode.retain(|option| !matches!(*option, "rw" | "ro" | "nocopy" | "z" | "Z"));
                mode.extend(["ro"].into_iter().chain(mount.volume.as_ref().map(|_| "nocopy")));
                *bind = format!("{source}:{target}:{}", mode.join(",")).into();
            }
            (Purpose::CloseWhole, Given::Mount(index)) => {
                let given = &mut host.at_mut("Mounts")?[index];
                *given.at_mut("ReadOnly")? = true.into();
                if mount.volume.is_some() {
                    *given.at_mut("VolumeOptions")?.at_mut("NoCopy")? = true.into();
                }
            }
            (Purpose::CloseWhole, Given::Elsewhere) => added.push(match (&mount.volume, &mount.source) {
                (Some(name), _) => json!({
                    "Type": "volume", "Source": name, "Target": text(target)?, "ReadOnly": true, "VolumeOptions": { "NoCopy": true }
                }),
                (None, source) => bind(source.as_deref().unwrap_or(target), true)?,
            }),
        }
    }
    let given = host.list("Mounts")?.to_vec();
    *host.at_mut("Mounts")? = [given, added].concat().into();
    Ok(())
}

fn text(path: &Path) -> Result<&str, Denial> {
    let shown = || path.as_os_str().as_bytes().escape_ascii();
    path.to_str().ok_or_else(|| format!("{} must get a mount of its own, and its name is not UTF-8", shown()).into())
}
