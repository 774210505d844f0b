"""Times `cuferry check` on one struct and on 200, each with an empty cache and then again.

Run as `python benchmarks/check.py [--rounds N]`. It needs no GPU, and exits with 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MANY = 200
KINDS = {
    "plain": ("", "float pose[3][2];"),
    "with Eigen": ("#include <Eigen/Core>\n", "Eigen::Matrix<double, 3, 2> pose;"),
}


def header(kind, count):
    prelude, pose = KINDS[kind]
    members = f"char tag; double mass; int ids[3]; unsigned level : 5; {pose}"
    return prelude + "".join(f"struct S{n} {{ {members} S{n // 2}* parent; }};\n" for n in range(count))


def first_and_repeat(kind, count):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "structs.h")
        file.write_text(header(kind, count))
        command = [sys.executable, "-m", "cuferry", "check", file, "--format=json"]
        environment = os.environ | {"CUFERRY_CACHE_DIR": f"{folder}/cache"}
        times = []
        for _ in range(2):
            start = time.perf_counter()
            run = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
            times.append(time.perf_counter() - start)
            if len(json.loads(run.stdout)["types"]) != count:
                raise AssertionError("not every struct was checked")
        return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    print(f"{len(os.sched_getaffinity(0))} cores, medians of {rounds} rounds")
    met = True
    for kind in KINDS:
        samples = [[*first_and_repeat(kind, 1), *first_and_repeat(kind, MANY)] for _ in range(rounds)]
        one, one_again, many, many_again = map(statistics.median, zip(*samples, strict=True))
        growth, gain = many / one, min(one / one_again, many / many_again)
        print(f"\n{kind}")
        print(f"  1 struct: {one:.2f} s, repeat {one_again:.2f} s")
        print(f"  {MANY} structs: {many:.2f} s, repeat {many_again:.2f} s")
        print(f"  {MANY} structs take {growth:.2f} times as long as one (target: at most 2)")
        print(f"  a repeat is at least {gain:.1f} times faster (target: at least 5)")
        met &= growth <= 2 and gain >= 5
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
