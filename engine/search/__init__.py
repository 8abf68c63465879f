"""From a request to its answer. Start with `pipeline`."""
