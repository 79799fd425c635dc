import numpy as np
import pytest

from xica.io.table import read_table

CLEAN = "time,Fz,Cz\n0,1.5,-2\n1,-0.25,1200.5\n2,3,-4\n3,-1,0.5\n"
CHANNELS = [[1.5, -0.25, 3, -1], [-2, 1200.5, -4, 0.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(tmp_path, text, encoding="utf-8", **options):
    (path := tmp_path / "table.csv").write_bytes(text.encode(encoding))
    return read_table(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\r\n\r\n"),
        CLEAN.replace("1200.5", '"1,200.5"'),
        CLEAN.replace("-", "\u2212"),
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200"),
        EUROPEAN.replace("1200", "1\u00a0200"),
        f"Recording 12\n# rate, 250, 1\n\n{CLEAN}Exported on Monday\n",
        CLEAN.replace("time,Fz,Cz", ",0,1"),
        CLEAN.replace("time,Fz,Cz\n", ""),
        CLEAN.replace("\n", ",2027-01-02 10:00:00\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    np.testing.assert_array_equal(read(tmp_path, text)[0], CHANNELS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    channels, left_out = read(tmp_path, CLEAN.replace("time", "durée"), encoding)
    np.testing.assert_array_equal(channels, CHANNELS)
    assert left_out == ("durée",)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (CLEAN.replace("\n", ",0\n").replace("Cz,0", "Cz,Marker"), "marker"),
        (CLEAN.replace("Cz", "Cz,Marker").replace("-4", "-4,7"), "Marker"),
        (CLEAN.replace("time", "Marker").replace("\n1,", "\n,").replace("\n2,", "\nblink,"), "Marker"),
        (CLEAN.replace("time,Fz,Cz\n0", "9"), "column 1"),
    ],
)
def test_skipped_column_may_hold_anything(tmp_path, text, name):
    np.testing.assert_array_equal(read(tmp_path, text, skipped=[name])[0], CHANNELS)


@pytest.mark.parametrize(
    ("names", "message"), [(["Oz"], "'oz'. They are 'time', 'Fz', 'Cz'"), (["time", "Fz", "Cz"], "leaves no")]
)
def test_wrong_skips_are_named(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, CLEAN, skipped=names)


def test_channels_in_rows(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, "Fz,1.5,-0.25,3,-1\nCz,-2,1200.5,-4,0.5\n")[0], CHANNELS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1.5", ""), "line 2 has '' for 'Fz'"),
        (CLEAN.replace("-4", "NaN"), "line 4 has 'NaN' for 'Cz'"),
        (CLEAN.replace("\n2,", "\n#DIV/0!,"), "line 4 has '#DIV/0!'"),
        (CLEAN.replace("3,-4", "3"), "line 4 has '' for 'Cz'"),
        (CLEAN.replace("-4", "-4,7"), "line 4 has 4 cells"),
        ("4,2,(3)\n5,4,(1)\n2,6,7\n", r"column 3 has a number on line 3, but '\(3\)' on line 1"),
        (CLEAN + CLEAN, "line 6 has 'time'"),
        ("time,Fz\n", "no table of numbers"),
        ("0,1,2\n", "no table of numbers"),
        ("5;1,234\n-3;12\n2;7\n", "'1,234' on line 1 may have decimals or thousands"),
        ("5;1.234\n-3;12\n2;7\n", "'1.234' on line 1 may have decimals or thousands"),
    ],
)
def test_gaps_and_ambiguities_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_decimal_mark_settles_an_ambiguity(tmp_path, decimal, value):
    assert read(tmp_path, "5;1,234\n-3;12\n2;7\n", decimal=decimal)[0][1, 0] == value
