"""For `LOOKALIKE_INDEX=DIR gunicorn wsgi:app`. See docs/deployment.md."""

from indexer.serving import application

app = application()
