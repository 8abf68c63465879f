"""What one request may bring and cost. The engine sets the limits on pixels and on options."""

MAX_UPLOAD = 256 << 20  # bytes in a request's body
MAX_TEXT = 500_000  # bytes in all the fields of a form that are not files
MAX_FIELDS = 11_000  # enough to send each id to re-rank in a field of its own
MAX_PAGE = 1000  # pictures or groups in one page of a listing
SEARCH_SECONDS = 20.0  # below the 30 after which gunicorn kills a worker
MAX_ITEMS = 1000  # to put in one request
MAX_QUERIES = 100  # in one request
BATCH_SECONDS = 9.0  # after which a request begins no further item or query
CALLS_AT_ONCE = 8  # in one worker; further ones wait, their uploads on disk
