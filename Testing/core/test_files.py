from gliomakit.core.files import atomic, write_text


def test_a_write_within_a_write_makes_no_second_partial_file(tmp_path):
    """After a kill, nothing would know that one by its name."""
    with atomic(tmp_path / "a.csv") as outer:
        with atomic(outer) as inner:
            write_text(inner, "new")
            assert list(tmp_path.iterdir()) == [outer]
        assert not (tmp_path / "a.csv").exists()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "new"}
