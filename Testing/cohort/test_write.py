import numpy as np
import pandas as pd

from gliomakit.cohort import write


def test_every_kind_of_column_is_written_as_its_rows_would_be(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "_ROWS_AT_ONCE", 2)
    frame = pd.DataFrame(
        {
            "=id": ["007", "=1+1", None],
            "number": [-2.0, 0.1 + 0.2, np.nan],
            "count": pd.array([-3, 10, None], "Int64"),
            "flag": [True, False, True],
            "mixed": [1.0, "a,\rb", pd.NA],
        }
    )
    expected = (
        "'=id,number,count,flag,mixed\n007,-2,-3,True,1\n'=1+1,0.30000000000000004,10,False,\"a,\nb\"\n,,,True,\n"
    )
    rows = [frame.columns, ["007", -2.0, -3, True, 1.0], ["=1+1", 0.1 + 0.2, 10, False, "a,\rb"]]
    write.write_table(frame, tmp_path / "frame.csv")
    write.write_rows([*rows, [None, np.nan, None, True, None]], tmp_path / "rows.csv")
    assert write.table_text(frame) == expected
    assert [path.read_bytes().decode() for path in tmp_path.iterdir()] == [expected] * 2
