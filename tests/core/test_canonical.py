from hypothesis import given
from hypothesis import strategies as st

from tradefloor.core.canonical import digest, digest_of_lists


@given(st.lists(st.sampled_from([0, 1, 255, 256, 257, 512, 600]), max_size=3), st.text(max_size=3))
def test_lists_have_the_same_digest_in_batches_as_whole(lengths, text):
    lists = [[(number, text, None) for number in range(length)] for length in lengths]
    assert digest_of_lists(*lists) == digest_of_lists(*map(iter, lists)) == digest(lists)
