from xml.etree import ElementTree

import matplotlib

from gliomakit.report.charts import COLOURS, new_figure, svg

LABEL = r"$\bad$ <b>Müller & 患者</b>"


def drawn():
    figure = new_figure(3, 2)
    axes = figure.subplots()
    axes.plot([1, 100], label=LABEL)
    axes.set(yscale="log", title=LABEL)
    axes.set_xticks(range(12), [*"abcdefghijk", LABEL], rotation=5, fontsize=2)
    axes.legend(fontsize=2)
    return svg(figure)


def test_text_stays_text_and_the_global_settings_stay_as_they_were():
    before = matplotlib.rcParams.copy()
    document = drawn()
    texts = [element.text for element in ElementTree.fromstring(document).iterfind(".//{*}text")]
    assert texts.count(LABEL) == 3
    assert "100" in texts
    assert COLOURS[0] in document
    assert document == drawn()
    assert dict.items(matplotlib.rcParams) == dict.items(before)
