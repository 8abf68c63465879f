"""Ways to divide a picture into regions."""
