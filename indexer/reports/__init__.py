"""Reports of copies: for the terminal, for a spreadsheet and for a browser."""
