"""compare_pages.py SMEMLENS FOLDER: the answers from the folder's pages against those from its report."""
import json
import subprocess
import sys

smemlens, folder = sys.argv[1:]
LAUNCH = "verdict", "wavefronts", "ideal", "excess", "hardware_conflicts", "grid", "block"
INSTRUCTION = "offset", "sass", "requests", "wavefronts", "ideal", "replay"


def facts(names, instruction_keys):
    output = subprocess.run([smemlens, "explain", "--format", "json", *(f"{folder}/{name}" for name in names)], stdout=subprocess.PIPE).stdout
    # ncu's pages list the launches by process, and a report has them as they ran.
    for launch in sorted(json.loads(output)["launches"], key=lambda launch: repr([launch[key] for key in LAUNCH])):
        yield [launch[key] for key in LAUNCH]
        yield from sorted(([each[key] for key in instruction_keys] for each in launch["instructions"]), key=repr)


same = True
for page, keys in ("sass.csv", INSTRUCTION), ("lines.csv", INSTRUCTION + ("file", "line")):
    if '"Address"' in open(f"{folder}/{page}", errors="replace").read():
        expected, found = list(facts(["run.ncu-rep"], keys)), list(facts(["raw.csv", page], keys))
        if expected != found:
            same = False
            print(page, len(expected), len(found), *next((pair for pair in zip(expected, found) if pair[0] != pair[1]), ()), sep="\n  ")
sys.exit(not same)
