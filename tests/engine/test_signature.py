import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from engine.imaging.label_maps import LABEL_MAP_SIZE, pack_label_map, unpack_label_map
from engine.signature import Batch, Quantiser

grids = st.sampled_from(
    [Quantiser(3, 0.5, (0, -9, -9)), Quantiser(37, 1 / 255), Quantiser(128, 1 / 15, bits=4)]
)


def made_up(quantiser, seed):
    random = np.random.default_rng(seed)
    reach = quantiser.step * (2**quantiser.bits - 1)
    return [
        (
            random.random(size) + 0.01,
            quantiser.origin + reach * random.random((size, quantiser.dimension)),
        )
        for size in random.integers(1, 9, 6)
    ]


@given(grids, st.integers(0, 999))
def test_storing_loses_only_the_rounding(quantiser, seed):
    originals = made_up(quantiser, seed)
    batch = quantiser.unpack([quantiser.quantise(*original).pack() for original in originals])
    for number, (weights, features) in enumerate(originals):
        assert np.abs(batch[number].features - features).max() <= quantiser.step / 2
        assert batch[number].weights == pytest.approx(weights / weights.sum(), abs=1e-4)
        assert batch.weights[batch.rows(number)].tolist() == batch[number].weights.tolist()


@given(grids, st.integers(0, 999), st.lists(st.integers(0, 5)))
def test_taking_and_joining_keep_each_signature_whole(quantiser, seed, places):
    signatures = [quantiser.quantise(*original) for original in made_up(quantiser, seed)]
    taken = Batch.of(signatures).take(np.array(places, int))
    joined = Batch.join(quantiser, list(taken.blocks(2)))
    packed = [joined[number].pack() for number in range(len(joined))]
    assert packed == [signatures[place].pack() for place in places]


@given(grids, st.integers(0, 999))
def test_means_are_weighted(quantiser, seed):
    batch = Batch.of([quantiser.quantise(*original) for original in made_up(quantiser, seed)])
    expected = [batch[number].weights @ batch[number].codes for number in range(len(batch))]
    assert batch.means(batch.codes.astype(np.float32)) == pytest.approx(np.array(expected), 1e-5)


@given(
    arrays(
        np.int32, array_shapes(min_dims=2, max_dims=2, max_side=32), elements=st.integers(0, 255)
    )
)
def test_an_outline_keeps_all_that_its_size_can_show(labels):
    assert np.array_equal(unpack_label_map(pack_label_map(labels)), labels)
    square = np.resize(labels, (LABEL_MAP_SIZE, LABEL_MAP_SIZE))
    assert np.array_equal(
        unpack_label_map(pack_label_map(square.repeat(3, 0).repeat(3, 1))), square
    )
