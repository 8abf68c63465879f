"""Draws each stage of watershed for docs/watershed.md: `python docs/figures/watershed.py`."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import ndimage
from skimage import data
from skimage.color import lab2rgb
from skimage.segmentation import mark_boundaries

from engine.arrays import Doubles, Floats, Labels
from engine.features.colour import to_lab
from engine.features.gabor import texture_energies
from engine.imaging.resizing import WORKING_SIZE, resize
from engine.methods.watershed import outline_dcs, reduced
from engine.segment.graph import Contours
from engine.segment.multiscale import Segmentation, segment
from engine.segment.multiscale.criterion import Pieces, admissible_levels
from engine.segment.multiscale.diffusion import Diffusion
from engine.segment.multiscale.feature_space import choose_bands
from engine.segment.multiscale.saliency import link_scales


def rgb(bands: Floats) -> Doubles:
    return lab2rgb(np.moveaxis(bands[:3], 0, 2))


def outlined(picture: Doubles, labels: Labels) -> Doubles:
    return mark_boundaries(picture, labels + 1, color=(1, 1, 1), mode="subpixel").clip(0, 1)


def drawn_contours(basins: Labels, contours: Contours, values: Doubles) -> Doubles:
    """Each contour's pixels at its value, and 0 elsewhere."""
    table = np.zeros((basins.max() + 1,) * 2, np.float32)
    table[contours.first, contours.second] = table[contours.second, contours.first] = values
    padded = np.pad(basins, (0, 1), mode="edge")
    return np.maximum(table[basins, padded[1:, :-1]], table[basins, padded[:-1, 1:]])


def draw_criterion(axes: Axes, found: Segmentation, bands: Floats) -> None:
    levels = admissible_levels(found.hierarchy)
    scores = [
        Pieces(found.hierarchy.partition(n)[found.basins], bands).contrast_homogeneity(np.arange(n))
        for n in levels
    ]
    axes.plot(levels, scores, ".-", color="0.4")
    axes.plot(levels[np.argmin(scores)], min(scores), "o", color="tab:red")
    axes.set(xlabel="regions", ylabel="contrast-homogeneity")


def main() -> None:
    photo = resize(data.coffee(), WORKING_SIZE)
    energies = texture_energies(to_lab(photo)[0])
    lab, small_energies = reduced(to_lab(photo)), reduced(energies)
    bands, found = choose_bands(lab, small_energies), segment(lab, small_energies)
    stack, times = list(Diffusion().stack(bands)), Diffusion().times()
    scales = list(link_scales(stack))
    labels, regions = found.labels, np.arange(found.regions.max() + 1)
    means = np.array([ndimage.mean(plane, labels, regions) for plane in lab])[:, labels]
    strength = outline_dcs(found)
    pictures = {
        1: ("The photo", photo),
        2: (
            "Texture at 0°, 45°, 90° and 135°",
            np.block([[*energies[:2]], [*energies[2:]]]) ** 0.5,
        ),
        3: (f"The localisation scale, t = {times[0]:g}", rgb(stack[0])),
        4: (f"Diffused to t = {times[-1]:g}", rgb(stack[-1])),
        5: (f"The gradient at t = {times[0]:g}", scales[0].relief),
        6: (f"Its {len(found.regions):,} basins", outlined(rgb(stack[0]), found.basins)),
        7: (
            f"Linked to {len(set(scales[-1].ancestors))} basins at t = {times[-1]:g}",
            outlined(rgb(stack[-1]), scales[-1].ancestors[found.basins]),
        ),
        8: ("DCS of each contour", drawn_contours(found.basins, found.contours, found.dcs) ** 0.5),
        10: (f"The chosen level: {len(regions)} regions", outlined(rgb(lab), labels)),
        11: ("Mean colours", rgb(means)),
        12: (
            "Weight for each pixel, by DCS",
            colormaps["magma"](strength / strength.max())[labels],
        ),
    }

    figure = Figure((11, 10.2), layout="constrained")
    for place, (title, picture) in pictures.items():
        axes = figure.add_subplot(4, 3, place, title=f"{place}. {title}")
        axes.imshow(picture, cmap="gray_r")
        axes.set_axis_off()
    draw_criterion(figure.add_subplot(4, 3, 9, title="9. Each level scored"), found, bands)
    file = Path(__file__).parents[1] / "images" / "watershed.jpg"
    figure.savefig(file, dpi=90, pil_kwargs={"quality": 80, "optimize": True})


if __name__ == "__main__":
    main()
