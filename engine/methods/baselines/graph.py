from engine.methods.baselines.segmenter import GraphBased  # noqa: F401
