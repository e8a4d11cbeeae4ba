"""Checking quotes before Arrow parses them: it lets an unclosed one swallow the rows below."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from graphrec.errors import InputError

QUOTED = rb'"(?:[^"]++|"")*+"'


def with_sound_quotes(content: bytes, separator: str, start: int, name: str) -> bytes:
    """The text from ``start`` on, in which every cell that opens a quote ends by closing it.

    Spaces around a quoted cell are dropped, and a cell such as ``"Weird Al" Yankovic`` keeps its
    text. Any other stray quote is refused.
    """
    end = rf"\x{ord(separator):02x}\n"
    cell = rf'("([^"]|"")*"|[^" {end}][^{end}]*| +([^" {end}][^{end}]*)?|)'
    rows = content[start:]
    if pc.match_substring_regex(pa.scalar(rows, pa.large_binary()), rf"^({cell}[{end}])*$").as_py():
        return rows

    def mended(found: re.Match[bytes]) -> bytes:
        if found["quoted"]:
            return found["quoted"]
        if found["text"] and b'\\"' not in found["text"]:
            return b'"' + found["text"].replace(b'"', b'""') + b'"'
        at = start + found.start()
        line, rest = content.count(b"\n", 0, at) + 1, content[at : content.index(b"\n", at)]
        problem = "a quote opens a cell and does not close at its end; close it or remove it"
        if b'\\"' in rest:
            problem = 'a quote is escaped by a backslash; write \\" as "", as CSV does'
        raise InputError(f"{name}, line {line}: {problem}: {rest[:40].decode(errors='ignore')}")

    gap = "" if separator == " " else " *"
    opening = (
        rf"(?<![^{end}]){gap}"
        rf"(?:(?P<quoted>{QUOTED.decode()}){gap}(?=[{end}])"
        rf'|(?P<text>(?:"[^"{end}]+"[^"{end}]+)+(?=[{end}]))|")'
    )
    return re.sub(opening.encode(), mended, rows)
