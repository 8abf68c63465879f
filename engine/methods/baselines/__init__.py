"""What `eval` compares the methods with: a colour histogram, and other segmenters."""
