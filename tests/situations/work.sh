# Real programs and other people's test suites, inside the live fence. All of these also hold with --no-userns.

prod() { put prod/a; policy "lane prod \"$P/prod\""; }
fenced() { lane-guard run --table "$TABLE" --session "$SESSION" -- "$@"; }
quietly() { SAID=$(fenced "$@" 2>&1) || fail "$* failed: $SAID"; ! grep '^lane-guard' <<< "$SAID" || fail 'it was told something'; }

# Each test's name and outcome, with the fence and without.
same_results() {
  prod
  results() {
    local name=$1; shift; mkdir "$W/jobs/$name"
    (cd "$W/jobs/$name" && TMPDIR=$PWD "$@" /usr/bin/python3 -m test --junit-xml "$W/$name.xml" "${SUITES[@]}" > "$W/$name.log" 2>&1)
    python3 -c 'import sys, xml.etree.ElementTree as tree
for case in tree.parse(sys.argv[1]).iter("testcase"):
    print(case.get("name"), [part.tag for part in case if not part.tag.startswith("system")])' "$W/$name.xml" | sort > "$W/$name"
  }
  SUITES=("$@"); results bare & results fenced fenced; wait
  [ "$(grep -c '\[\]$' "$W/bare")" -ge 50 ] || fail "the suite did not run: $(tail -n 3 "$W/bare.log")"
  must diff "$W/bare" "$W/fenced"
}
t_cpython_os() { same_results test_os test_posix; }
t_cpython_paths() { same_results test_shutil test_tempfile test_pathlib test_glob test_fileio test_stat test_fcntl test_pty; }
t_cpython_archives() { same_results test_tarfile test_mailbox test_dbm_dumb test_mmap; }
t_cpython_subprocess() { same_results test_subprocess; }

t_pip_installs_a_wheel() {
  prod
  quietly sh -ec '/usr/bin/python3 -m venv venv
    venv/bin/pip install -q --no-index --force-reinstall /usr/share/python-wheels/setuptools-*.whl; venv/bin/pip uninstall -qy setuptools'
}

t_ssh_agent_keeps_a_key_across_commands() {
  prod
  quietly sh -ec 'ssh-keygen -qt ed25519 -N "" -f key; ssh-agent -a "$PWD/agent" > variables; . ./variables; ssh-add key; rm key'
  quietly sh -ec '. ./variables; ssh-keygen -Y sign -f key.pub -n file variables; ssh-agent -k'
  must test -s variables.sig
}

t_gpg_signs_through_its_agent() {
  prod
  quietly gpg --batch --passphrase '' --quick-generate-key dev@example.com ed25519
  quietly sh -ec 'gpg --batch -o a.sig --detach-sign prod/a; gpg --verify a.sig prod/a; gpgconf --kill all'
}

t_postgresql_serves_across_commands() {
  prod; PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; export PGHOST=$W/jobs
  quietly sh -ec 'initdb -N -D data; pg_ctl -w -D data -l log -o "-k $PGHOST" start'
  quietly psql -v ON_ERROR_STOP=1 postgres -c 'create table t as select generate_series(1, 9999) n' -c 'vacuum full' -c checkpoint
  psql postgres -c "copy t to '$P/prod/a'" && fail 'the server wrote the lane'
  quietly pg_ctl -w -D data stop; intact prod/a
}

t_chromium_renders_a_page() {
  prod; put page.html '<script>document.write(6 * 7)</script>'
  # Its sandbox needs a user namespace or a set-user-ID helper, which gives nothing inside any fence.
  local options=(); unshare -r true 2> /dev/null || options=(--no-sandbox)
  quietly chromium "${options[@]}" --headless --disable-gpu --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir="$PWD/profile" --dump-dom "file://$PWD/page.html"
  told '</script>.*42|>42<'
}

t_apt_installs_as_a_root_that_cannot_trace() {
  put package/DEBIAN/control $'Package: hello\nVersion: 1\nArchitecture: all\nMaintainer: Dev <dev@example.com>\nDescription: a test'
  put package/greeting; mkdir archive; must dpkg-deb --root-owner-group -b package archive/hello.deb
  { cat package/DEBIAN/control; printf 'Filename: hello.deb\nSize: %s\nSHA256: %s\n' "$(stat -c %s archive/hello.deb)" \
    "$(sha256sum < archive/hello.deb | cut -c-64)"; } | gzip > archive/Packages.gz
  python3 -m http.server -b 127.0.0.1 -d archive 8000 > /dev/null 2>&1 &
  local root=/run/system.$RANDOM; sudo mkdir -p "$root"/{guard,prod,etc/apt/{apt.conf,preferences}.d,var/{lib/dpkg,log/apt,lib/apt/lists/partial,cache/apt/archives/partial}}
  write() { sudo tee "$root/$1" > /dev/null; }
  write var/lib/dpkg/status < /dev/null; write etc/apt/sources.list <<< 'deb [trusted=yes] http://127.0.0.1:8000/ ./'
  write apt.conf <<< "Dir \"$root\"; Dir::State::status \"$root/var/lib/dpkg/status\"; DPkg::Options { \"--root=$root\"; \"--log=$root/log\"; };"
  write guard/policy.lg <<< "settings { state-dir \"$root/guard/state\" }"$'\n'"lane prod \"$root/prod\""
  must sudo "$(command -v lane-guard)" compile "$root/guard/policy.lg"
  must eventually bash -c ': < /dev/tcp/127.0.0.1/8000' 2> /dev/null
  SAID=$(sudo setpriv --bounding-set -sys_ptrace,-sys_admin env APT_CONFIG="$root/apt.conf" "$(command -v lane-guard)" run \
    --table "$root/guard/policy.lgt" -c "apt-get update && apt-get install -y hello && ! chmod 777 $root/prod" 2>&1) || fail "$SAID"
  intact "$root/greeting"; told 'fence refused to write [^ ,]*/prod, in'
  ! grep -E '^[WE]:' <<< "$SAID" || fail 'apt complained'
}
