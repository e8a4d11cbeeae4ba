"""The library's log, on standard error."""

import logging


class Notes(logging.StreamHandler):
    """Holds back how tables were read until the work begins, so that a mistake is one line."""

    def __init__(self) -> None:
        super().__init__()
        self.held: list[logging.LogRecord] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.held.append(record)
        if not record.name.startswith(("graphrec.tables", "graphrec.data")):
            self.show_held()

    def show_held(self) -> None:
        while self.held:
            super().emit(self.held.pop(0))
