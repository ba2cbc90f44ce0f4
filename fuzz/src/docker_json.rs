//! The case of a key changes nothing in a request for a container, and a mount that is made read-only is read so.

use std::io::{BufReader, Write};
use std::os::unix::net::UnixStream;

use lane_guard_relay::docker::Daemon;
use lane_guard_relay::docker::container::{Container, Mount};
use lane_guard_relay::docker::extra_mounts::{ExtraMount, Purpose};
use lane_guard_relay::docker::http::Request;
use lane_guard_relay::docker::rewrite::apply;
use serde_json::Value;

use crate::seeds_of;

const VOLUME: &str = r#"{"Name":"v","Mountpoint":"/data/v"}"#;
const CONTAINER: &str = r#"{"Mounts":[{"Type":"bind","Source":"/w/prod","Destination":"/from","RW":true}]}"#;

thread_local! {
    /// Leads to a mock that knows the volume `v` and the container `c`.
    static DAEMON: UnixStream = {
        let (ours, theirs) = UnixStream::pair().unwrap();
        std::thread::spawn(move || {
            while let Ok(request) = Request::read(&mut BufReader::new(&theirs)) {
                let (status, body) = match &*request.target {
                    "/volumes/v" => (200, VOLUME),
                    "/containers/c/json" => (200, CONTAINER),
                    _ => (404, ""),
                };
                let response = format!("HTTP/1.1 {status} \r\nContent-Length: {}\r\n\r\n{body}", body.len());
                (&theirs).write_all(response.as_bytes()).unwrap();
            }
        });
        ours
    };
}

fn created(request: &Value) -> Option<Container> {
    DAEMON.with(|socket| Container::to_create(request, &mut Daemon(BufReader::new(socket))).ok())
}

fn summary(container: &Container) -> String {
    let mounts = container.mounts.iter().map(|mount| (&mount.target, &mount.source, mount.is_writable, &mount.volume));
    format!("{:?}", (mounts.collect::<Vec<_>>(), container.can_remount, &container.pid_mode))
}

pub fn run(input: &[u8]) -> bool {
    let Ok(mut request) = serde_json::from_slice::<Value>(input) else { return false };
    DAEMON.with(|socket| drop(Container::of_service(&request, &mut Daemon(BufReader::new(socket)))));
    drop(Container::of_plugin(&request));
    let Some(container) = created(&request) else { return false };

    let keys = ["HostConfig", "Binds", "Mounts", "Source", "ReadOnly", "Privileged", "VolumesFrom", "CapAdd"];
    let respell = |text: String, key: &&str| {
        text.replace(&format!("{key:?}:"), &format!("{:?}:", key.replace('s', "ſ").to_ascii_uppercase()))
    };
    let original = request.to_string();
    let respelled = created(&serde_json::from_str(&keys.iter().fold(original.clone(), respell)).unwrap());
    // The keys of these two are paths.
    if !["volumes\":", "tmpfs\":"].iter().any(|key| original.to_lowercase().contains(key)) {
        assert_eq!(respelled.as_ref().map(summary), Some(summary(&container)));
    }

    let shown = container.mounts.iter().enumerate().filter(|(_, mount)| mount.source.is_some());
    let close = |(mount, given): (usize, &Mount)| ExtraMount {
        mount,
        target: given.target.clone(),
        purpose: Purpose::CloseWhole,
        refused: None,
    };
    let guards: Vec<ExtraMount> = shown.map(close).collect();
    if apply(&mut request, &container, &guards).is_err() {
        return false;
    }
    for mount in created(&request).expect("the rewritten request is refused").mounts {
        assert!(mount.source.is_none() || !mount.is_writable, "{:?} is writable: {request}", mount.target);
    }
    !guards.is_empty()
}

pub fn seeds() -> Vec<Vec<u8>> {
    seeds_of(&[
        r#"{"Image":"a","HostConfig":{"Binds":["/w/prod:/p:rw,z","v:/v","/w/../a:/a:ro","/lone"],"Privileged":true}}"#,
        r#"{"HostConfig":{"Mounts":[{"Type":"bind","Source":"/w","Target":"/w","ReadOnly":false,"BindOptions":{"CreateMountpoint":true}}],"CapAdd":"cap_sys_admin"}}"#,
        r#"{"Mounts":[{"type":"volume","source":"n","target":"/n","VolumeOptions":{"Subpath":"a","DriverConfig":{"Options":{"o":"bind,upperdir=/u","device":"/w"}}}}]}"#,
        r#"{"Volumes":{"/from":{}},"HostConfig":{"VolumesFrom":["c:rw"],"Tmpfs":{"/t":""},"PidMode":"container:c"}}"#,
        r#"{"TaskTemplate":{"ContainerSpec":{"Mounts":[{"Source":"/w","Target":"/w"}]}},"Config":{"Mounts":[{"Source":"/w","Options":["ro"]}]}}"#,
    ])
}
