"""What `eval` compares the methods with: a colour histogram, and three other segmenters."""
