"""Pictures under their callers' keys, and the fields of any picture."""
