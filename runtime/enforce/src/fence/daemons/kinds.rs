//! The daemons that we know, by their programs and by the names that they bind.

use std::{fs, io};

use crate::fence::processes::{Process, if_visible};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Tmux,
    Screen,
    /// systemd's own D-Bus socket.
    Manager,
    VarlinkManager,
    Bus,
    /// Or another engine with Docker's API.
    Docker,
    /// Behind TLS.
    SealedDocker,
}

/// By the title that it has given itself, or by its program's file.
pub fn program_of(process: Process) -> io::Result<Option<Kind>> {
    let title = process.read("comm")?;
    // tmux puts this behind whatever name it was started by.
    if title.ends_with(": server\n") || title.starts_with("tmux: server") {
        return Ok(Some(Kind::Tmux));
    }
    if let Some(kind) = kind_of_program(title.trim_end()) {
        return Ok(Some(kind));
    }
    let file = if_visible(fs::read_link(process.file("exe")))?.unwrap_or_default();
    Ok(file.file_name().and_then(|name| kind_of_program(name.to_str()?.trim_end_matches(" (deleted)"))))
}

pub fn kind_of_program(name: &str) -> Option<Kind> {
    let is_version = |rest: &str| rest.starts_with(|first: char| first.is_ascii_digit());
    Some(match name.split_once('-').filter(|(_, rest)| is_version(rest)).map_or(name, |(name, _)| name) {
        "tmux" => Kind::Tmux,
        "screen" | "SCREEN" => Kind::Screen,
        "systemd" => Kind::Manager,
        "dbus-daemon" | "dbus-broker" => Kind::Bus,
        "dockerd" | "dockerd-current" | "podman" => Kind::Docker,
        _ => return None,
    })
}

/// What a socket that was bound to this name is for, unless its holder shows otherwise.
pub fn kind_by_name(name: &str) -> Option<Kind> {
    let mut names = name.rsplit('/');
    Some(match (names.next()?, names.next().unwrap_or_default()) {
        ("private", "systemd") => Kind::Manager,
        ("io.systemd.Manager", _) => Kind::VarlinkManager,
        ("bus" | "system_bus_socket", _) => Kind::Bus,
        (_, directory) if directory.strip_prefix("tmux-").is_some_and(|user| user.parse::<u32>().is_ok()) => Kind::Tmux,
        (_, directory) if directory.starts_with("S-") && name.contains("screen") => Kind::Screen,
        (file, _) if file.starts_with("docker") || file.starts_with("podman") => Kind::Docker,
        _ => return None,
    })
}

/// Whether clients look for systemd or a bus at this name, so that no other kind of server would choose it.
pub fn is_reserved(name: &str) -> bool {
    ["/systemd/private", "/io.systemd.Manager", "/system_bus_socket"].iter().any(|end| name.ends_with(end))
        || name.starts_with("/run/user/") && name.ends_with("/bus") && name.matches('/').count() == 4
}
