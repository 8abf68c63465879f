"""The shortlist: FAISS gathers a pool of images, and their sketches pick the likeliest."""
