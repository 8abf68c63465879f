"""Copies and near-identical shots: see docs/duplicates.md.

fingerprints, candidates   which pictures may be copies
comparison                 a pair's verdict, from `difference`, `lineage` and `metadata`
ledger                     the stored candidates and verdicts
grouping                   from pairs to groups, and `fold` for searches
roles                      what removing each file would lose, given its `files`
outside                    `known`, for pictures that are not indexed

Nothing is imported here, since every build worker needs `fingerprints` and none of the rest.
"""
