#!/usr/bin/env python3
"""repeat-launches.py IN.ncu-rep LAUNCHES: prints a report that repeats IN's launches up to that many."""
import sys

from report_format import PROCESS, block, blocks, keep

if len(sys.argv) != 3:
    sys.exit(__doc__)
report = open(sys.argv[1], "rb").read()
again = [
    block(keep(header, lambda number, _: number == PROCESS), [], [result])
    for header, _, results, _ in blocks(report)[1]
    for result in results
]
sys.stdout.buffer.write(report)
for launch in range(len(again), int(sys.argv[2])):
    sys.stdout.buffer.write(again[launch % len(again)])
