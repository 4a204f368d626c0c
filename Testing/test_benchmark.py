"""The benchmark's harness runs, and judges figures rightly. Nothing here asserts a time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from Benchmarks.speed import table, ways
from Benchmarks.speed.harness import parse, plan
from Benchmarks.speed.results import Results
from Benchmarks.speed.task import Task
from Benchmarks.speed.watch import Sample, Watch

ROOT = Path(__file__).parents[1]


def bench(out, *options):
    environment = {name: value for name, value in os.environ.items() if name != "SLICER_EXECUTABLE"}
    command = [sys.executable, ROOT / "Testing/Benchmarks/speed", "--out", out, *options]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return {(row["job"], row["way"]): row for row in json.loads((out / "speed.json").read_text("utf-8"))["rows"]}


def row(job, size, way, **figures):
    return {"job": job, "size": size, "way": way, "cold": 9.0, "peak_gb": 1.0, "busy": False, "peer": way} | figures


def test_rows_are_measured_or_skipped_and_a_rerun_keeps_the_others(tmp_path):
    first = bench(tmp_path, "--only", "help", "slicer-start", "analyze-raw")
    assert first["help", "command"]["runs"] >= 5 and first["help", "command"]["peak_gb"] > 0
    assert "SLICER_EXECUTABLE" in first["slicer-start", "panel"]["skipped"]
    assert "--raw" in first["analyze-raw", "python"]["skipped"]

    second = bench(tmp_path, "--only", "cohort", "--ways", "python", "--sizes", "small")
    assert {"cold", "warm", "warm_cpu", "busy"} <= second.pop(("cohort", "python")).keys()
    assert second == first
    page = (tmp_path / "speed.md").read_text("utf-8")
    assert "200 made-up patients" in page and "Skipped: --raw was not given (`analyze-raw`)" in page


def test_targets_are_judged_by_the_worst_input_and_the_fastest_peer(tmp_path):
    results = Results(tmp_path / "speed.json", "A machine")
    for one in (
        row("segment", "small", "python", warm=1.0),
        row("segment", "large", "python", warm=2.5, busy=True),
        row("segment-float32", "large", "python", warm=4.0),
        row("segment", "any", "monai", warm=20.0),
        row("radiomics-image", "large", "python", warm=1.0),
        row("radiomics-image", "large", "pyradiomics", warm=50.0),
        row("radiomics-image", "large", "pictologics", warm=1.5),
        row("train-trees", "large", "python", warm=1.0),
        {"job": "train-trees", "size": "large", "way": "sklearn", "peer": "sklearn", "skipped": "not installed"},
        {"job": "segment", "size": "any", "way": "monai", "skipped": "which leaves the measured row"},
    ):
        results.add(one)
    assert [(v["job"], v["measured"], v["verdict"], v["busy"]) for v in results.verdicts()] == [
        ("segment", 2.5, "missed", True),
        ("segment", 8.0, "missed", True),
        ("segment-float32", 5.0, "met", False),
        ("radiomics-image", 1.5, "missed", False),
        ("train-trees", None, "not measured", False),
    ]
    assert "The machine was busy** in 1 of 8 rows" in table.markdown(results)
    with pytest.raises(SystemExit, match="A machine"):
        Results(tmp_path / "speed.json", "Another")


@pytest.mark.parametrize(("others", "busy"), [(0.0, False), (0.5, True)])
def test_figures_come_from_the_whole_tree_and_other_programs_make_it_busy(others, busy):
    watch = Watch()
    watch.samples = [Sample(at, (at % 7) * 1e9, {1: at, 2: at / 2}, (1.5 + others) * at) for at in range(20)]
    laps = [{"start": start, "end": end, "cpu": 1, "pid": 1} for start, end in ((0, 4), (4, 6))]
    expected = {"runs": 2, "cold": 4, "cold_cpu": 3, "warm": 2, "warm_cpu": 2, "busy": busy, "peak_gb": 6}
    assert watch.figures(laps) == expected


def test_the_headline_sets_a_whole_process_beside_an_earlier_release_and_a_peers_warm_pass(tmp_path):
    planned = [(job.name, *rest) for job, *rest in plan(parse(["--headline", "--release", str(ROOT)]))]
    assert planned[:3] == [
        ("analyze-prepared", "usual", "command"),
        ("analyze-prepared", "usual", "release"),
        ("segment", "small", "monai"),
    ]
    results = Results(tmp_path / "speed.json", "A machine")
    results.add(row("analyze-prepared", "usual", "command", cold=4.0, input="100 mL"))
    results.add(row("analyze-prepared", "usual", "release", cold=5.0, version="0.3.0"))
    results.add(row("segment", "any", "monai", cold=30.0, warm=20.0))
    assert [verdict["measured"] for verdict in results.verdicts()] == [4.0, 5.0]
    assert "(100 mL) | 4.00 s | 5.00 s | monai: 20.0 s |" in table.headline(results)


def test_an_earlier_release_does_its_rows_itself(tmp_path):
    (package := tmp_path / "src/gliomakit").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "__main__.py").write_text("raise SystemExit('the earlier release ran')")
    with pytest.raises(ways.Failed, match="the earlier release ran"):
        ways.in_a_process(Task("help", "small", "command", {}, str(tmp_path / "run")), source=tmp_path / "src")


def test_slow_rows_need_full():
    default, full = ({(job.name, *rest) for job, *rest in plan(parse(options))} for options in ([], ["--full"]))
    assert default < full
    assert {("biology", "full", "command"), ("radiomics-patient", "large", "pyradiomics")} <= full - default


def test_the_tables_replace_only_their_part_of_the_page(tmp_path):
    before = (ROOT / "docs/speed.md").read_text("utf-8")
    (page := tmp_path / "speed.md").write_text(before, "utf-8")
    table.put_in_page(page, "New \\1 tables\n")
    head, tail = before.partition(table.BEGIN)[0], before.partition(table.END)[2]
    assert page.read_text("utf-8") == f"{head}{table.BEGIN}\n\nNew \\1 tables\n\n{table.END}{tail}"
