"""compare_pages.py SMEMLENS FOLDER: the answers from the folder's pages against those from its report."""
import collections
import json
import pathlib
import subprocess
import sys

smemlens, folder = sys.argv[1], pathlib.Path(sys.argv[2])
LAUNCH = "verdict", "wavefronts", "ideal", "excess", "hardware_conflicts", "grid", "block"
INSTRUCTION = "offset", "sass", "requests", "wavefronts", "ideal", "replay"
# What a page that ncu wrote is never called.
SLANDERS = "cut off", "not a file from", "unknown unit", "expected", "rounded", "no launch could be read", "lacks rows"


def ask(command, *names):
    done = subprocess.run([smemlens, command, "--format", "json", *(folder / name for name in names)], capture_output=True, check=False)
    return json.loads(done.stdout)["launches"] if done.stdout else [], done.stderr.decode()


def facts(names, instruction_keys):
    # ncu's pages list the launches by process, and a report has them as they ran.
    for launch in sorted(ask("explain", *names)[0], key=lambda launch: repr([launch[key] for key in LAUNCH])):
        yield [launch[key] for key in LAUNCH]
        yield from sorted(([each[key] for key in instruction_keys] for each in launch["instructions"]), key=repr)


def joined_faults():
    for page, keys in ("sass.csv", INSTRUCTION), ("sass-mangled.csv", INSTRUCTION), ("lines.csv", INSTRUCTION + ("file", "line")):
        if '"Address"' in (folder / page).read_text(errors="replace"):
            expected, found = list(facts(["run.ncu-rep"], keys)), list(facts(["raw.csv", page], keys))
            if expected != found:
                yield f"raw.csv with {page}: {next((pair for pair in zip(expected, found) if pair[0] != pair[1]), 'other launches')}"


def agrees(found, own):
    """Whether all that a page says of a launch is true, and it says so if it lacks the verdict."""
    has_whole_counter = found["ledger"] and not found["ledger"]["parts"]
    keys = ["wavefronts", "ideal", "excess", "grid", "block"] + ["hardware_conflicts"] * bool(has_whole_counter)
    if any(found[key] is not None and found[key] != own[key] for key in keys):
        return False
    if found["verdict"] == "undetermined":
        return any(finding["code"] == "not-measured" for finding in found["findings"])
    # Without the counter, a launch at its ideal is all that a page can see.
    return found["verdict"] == own["verdict"] or (found["verdict"], own["verdict"]) == ("conflict-free", "counter-only") and not has_whole_counter


def page_faults(page, report, tally):
    launches, message = ask("triage", page.name)
    if any(slander in message for slander in SLANDERS):
        yield message.strip()
    is_source = page.stem in ("sass", "sass-mangled", "lines", "cuda", "ptx")
    # A summary averages launches, and a source page splits a range into its kernels.
    launches = [] if is_source and any(own["workload"] != "kernel" for own in report) else launches
    for found in launches:
        twins = [own for own in report if agrees(found, own)]
        if not twins and (found["averaged_over"] or 1) == 1:
            yield f"{found['kernel']}: {[found[key] for key in LAUNCH]} is not in the report"
        elif page.name == "details.txt" and found["verdict"] == "address-conflicts" and found["excess_cost"] and twins:
            low, high = found["excess_cost"]["low"], found["excess_cost"]["high"]
            tally["ranges of a details page"] += 1
            tally["that hold the report's estimate"] += any(low <= own["excess_cost"]["estimate"] <= high for own in twins)
    if launches and not is_source and sum(found["averaged_over"] or 1 for found in launches) != len(report):
        yield f"{len(launches)} launches of {len(report)}"
    if page.stem.startswith("raw") and sorted(found["verdict"] for found in launches) != sorted(own["verdict"] for own in report):
        yield "other verdicts than the report's"
    tally["pages read" if launches else "without launches"] += 1


report, tally = ask("triage", "run.ncu-rep")[0], collections.Counter()
# With a graph among the launches, ncu's source page leaves out some kernels and all counts.
faults = [] if any(own["workload"] == "graph" for own in report) else list(joined_faults())
for page in sorted(folder.iterdir()):
    if page.suffix in (".txt", ".csv"):
        faults += [f"{page.name}: {fault}" for fault in page_faults(page, report, tally)]
print(f"{folder.name}: {len(faults)} faults;", ", ".join(f"{count} {what}" for what, count in tally.items()), *faults, sep="\n  " if faults else " ")
sys.exit(bool(faults))
