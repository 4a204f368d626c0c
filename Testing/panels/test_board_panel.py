"""A tumour board in the application that SLICER_EXECUTABLE names."""

import json
import shutil
from pathlib import Path

import pypdfium2
import pytest
from support.application import executable, launch, steps_of


@pytest.fixture(scope="module")
def board(tmp_path_factory, data):
    executable()
    work, studies = tmp_path_factory.mktemp("Müller"), sorted((data / "studies-1mm").iterdir())
    late = data / "studies-2mm" / "TCGA-CS-6666"
    for study in (*studies, late):
        folder = work / ("late" if study == late else "patients") / study.name
        shutil.copytree(study, folder, ignore=shutil.ignore_patterns("seg*"))
    ages = dict(zip((study.name for study in (*studies, late)), (60, 56, 44, 22), strict=True))
    (work / "ages.json").write_text(json.dumps(ages))
    return launch("board.py", work)


@pytest.mark.parametrize("step", steps_of("board.py"))
def test_board(board, step):
    board.require(step)


def test_each_page_has_the_answer_that_the_reader_saw(board):
    pages = pypdfium2.PdfDocument(Path(board.notes["export"], "board.pdf"))
    texts = [" ".join(page.get_textpage().get_text_bounded().split()) for page in pages]
    for text, (patient, headline) in zip(texts, board.notes["answers"].items(), strict=True):
        assert patient in text and headline in text
    assert ["awake mapping" in text for text in texts] == [False, True, False, False]
