"""The framing of an .ncu-rep file, for the scripts that rewrite one."""
import struct

SOURCES, RESULTS, SESSION, STRINGS, PAYLOAD_SIZE, PROCESS = 1, 2, 3, 4, 5, 6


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


def blocks(report):
    """Returns the file's start, and each block's header, sources, results and what follows them."""
    _, at = unframed(report, 4)
    start, found = report[:at], []
    while at < len(report):
        header, at = unframed(report, at)
        counts = values(header)
        end, messages = at + counts.get(PAYLOAD_SIZE, 0), []
        for _ in range(counts.get(SOURCES, 0) + counts.get(RESULTS, 0)):
            message, at = unframed(report, at)
            messages.append(message)
        found.append((header, messages[:counts.get(SOURCES, 0)], messages[counts.get(SOURCES, 0):], report[at:end]))
        at = end
    return start, found


def block(header, sources, results, rest=b""):
    payload = b"".join(map(framed, sources + results)) + rest
    counts = {SOURCES: len(sources), RESULTS: len(results), PAYLOAD_SIZE: len(payload)}
    header = keep(header, lambda number, _: number not in counts)
    return framed(header + b"".join(encoded(number << 3) + encoded(count) for number, count in counts.items())) + payload
