# Installing, upgrading and removing lane-guard itself. `tests/packages/run` builds what these need, and runs them.
# `earlier` has the programs and packages of commit efb7a0e, and `later` those of this one.

PACKAGES=${W%/*}/packages
export PATH=$HOME/.cargo/bin:$HOME/.local/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin PIP_NO_INDEX=1

# From here on, the system's directories are throwaway layers in this situation's own mount namespace.
throwaway_system() {
  mkdir "$W/layers"; must sudo mount -t tmpfs -o mode=755 none "$W/layers"
  must sudo sh -ec 'cd "$0"; mkdir -p upper/etc; cp -p /etc/passwd /etc/group /etc/sudoers upper/etc/
    for directory in /etc /usr /var/cache /var/lib /var/log; do
      mkdir -p upper$directory work$directory
      mount -t overlay none -o lowerdir=$directory,upperdir=$0/upper$directory,workdir=$0/work$directory $directory
    done' "$W/layers"
}

# Each takes `earlier` or `later`. Cargo too replaces a program by renaming.
with_cargo() { mkdir -p ~/.cargo/bin; for program in "$PACKAGES/$1"/bin/*; do cp "$program" ~/new; mv ~/new ~/.cargo/bin/"${program##*/}"; done; }
with_deb() { SAID=$(sudo env PATH=$PATH:/sbin dpkg --no-triggers -i "$PACKAGES/$1"/*.deb 2>&1) || fail "dpkg said: $SAID"; }
with_pipx() { must pipx install --force "$PACKAGES/$1"/*.whl; }
without_deb() { SAID=$(sudo env PATH=$PATH:/sbin dpkg --no-triggers --purge lane-guard 2>&1) || fail "dpkg said: $SAID"; }
without_pipx() { must pipx uninstall lane-guard; }

# Sets OWNER to the words that run lane-guard, and HOSTS to the hosts' folders.
for_user() { OWNER=() SCOPE=() HOSTS=~/.local/lib/lane-guard TABLE=~/.config/lane-guard/policy.lgt; }
for_system() { OWNER=(sudo) SCOPE=(--system) HOSTS=/usr/local/lib/lane-guard TABLE=/etc/lane-guard/policy.lgt; }
owner() { hash -r; SAID=$("${OWNER[@]}" "$(command -v lane-guard)" "$@" 2>&1); local status=$?; echo "$SAID"; return $status; }
doctor() { SAID=$(lane-guard doctor 2>&1); local status=$?; echo "$SAID"; return $status; }

guard_claude() {
  put prod/a; put billing/a; put docs/a; mkdir -p ~/.config/lane-guard
  for lane in prod billing docs; do echo "lane $lane \"$P/$lane\""; done > ~/.config/lane-guard/policy.lg
  must owner install claude "${SCOPE[@]}"
}

# Asks the hook that Claude Code's settings name, as Claude Code does.
claude_may_write() {
  local settings=~/.claude/settings.json hook
  [ -z "$SCOPE" ] || settings=$(grep -rl lane-guard-hook /etc/claude-code)
  hook=$(jq -r '.hooks.PreToolUse[0].hooks[0] | [.command] + (.args // [] | map(@sh)) | join(" ")' "$settings")
  SAID=$(jq -nc --arg file_path "$P/$1" --arg session "$SESSION" --arg cwd "$P" \
    '{hook_event_name: "PreToolUse", tool_name: "Write", tool_input: {$file_path}, session_id: $session, $cwd}' | sh -c "$hook" 2>&1)
  case $? in 0) ;; 2) return 99 ;; *) fail "the hook failed: $SAID" ;; esac
}

main_job() {
  guard_claude; must doctor
  refused claude_may_write prod/a; must claude_may_write free
  lane-guard run -c 'echo new > prod/a; echo new > free'; intact prod/a; holds free new
  must owner arm prod 5m; must claude_may_write prod/a; must lane-guard run -c 'echo new > prod/a'; holds prod/a new
  must owner undo prod; intact prod/a; must owner disarm prod
  must airlock --version
}

t_the_deb_does_the_main_job_and_leaves_hosts_guarded_when_removed() {
  throwaway_system; with_deb later; for_user; main_job
  must dpkg --verify lane-guard
  SAID=$(dpkg-query -W -f '${Depends}; ${Recommends}' lane-guard); told 'libc6 \(>= 2.*; bubblewrap'
  SAID=$(dpkg-deb -c "$PACKAGES"/later/*.deb)
  for file in man1/lane-guard-arm.1.gz man1/airlock.1.gz completions/lane-guard _airlock lane-guard.fish copyright; do told "/$file"; done
  must bash -c '. /usr/share/bash-completion/completions/lane-guard; complete -p lane-guard'
  without_deb; absent /usr/bin/{lane-guard,lane-guard-hook,airlock} /usr/share/doc/lane-guard
  refused claude_may_write prod/a; must claude_may_write free
  must $HOSTS/claude/bin/lane-guard uninstall claude; absent $HOSTS/claude
}

t_the_deb_is_not_hidden_by_a_root_owned_install() {
  throwaway_system; with_deb later; for_system; main_job
  [ "$(command -v lane-guard)" = /usr/bin/lane-guard ] || fail 'a copy comes first in PATH'
  without_deb; told 'stay guarded'; removal=$(grep -o 'sudo /usr.*' <<< "${SAID/HOST/claude}")
  refused claude_may_write prod/a
  must ${removal:?}; absent $HOSTS/claude /usr/local/bin/lane-guard-arm
}

t_the_hosts_sandboxes_are_told_of_the_default_state_directory() {
  with_cargo later; for_user; guard_claude; must owner install codex; must doctor
  for settings in ~/.claude/settings.json ~/.codex/config.toml; do
    must grep -qF "\"$HOME/.local/state/lane-guard/users/$UID\"" $settings
  done
}

t_the_wheel_does_the_main_job() {
  with_pipx later; for_user; main_job
  needed=$(objdump -T "$PACKAGES"/later/bin/* | grep -o 'GLIBC_2\.[0-9]*' | sort -V | tail -1)
  SAID=$(ls "$PACKAGES"/later/*.whl); told "manylinux_2_${needed#*.}_$(uname -m)"
  # The owner runs these, so an agent must not be able to replace them.
  lane-guard run -c 'ln -sf /bin/true ~/.local/bin/lane-guard; cp /bin/true ~/.local/pipx/venvs/lane-guard/bin/lane-guard'
  must cmp ~/.local/bin/lane-guard "$PACKAGES/later/bin/lane-guard"
  must owner uninstall claude; without_pipx; absent ~/.local/bin/{lane-guard,lane-guard-hook,airlock} $HOSTS/claude
}

grants_hold() { must claude_may_write prod/a; must claude_may_write docs/a; SESSION=s2 refused claude_may_write docs/a; refused claude_may_write billing/a; }

# upgrade EARLIER_WAY LATER_WAY user|system
upgrade() {
  throwaway_system; "for_$3"; "with_$1" earlier
  guard_claude; must owner install openclaw "${SCOPE[@]}"
  must owner arm prod 15m; must owner bind docs s1; refused claude_may_write billing/before
  coproc GATEWAY { exec $HOSTS/openclaw/bin/lane-guard-hook --host openclaw --table $TABLE; }
  gateway=$GATEWAY_PID; echo '{"event":"probe"}' >&${GATEWAY[1]}; read -ru ${GATEWAY[0]} SAID; told allow

  "with_$2" later
  if [ "$2 $3" = 'deb system' ]; then
    told 'the programs that Claude Code runs were upgraded'
  else
    must owner status; told 'Claude Code runs another release'; told 'OpenClaw runs another release'
  fi
  fixes=$(grep -o 'run `[^`]*' <<< "$SAID" | cut -c6-)
  grants_hold; doctor && fail 'doctor is content with an unfinished upgrade'

  while read -r fix; do must sh -c "$fix" < /dev/null; done <<< "$fixes"
  for host in claude openclaw; do must cmp $HOSTS/$host/bin/lane-guard-hook "$PACKAGES/later/bin/lane-guard-hook"; done
  [ $3 = user ] || must cmp "$(sudo sh -c 'PATH=/usr/local/bin:/usr/bin; command -v lane-guard')" "$PACKAGES/later/bin/lane-guard"
  doctor; told "FAULT openclaw: process $gateway still runs"
  kill $gateway; wait $gateway; must doctor; told 'is sound and up to date'

  grants_hold
  must owner status; ! grep -q warning <<< "$SAID" || fail 'it still warns'
  SAID=$(lane-guard status --format json | jq -c '[.arms[].lane, .bindings[].lane]'); told '\["prod","docs"\]'
  must owner log; told 'billing/before'; told ' arm .*prod'; told ' bind .*docs'
  lane-guard run -c 'echo new > prod/a; echo new > billing/a'; holds prod/a new; intact billing/a
  must owner disarm prod; refused claude_may_write prod/a
}

t_upgrade_with_cargo_for_a_user() { upgrade cargo cargo user; }
t_upgrade_with_cargo_for_the_system() { upgrade cargo cargo system; }
t_upgrade_of_the_deb_for_a_user() { upgrade deb deb user; }
t_upgrade_of_the_deb_for_the_system() { upgrade deb deb system; }
t_upgrade_with_pipx_for_a_user() { upgrade pipx pipx user; }
t_upgrade_with_pipx_for_the_system() { upgrade pipx pipx system; }
