from scenetree.evaluation.scores import DIGITS
from scenetree.reporting import text


def test_percent_matches_exact_rounding_before_and_after_storage():
    for total in range(1, 200):
        for count in range(total + 1):
            whole, tenths = divmod((2000 * count + total) // (2 * total), 10)
            assert text.format_percent(count / total) == f"{whole}.{tenths}"
            assert text.format_percent(round(count / total, DIGITS)) == f"{whole}.{tenths}"


def test_signed_percent_has_no_negative_zero():
    formatted = [text.format_percent(value, signed=True) for value in (-1e-9, -1 / 27, 1 / 27)]
    assert formatted == ["+0.0", "-3.7", "+3.7"]


def test_demo_is_described_as_synthetic():
    description = text.describe_data(
        {"dataset": "demo", "grouping": "held out by site", "correction_counts": {}}
    )
    assert description == {"name": "demo (synthetic)", "groups": "held out by site"}


def test_weights_show_their_range_over_splits():
    mixes = {
        "ensemble": {"1": {"gmm": 1.0, "stats": 6.5}, "2": {"gmm": 1.0, "stats": 4}},
        "package": {"1": {"gmm": 1}},
    }
    assert text.format_weights(mixes) == "\nWeights in ensemble, over the splits: gmm 1, stats 4 to 6.5.\n"
