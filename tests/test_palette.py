from itertools import permutations

from mnilib.plots.style import COLOURS, palette


def test_two_estimators_in_one_figure_never_share_a_colour():
    for first, second in permutations(COLOURS, 2):
        shades = palette([first, second, first])
        assert shades[first] == COLOURS[first]
        assert shades[second] != shades[first]
        if COLOURS[second] != COLOURS[first]:
            assert shades[second] == COLOURS[second]
