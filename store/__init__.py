"""The index on disk: LMDB holds the truth, and FAISS files are derived from it."""
