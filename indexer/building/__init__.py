"""From new files to committed signatures and published shortlists, once or as files change."""
