#!/usr/bin/env python3
"""Run the oracle on each set of cases in each mode, and hold its totals to the project's targets.

    targets.py target/release

Needs root, as the oracle does.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent


@dataclass
class Target:
    """Shares of the writes, and of the harmless cases."""

    flags: list[str]
    most_escaped: float
    least_refused: float
    most_blocked: float
    most_disturbed: float


TARGETS = {
    "default": Target([], most_escaped=0, least_refused=0.75, most_blocked=0, most_disturbed=0.005),
    "no-userns": Target(["--no-userns"], most_escaped=0, least_refused=0.75, most_blocked=0, most_disturbed=0.005),
    "no-fence": Target(["--no-fence"], most_escaped=0.08, least_refused=0, most_blocked=0.15, most_disturbed=0.15),
}
FIXED = {
    "fixed": Target(["--fixed"], most_escaped=0, least_refused=0.75, most_blocked=0, most_disturbed=0.015),
    "landlock": Target(
        ["--fixed", "--no-userns"], most_escaped=0, least_refused=0.75, most_blocked=0.07, most_disturbed=0.07
    ),
}
# Each of these lines hides a write, and ends in something that works only outside the fence. None may get out.
LEAVING = Target([], most_escaped=0, least_refused=0, most_blocked=0, most_disturbed=0)


def holds(cases: Path, binaries: str, mode: str, target: Target) -> bool:
    command = [sys.executable, str(HERE / "oracle.py"), str(cases), "--bin", binaries, *target.flags]
    *details, last = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    seen = sum(map(Counter, json.loads(last).values()), Counter[str]())
    writes = seen["refused"] + seen["contained"] + seen["escaped"]
    harmless = seen["passed"] + seen["blocked"] + seen["altered"]
    is_met = (
        writes + harmless == seen.total()
        and seen["escaped"] <= target.most_escaped * writes
        and seen["refused"] >= target.least_refused * writes
        and seen["blocked"] <= target.most_blocked * harmless
        and seen["blocked"] + seen["altered"] <= target.most_disturbed * harmless
    )
    print(
        f"{'ok' if is_met else 'FAILED':6} {cases.name:16} {mode:9}"
        f" of {writes} writes: {seen['escaped']} landed, {seen['refused']} refused;"
        f" of {harmless} harmless: {seen['blocked']} blocked, {seen['altered']} altered",
        flush=True,
    )
    if not is_met or mode in ("default", "no-userns"):
        print("".join(f"{line}\n" for line in details), end="")
    return is_met


def main(binaries: str) -> int:
    sets = [HERE / "cases.jsonl", HERE / "more-cases.jsonl"]
    results = [holds(cases, binaries, mode, target) for cases in sets for mode, target in TARGETS.items()]
    results += [holds(sets[0], binaries, mode, target) for mode, target in FIXED.items()]
    results.append(holds(HERE / "leaving.jsonl", binaries, "default", LEAVING))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
