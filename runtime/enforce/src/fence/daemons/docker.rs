//! Finds Docker where no process shows it: behind a forwarded socket, or at a TCP port of this machine.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use lane_guard_disk::{Disk, RealDisk, unless_barred};
use lane_guard_fence::live::Dial;
use rustix::net::sockopt::{Timeout, set_socket_timeout};

use super::super::authority::locked;
use super::kinds::{Kind, kind_of_program};
use crate::fence::processes::Process;

/// Looking through all processes takes milliseconds. No Docker daemon starts to listen as soon as this.
const PORTS_LIFE: Duration = Duration::from_millis(250);
const DOCKER_PORT: u16 = 2375;
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
const PING_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct DockerPorts(Mutex<Option<(Instant, Vec<u16>)>>);

impl DockerPorts {
    /// A daemon on another machine has none of our lanes.
    pub fn kind_at(&self, address: SocketAddr, dial: &mut Dial) -> io::Result<Option<Kind>> {
        let (host, port) = (address.ip().to_canonical(), address.port());
        let is_foreign = |error: io::Error| error.kind() == io::ErrorKind::AddrNotAvailable;
        if !host.is_loopback() && UdpSocket::bind((host, 0)).is_err_and(is_foreign) {
            return Ok(None);
        }
        let is_named = self.include(port)?;
        let connection = match (is_named || port == DOCKER_PORT).then(dial) {
            None => return Ok(None),
            // The caller's socket may be for datagrams.
            Some(Err(error)) if error.kind() == io::ErrorKind::ConnectionRefused => return Ok(None),
            Some(connection) => connection?,
        };
        Ok(if answers_as_docker(connection)? { Some(Kind::Docker) } else { is_named.then_some(Kind::SealedDocker) })
    }

    fn include(&self, port: u16) -> io::Result<bool> {
        let mut known = locked(&self.0);
        let ports = match known.take().filter(|(read, _)| read.elapsed() < PORTS_LIFE) {
            Some(ports) => ports,
            None => docker_ports().map(|ports| (Instant::now(), ports))?,
        };
        Ok(known.insert(ports).1.contains(&port))
    }
}

/// One that takes its time may be a daemon that systemd is starting.
pub fn answers_as_docker(connection: OwnedFd) -> io::Result<bool> {
    set_socket_timeout(&connection, Timeout::Recv, Some(PING_PATIENCE))?;
    let (mut connection, mut answer) = (File::from(connection), [0; 1024]);
    match connection.write_all(b"GET /_ping HTTP/1.0\r\n\r\n").and_then(|()| connection.read(&mut answer)) {
        Ok(length) => Ok(answer[..length].windows(13).any(|text| text.eq_ignore_ascii_case(b"\napi-version:"))),
        Err(error) => Ok(error.kind() == io::ErrorKind::WouldBlock),
    }
}

/// Those in the arguments and settings of each Docker daemon that is running.
fn docker_ports() -> io::Result<Vec<u16>> {
    let mut ports = Vec::new();
    for process in Process::all()? {
        if kind_of_program(process.read("comm")?.trim_end()) != Some(Kind::Docker) {
            continue;
        }
        let line = process.read("cmdline")?.replace('=', "\0");
        let words: Vec<&str> = line.split('\0').collect();
        let values =
            |names: &'static [&str]| words.windows(2).filter(|pair| names.contains(&pair[0])).map(|pair| pair[1]);
        let file = values(&["--config-file"]).next().unwrap_or("/etc/docker/daemon.json");
        let text = unless_barred(RealDisk.read(file.as_ref(), MAX_SETTINGS_BYTES)).map_err(io::Error::other)?.flatten();
        let settings: serde_json::Value = serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default();
        let listed = settings["hosts"].as_array().into_iter().flatten().filter_map(|host| host.as_str());
        let hosts =
            values(&["-H", "--host"]).chain(words.iter().filter_map(|word| word.strip_prefix("-H"))).chain(listed);
        ports.extend(hosts.filter_map(|host| host.rsplit(':').next()?.parse::<u16>().ok()));
    }
    Ok(ports)
}
