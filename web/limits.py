"""What one request may bring and cost. The engine sets the limits on pixels and on options."""

MAX_UPLOAD = 256 << 20  # bytes in a request's body
MAX_TEXT = 500_000  # bytes in all the fields of a form that are not files
MAX_FIELDS = 11_000  # enough to send each id to re-rank in a field of its own
MAX_PAGE = 1000  # pictures or groups in one page of a listing
SEARCH_SECONDS = 20.0  # below the 30 after which gunicorn kills a worker
CALLS_AT_ONCE = 8  # in one worker; further ones wait, their uploads on disk
