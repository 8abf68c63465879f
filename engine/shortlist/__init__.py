"""The shortlist: FAISS gathers a pool of images, and their compact codes pick the likeliest."""
