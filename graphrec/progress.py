"""Progress bars for long work. Set ``TQDM_DISABLE=1`` to hide them."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def progress(steps: Iterable, label: str) -> tqdm:
    """Wrap ``steps`` in a bar on standard error that appears once the work has taken 2 s."""
    # A log file keeps every redraw, so it gets few of them.
    interval = 0.2 if sys.stderr.isatty() else 2.0
    return tqdm(steps, desc=label, delay=2.0, mininterval=interval, leave=False)
