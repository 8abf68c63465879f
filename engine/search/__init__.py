"""From a request to its answer: query, candidates, ranking, explanation."""
