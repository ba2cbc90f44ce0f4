//! Connections to daemons, as each kind of user. `tests/situations` has the real Docker and systemd.

use super::site::{LIVE, Site, has_programs};

/// `create SETTINGS` prints what the engine is asked for. Each of its volumes shows `{W}/up/site`.
const ENGINE: &str = r#"
python3 {W}/bin/engine.py docker.sock {W}/up/site > /dev/null 2>&1 & trap "kill $!" EXIT
until curl -s --unix-socket docker.sock http://d/_ping > /dev/null; do sleep 0.02; done
create() { fenced curl -sS --unix-socket docker.sock -d "{\"HostConfig\": $1}" http://d/containers/create; }
mounts() { jq -r '[.HostConfig.Mounts[] | .Target + (if .ReadOnly then ":ro" else "" end)] | join(" ")'; }
"#;

#[test]
fn a_forwarded_docker_socket_is_relayed() {
    if has_programs(&["python3", "curl", "jq"]) {
        let script = r#"
            same "$(create '{"Binds": ["{W}/up/site:/s"]}' | mounts)" '/s/billing:ro /s/prod:ro /s/prod/docs /s/prod/tmp'
            same "$(create '{"Binds": ["{W}/up/site/work:/w"], "Other": 1.5}')" '{"HostConfig":{"Binds":["{W}/up/site/work:/w"],"Other":1.5}}'
            part='{"Type": "volume", "Source": "v", "Target": "/p", "VolumeOptions": {"Subpath": "prod"}}'
            same "$(create "{\"Mounts\": [$part]}" | mounts)" '/p:ro /p/docs /p/tmp'
        "#;
        Site::standard().with_cli().check(LIVE, &format!("{ENGINE}{script}"));
    }
}

#[test]
fn without_the_relay_docker_is_not_reached() {
    if has_programs(&["python3", "curl"]) {
        let script = "refused create {} 2> said; grep 'lane-guard, which cannot be run' said";
        Site::standard().check(LIVE, &format!("{ENGINE}{script}"));
    }
}

#[test]
fn a_request_whose_length_is_unclear_ends_the_connection() {
    if has_programs(&["python3", "curl"]) {
        let script = r#"
            send() { printf "$1" | fenced python3 -c 'import socket, sys
s = socket.socket(socket.AF_UNIX); s.connect("docker.sock"); s.sendall(sys.stdin.buffer.read()); s.shutdown(1)
print(s.makefile().read())'; }
            send 'POST /x HTTP/1.1\r\nContent-Length: 4\r\n\r\necho' | grep echo
            for rest in '1.1\r\nContent-Length: 4\r\nTransfer-Encoding: chunked' '1.1\r\nContent-Length: +4' \
                '1.0\r\nTransfer-Encoding: chunked' '1.1\r\nContent-Length: 4\r\nContent-Length: 0' '2.0'; do
                same "$(send "POST /x HTTP/$rest\r\n\r\necho" 2> /dev/null)" ''
            done
        "#;
        Site::standard().with_cli().check(&LIVE[2..3], &format!("{ENGINE}{script}"));
    }
}

#[test]
fn only_the_agents_own_tmux_takes_orders() {
    if has_programs(&["tmux"]) {
        let script = r#"
            trap 'tmux -S owners kill-server; tmux -S own kill-server' EXIT
            tmux -S owners -f /dev/null new-session -d
            held 'tmux -S owners run-shell "echo new > $PWD/../prod/a"'
            works 'tmux -S own -f /dev/null new-session -d'
            works 'tmux -S own run-shell "cd $PWD; echo new > ../prod/a; echo ran > free"'
            same "$(cat free)" ran
        "#;
        Site::standard().check(LIVE, script);
    }
}
