"""Table files, as the command line reads them."""

import gzip
from datetime import datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpudpc.cli.arguments import build_parser
from gpudpc.cli.inputs import columns_to_fit, read_input

X = np.random.default_rng(0).normal([0, 1500], 40, (60, 2)).round(2)
BODY = "".join(f"{x},{y}\n" for x, y in X)
CLEAN = "x,y\n" + BODY
LINES = CLEAN.splitlines(keepends=True)


def european(text):
    return text.replace(",", ";").replace(".", ",")


def with_column(name, cells):
    return "".join(f"{cell},{line}" for cell, line in zip([name, *cells], LINES, strict=True))


def with_line(number, line, text=CLEAN):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[: number - 1], line + "\n", *lines[number - 1 :]])


def read_file(path, *flags):
    arguments = build_parser().parse_args(["cluster", str(path), *flags])
    model = SimpleNamespace(
        metric=getattr(arguments, "metric", "euclidean"), n_jobs=None, verbose=0
    )
    return read_input(arguments, model, columns_to_fit)


@pytest.fixture
def read(tmp_path):
    def read(content, *flags, name="points.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(tmp_path / name, *flags)

    return read


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": european(CLEAN),
    "decimal commas and tabs": european(CLEAN).replace(";", "\t"),
    "quoted decimal commas": "x,y\n"
    + "".join(f'"{x}";"{y}"\n' for x, y in X).translate({ord("."): ",", ord(";"): ","}),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 20),
    "no final line end": CLEAN.rstrip(),
    "blank rows": "\n\n" + with_line(9, "") + "\n\n",
    "a line of spaces": with_line(3, "   "),
    "bare separators": with_line(5, ",") + ",\n,,,\n",
    "title": "Survey of 2024\n" + CLEAN,
    "padded title": "Title,\n,\n" + CLEAN,
    "over-padded title": "Title,,\n" + CLEAN,
    "title with a comma": "My data, 2024\n" + european(CLEAN),
    "title of two lines": '"Survey\nof 2024",\n' + CLEAN,
    "comments": "# Exported: 2024-01-31\n# Source: here\n" + CLEAN,
    "numpy header": "# " + CLEAN,
    "separator line": "sep=;\n" + european(CLEAN),
    "quotes": "".join('"' + line.strip().replace(",", '","') + '"\n' for line in LINES),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": "x,y\n" + BODY.replace("\n", ",\n"),
    "exponents": "x,y\n" + "".join(f"{x:+.8E},{y:.8e}\n" for x, y in X),
    "thousands": "x,y\n" + "".join(f'{x},"{y:,}"\n' for x, y in X),
    "thousands with spaces": european("x,y\n" + "".join(f"{x},{y:_}\n" for x, y in X)).replace(
        "_", "\u00a0"
    ),
    "typographic minus": CLEAN.replace("-", "−"),
    "names": with_column("name", ["O'Hara", "'t Hooft", '"Smith, J."', "1984", '5" pipe', ""] * 10),
    "names in a code page": with_column("name", ["Zoë"] * 60).encode("cp1252"),
    "names with line breaks": with_column("name", ['"12 High St,\nLeeds"'] * 60),
    "names with semicolons": with_column("tags", ["1;2"] * 60),
    "dates": with_column("day", ["2024-01-31", "31.01.2024", "1/31/2024"] * 20),
    "row numbers from 0": with_column("", range(60)),
    "row numbers from 1": with_column("n", range(1, 61)),
    "shuffled row numbers": with_column("n", np.random.default_rng(0).permutation(60)),
    "ids": with_column("site_id", range(1000, 1180, 3)),
    "an empty column": with_column("note", ["", "NA"] * 30),
}


@pytest.mark.parametrize("case", SAME_TABLE)
def test_other_ways_to_save_a_table(read, case):
    data = read(SAME_TABLE[case])
    assert data.names == ["x", "y"]
    np.testing.assert_array_equal(data.rows, X)


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        "\ufeff" + BODY,
        european(BODY),
        european(BODY).replace(";", "\t"),
        "Title\n" + BODY,
        "Title;\n" + european(BODY),
        "".join(f"site,{line}" for line in LINES[1:]),
        pd.DataFrame(X).to_csv(),
        pd.DataFrame(X).to_csv(index=False),
        "2023,2024\n" + BODY,
    ],
    ids=range(10),
)
def test_a_table_without_names(read, content):
    np.testing.assert_array_equal(read(content).rows, X)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("POINTS.CSV", CLEAN),
        ("points.tsv", CLEAN.replace(",", "\t")),
        ("points.txt", CLEAN.replace(",", " ")),
        ("points", CLEAN),
        ("points.csv.gz", gzip.compress(CLEAN.encode())),
        ("p[1] 'é'; *.csv", CLEAN),
    ],
    ids=range(6),
)
def test_file_names(read, tmp_path, name, content):
    (tmp_path / "p1 'é'; other.csv").write_text("x,y\n1,2\n")
    np.testing.assert_array_equal(read(content, name=name).rows, X)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("x,y\n1,2\n", [[1, 2]]),
        ("1,2\n1.5,1.8\n5,8\n", [[1, 2], [1.5, 1.8], [5, 8]]),
        ("Title\nx;y\n1,5;2\n3;4,5\n", [[1.5, 2], [3, 4.5]]),
        ("x\n1\n2\n3\n", [[1], [2], [3]]),
        ("body mass\n1.5\n\n2.5\n", [[1.5], [2.5]]),
        ("x,y\n0,0\n1,1\n2,2\n", [[0, 0], [1, 1], [2, 2]]),
    ],
)
def test_tiny_tables(read, content, rows):
    assert read(content).rows.tolist() == rows


def test_a_fraction_after_many_integers(read):
    assert read("x,y\n" + "5,7\n" * 30_000 + "1.4,2\n").rows[-1].tolist() == [1.4, 2]


REFUSED = {
    "too many fields": (CLEAN + "1,2,3\n", "Row 62 has 3 field"),
    "too many fields, far down": (CLEAN + BODY * 500 + "1,2,3\n", "Row 30062 has 3 field"),
    "too few fields": (with_line(7, "1"), "Row 7 has 1 field"),
    "too few fields at the top": ("1\n" + BODY, "Row 1 has 1 field"),
    "missing": (with_line(7, "1,"), "row 7, column 'y', the value is missing"),
    "missing after blank rows": (
        "Title\n\n" + with_line(3, "\n  \n,\n1,"),
        "row 8, column 'y', the value is missing",
    ),
    "missing in the first row": ("NA,NA\n" + BODY, "row 1, column 'column 1', 'NA'"),
    "half missing in the first row": (",5\n" + BODY, "row 1, column 'column 1'"),
    "mostly missing": (with_column("z", ["1"] + ["NA"] * 59), "row 3, column 'z', 'NA'.*58 more"),
    "nan": (with_line(7, "nan,1"), "row 7, column 'x', 'nan'"),
    "infinity": (with_line(7, "1,-inf"), "row 7, column 'y', '-inf'"),
    "overflow": (with_line(7, "1,1e999"), "row 7, column 'y', '1e999'"),
    "a word": (with_line(7, "about 3,1"), "row 7, column 'x', 'about 3'"),
    "a word in the first row": ("about 3,1\n" + BODY, "row 1, .*'about 3'.*--header"),
    "a spreadsheet error": (with_line(7, "#DIV/0!,1"), "row 7, column 'x', '#DIV/0!'"),
    "a second header": (CLEAN + CLEAN, "row 62, column 'x', 'x'"),
    "words below some data": (with_line(3, "x,y", BODY), "row 3, column 'column 1', 'x'"),
    "units": (with_line(2, "m,m"), "row 2, column 'x', 'm'"),
    "money": (with_column("cost", ["$5.20"] * 60), r"row 2, column 'cost', '\$5.20'"),
    "thousands or decimals": (with_column("n", ['"1,234"'] * 60), "'1,234'.*--decimal"),
    "both decimal marks": (european(CLEAN) + "1.234;5\n", "row 62.*'1.234'.*--decimal"),
    "decimal commas between commas": (CLEAN.replace(".", ","), "Row 1 has 2 name"),
    "one column of decimal commas": ("x\n" + "1,5\n2,25\n" * 9, "--separator semicolon"),
    "years or numbers": ("name,2019,2021\na,1,2\nb,4,9\n", "--header or --no-header"),
    "wavelengths or numbers": ("400,402,404\n.1,.2,.3\n.4,.9,.1\n", "--header or --no-header"),
    "decimal commas and a ragged row": ("1,5;2,5\n3,5;;4,5\n5,5;6,5\n", "--separator"),
    "names or numbers": ("0,1\n5,7\n3,4\n", "--header or --no-header"),
    "a stray quote": ('x,y,name\n1,2,a\n3,4,"b\n5,6,c\n7,8,d\n', "row 3, column 'name', a quote"),
    "two stray quotes": ('n,x,y\na,1,2\n"b,3,4\nc",5,6\nd,7,8\n', "row 3, column 'n', a quote"),
    "a total": (
        with_column("name", ["a"] * 60) + f"Total,{X[:, 0].sum():.2f},{X[:, 1].sum():.2f}\n",
        "row 62, is a total",
    ),
    "spaces for commas": (CLEAN.replace(",", " "), "No column holds numbers.*--separator"),
    "no numbers": ("a,b\nc,d\n", "No column holds numbers"),
    "only a header": ("x,y\n", "no rows of data"),
    "empty": ("", "no rows of data"),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding utf-16"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_name_the_cause(read, case):
    content, message = REFUSED[case]
    with pytest.raises(ValueError, match=f"points.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "flags", "rows"),
    [
        ('x,y\n"1,234",5\n"2,000.5",6\n', "--decimal point", [[1234, 5], [2000.5, 6]]),
        ('x,y\n"1,234",5\n"2,000",6\n', "--decimal comma", [[1.234, 5], [2, 6]]),
        ("x;y\n1.234,5;1\u00a0000\n", "--decimal comma", [[1234.5, 1000]]),
        ("x\n1,5\n2,25\n", "--separator semicolon", [[1.5], [2.25]]),
        ("0,1\n5,7\n", "--header", [[5, 7]]),
        ("0,1\n5,7\n", "--no-header", [[0, 1], [5, 7]]),
        ("2\nPoints, March\nx,y\n5,7\n", "--skip-rows 2", [[5, 7]]),
        ("1 2\n3 4\n", "--separator space", [[1, 2], [3, 4]]),
        ("x\ty\r\n1\t2\r\n".encode("utf-16"), "--encoding utf-16", [[1, 2]]),
        ("n,x\n1,5\n2,7\n3,4\n", "--columns X,1", [[5, 1], [7, 2], [4, 3]]),
        ("x,y,z\n1,5,?\n2,7,4\n", "--exclude z", [[1, 5], [2, 7]]),
        ("x,x\n1,5\n2,7\n", "--columns 2", [[5], [7]]),
    ],
)
def test_flags_settle_it(read, content, flags, rows):
    assert read(content, *flags.split()).rows.tolist() == rows


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--columns x,z", "no column 'z'. The columns are: name, x, y"),
        ("--columns x,x", "named twice"),
        ("--columns name", "row 2, column 'name', 'a'"),
        ("--exclude name,x,y", "No column is left"),
        ("--weights x", "column 'x', the weight is negative"),
        ("--decimal comma", "row 2, column 'x'"),
    ],
)
def test_flags_that_do_not_fit(read, flags, message):
    with pytest.raises(ValueError, match=message):
        read(with_column("name", ["a"] * 60), *flags.split())


def test_every_column_left_out_has_its_reason(read):
    data = read("n,name,x,w,gap\n1,a,5,2,\n2,b,7,1,\n3,c,4,1,\n", "--weights", "w")
    assert data.left_out == {"n": "row numbers", "name": "text", "w": "weights", "gap": "empty"}
    assert data.weights.tolist() == [2, 1, 1]


def test_large_integers_keep_every_digit(read):
    times = [1_700_000_000_000_000_000 + step for step in (1, 7, 4)]
    assert read("t\n" + "".join(f"{t}\n" for t in times)).rows[:, 0].tolist() == times
    mixed = read("t,x\n" + "".join(f"{t},0.5\n" for t in times)).rows
    assert mixed.to_pydict() == {"t": times, "x": [0.5] * 3}


def test_parquet_from_pandas_and_polars(tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical(["a"] * 60), "y": X[:, 1]})
    frame["day"] = pd.Timestamp("2024-01-31")
    frame.set_index(np.arange(60) ** 2).to_parquet(tmp_path / "a.parquet")
    pl.from_pandas(frame).write_parquet(tmp_path / "b[1].PARQUET")
    for path in tmp_path.iterdir():
        data = read_file(path)
        np.testing.assert_array_equal(data.rows, X)
        assert {"kind", "day"} <= set(data.left_out)


def test_parquet_types(tmp_path):
    columns = {
        "vector": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32())),
        "price": [Decimal("1.25"), Decimal("2.5")],
        "digits": ["7", "8"],
        "flag": [True, False],
        "time": [datetime(1970, 1, 1) + timedelta(microseconds=step) for step in (5, 9)],
        "ragged": [[1], [1, 2]],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    assert read_file(path).rows.tolist() == [[1, 2, 1.25, 7], [3, 4, 2.5, 8]]
    assert read_file(path, "--columns", "vector").rows.dtype == np.float32
    assert read_file(path, "--columns", "flag,time").rows.tolist() == [[1, 5], [0, 9]]
    with pytest.raises(ValueError, match="'ragged' holds values of type list"):
        read_file(path, "--columns", "ragged")


@pytest.mark.parametrize("value", [None, np.nan])
def test_a_missing_value_in_parquet(tmp_path, value):
    pq.write_table(pa.table({"x": [1.0, 2.0, value]}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"row 2 \(counting from 0\), column 'x'"):
        read_file(tmp_path / "a.parquet")


def test_npy_is_mapped_not_copied(tmp_path):
    np.save(path := tmp_path / "a.npy", X.astype(np.float32))
    rows = read_file(path).rows
    np.testing.assert_array_equal(rows, X.astype(np.float32), strict=True)
    assert isinstance(rows.base, np.memmap)
    np.save(path := tmp_path / "b.npy", np.column_stack([np.arange(60), X]))
    np.testing.assert_array_equal(read_file(path).rows, X)


@pytest.mark.parametrize(
    "array",
    [np.array([[{}]], object), np.zeros((2, 2, 2)), np.array([["a"]]), np.zeros((0, 2))],
    ids=["pickle", "3-D", "text", "empty"],
)
def test_npy_of_anything_else_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=r"a\.npy: .*(numbers|no rows)"):
        read_file(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["a.npy", "a.parquet", "a.xlsx"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(ValueError, match=name):
        read(CLEAN, name=name)


def test_a_labelled_distance_matrix(read):
    distances = abs(np.arange(4.0) - np.arange(4.0)[:, None])
    for index in (True, False):
        content = pd.DataFrame(distances).to_csv(index=index)
        np.testing.assert_array_equal(read(content, "--metric", "precomputed").rows, distances)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("a,b\n45,-90\n", ""),
        ("Longitude,height,Latitude\n-90,3,45\n", ""),
        ("pickup_lng,pickup_lat\n-90,45\n", "--columns pickup_lng,pickup_lat"),
        ("b,a\n-90,45\n", "--columns a,b"),
        (f"lat,lon\n{np.pi / 4},{-np.pi / 2}\n", "--angles radians"),
    ],
)
def test_coordinates_become_radians_with_latitude_first(read, content, flags):
    rows = read(content, "--metric", "haversine", *flags.split()).rows
    np.testing.assert_allclose(rows, [[np.pi / 4, -np.pi / 2]])


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("lat,lon\n0.7,-1.5\n", "", "--angles degrees or --angles radians"),
        ("a,b\n45,10\n120,45\n", "", "row 3, column 'a', 120 is not a latitude"),
        ("lat,lon\n45,10\n", "--angles radians", "45 is not a latitude in radians"),
        ("a,b,c\n45,10,3\n", "", "takes two columns"),
    ],
)
def test_doubtful_coordinates_are_refused(read, content, flags, message):
    with pytest.raises(ValueError, match=message):
        read(content, "--metric", "haversine", *flags.split())
