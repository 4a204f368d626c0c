from support.imaging import nested_balls
from support.shapes import centred, mask_of

from gliomakit.pipeline.case import predict
from gliomakit.pipeline.stability import stability


def test_the_probability_lies_between_those_of_the_shrunk_and_the_grown_mask():
    mask = nested_balls(centred((50, 50, 50), (1.0, 1.0, 5.0)))
    moved = stability(mask, age=50, known={"idh": "wildtype"})
    assert "idh" not in moved
    shrunk, grown = moved["grade4"]
    assert shrunk < predict(mask, age=50, known={"idh": "wildtype"}).markers["grade4"].probability < grown


def test_no_tumour_and_one_that_shrinks_away_give_nothing():
    assert stability(mask_of(centred((9, 9, 9)))) == {}
    assert stability(mask_of(centred((9, 9, 1)), True)) == {}
