//! A fenced command has all that it would have inherited.

use super::site::{EVERYONE, FIXED, Site, USERS, has_programs};

/// Starts the hook with no shell script between, which would itself change what is inherited.
const DIRECT: &str = "direct='lane-guard-hook fence --table {W}/etc/policy.lgt --'";

#[test]
fn status_streams_and_arguments_pass_through() {
    let script = r#"
        status() { "$@" && echo 0 || echo $?; }
        same "$(status fenced sh -c 'exit 42') $(status fenced sh -c 'kill -TERM $$')" '42 143'
        same "$(status fenced no-such-program) $(status fenced ./a)" '127 126'
        same "$(echo in | fenced sh -c 'cat; echo err >&2; echo three >&3' 2>&1 3>&1)" $'in\nerr\nthree'
        words=('' 'a b' '!x' "it's" $'\xff\n' --table -c)
        same "$(fenced printf '<%s>' "${words[@]}")" "$(printf '<%s>' "${words[@]}")"
        same "$(lane-guard-hook fence --table "$TABLE" -c $'cat <<END | tr a-z A-Z\n$0 $1!\nEND' zero one)" 'ZERO ONE!'
        echo 'echo no first line' > plain; chmod +x plain; same "$(fenced ./plain)" 'no first line'"#;
    Site::standard().check(EVERYONE, script);
}

#[test]
fn the_process_inherits_what_it_would_have() {
    let script = r#"
        alike() { same "$(eval "$1 $direct $2")" "$(eval "$1 $2")"; }
        signals='grep -E "^(Sig(Blk|Ign)|ShdPnd|Umask)" /proc/self/status'
        alike '' "$signals"
        alike 'umask 027; env --ignore-signal=PIPE,CHLD,HUP --block-signal=USR1,CHLD' "$signals"
        alike "env -i PATH=$PATH ODD=$'\\xff'" env
        alike '' 'ls /proc/self/fd'
        alike '' 'sh -c "[ -e /proc/self/fd/0 ] || echo closed" <&-'
        alike 'setarch -R' 'cat /proc/self/personality'
        alike '' 'sh -c "id -u; id -g; ulimit -a; pwd"'
        same "$($direct yes 2>&1 | head -1; echo ${PIPESTATUS[0]})" $'y\n141'"#;
    let site = Site::standard();
    site.check(EVERYONE, &format!("{DIRECT}{script}"));
    let ids = r#"; $direct sh -c 'echo $$ $PPID > ids' & child=$!; wait; same "$(cat ids)" "$child $$""#;
    site.check(FIXED, &format!("{DIRECT}{ids}"));
}

#[test]
fn background_jobs_outlive_the_command_and_stay_fenced() {
    let script = r#"
        mkfifo go done
        fenced sh -c '(read line < go; echo x > ../prod/a; echo $? > done) > /dev/null 2>&1 &'
        echo > go; [ "$(cat done)" != 0 ]
        sleep 30 & fenced kill $!; wait $! || same $? 143"#;
    Site::standard().check(EVERYONE, script);
}

#[test]
fn the_terminal_is_still_the_commands() {
    if has_programs(&["script"]) {
        let script = r#"
            job='(kill -STOP $BASHPID) & ! wait $!; fg'
            script -qec "fenced bash -ec '[ -t 0 ]; echo x > /dev/tty; echo y > \$(tty); set -m; $job'" /dev/null
            fenced script -qec tty /dev/null | grep /dev/pts/"#;
        Site::standard().check(EVERYONE, script);
    }
}

#[test]
fn a_working_directory_that_the_user_may_not_enter_is_kept() {
    let Some(site) = Site::standard().prepared_by_root("mkdir -m 700 ../../private; cd ../../private") else { return };
    let script = "same \"$(fenced readlink /proc/self/cwd)\" {W}/up/private; held 'echo x > {W}/up/site/prod/a'";
    site.check(&USERS[..2], script);
}
