#!/usr/bin/env python3
"""model-error.py SMEMLENS CUBINS [--each]: the error of each model. scripts/check-models makes the CUBINS folder."""
import json
import os
import statistics
import subprocess
import sys

if len(sys.argv) < 3:
    sys.exit(__doc__)
SMEMLENS, CUBINS, EACH = os.path.abspath(sys.argv[1]), os.path.abspath(sys.argv[2]), "--each" in sys.argv
os.chdir(os.path.join(os.path.dirname(os.path.abspath(__file__)), ".."))
NOISE = 0.02


def ask(*arguments):
    return json.loads(subprocess.run([SMEMLENS, *arguments, "--format", "json"], stdout=subprocess.PIPE, check=True).stdout)


def launches(path):
    return ask("explain", path)["launches"]


def share(flags):
    return f"{sum(flags)} of {len(flags)}"


def time_error(title, rows):
    """Each row is a kernel, an estimate or None, and the share of the time that was really saved."""
    known = [row for row in rows if row[1]]
    errors = [abs(e["estimate"] - saved) * 100 for _, e, saved in known]
    of_longer = [error / max(1, 1 - saved) for error, (_, _, saved) in zip(errors, known)]
    # Against a saving of nothing, a loss within the noise is no miss.
    holds = [e["low"] <= (max(saved, 0) if e["low"] == 0 and saved > -NOISE else saved) <= e["high"] for _, e, saved in known]
    signs = [e["estimate"] * saved > 0 for _, e, saved in known if abs(saved) > 0.05]
    print(f"  {title}: {len(known)} of {len(rows)} estimated, off by {statistics.mean(errors):.1f} points (median {statistics.median(errors):.1f};",
          f"{statistics.mean(of_longer):.1f} of the longer time),",
          f"in range {share(holds)}, median width {statistics.median(e['high'] - e['low'] for _, e, _ in known) * 100:.0f} points,",
          f"right sign {share(signs)}")
    for name, e, saved in rows if EACH else []:
        print(f"    {name:28} {saved:7.1%}", f"{e['estimate']:7.1%} ({e['low']:.0%} to {e['high']:.0%})" if e else "none")


def timing(folder, name):
    report = f"{folder}/{name}.0.ncu-repz"
    before, after = launches(report), launches(report.replace(".0.", ".1."))
    saved = {a["kernel"]: 1 - b["duration_ns"] / a["duration_ns"] for a, b in zip(before, after)}
    fixed = [a for a in before if not a["kernel"].startswith("harm_") and a["verdict"] == "address-conflicts"]
    print(folder)
    time_error("headline, against the best known edit", [(a["kernel"], a["time_saved"], saved[a["kernel"]]) for a in fixed])
    printed = f"{folder}/{name}.printed.ncu-repz"
    if os.path.exists(printed):
        patched = [(a, b) for a, b in zip(before, launches(printed)) if b["excess"] != a["excess"]]
        time_error("headline, against our own patch", [(a["kernel"], a["time_saved"], 1 - b["duration_ns"] / a["duration_ns"]) for a, b in patched])
    dismissed = [a["kernel"] for a in fixed if any(finding["code"] == "hidden-conflict" for finding in a["findings"])]
    print(f"  not worth fixing: {len(dismissed)}, which save at most {max((saved[kernel] for kernel in dismissed), default=0):.0%}")
    edits = {k["after"]["kernel"]: k["predicted_saving"] for k in ask("diff", report, f"{CUBINS}/{name}.cubin")["kernels"] if k["after"]}
    rows = [(kernel, edits.get(kernel), truth) for kernel, truth in saved.items()]
    time_error("diff with the edited binary", rows)
    time_error("of those, fixes", [row for row in rows if not row[0].startswith("harm_")])
    arbitration_error(after)
    replay_coverage(before + after)


def arbitration_error(all_launches):
    counts = [launch["arbitration"] for launch in all_launches if launch["verdict"] == "counter-only"]
    print(f"  counter-only: within a factor of 2 {share([c['predicted'] / 2 <= c['observed'] <= c['predicted'] * 2 for c in counts])},",
          f"in range {share([c['low'] <= c['observed'] <= c['high'] for c in counts])}")


def replay_coverage(all_launches):
    each = [i for launch in all_launches for i in launch["instructions"] if not i["opcode"].startswith(("LDGSTS", "HGMMA"))]
    print("  replay: verified", share([i["replay"]["status"] == "verified" for i in each if i["replay"]["status"] not in ("data-dependent", "bounded")]))


timing("validation/timing/fitted", "fitting")
timing("validation/timing/held-out", "heldout")
print("validation/other-traffic/held-out")
twins = launches("validation/other-traffic/held-out/heldout.ncu-repz")
arbitration_error(twins)
replay_coverage(twins)
