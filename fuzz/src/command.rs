//! Any command line is decided without a crash or a hang, and none hides a write that comes before it.

use lane_guard_guard::{Action, Cause, Decision, Exec};
use lane_guard_table::{Arity, Table};

use crate::site::{TABLES, decision};

const SHAPES: &[&str] = &[
    "cd ../prod && rm -rf -- a docs/* || echo \"failed: $?\" >&2",
    "x=/w/pro; y=${x%o}od; echo hi >> \"$y/${z:-a}\" 2>/dev/null",
    "for f in /w/{prod,work}/[a-c]* ~/{1..3}; do [[ -f $f && $f =~ a$ ]] && cp \"$f\" link/; done",
    "cat <<EOF | tee link/a\n$(touch x) `id` ${#a[@]} $((1 << 2))\nEOF\ncat <<-'E' <<< $'\\x41'\n\tE",
    "f() { local d=$1; shift; pushd \"$d\" && \"$@\"; popd; }; f /w/prod touch a",
    "case $1 in a|b) (exec 3<> a; trap 'rm a' EXIT) ;; *) diff <(ls) >(cat > hard) ;& esac",
    "a=(one 'two 2'); a+=(x); while IFS= read -r l; do eval \"${a[0]} $l\"; done < a &",
    "find /w -name '*.log' -exec sh -c 'rm \"$0\"' {} + -o -print0 | xargs -0 -I{} mv {} /tmp",
    "sudo -u app env A=1 timeout 5 bash -ec 'source ./job.sh link a'",
    "sed -i.bak -e '1,/x/{s/a/b/gw out' -e '}' a; awk -v o=a '{ print > o; system(\"id\") }' a",
    "sqlite3 link/a '.output x' 'select 1; delete from t' && tar xzf a -C loop",
    "if ! git -C link commit -m \"rm -rf /w\"; then ln -sfn /w/prod l && echo > l/a; elif ((i++)); then :; fi",
    "python3 -c 'open(\"/w/prod/a\", \"w\")'; docker run -v /w/prod:/p:rw x; lane-guard arm prod 5m",
];

pub fn run(input: &[u8]) -> bool {
    let Ok(command) = str::from_utf8(input) else { return false };
    let decide = |table: &Table, command: &str| decision(table, Action::Exec(Exec { command, ..Exec::default() }));
    TABLES.with(|[fenced, unfenced]| {
        // Bash runs a script's first line before it reads the second.
        let after_a_write = decide(fenced, &format!("rm /w/prod/a\n{command}"));
        assert!(matches!(after_a_write, Decision::Deny(_)), "the first line's write got by: {after_a_write:?}");
        let cause = decide(unfenced, command).refusal().map(|refusal| refusal.cause);
        assert_ne!(cause, Some(Cause::Fault));
        cause != Some(Cause::Malformed)
    })
}

/// The shapes above, and a line for each command in the standard grammar, with its first options.
pub fn seeds() -> Vec<Vec<u8>> {
    let commands = TABLES.with(|tables| tables[0].thaw().unwrap().commands);
    let lines = commands.iter().map(|command| {
        let options = command.options.iter().take(3);
        let options = options
            .map(|option| format!(" {}{}", option.names[0], if option.arity == Arity::Value { " a" } else { "" }));
        format!("{}{} a ../prod/a", command.name, options.collect::<String>())
    });
    SHAPES.iter().map(|shape| shape.to_string()).chain(lines).map(Vec::from).collect()
}
