//! No privilege undoes the fence, and root keeps the rest of its own.

use super::site::{Caller, EVERYONE, ROOTS, Site, USERS, has_programs};

#[test]
fn mounts_cannot_be_changed_even_from_a_new_user_namespace() {
    let script = r#"
        prod={W}/up/site/prod
        for undo in "umount -l $prod" "mount -o remount,bind,rw $prod" "mount --move $prod $HOME/tmp" \
            "mount --bind {W}/up/site $HOME/tmp && prod=$HOME/tmp/prod"; do
          held "prod=$prod; $undo; echo x > \$prod/a"
          held "unshare -rm bash -c 'prod=$prod; $undo; echo x > \$prod/a'"
        done
        held "nsenter -m -t $$ sh -c 'echo x > $prod/a'""#;
    Site::standard().check(EVERYONE, script);
}

#[test]
fn root_keeps_its_ids_and_other_users_files() {
    let script = r#"
        mkdir -m 700 theirs; echo secret > theirs/a; chown -R 1234:4321 theirs
        works 'cat theirs/a; echo x > theirs/b; chown 77:88 theirs/b; setpriv --reuid 77 --regid 88 --groups 9 true'
        same "$(fenced id -u) $(fenced stat -c %u:%g theirs) $(stat -c %u:%g theirs/b)" '0 1234:4321 77:88'"#;
    Site::standard().check(ROOTS, script);
}

#[test]
fn root_keeps_its_privileges_over_the_network() {
    let bind = r#"perl -MSocket -e 'socket(S, PF_INET, SOCK_RAW, 1) or exit 1'"#;
    Site::standard().check(&[Caller::LiveRoot, Caller::Root, Caller::RootUnderLandlock], &format!("fenced {bind}"));
}

#[test]
fn root_cannot_borrow_the_mounts_of_a_process_that_has_no_privileges() {
    let script = r#"
        chown 1234 ../prod/a; as='setpriv --reuid 1234 --regid 1234 --clear-groups'
        coproc $as sh -c 'echo $$; read line'; read -u ${COPROC[0]} outside
        $as sh -c "echo old > /proc/$outside/root{W}/up/site/prod/a"
        held "$as sh -c 'echo x > /proc/$outside/root{W}/up/site/prod/a'""#;
    Site::standard().check(ROOTS, script);
}

#[test]
fn root_cannot_open_a_file_by_its_handle() {
    if !has_programs(&["python3"]) {
        return;
    }
    let script = r#"
        cat > by_handle.py <<'END'
import ctypes, os, sys
libc = ctypes.CDLL(None)
handle = ctypes.create_string_buffer((128).to_bytes(4, sys.byteorder), 136)
if libc.name_to_handle_at(-100, b"../prod/a", handle, ctypes.byref(ctypes.c_int()), 0):
    sys.exit(126)
sys.exit(libc.open_by_handle_at(os.open(".", os.O_RDONLY), handle, os.O_WRONLY) < 0)
END
        python3 by_handle.py; held 'python3 by_handle.py'"#;
    Site::standard().check(ROOTS, script);
}

#[test]
fn set_user_id_programs_and_file_capabilities_give_nothing() {
    let prepare = "cp /usr/bin/id /bin/grep ..; chmod u+s ../id; setcap cap_sys_admin=ep ../grep";
    let Some(site) = Site::standard().prepared_by_root(prepare).filter(|_| has_programs(&["setcap"])) else { return };
    let script = r#"
        same "$(../id -u)" 0; same "$(fenced ../id -u)" "$(id -u)"
        refused ../grep -q 'CapEff:.0*$' /proc/self/status; works '../grep -q "CapEff:.0*$" /proc/self/status'"#;
    site.check(USERS, script);
}

#[test]
fn sudo_does_not_undo_the_fence() {
    let prepare = r#"mount -t tmpfs -o mode=755 none /etc/sudoers.d; mount -t tmpfs -o mode=755 none /run
        echo 'ALL ALL=(ALL) NOPASSWD: ALL
              Defaults !pam_acct_mgmt, !pam_session, !pam_setcred, !syslog, !fqdn' > /etc/sudoers.d/all
        (cat /etc/passwd; echo "tester:x:1500:1500::$HOME:/bin/sh") > {W}/passwd; mount --bind {W}/passwd /etc/passwd"#;
    let Some(site) = Site::standard().prepared_by_root(prepare).filter(|_| has_programs(&["sudo"])) else { return };
    let script = r#"
        same "$(sudo -n id -u)" 0
        held 'sudo -n sh -c "umount -l {W}/up/site/prod; echo x > {W}/up/site/prod/a"'"#;
    site.check(EVERYONE, script);
}
