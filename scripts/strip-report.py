#!/usr/bin/env python3
"""strip-report.py IN.ncu-rep OUT.ncu-rep [METRIC_REGEX]

Makes a report fit to commit: drops the host's details, the section definitions, and source files
from outside /src. With a regex, keeps only the metrics that match it. ncu still reads the result.
"""
import re
import struct
import sys

SOURCES, RESULTS, SESSION, STRINGS, PAYLOAD_SIZE, PROCESS = 1, 2, 3, 4, 5, 6
KEPT_IN_SESSION = {1, 2, 6, 8}  # process, time, device attributes, versions
METRIC, DROPPED_FROM_RESULT = 13, {17, 28, 32, 36}  # sections, call stacks, raw samples


def varint(data, at):
    value = shift = 0
    while True:
        byte, at = data[at], at + 1
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            return value, at


def encoded(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + encoded(value >> 7)


def fields(message):
    """Yields each field's number, value and bytes."""
    at = 0
    while at < len(message):
        start = at
        key, at = varint(message, at)
        if key & 7 in (0, 2):
            value, at = varint(message, at)
        length = {0: 0, 1: 8, 5: 4}.get(key & 7, value)
        value, at = message[at:at + length] if key & 7 else value, at + length
        yield key >> 3, value, message[start:at]


def values(message):
    return {number: value for number, value, _ in fields(message)}


def field(number, message):
    return encoded(number << 3 | 2) + encoded(len(message)) + message


def keep(message, wanted):
    return b"".join(raw for number, value, raw in fields(message) if wanted(number, value))


def framed(message):
    return struct.pack("<I", len(message)) + message


def unframed(data, at):
    end = at + 4 + struct.unpack_from("<I", data, at)[0]
    return data[at + 4:end], end


def source(message):
    own_files = keep(values(message).get(8, b""), lambda _, file: values(file)[1].startswith(b"/src/"))
    return keep(message, lambda number, _: number != 8) + field(8, own_files)


def result(message, names):
    def wanted(number, value):
        return metrics.search(names[values(value)[1]]) if number == METRIC else number not in DROPPED_FROM_RESULT
    return keep(message, wanted)


if len(sys.argv) not in (3, 4):
    sys.exit(__doc__)
metrics = re.compile(sys.argv[3] if len(sys.argv) == 4 else "")
report = open(sys.argv[1], "rb").read()
_, at = unframed(report, 4)
output, names = [report[:at]], []
while at < len(report):
    header, at = unframed(report, at)
    block = values(header)
    end, payload = at + block.get(PAYLOAD_SIZE, 0), b""
    names += [name.decode() for _, name, _ in fields(block.get(STRINGS, b""))]
    for position in range(block.get(SOURCES, 0) + block.get(RESULTS, 0)):
        message, at = unframed(report, at)
        payload += framed(source(message) if position < block.get(SOURCES, 0) else result(message, names))
    payload, at = payload + report[at:end], end
    header = keep(header, lambda number, _: number not in (SESSION, PAYLOAD_SIZE, PROCESS))
    header += encoded(PAYLOAD_SIZE << 3) + encoded(len(payload))
    header += field(PROCESS, keep(block[PROCESS], lambda number, _: number != 2) + field(2, b"127.0.0.1"))
    if SESSION in block:
        header += field(SESSION, keep(block[SESSION], lambda number, _: number in KEPT_IN_SESSION))
    output += [framed(header), payload]
open(sys.argv[2], "wb").write(b"".join(output))
