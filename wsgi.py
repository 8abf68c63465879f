"""For `LOOKALIKE_INDEX=DIR gunicorn wsgi:app`. See docs/deployment.md."""

from web import create_app

app = create_app()
