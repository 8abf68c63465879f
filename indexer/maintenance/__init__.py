"""What a user asks of an index besides building it."""
