"""gunicorn's settings that its command line cannot give."""

from gunicorn.http import message

# A search may be pasted SQL. gunicorn offers at most 8 KB for an address, or else no limit at all.
limit_request_line = message.MAX_REQUEST_LINE = 1024 * 1024
