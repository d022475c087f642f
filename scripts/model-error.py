#!/usr/bin/env python3
"""model-error.py SMEMLENS: the error of each model, on the held-out kernels and on the samples."""
import csv
import glob
import json
import os
import statistics
import subprocess
import sys

if len(sys.argv) != 2:
    sys.exit(__doc__)
SMEMLENS = os.path.abspath(sys.argv[1])
os.chdir(os.path.join(os.path.dirname(os.path.abspath(__file__)), ".."))


def launches(*paths):
    return json.loads(subprocess.run([SMEMLENS, "explain", "--format", "json", *paths], stdout=subprocess.PIPE, check=True).stdout)["launches"]


def share(flags):
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.0%})"


def time_error(pairs):
    """Each pair is a conflicted launch and the fraction of its time that its twin saved."""
    pairs = [(launch["time_saved"], max(0, saved)) for launch, saved in pairs]
    print(f"  time: off by {statistics.mean(abs(e['estimate'] - saved) for e, saved in pairs) * 100:.1f} points on average,",
          f"in range {share([e['low'] <= saved <= e['high'] for e, saved in pairs])},",
          f"range {statistics.mean(e['high'] - e['low'] for e, _ in pairs) * 100:.1f} points wide")


def arbitration_error(all_launches):
    counts = [launch["arbitration"] for launch in all_launches if launch["verdict"] == "counter-only"]
    print(f"  counter-only: within a factor of 2 {share([c['predicted'] / 2 <= c['observed'] <= c['predicted'] * 2 for c in counts])},",
          f"in range {share([c['low'] <= c['observed'] <= c['high'] for c in counts])}")


def replay_coverage(all_launches):
    each = [i for launch in all_launches for i in launch["instructions"] if not i["opcode"].startswith(("LDGSTS", "HGMMA"))]
    print("  replay: verified", share([i["replay"]["status"] == "verified" for i in each if i["replay"]["status"] not in ("data-dependent", "bounded")]))


def report(title, all_launches, pairs):
    print(title)
    time_error(pairs)
    arbitration_error(all_launches)
    replay_coverage(all_launches)


held_out = launches("validation/reports/heldout.ncu-repz")
report("held out", held_out, [(a, 1 - b["duration_ns"] / a["duration_ns"]) for a, b in zip(held_out[::2], held_out[1::2])])

paths = {os.path.basename(path).removesuffix(".ncu-repz"): path for path in glob.glob("sample-reports/*.ncu-repz") + glob.glob("tests/data/reports/*")}
rows = list(csv.DictReader(open("tests/data/expected.tsv"), delimiter="\t"))
samples = {name: launches(paths[name]) for name in {row["report"] for row in rows}}
pairs = [(samples[row["report"]][int(row["launch"])], float(row["time_saved"])) for row in rows if row["time_saved"] != "-"]
report("samples, which the models were fitted to", [launch for each in samples.values() for launch in each], pairs)
