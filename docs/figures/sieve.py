"""Draws each stage of the sieve method for docs/sieve.md: `python docs/figures/sieve.py`."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from skimage import data

from engine.imaging.resizing import WORKING_SIZE, resize
from engine.methods.sieve import Sieve
from engine.segment.datasieve import ScaleTree, scale_tree, seed_nodes, sieve
from engine.segment.datasieve.clusters import luminance, to_rgb, to_yuv

COARSE = 1000


def draw_tree(axes: Axes, tree: ScaleTree) -> None:
    """Each node above its pixels' mean column, at the height of its area."""
    columns = np.indices(tree.nodes.shape)[1]
    sums = np.bincount(tree.nodes.ravel(), columns.ravel(), len(tree.parent))
    for node, parent in enumerate(tree.parent[:-1]):
        sums[parent] += sums[node]
    points = np.column_stack([sums / tree.area, tree.area])
    branches = np.stack([points, points[tree.parent]], axis=1)
    axes.add_collection(LineCollection(branches, colors="0.35", linewidths=0.25))
    axes.scatter(*points[tree.is_leaf].T, s=2, color="tab:green", zorder=2)
    axes.set(yscale="log", xlabel="column", ylabel="area")


def main() -> None:
    photo = resize(data.coffee(), WORKING_SIZE)
    grey, method = luminance(photo), Sieve()
    seeds = seed_nodes(grey, method.scale)
    signature, labels = method.describe(photo)
    colours = (to_rgb(signature.features) / 255).clip(0, 1)
    on_seeds = (seeds >= 0)[..., None]
    pictures = {
        1: ("The photo", photo),
        2: ("Luminance", grey),
        3: (f"M-sieve to scale {method.scale}", sieve(grey, method.scale)),
        4: (f"M-sieve to scale {COARSE}", sieve(grey, COARSE)),
        6: (
            f"Its {seeds.max() + 1} leaves: the seed nodes",
            np.where(on_seeds, photo, (190, 215, 235)),
        ),
        8: (
            "Seeds in their cluster's colour",
            np.where(on_seeds, colours[labels], (0.75, 0.84, 0.92)),
        ),
        9: ("Every pixel joins a seed", colours[labels]),
    }

    figure = Figure((11, 8), layout="constrained")
    for place, (title, picture) in pictures.items():
        axes = figure.add_subplot(3, 3, place, title=f"{place}. {title}")
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255)
        axes.set_axis_off()
    axes = figure.add_subplot(3, 3, 5, title=f"5. The scale-tree from scale {method.scale}")
    draw_tree(axes, scale_tree(grey, method.scale))
    axes = figure.add_subplot(
        3, 3, 7, title=f"7. {len(colours)} clusters in Yuv", xlabel="Y", ylabel="v"
    )
    leaves = np.array([photo[seeds == seed].mean(axis=0) for seed in range(seeds.max() + 1)])
    axes.scatter(*to_yuv(leaves)[:, ::2].T, s=2, color="0.6")
    axes.scatter(*signature.features[:, ::2].T, 2500 * signature.weights, colours, edgecolors="k")
    file = Path(__file__).parents[1] / "images" / "sieve.jpg"
    figure.savefig(file, dpi=90, pil_kwargs={"quality": 80, "optimize": True})


if __name__ == "__main__":
    main()
