#!/usr/bin/env python3
"""strip-report.py IN.ncu-rep OUT.ncu-rep [METRIC_REGEX]

Makes a report fit to commit: drops the host's details, the section definitions, and source files
from outside /src. With a regex, keeps only the metrics that match it. ncu still reads the result.
"""
import re
import sys

from report_format import PROCESS, SESSION, STRINGS, block, blocks, field, fields, keep, values

KEPT_IN_SESSION = {1, 2, 6, 8}  # process, time, device attributes, versions
COMMAND_LINE = 11
METRIC, DROPPED_FROM_RESULT = 13, {17, 28, 32, 36}  # sections, call stacks, raw samples


def source(message):
    own_files = keep(values(message).get(8, b""), lambda _, file: values(file)[1].startswith(b"/src/"))
    return keep(message, lambda number, _: number != 8) + field(8, own_files)


def session(message):
    """Of ncu's command line, only the program's own words stay. They tell which Python script ran."""
    program = values(message).get(COMMAND_LINE, b"").partition(b" -- ")[2]
    return keep(message, lambda number, _: number in KEPT_IN_SESSION) + (field(COMMAND_LINE, program) if program else b"")


def result(message, names):
    def wanted(number, value):
        return metrics.search(names[values(value)[1]]) if number == METRIC else number not in DROPPED_FROM_RESULT
    return keep(message, wanted)


if len(sys.argv) not in (3, 4):
    sys.exit(__doc__)
metrics = re.compile(sys.argv[3] if len(sys.argv) == 4 else "")
start, found = blocks(open(sys.argv[1], "rb").read())
output, names = [start], []
for header, sources, results, rest in found:
    old = values(header)
    names += [name.decode() for _, name, _ in fields(old.get(STRINGS, b""))]
    header = keep(header, lambda number, _: number not in (SESSION, PROCESS))
    header += field(PROCESS, keep(old[PROCESS], lambda number, _: number != 2) + field(2, b"127.0.0.1"))
    if SESSION in old:
        header += field(SESSION, session(old[SESSION]))
    output.append(block(header, list(map(source, sources)), [result(each, names) for each in results], rest))
open(sys.argv[2], "wb").write(b"".join(output))
