import random

import numpy as np
import pandas as pd
import pytest

from xica.io.channels import Selection
from xica.io.table import read_table

CLEAN = "time,Fz,Cz\n0,1.5,-2\n1,-0.25,1200.5\n2,3,-4\n3,-1,0.5\n"
CHANNELS = [[1.5, -0.25, 3, -1], [-2, 1200.5, -4, 0.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(tmp_path, text, encoding="utf-8", decimal=None, **selection):
    (path := tmp_path / "table.csv").write_bytes(text.encode(encoding))
    return read_table(path, decimal, Selection(**selection))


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
        CLEAN.replace("1.5", "\uff11\uff0e\uff15"),
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200"),
        EUROPEAN.replace("1200", "1\u00a0200"),
        f"Recording 12\n# rate, 250, 1\n\n{CLEAN}Exported on Monday\n",
        CLEAN.replace("\n", ",1_2\n"),
        CLEAN.replace("time,Fz,Cz", ",0,1"),
        CLEAN.replace("time,Fz,Cz\n", ""),
        CLEAN.replace("\n", ",2027-01-02 10:00:00\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    np.testing.assert_array_equal(read(tmp_path, text)[0], CHANNELS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    channels, _, left_out = read(tmp_path, CLEAN.replace("time", "durée"), encoding)
    np.testing.assert_array_equal(channels, CHANNELS)
    assert left_out[0] == "'durée': a counter or a clock"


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
    ("names", "message"),
    [(["Oz"], "'Oz'. They are 'time', 'Fz', 'Cz'"), (["time", "Fz", "Cz"], "no channel is left")],
)
def test_wrong_skips_are_named(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, CLEAN, skipped=names)


@pytest.mark.parametrize("header", [[], ["Marker,x,y,z"]])
def test_the_first_and_last_samples_may_have_markers(tmp_path, header):
    rows = lines(["start", *[""] * (N - 2), "end"], *SIGNALS)
    np.testing.assert_array_equal(read_lines(tmp_path, *header, *rows).signals, SIGNALS)


def test_channels_in_rows(tmp_path):
    np.testing.assert_array_equal(
        read(tmp_path, "Fz,1.5,-0.25,3,-1\nCz,-2,1200.5,-4,0.5\nTotal,0,9,1,2")[0], CHANNELS
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-4", "high"), "line 4 has 'high' for 'Cz'"),
        ("(1.5),(2),3\n(1),4,5\n2,1,1\n7,5,2\n-1,2,8\n", r"has '\(1\.5\)' for 'column 1'"),
        (CLEAN.replace("3,-4", "ERR,ERR"), "line 4 has 'ERR' for 'Fz'"),
        (CLEAN.replace("\n2,", "\ngain,"), "line 4 has 'gain' for 'time'"),
        (CLEAN.replace("-2\n", '-2,"start\n'), "line 2 opens a quotation mark"),
        ("0,1\n1,0\n0,2\n2,1\n", "line 1 may be a header or a sample"),
        (CLEAN.replace("-4", "-4,7"), "line 4 has 4 cells"),
        ("4,2,(3)\n5,4,(1)\n2,6,7\n", r"line 1 has '\(3\)' for 'column 3'"),
        (CLEAN + CLEAN, "line 6 repeats the header"),
        ("time,Fz\n", "no table of numbers"),
        ("0,1,2\n", "no channel is left"),
        ("5;1,234\n-3;12\n2;7\n", "'1,234' on line 1 may have decimals or thousands"),
        ("5;1.234\n-3;12\n2;7\n", "'1.234' on line 1 may have decimals or thousands"),
    ],
)
def test_mistakes_and_ambiguities_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_decimal_mark_settles_an_ambiguity(tmp_path, decimal, value):
    assert read(tmp_path, "5;1,234\n-3;12\n2;7\n", decimal=decimal)[0][1, 0] == value


N = 600
SIGNALS = np.random.default_rng(0).normal(size=(3, N)).round(4) * 50
STEPS = np.arange(N)
JITTER = np.random.default_rng(1).uniform(-1, 1, N)


def lines(*columns, separator=","):
    return [separator.join(map(str, row)) for row in zip(*columns, strict=True)]


def read_lines(tmp_path, *rows, **options):
    return read(tmp_path, "\n".join(rows) + "\n", **options)


def test_openbci(tmp_path):
    top = ["%OpenBCI Raw EEG Data", "%Number of channels = 8", "%Sample Rate = 250 Hz", "%"]
    clock = [f"12:00:{step / 250:06.3f}" for step in STEPS]
    rows = lines(STEPS % 256, *SIGNALS + 33985, clock, 1557936889064 + STEPS // 30 * 120, separator=", ")
    table = read_lines(tmp_path, *top, *rows)
    np.testing.assert_array_equal(table.signals, SIGNALS + 33985)
    assert table.names == ["column 2", "column 3", "column 4"]
    assert table.left_out == [
        "'column 1', 'column 6': a counter or a clock",
        "'column 5': text",
        "lines 1-4: above the samples",
    ]


@pytest.mark.parametrize(
    ("name", "clock"),
    [
        ("a", STEPS % 256),
        ("a", STEPS % 4),
        ("a", 2 * STEPS % 256),
        ("a", STEPS // 2 % 101),
        ("a", np.delete(np.arange(N + 5), [7, 100, 101, 300, 450]) % 129),
        ("a", (STEPS / 256 % 1).round(4)),
        ("a", STEPS // 12),
        ("a", STEPS[::-1] / 250),
        ("a", (STEPS + 3 * JITTER) / 250),
        ("a", 1.7e9 + (STEPS + 15 * JITTER) / 250),
        ("Time (s)", (STEPS + 15 * JITTER) / 250),
        ("Timestamp", (STEPS % 400 + 0.7 * JITTER) / 250),
    ],
)
def test_counters_and_clocks_are_left_out_and_named(tmp_path, name, clock):
    table = read_lines(tmp_path, f"{name},x,y,z", *lines(clock, *SIGNALS))
    assert table.names == ["x", "y", "z"]
    assert table.left_out[0] == f"{name!r}: a counter or a clock"
    assert read_lines(tmp_path, f"{name},x,y,z", *lines(clock, *SIGNALS), kept=["*"]).names[0] == name


@pytest.mark.parametrize(
    "channel",
    [
        34_000 + STEPS + 10 * JITTER,
        np.round(500 + 20 * np.sin(STEPS / 40)),
        STEPS % 50 / 25 - 1,
        STEPS // 20 % 2,
        np.cumsum(JITTER),
        np.zeros(N),
    ],
    ids=["drift", "slow", "sawtooth", "square", "walk", "dead"],
)
def test_regular_channels_are_kept(tmp_path, channel):
    assert len(read_lines(tmp_path, "a,x,y,z", *lines(channel, *SIGNALS)).names) == 4


def test_mind_monitor(tmp_path):
    clock = [f"2027-01-05 10:00:{step / 256:06.3f}" for step in STEPS]
    rows = lines(clock, JITTER, *SIGNALS, [100] * N, [""] * N)
    for place in (N, 300, 300, 0):
        rows.insert(place, "2027-01-05 10:00:01.000,,,,,,/muse/elements/blink")
    header = "TimeStamp,Delta_TP9,RAW_TP9,RAW_AF7,RAW_AF8,Battery,Elements"
    table = read_lines(tmp_path, header, *rows, kept=["raw_*"])
    np.testing.assert_array_equal(table.signals, SIGNALS)
    assert "lines 2, 303-304, 605: events or remarks, 4 in all" in table.left_out
    assert read_lines(tmp_path, header, *rows).signals.shape == (5, N)


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("labels", [STEPS + 1, 7 * STEPS % N, [f"s{step}" for step in STEPS]])
def test_r_writes_no_name_above_its_row_names(tmp_path, separator, labels):
    rows = lines([f'"{label}"' for label in labels], STEPS % 7 // 6, *SIGNALS, separator=separator)
    header = separator.join(['"Marker"', '"Fz"', '"Cz"', '"Pz"'])
    table = read_lines(tmp_path, header, *rows, skipped=["Marker"])
    assert table.names == ["Fz", "Cz", "Pz"]
    np.testing.assert_array_equal(table.signals, SIGNALS)


@pytest.mark.parametrize("missing", ["", "NaN", "NA", "#N/A", "#DIV/0!", "-inf", "-"])
@pytest.mark.parametrize("extra", [[], [STEPS / 100], [[f"10:00:{n // 50}" for n in STEPS], ["rest"] * N]])
def test_gaps_keep_their_place(tmp_path, missing, extra):
    expected = SIGNALS.copy()
    expected[1:, :100] = expected[:, 300:320] = expected[0, -1] = np.nan
    rows = [row.replace("nan", missing) for row in lines(*extra, *expected)]
    np.testing.assert_array_equal(read_lines(tmp_path, ",,", "", *rows, ",,", "").signals, expected)


@pytest.mark.parametrize("index", [None, ["Fz", "Cz", "Pz"], [4, 2, 9]])
@pytest.mark.parametrize("header", [True, False])
def test_channels_in_rows_from_pandas(tmp_path, index, header):
    text = pd.DataFrame(SIGNALS, index).to_csv(header=header or index == [4, 2, 9])
    table = read(tmp_path, text)
    np.testing.assert_array_equal(table.signals, SIGNALS)
    assert table.names == list(map(str, index or range(3)))


def test_very_long_lines(tmp_path):
    signals = np.tile(SIGNALS, 40)
    np.testing.assert_array_equal(read_lines(tmp_path, *lines(*signals.T, separator=";")).signals, signals)


@pytest.mark.parametrize(("names", "encoding"), [("左,右側,中央", "shift_jis"), ("síť,šťáva,čas", "cp1250")])
def test_other_encodings(tmp_path, names, encoding):
    table = read_lines(tmp_path, names, *lines(*SIGNALS), encoding=encoding)
    assert encoding == "cp1250" or table.names == names.split(",")
    np.testing.assert_array_equal(table.signals, SIGNALS)


@pytest.mark.parametrize(
    "top",
    [
        ["# Fz,Cz,Pz"],
        ["Subject,Bob,left", "Rate,250", "Fz,Cz,Pz"],
        ["Fz,Cz,Pz", "uV,uV,mV"],
        ["Fz,Cz,Pz", "-,-,mV"],
        ["Fz,Cz,Pz", "", "# started"],
        ['Fz,Cz,"P', 'z"'],
    ],
)
def test_the_header_is_found(tmp_path, top):
    table = read_lines(tmp_path, *top, *lines(*SIGNALS), ",,", "Total,1.5,2.5", "Exported on Monday")
    assert table.names == ["Fz", "Cz", "Pz"]
    np.testing.assert_array_equal(table.signals, SIGNALS)


@pytest.mark.parametrize("kept", [["z [uv]", "X"], ["x,Z*"], ["[xz]*"]])
def test_channels_are_kept_by_name_or_pattern_in_the_files_order(tmp_path, kept):
    assert read_lines(tmp_path, "x,y,z [uV]", *lines(*SIGNALS), kept=kept).names == ["x", "z [uV]"]


LABCHART = (
    "Interval=\t0.004 s\nChannelTitle=\tx\ty\tz\nRange=\t2.000 V\t5.0 kPa\t10.000 V\n"
    "UnitName=\tmL/s\tkPa\tmmHg\nTopValue=\t*\t51.5\t170.25"
)


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("'Elapsed time','x','y','z'\n'hh:mm:ss.mmm','mV','mV','mV'", "'0:{1:06.3f}',{2},{3},{4}"),
        ("run.acq\n4 msec/sample\n3 channels\nmin\tx\ty\tz\t\n\t600\t600\t600", "{1}\t{2}\t{3}\t{4}\t"),
        (
            "Channels\t3\nSamples\t9\t9\t9\nUnit\tVolts\tVolts\tVolts\nX_Value\tx\ty\tz\tComment",
            "\t{2}\t{3}\t{4}",
        ),
        ('# Text File Format\n# {"a": {"rate": 100, "id": [1, 2]}}\n# nSeq\tx\ty\tz', "{0}\t{2}\t{3}\t{4}\t"),
        ("title:Bob, sampling:128, chan:4\nCOUNTER,x,y,z", "{0},{2},{3},{4}"),
        ("sep=;\nt;x;y;z\nseconds;volts;volts;volts", "{1};{2};{3};{4}"),
        ("date x y z", "2027-01-05 10:00:{1:06.3f} {2:12.4f} {3:12.4f} {4:12.4f}"),
        ("when\tx\ty\tz\ttrial", "Tue Jan 5 2027\t{2}\t{3}\t{4}\ttrial {0}"),
        (LABCHART, "{1}\t{2}\t{3}\t{4}"),
        (LABCHART, "{2}\t{3}\t{4}"),
        (
            '# OpenSignals Text File Format\n# {"A": {"column": ["nSeq", "x", "y", "z"], "mode": 0}}\n# End',
            "{0}\t{2}\t{3}\t{4}\t",
        ),
    ],
    ids=[
        *("PhysioNet", "BIOPAC", "LabVIEW", "comments", "Emotiv", "Excel", "logger", "dates"),
        *("LabChart", "LabChart without time", "OpenSignals"),
    ],
)
def test_the_layouts_of_recorders(tmp_path, top, row):
    rows = (row.format(step % 16, step / 250, *SIGNALS[:, step]) for step in STEPS)
    table = read_lines(tmp_path, top, *rows)
    assert table.names == ["x", "y", "z"]
    np.testing.assert_allclose(table.signals, SIGNALS)


@pytest.mark.parametrize("separator", ["\t", ","])
def test_the_counts_below_biopacs_names_are_no_sample(tmp_path, separator):
    rows = lines(["CH1", N], ["CH2", N], ["CH40", N], separator=separator)
    table = read_lines(tmp_path, "4 msec/sample", *rows, *lines(*SIGNALS, separator=separator))
    assert table.names == ["CH1", "CH2", "CH40"]
    np.testing.assert_array_equal(table.signals, SIGNALS)


def random_table(random):
    """Its text, its channels, and their names if it gives them."""
    generator = np.random.default_rng(random.getrandbits(32))
    n_channels, n_samples = random.randint(2, 6), random.randint(40, 120)
    channels = generator.laplace(random.choice([0, 3e4]), random.choice([30, 1e3]), (n_channels, n_samples))
    channels = channels.round(digits := random.choice([0, 2, 5]))
    if random.random() < 0.5:
        channels[random.randrange(n_channels), : random.randrange(10)] = np.nan
        channels[:, 20 : 20 + random.randrange(10)] = np.nan
    separator, is_wide = random.choice([",", ", ", ";", "\t", " ", "|"]), random.random() < 0.3
    mark = random.choice(".,") if "," not in separator else "."
    missing = random.choice(["NaN", "NA", "nan"] + [""] * 3 * (separator != " "))

    def spelt(values, digits):
        return [missing if np.isnan(x) else f"{x:.{digits}f}".replace(".", mark) for x in values]

    names = random.sample(["Fz", "Cz", "EXG_0", "RAW_TP9", "µ1", "ch2", "A", "x"], n_channels)
    columns = [[name, *spelt(row, digits)] for name, row in zip(names, channels, strict=True)]
    steps = np.arange(n_samples)
    for extra in [
        ["n", *spelt(steps % random.choice([16, 256]), 0)],
        ["time", *spelt((steps + generator.uniform(0, 1.5, n_samples)) / 250, 4)],
        ["at", *(f"10:00:{step // 4:02}" for step in steps)],
        ["state", *("rest" if step < 30 else "task" for step in steps)],
    ]:
        if random.random() < 0.3:
            columns.insert(random.choice([0, len(columns)]), extra)
    has_header, index = random.random() < 0.7, random.choice([None, None, "pandas", "R"])
    if index:
        columns.insert(0, ["", *spelt(steps + (index == "R"), 0)])
    rows = [list(row) for row in zip(*columns, strict=True)][not has_header :]
    if is_wide:
        rows = [list(row) for row in zip(*rows, strict=True)]
    elif has_header and index == "R":
        del rows[0][0]
    if separator == " " or random.random() < 0.2:
        rows = [[f'"{cell}"' if not cell[-1:].isdigit() else cell for cell in row] for row in rows]
    text = [separator.join(row) for row in rows]
    if not is_wide and random.random() < 0.3:
        text.insert(random.randrange(2, 40), random.choice(["", "# paused at 12", "Battery low"]))
    top = random.choice([[], [], ["Recording 12", ""], ["% rate = 250 Hz, gain = 2.5"]])
    return random.choice(["\n", "\r\n"]).join([*top, *text, ""]), channels, names if has_header else None


@pytest.mark.parametrize(
    "seeds", [range(100), pytest.param(range(100, 3000), marks=pytest.mark.slow)], ids=["some", "many"]
)
def test_random_tables_give_their_channels_back_exactly(tmp_path, seeds):
    for seed in seeds:
        text, channels, names = random_table(random.Random(seed))
        (path := tmp_path / f"{seed}.csv").write_bytes(text.encode())
        table = read_table(path)
        np.testing.assert_array_equal(table.signals, channels, f"seed {seed}")
        assert names in (None, table.names), seed
