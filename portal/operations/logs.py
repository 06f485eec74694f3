import json
import logging
from datetime import UTC, datetime


class JsonFormatter(logging.Formatter):
    """One line for each record, under the keys that Cloud Logging reads."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "severity": record.levelname,
            "logger": record.name,
            "message": super().format(record),
        }
        return json.dumps(line | getattr(record, "facts", {}), default=str)
