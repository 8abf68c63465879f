import pytest

import indexer
from engine.errors import BadRequestError, LookalikeError
from engine.status import status
from indexer.cli import describe
from store.records import MethodRecord
from store.writer import Writer


def test_a_method_is_added_kept_with_its_parameters_and_replaced(archive, decoded):
    archive.fill(3)
    archive.build()
    before = archive.dump()
    assert archive.counts([], methods="sieve:scale=5") == {"updated": 3}
    for (record, content), (old_record, old) in zip(archive.dump(), before, strict=True):
        assert (record, content.regions["hsv"]) == (old_record, old.regions["hsv"])

    archive.write("new.png", 9)
    assert archive.counts(methods="sieve") == {"added": 1, "unchanged": 3}
    assert status(archive.index).coverage == {"hsv": 4, "sieve": 4}
    assert status(archive.index).parameters["sieve"]["scale"] == 5

    with pytest.raises(LookalikeError, match=r"scale=5.*forget --method sieve"):
        archive.build(methods="sieve:scale=6")
    indexer.forget(index=archive.index, methods="sieve")
    assert archive.counts(methods="sieve:scale=6") == {"updated": 4}


@pytest.mark.parametrize(("wanted", "revision"), [("semantic", "abc"), ("semantic:model=b", "")])
def test_describe_keeps_a_revision_only_for_the_indexed_model(archive, wanted, revision):
    with Writer.open(archive.index) as writer, writer.edit() as edit:
        edit.add_method("semantic", MethodRecord(1, {"model": "a", "revision": "abc"}))
    _, method = describe._method(archive.index, wanted)
    assert method.revision == revision


def test_signatures_of_another_version_are_not_mixed_in(archive):
    with Writer.open(archive.index) as writer, writer.edit() as edit:
        edit.add_method("hsv", MethodRecord(0, {}))
    with pytest.raises(LookalikeError, match="version 0"):
        archive.build()


@pytest.mark.parametrize(
    "options",
    [{"methods": "sift"}, {"methods": "hsv:bins"}, {"methods": "hsv:bins=3"}, {"jobs": 0}],
)
def test_bad_options_are_refused(archive, options):
    with pytest.raises(BadRequestError):
        archive.build(**options)
