"""Numbering the distinct strings of a long column.

The time goes into waiting for memory. So a slot of the hash table holds a string's first 16 bytes
itself, and the slots of a block of rows are fetched ahead.
"""

import numpy as np
import pyarrow as pa

from graphrec.ops.jit import kernel
from graphrec.ops.lanes import prefetch

_ROWS_AT_ONCE = 1 << 16
_BLOCK = 64
_HEAD, _TAIL, _TAG, _CODE = range(4)  # a slot: two words of text, its hash and length, and a code


def factorize_strings(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each row's number, and the strings in the order in which they first appear. No nulls."""
    codes, count, done = np.empty(len(column), np.int32), 0, 0
    starts, text, slots = np.zeros(1, np.int64), np.zeros(0, np.uint8), np.zeros((0, 4), np.int64)
    for chunk in filter(len, column.chunks):
        width = np.int64 if pa.types.is_large_string(chunk.type) else np.int32
        offsets = np.frombuffer(chunk.buffers()[1], width)[chunk.offset :][: len(chunk) + 1]
        content = np.frombuffer(chunk.buffers()[2], np.uint8)
        for first in range(0, len(chunk), _ROWS_AT_ONCE):
            part = offsets[first : first + _ROWS_AT_ONCE + 1]
            starts = _with_room(starts, count + len(part))
            text = _with_room(text, starts[count] + part[-1] - part[0])
            if len(slots) < 2 * count + len(part):
                slots = _moved(slots, np.zeros((2 << (2 * count + len(part)).bit_length(), 4), int))
            count = _number(part, content, starts, text, count, slots, codes[done:])
            done += len(part) - 1
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(text)]
    return codes, pa.Array.from_buffers(pa.large_string(), count, buffers)


def _with_room(array: np.ndarray, size: int) -> np.ndarray:
    return array if len(array) >= size else np.pad(array, (0, 2 * size - len(array)))


@kernel
def _moved(slots: np.ndarray, larger: np.ndarray) -> np.ndarray:
    for old in np.flatnonzero(slots[:, _CODE]):
        at = slots[old, _TAG] >> 32 & len(larger) - 1
        while larger[at, _CODE]:
            at = at + 1 & len(larger) - 1
        for field in range(4):
            larger[at, field] = slots[old, field]
    return larger


@kernel
def _number(
    offsets: np.ndarray,
    content: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
    count: int,
    slots: np.ndarray,
    codes: np.ndarray,
) -> int:
    """A slot's code is one too high, so that 0 is free. Returns the new count."""
    keys, mask = np.empty((_BLOCK, 3), np.int64), len(slots) - 1
    for first in range(0, len(offsets) - 1, _BLOCK):
        rows = range(first, min(first + _BLOCK, len(offsets) - 1))
        for row in rows:
            start, length = offsets[row], offsets[row + 1] - offsets[row]
            head = tail = rest = 0
            for place in range(min(length, 8)):
                head = head << 8 | content[np.uint64(start + place)]
            for place in range(8, min(length, 16)):
                tail = tail << 8 | content[np.uint64(start + place)]
            for place in range(16, length):
                rest = (rest + content[np.uint64(start + place)]) * 0x100000001B3
            mixed = (head ^ head >> 32) * 0x2545F4914F6CDD1D + (tail ^ tail >> 32) + (rest << 1)
            tag = (mixed ^ mixed >> 29) * 0x369DEA0F31A53F85 >> 32 << 32 | length
            keys[row - first, _HEAD], keys[row - first, _TAIL] = head, tail
            keys[row - first, _TAG] = tag
            prefetch(slots, (tag >> 32 & mask, 0))
        for row in rows:
            start, length = offsets[row], offsets[row + 1] - offsets[row]
            at = keys[row - first, _TAG] >> 32 & mask
            while slots[at, _CODE]:
                differs = 0
                for field in range(3):
                    differs |= slots[at, field] ^ keys[row - first, field]
                for place in range(16, 0 if differs else length):
                    differs |= content[start + place] ^ text[starts[slots[at, _CODE] - 1] + place]
                if not differs:
                    break
                at = at + 1 & mask
            if not slots[at, _CODE]:
                for field in range(3):
                    slots[at, field] = keys[row - first, field]
                for place in range(length):
                    text[starts[count] + place] = content[start + place]
                count += 1
                slots[at, _CODE], starts[count] = count, starts[count - 1] + length
            codes[row] = slots[at, _CODE] - 1
    return count
