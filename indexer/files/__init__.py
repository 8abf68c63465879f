"""Walking folders, and comparing what they hold with the catalog."""
