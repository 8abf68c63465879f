from engine.methods.baselines.segmenter import Grid  # noqa: F401
