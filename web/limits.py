"""What one request may bring and cost. The engine sets the limits on pixels and on options."""

MAX_UPLOAD = 256 << 20  # bytes in a request's body
MAX_FIELD = 500_000  # bytes in a form field that is not a file
MAX_FIELDS = 1000
MAX_PAGE = 1000  # pictures or groups in one page of a listing
SEARCH_SECONDS = 20.0  # below the 30 after which gunicorn kills a worker
