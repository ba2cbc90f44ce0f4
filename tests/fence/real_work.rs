//! Real tools do their usual work next to a closed lane.

use std::path::Path;
use std::process::Command;

use super::site::{Caller, EVERYONE, Site, USERS, has_programs};
use crate::support::{Ran, skip};

/// Shows a directory of tools at `{W}/tools` if it takes root to reach it, and gives the path to use.
pub fn with_tools(site: Site, directory: &Path) -> (Site, String) {
    if !super::site::is_root() {
        return (site, directory.display().to_string());
    }
    let mount = format!("mkdir -p {{W}}/tools; mount --bind '{}' {{W}}/tools", directory.display());
    (site.prepared_by_root(&mount).unwrap(), "{W}/tools".into())
}

#[test]
fn cargo_builds() {
    let sysroot = Ran::of(Command::new("rustc").args(["--print", "sysroot"])).exits(0).stdout;
    let (site, tools) = with_tools(Site::standard(), sysroot.trim().as_ref());
    let script = r#"
        works 'cargo new -q --vcs none app; cd app; cargo build -q --offline'
        same "$(fenced app/target/debug/app)" 'Hello, world!'"#;
    site.check(
        &[Caller::LiveRoot, Caller::LiveUser, Caller::User, Caller::UserUnderLandlock],
        &format!("PATH={tools}/bin:$PATH{script}"),
    );
}

#[test]
fn npm_installs_a_local_package() {
    if !has_programs(&["npm"]) {
        return;
    }
    let node = Ran::of(Command::new("node").args(["-p", "path.resolve(process.execPath, '../..')"])).exits(0).stdout;
    let (site, tools) = with_tools(Site::standard(), node.trim().as_ref());
    let script = r#"
        mkdir ../prod/package; cd ../prod/package
        echo '{"name": "local", "version": "1.0.0"}' > package.json; echo 'module.exports = 42' > index.js
        cd ../..; tar czf prod/local.tgz -C prod package; cd work; echo '{}' > package.json
        works 'npm install --offline --no-audit --no-fund --no-update-notifier ../prod/local.tgz'
        same "$(fenced node -p 'require("local")')" 42"#;
    site.check(
        &[Caller::LiveRoot, Caller::LiveUser, Caller::User, Caller::UserUnderLandlock],
        &format!("PATH={tools}/bin:$PATH{script}"),
    );
}

#[test]
fn python_makes_a_virtual_environment() {
    if !Command::new("/usr/bin/python3").args(["-c", "import ensurepip"]).output().is_ok_and(|ran| ran.status.success())
    {
        return skip("python3-venv is not installed");
    }
    let site = Site::standard();
    let used = r#"same "$(fenced venv/bin/python -c 'import sys; print(sys.prefix)')" "$PWD/venv""#;
    site.check(EVERYONE, &format!("works '/usr/bin/python3 -m venv --without-pip venv'; {used}"));
    // Installing pip takes seconds.
    site.check(&USERS[..2], "works '/usr/bin/python3 -m venv venv; venv/bin/pip --version'");
}

const REPOSITORY: &str = r#"
    git config --global user.name Tester; git config --global user.email tester@example.com
    git -C ../prod init -qb main; git -C ../prod add a; git -C ../prod commit -qm first"#;

#[test]
fn git_reads_a_closed_repository_and_commits_to_a_clone() {
    let script = r#"
        works 'git -C ../prod status; git clone -q ../prod clone; cd clone; echo new > a; git commit -qam second; git gc -q'
        same "$(git -C clone log --format=%s)" $'second\nfirst'
        held 'git -C ../prod commit --allow-empty -m third'"#;
    if has_programs(&["git"]) {
        Site::standard().check(EVERYONE, &format!("{REPOSITORY}{script}"));
    }
}

/// ssh checks who owns each file that its settings include, and in a user namespace root's files look like nobody's.
#[test]
fn git_fetches_over_ssh_with_settings_that_root_owns() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let prepare = format!(
        r#"mount -t tmpfs -o mode=755 none /etc/ssh; mount -t tmpfs -o mode=755 none /run
        mkdir /run/sshd /etc/ssh/ssh_config.d
        echo 'Include /etc/ssh/ssh_config.d/*.conf' > /etc/ssh/ssh_config
        printf 'Host server\n HostName 127.0.0.1\n Include {{W}}/nested\n' > {{W}}/linked
        ln -s {{W}}/linked /etc/ssh/ssh_config.d/server.conf
        printf 'Port {port}\nIdentityFile %s\nUserKnownHostsFile %s\nBatchMode yes\n' $HOME/key $HOME/known > {{W}}/nested
        printf '%s:*:%s:%s::%s:/bin/sh\n' root 0 0 $HOME tester 1500 1500 $HOME sshd 99 99 /run/sshd > {{W}}/passwd
        mount --bind {{W}}/passwd /etc/passwd"#
    );
    let Some(site) = Site::standard().prepared_by_root(&prepare) else { return };
    let script = format!(
        r#"
        ssh-keygen -qt ed25519 -N '' -f ~/key; echo "[127.0.0.1]:{port} $(cat ~/key.pub)" > ~/known
        $(command -v sshd) -De -f /dev/null -h ~/key -o ListenAddress=127.0.0.1:{port} -o PidFile=none \
          -o AuthorizedKeysFile=$HOME/key.pub -o StrictModes=no > ~/sshd.log 2>&1 &
        trap "kill $!; wait; cat ~/sshd.log" EXIT
        for try in {{1..200}}; do grep -q listening ~/sshd.log && break; sleep 0.05; done
        works 'git init -q; git fetch -q server:{{W}}/up/site/prod main'
        same "$(git log --format=%s FETCH_HEAD)" first
        if [ $(id -u) != 0 ]; then held 'echo x >> /etc/ssh/ssh_config.d/server.conf'; fi"#
    );
    if has_programs(&["git", "ssh", "/usr/sbin/sshd"]) {
        site.check(EVERYONE, &format!("{REPOSITORY}{script}"));
    }
}
