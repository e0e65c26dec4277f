"""Parquet as other programs write it: its keys, its values as text, its damage, and its pages."""

import datetime as dt
import json
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def duck(path, query, options=""):
    duckdb.sql(f"COPY ({query}) TO '{path}' (FORMAT parquet{options})")


def rows(spilljoin, arguments):
    spilljoin(f"{arguments} -o out.csv")
    return Path("out.csv").read_text().splitlines()[1:]


def test_a_key_that_is_selected_twice_keeps_its_values(spilljoin):
    Path("l.csv").write_text("id\n1\n")
    duck("r.parquet", "SELECT range + 1 AS id FROM range(2)")
    spilljoin("join l.csv r.parquet --on id --how full --select right.id,id -o out.parquet")
    out = pq.read_table("out.parquet")
    assert out["id_right"].to_pylist() == [1, 2]
    assert [str(key) for key in out["id"].to_pylist()] == ["1", "2"]


@pytest.mark.parametrize(
    ("value", "same", "other"),
    [
        ("TIMESTAMP '2026-03-01 09:00:00.12'", "2026-03-01 09:00:00.120000", "2026-03-01 09:00:00"),
        ("TIMESTAMPTZ '2026-03-01 09:00:00Z'", "2026-03-01T10:00:00+01:00", "2026-03-01T10:00:00"),
        ("12.50::DECIMAL(9, 2)", "12.5", "12.501"),
        ("0.1::FLOAT", "0.10", "0.10000000149011612"),
        ("1e20::DOUBLE", "100000000000000000000", "1e21"),
        ("'7ed4bffc-0000-40b0-9090-c58e1cba14b8'::UUID", "7ed4bffc-0000-40b0-9090-c58e1cba14b8", "7ed4bffc"),
        ("encode('10')", "10", "3130"),
    ],
)
def test_a_typed_key_meets_text_by_value(spilljoin, value, same, other):
    duck("l.parquet", f"SELECT {value} AS k")
    Path("r.csv").write_text(f"k,v\n{other},other\n{same},same\n")
    assert rows(spilljoin, "join l.parquet r.csv --on k --select v") == ["same"]


def test_keys_that_print_alike_stay_apart(spilljoin):
    for keys in [
        [b"\xff", b"\\xff", b"\xff ", b"\xff\t", b" ", b"\\N"],
        [["a, b", "c"], ["a", "b, c"], [None], [""], ["null"], []],
        [[b"\xff"], [b"\\xff"]],
    ]:
        pq.write_table(pa.table({"k": keys, "n": range(len(keys))}), "k.parquet")
        pairs = rows(spilljoin, "join k.parquet k.parquet --on k --select n,n_right")
        assert sorted(pairs) == [f"{n},{n}" for n in range(len(keys))]
        assert sorted(
            rows(spilljoin, "sort k.parquet --on n then join k.parquet --on k --select n,n_right")
        ) == sorted(pairs)


def test_numbers_and_times_sort_by_value(spilljoin):
    start = dt.datetime(2026, 1, 1, tzinfo=dt.UTC)
    columns = {
        "money": [Decimal("10.00"), Decimal("-2.50"), Decimal("9.75")],
        "float": [1e30, float("-inf"), 2.5],
        "at": [start + dt.timedelta(seconds=seconds) for seconds in (1, 0, 0.5)],
    }
    pq.write_table(pa.table({"n": [3, 1, 2], **columns}), "in.parquet")
    for key in columns:
        assert rows(spilljoin, f"sort in.parquet --on {key} --select n") == ["1", "2", "3"]


def test_nested_binary_and_infinite_values_as_text(spilljoin):
    uuid = "7ed4bffc-0000-40b0-9090-c58e1cba14b8"
    nested = f"{{'l': [1.5::DOUBLE, NULL], 'm': MAP {{'a\"': DATE '2026-03-01'}}, 'u': '{uuid}'::UUID}}"
    duck(
        "in.parquet", f"SELECT 1 k, {nested} s, '\\xFF'::BLOB b, 'infinity'::DATE d, '-infinity'::TIMESTAMP t"
    )
    spilljoin("sort in.parquet --on k -o out.csv")
    _, text, *others = pl.read_csv("out.csv", infer_schema=False).row(0)
    assert json.loads(text) == {"l": [1.5, None], "m": {'a"': "2026-03-01"}, "u": uuid}
    assert others == ["\\xff", "infinity", "-infinity"]


def test_a_struct_may_gain_a_field_between_files(spilljoin):
    Path("in").mkdir()
    pq.write_table(pa.table({"k": [1], "s": [[{"a": 1}]]}), "in/1.parquet")
    duck("in/2.parquet", "SELECT 2 k, [{'b': 'x', 'a': 2}] s")
    spilljoin("sort in --on k -o out.parquet")
    assert pq.read_table("out.parquet")["s"].to_pylist() == [[{"a": 1, "b": None}], [{"a": 2, "b": "x"}]]


def with_row_counts(file_rows, group_rows):
    """Writes six rows under a footer that says otherwise."""
    pq.write_table(pa.table({"k": list("abcdef")}), "in.parquet", store_schema=False)
    data = bytearray(Path("in.parquet").read_bytes())
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    six = b"\x16\x0c"
    in_file, in_group = data.index(six, footer), data.rindex(six)
    data[in_file + 1], data[in_group + 1] = 2 * file_rows, 2 * group_rows
    Path("in.parquet").write_bytes(data)


def test_a_wrong_count_of_rows_loses_none(spilljoin):
    with_row_counts(0, 6)
    assert rows(spilljoin, "sort in.parquet --on k") == list("abcdef")
    for counts in [(0, 0), (5, 5), (7, 7), (7, 6)]:
        with_row_counts(*counts)
        assert "damaged" in spilljoin("sort in.parquet --on k", status=1)


@pytest.mark.parametrize("length", [10, 40_000_000])
def test_a_bad_checksum_is_an_error(spilljoin, length):
    texts = ["x" * (length // 1000)] * 1000 + ["250.00"]
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(
        pa.table({"k": range(1001), "v": texts}), "in.parquet", write_page_checksum=True, **options
    )
    Path("in.parquet").write_bytes(Path("in.parquet").read_bytes().replace(b"250.00", b"950.00"))
    assert "checksum" in spilljoin("sort in.parquet --on k -m 64M -o out.csv", status=1)


def test_the_legacy_calendar_is_rebased_or_refused(spilljoin):
    def write(**notes):
        days = pa.array([-719164, 0], pa.date32())
        times = pa.array([-719164 * 86_400_000_000, 0], pa.timestamp("us", "UTC"))
        notes = {f"org.apache.spark.{key}": value for key, value in notes.items()}
        pq.write_table(pa.table({"k": [1, 2], "d": days, "t": times}, metadata=notes), "in.parquet")

    write(version="3.5.0", legacyDateTime="", timeZone="UTC")
    assert rows(spilljoin, "sort in.parquet --on k")[0] == "1,0001-01-01,0001-01-01T00:00:00Z"
    write(version="2.4.8")
    assert rows(spilljoin, "sort in.parquet --on k --select d") == ["0001-01-01", "1970-01-01"]
    assert "legacy calendar" in spilljoin("sort in.parquet --on k", status=1)
    write(version="3.5.0")
    assert rows(spilljoin, "sort in.parquet --on k --select d")[0] == "0000-12-30"


def test_encrypted_parquet_is_named(spilljoin):
    Path("in.parquet").write_bytes(b"PARE\x24\0\0\0" + bytes(range(100)) + b"\x20\0\0\0PARE")
    assert "encrypted Parquet" in spilljoin("sort in.parquet --on k", status=1)


def test_presets_refuse_parquet(spilljoin):
    duck("in.parquet", "SELECT 1 k")
    assert "Parquet" in spilljoin("join in.parquet --preset customer-orders", status=2)


def within(spilljoin, megabytes, table):
    """Sorts in.parquet, which holds `table` in the order of k, and checks the result and the memory."""
    spilljoin(f"sort in.parquet --on k -m {megabytes}M --threads 3 -o out.parquet --summary s.json")
    assert pq.read_table("out.parquet").cast(table.schema).equals(table)
    assert json.loads(Path("s.json").read_text())["memory"]["peak_bytes"] <= megabytes << 20


@pytest.mark.parametrize(("codec", "version"), [("snappy", "1.0"), ("zstd", "2.0"), ("gzip", "1.0")])
def test_pages_larger_than_the_budget_allows_are_cut(spilljoin, codec, version):
    texts = [None if row % 7 == 0 else f"{row:x}," * (row % 900) for row in range(15_000)]
    lists = [None if row % 5 == 0 else [row, None, -row] * (row % 40) for row in range(15_000)]
    table = pa.table({"k": range(15_000), "text": texts, "list": lists})
    options = {"compression": codec, "data_page_version": version, "use_dictionary": False}
    pq.write_table(table, "in.parquet", data_page_size=1 << 30, **options)
    within(spilljoin, 64, table)


def test_columns_whose_pages_do_not_fit_together_are_staged(spilljoin):
    random = np.random.default_rng(1)
    columns = {f"c{index}": random.random(100_000) for index in range(30)}
    words = [[f"w{row % 50}"] * (row % 3) for row in range(100_000)]
    table = pa.table({"k": range(100_000), "words": words, **columns})
    pq.write_table(table, "in.parquet", row_group_size=90_000)
    within(spilljoin, 64, table)


@pytest.mark.parametrize("value", ["[{}]", "{{'a': {}}}", "encode({})"])
def test_one_long_value_of_a_dictionary_is_not_copied_for_every_row(spilljoin, value):
    text = "if(k BETWEEN 5000 AND 9000, repeat('x', 20000), 'v' || k % 300)"
    duck("in.parquet", f"SELECT k, {value.format(text)} v FROM range(20000) t(k)")
    within(spilljoin, 64, pq.read_table("in.parquet"))


def test_a_page_that_cannot_fit_is_refused_at_the_start(spilljoin):
    table = pa.table({"k": range(1000), "v": ["x" * 40_000] * 1000})
    pq.write_table(table, "in.parquet", compression="lz4", use_dictionary=False)
    assert 'a page of column "v"' in spilljoin("sort in.parquet --on k -m 64M", status=1)
    assert len(rows(spilljoin, "sort in.parquet --on k -m 64M --select k")) == 1000


def test_a_wide_table_is_written_as_its_columns_are_one_by_one(spilljoin):
    numbers = "k * 7919 - 9999 a, nullif(k % 5, 0)::INT b, (k / 8)::DECIMAL(9, 2) c, k / 3 d"
    others = "DATE '2026-01-01' + k::INT e, 'x,' || k f, k % 2 = 0 g, -k h, k::TINYINT i, k * k j"
    duck("in.parquet", f"SELECT k, {numbers}, {others} FROM range(120) t(k)")
    columns = [rows(spilljoin, f"cat in.parquet --select {name},k") for name in "abcdefghij"]
    cells = [[line.rsplit(",", 1)[0] for line in column] for column in columns]
    assert rows(spilljoin, "cat in.parquet --drop k") == [",".join(row) for row in zip(*cells, strict=True)]
    spilljoin("cat in.parquet -o out.parquet")
    assert pq.read_table("out.parquet").equals(pq.read_table("in.parquet"))


@pytest.mark.parametrize("count", [1, 2, 300, 5000])
def test_deltas_that_duckdb_makes_wider_than_their_column_are_read(spilljoin, count):
    unsigned = "(hash(k) % 4294967296)::UINTEGER"
    signed = f"({unsigned}::BIGINT - 2147483648)::INT"
    columns = f"{unsigned} u, {signed} s, (4294967295 - k)::UINTEGER high, [{signed}, NULL] list"
    query = f"SELECT {columns}, if(k % 7 = 3, NULL, {signed}) gaps FROM range({count}) t(k)"
    duck("in.parquet", query, ", PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0")
    spilljoin("cat in.parquet -o out.parquet")
    assert duckdb.sql("FROM 'out.parquet'").fetchall() == duckdb.sql(query).fetchall()


def test_a_damaged_length_in_a_snappy_page_takes_no_memory(spilljoin):
    values = np.random.default_rng(1).integers(0, 1 << 20, 600_000)
    options = {"use_dictionary": False, "data_page_size": 1 << 30, "max_rows_per_page": 1 << 30}
    pq.write_table(
        pa.table({"k": values}), "in.parquet", compression="snappy", data_page_version="2.0", **options
    )
    stored = bytearray(Path("in.parquet").read_bytes())
    # The block starts with the length of the values, in groups of seven bits. It is made to say 100 MB.
    length = bytes(values.nbytes >> shift & 0x7F | (0x80 if shift < 21 else 0) for shift in (0, 7, 14, 21))
    stored[stored.index(length) + 3] = 100_000_000 >> 21
    Path("in.parquet").write_bytes(stored)
    said = spilljoin("cat in.parquet -m 64M -o out.csv --summary s.json", status=1)
    assert "damaged" in said
    assert json.loads(Path("s.json").read_text())["memory"]["peak_bytes"] <= 64 << 20


@pytest.mark.parametrize("page_mib", [1, 1.5, 2, 3])
def test_pages_of_a_few_megabytes_fit_the_smallest_budget(spilljoin, page_mib):
    table = pa.table({"k": range(200_000), "v": [f"{row * 7919:062x}" for row in range(200_000)]})
    options = {"data_page_size": int(page_mib * 2**20), "max_rows_per_page": 10**7, "use_dictionary": False}
    pq.write_table(table, "in.parquet", **options)
    within(spilljoin, 32, table)
