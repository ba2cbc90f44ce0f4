# Save as .github/workflows/policy.yml. Set the repository variables LANE_GUARD_GIT (the URL that lane-guard is
# cloned from) and LANE_GUARD_REV (the commit to build).
name: policy

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

env:
  POLICY: policy.lg

jobs:
  policy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/cache@v4
        id: cache
        with:
          path: ~/.cargo/bin/lane-guard
          key: lane-guard-${{ runner.os }}-${{ vars.LANE_GUARD_REV }}

      - name: Install lane-guard
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          GIT: ${{ vars.LANE_GUARD_GIT }}
          REV: ${{ vars.LANE_GUARD_REV }}
        run: cargo install --locked --git "$GIT" --rev "$REV" lane-guard

      - name: Check the policy
        run: |
          lane-guard check "$POLICY" --format github --deny-warnings
          lane-guard fmt --check "$POLICY"

      # HEAD is the pull request merged into its base, so HEAD^ is the base.
      - name: Fail if the change opens anything, unless it is labelled opens-lanes
        env:
          ACCEPTED: ${{ contains(github.event.pull_request.labels.*.name, 'opens-lanes') }}
        run: |
          # A whole checkout, so that the files which the policy includes are compared too.
          git worktree add --quiet --detach "$RUNNER_TEMP/base" HEAD^
          old=$RUNNER_TEMP/base/$POLICY
          # A policy that is new is compared with an empty one.
          [ -e "$old" ] || old=/dev/null
          status=0
          lane-guard diff "$old" "$POLICY" --format markdown > "$RUNNER_TEMP/diff.md" || status=$?
          cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
          # The label accepts only status 1 with a report. Any other failure means that the comparison could not run.
          if [ "$status" = 1 ] && [ -s "$RUNNER_TEMP/diff.md" ] && [ "$ACCEPTED" = true ]; then status=0; fi
          exit "$status"
