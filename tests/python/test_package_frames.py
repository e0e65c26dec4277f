"""The Python package with frames and readers, and what is left when a job is cut short."""

import datetime as dt
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import spilljoin as sj
from spilljoin._sources import slices_of

pytestmark = pytest.mark.usefixtures("spilljoin")

BATCH = pa.RecordBatch.from_pydict({"id": range(10_000), "text": ["x" * 100] * 10_000})


def reader_of(batches):
    return pa.RecordBatchReader.from_batches(BATCH.schema, batches)


def endless():
    return reader_of(itertools.repeat(BATCH))


def failing_after(count, error):
    yield from itertools.repeat(BATCH, count)
    raise error


def children():
    """The spilljoin processes that run in this test's folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == Path.cwd() and b"--events" in (
                process / "cmdline"
            ).read_bytes():
                found.append(int(process.name))
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_frames_of_every_kind_join_in_one_job():
    frames = [
        pd.DataFrame({"id": [2, 1], "a": [0.5, 1.5]}),
        pl.DataFrame({"id": [1, 2], "b": ["x", None]}),
        duckdb.sql("select range as id, 1.25::decimal(5, 2) as c from range(3)"),
        pa.table({"id": [1, 2], "d": [dt.date(2026, 1, 1), None]}).to_reader(),
        sj.cat(pa.table({"id": [1, 2], "e": [[1], []]})),
    ]
    assert sj.join(*frames, on="id").to_polars().rows() == [
        (1, 1.5, "x", Decimal("1.25"), dt.date(2026, 1, 1), [1]),
        (2, 0.5, None, Decimal("1.25"), None, []),
    ]


def test_a_polars_frame_keeps_its_types():
    frame = pl.DataFrame(
        {
            "id": pl.Series([1, 2], dtype=pl.UInt8),
            "text": ["", None],
            "long": ["a string too long to be inline", "007"],
            "bytes": [b"\xff", None],
            "at": pl.Series([1, None], dtype=pl.Datetime("ns", "Europe/Oslo")),
            "span": pl.Series([5, 6], dtype=pl.Duration("ms")),
            "nested": [{"a": ["x"]}, None],
            "kind": pl.Series(["b", "a"], dtype=pl.Categorical),
            "size": pl.Series(["small", None], dtype=pl.Enum(["small", "large"])),
            "nothing": [None, None],
        }
    )
    result = sj.sort(frame, on="id").to_polars()
    assert (result.schema, result.rows()) == (frame.schema, frame.rows())


def test_a_pandas_frame_keeps_its_types():
    frame = pd.DataFrame(
        {
            "id": pd.array([1, 2], "int16"),
            "large": pd.array([2**60 + 1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "text": ["007", None],
            "at": pd.to_datetime(["2026-01-01", None], utc=True),
            "kind": pd.Categorical(["a", "b"]),
        }
    )
    pd.testing.assert_frame_equal(sj.sort(frame, on="id").to_pandas(), frame)


@pytest.mark.parametrize(
    ("frequency", "text"), [("M", "2026-01"), ("Q-MAR", "2026Q4"), ("W", "2026-01-05/2026-01-11")]
)
def test_a_period_is_its_text_and_comes_back_a_period(frequency, text):
    frame = pd.DataFrame({"id": [1, 2], "when": pd.PeriodIndex(["2026-01-06", None], freq=frequency)})
    sj.cat(frame.set_index("when")).write("out.csv")
    assert Path("out.csv").read_text() == f"when,id\n{text},1\n,2\n"
    pd.testing.assert_frame_equal(sj.sort(frame, on="id").to_pandas(), frame)


def test_dates_among_datetimes_do_not_cut_off_their_times():
    frame = pd.DataFrame({"id": [1, 2, 3], "at": [dt.date(2026, 1, 1), dt.datetime(2026, 1, 2, 9, 30), None]})
    sj.cat(frame).write("out.csv")
    assert Path("out.csv").read_text() == "id,at\n1,2026-01-01T00:00:00\n2,2026-01-02T09:30:00\n3,\n"
    assert frame["at"][0] == dt.date(2026, 1, 1)


@pytest.mark.parametrize(
    "categories",
    [
        ["small", "medium", "large"],
        [3, 2, 1],
        pd.interval_range(0, 3),
        pd.period_range("2026", periods=3, freq="M"),
    ],
)
def test_an_ordered_categorical_keeps_its_categories_and_their_order(categories):
    sizes = pd.Categorical.from_codes([2, -1, 0], categories, ordered=True)
    result = sj.cat(pd.DataFrame({"size": sizes}), select="size as renamed").to_pandas()
    pd.testing.assert_frame_equal(result, pd.DataFrame({"renamed": sizes}))


def test_a_value_outside_the_categories_is_not_lost():
    sizes = pd.DataFrame({"id": [1], "size": pd.Categorical(["small"], ordered=True)})
    result = sj.cat(sizes, pd.DataFrame({"id": [2], "size": ["huge"]})).to_pandas()
    assert list(result["size"]) == ["small", "huge"]


def test_a_pandas_index_is_a_column_unless_it_is_row_numbers_or_a_repeat():
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "n": [5, 0, 6, 7]})
    assert sj.cat(frame[frame.n > 0]).to_arrow().column_names == ["id", "n"]
    assert sj.cat(frame.set_index("id")).to_arrow().column_names == ["id", "n"]
    assert sj.cat(frame.set_index("id", drop=False)).to_arrow().column_names == ["id", "n"]
    assert sj.cat(frame.set_axis(list("abcd"))).to_arrow()["index"].to_pylist() == list("abcd")
    with pytest.raises(sj.InputError, match="id, already exists"):
        sj.cat(frame.set_axis(pd.Index([5, 6, 7, 8], name="id"))).to_arrow()


def test_nested_whole_numbers_reach_pandas_unrounded():
    large = 2**60 + 1
    frame = sj.cat(pa.table({"list": [[large, None], []], "struct": [{"n": large}, {"n": None}]})).to_pandas()
    assert list(frame["list"][0]) == [large, None]
    assert list(frame["struct"]) == [{"n": large}, {"n": None}]


def test_lazy_frames_and_datasets_are_inputs_that_can_be_read_again():
    table = pa.table({"id": [1, 2]})
    job = sj.cat(pl.LazyFrame({"id": [0]}), ds.dataset(table), ds.dataset(table).scanner())
    for _ in range(2):
        assert job.to_arrow()["id"].to_pylist() == [0, 1, 2, 1, 2]


def test_polars_batches_that_were_used_are_refused():
    batches = pl.LazyFrame({"id": [1]}).collect_batches()
    assert sj.cat(batches).to_arrow().num_rows == 1
    with pytest.raises(sj.UsageError, match="only once"):
        sj.cat(batches).to_arrow()


def test_python_objects_in_a_polars_frame_are_refused():
    with pytest.raises(sj.InputError, match="Python objects"):
        sj.cat(pl.DataFrame({"thing": pl.Series([object()], dtype=pl.Object)})).to_arrow()


def test_a_slice_of_a_polars_frame_is_sent_without_the_text_of_the_rest():
    texts = [f"a text too long to be inline {n}" if n % 7 else None for n in range(20_000)]
    frame = pl.DataFrame({"text": texts, "nested": [{"list": [text]} if text else None for text in texts]})
    (batch,) = pa.table(frame).slice(9000, 10).to_batches()
    assert sum(part.serialize().size for part in slices_of(batch)) < 5000
    assert sj.cat(frame[3:]).to_polars().equals(frame[3:])


def test_a_fork_of_the_caller_does_not_keep_an_input_from_ending():
    reader = sj.cat(reader_of([BATCH] * 60)).to_batches(memory="64M")
    fork = multiprocessing.get_context("fork").Process(target=time.sleep, args=[20])
    fork.start()
    assert (reader.read_all().num_rows, fork.is_alive()) == (600_000, True)
    fork.kill()
    fork.join()


def test_a_job_that_is_an_input_ends_when_another_input_fails():
    with pytest.raises(sj.InputError) as failure:
        sj.cat(sj.cat(endless(), memory="64M"), pd.DataFrame({"id": [1, "mixed"]})).to_arrow()
    assert (failure.value.path, children()) == ("input 2 (DataFrame)", [])


def test_python_exits_cleanly_with_a_reader_abandoned():
    code = """
import pyarrow, spilljoin
inner = spilljoin.cat(pyarrow.table({"id": range(3_000_000)}), memory="64M")
reader = spilljoin.cat(inner).to_batches(memory="64M")
reader.read_next_batch()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not children()


def test_a_type_goes_to_the_name_with_its_spaces():
    table = sj.cat(pa.table({"a": [1], " a": [2]}), types={" a": "string"}).to_arrow()
    assert table.to_pydict() == {"a": [1], " a": ["2"]}


def test_an_empty_frame_keeps_its_columns():
    empty = BATCH.schema.empty_table()
    assert sj.sort(empty, on="id").to_arrow() == empty


def test_relations_of_one_connection_do_not_cut_each_other_short():
    connection = duckdb.connect()
    ids = connection.sql("select range as id from range(1200000)")
    evens = connection.sql("select range * 2 as id from range(10)")
    assert [each.rows for each in sj.join(ids, evens, on="id").write("out.csv").inputs] == [1_200_000, 10]
    batches = sj.cat(ids).to_batches(memory="64M")  # noqa: F841
    assert connection.sql("select count(*) from batches").fetchall() == [(1_200_000,)]


def test_messages_name_a_frame_by_its_place_and_kind():
    Path("users.csv").write_text("id,name\n1,Ada\n")
    with pytest.raises(sj.InputError, match=r"input 2 \(DataFrame\)"):
        sj.cat("users.csv").join(pl.DataFrame({"key": [1]}), on="id").write("out.csv")
    assert sj.cat(BATCH).write("out.csv").inputs[0].path == "input 1 (RecordBatch)"


def test_side_files_name_a_frame_as_messages_do():
    sj.group(pa.table({"n": ["1", "x"]}), agg="sum(n)").write(
        "out.csv", rejects="bad.csv", summary="run.json"
    )
    assert Path("bad.csv").read_text().splitlines()[1].startswith("input 1 (Table),2,")
    assert '"input 1 (Table)"' in Path("run.json").read_text()


def test_peek_takes_a_frame():
    assert sj.peek(endless()).path == "input 1 (RecordBatchReader)"
    assert sj.peek(BATCH, on="id").key.distinct == 10_000


def test_a_reader_that_was_used_is_refused_instead_of_being_empty():
    job = sj.cat(reader_of([BATCH]))
    assert "text" in job.explain()
    assert job.to_arrow().num_rows == BATCH.num_rows
    with pytest.raises(sj.UsageError, match="only once"):
        job.to_arrow()


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("cause", [ValueError("no more"), BrokenPipeError("no more"), SystemExit("no more")])
def test_an_input_that_raises_fails_the_job(count, cause):
    with pytest.raises(sj.InputError, match="no more") as failure:
        sj.cat(reader_of(failing_after(count, cause))).write("out.csv")
    assert failure.value.__cause__ is cause
    assert (os.listdir(), children()) == ([], [])


def test_a_job_that_fails_after_some_batches_raises_and_keeps_raising():
    reader = sj.cat(reader_of([BATCH] * 12), max_rows=100_000).to_batches(memory="64M")
    assert reader.read_next_batch().num_rows > 0
    for _ in range(2):
        with pytest.raises(sj.CheckFailed):
            reader.read_all()


def test_duckdb_queries_a_reader_and_sees_its_failure():
    whole = sj.cat(BATCH).to_batches()
    assert duckdb.sql("select count(*) from whole").fetchall() == [(10_000,)]
    assert whole.summary.output.rows == 10_000
    broken = sj.cat(reader_of([BATCH] * 12), max_rows=100_000).to_batches(memory="64M")  # noqa: F841
    with pytest.raises(duckdb.Error, match="max-rows"):
        duckdb.sql("select count(*) from broken").fetchall()


def test_a_reader_holds_one_batch_at_a_time():
    before = pa.total_allocated_bytes()
    for _ in sj.cat(reader_of([BATCH] * 30)).to_batches(memory="64M"):
        assert pa.total_allocated_bytes() - before < 4 << 20


def test_a_killed_child_raises():
    reader = sj.cat(endless()).to_batches(memory="64M")
    os.kill(*children(), signal.SIGKILL)
    with pytest.raises(sj.MachineError, match="Killed"):
        reader.read_all()


def test_dropping_a_reader_ends_the_child():
    reader = sj.cat(endless(), rejects="rejects.csv").to_batches(memory="64M")
    reader.read_next_batch()
    assert children()
    del reader
    assert (os.listdir(), children()) == ([], [])


def test_a_closed_reader_does_not_look_finished():
    with sj.cat(endless()).to_batches(memory="64M") as reader:
        reader.read_next_batch()
    assert not children()
    with pytest.raises(sj.UsageError, match="closed"):
        reader.read_all()


def test_a_progress_callable_that_raises_ends_the_child():
    with pytest.raises(ZeroDivisionError):
        sj.cat(endless()).write("out.csv", progress=lambda _: 1 / 0)
    assert (os.listdir(), children()) == ([], [])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("method", ["write('out.csv', ", "to_arrow("])
def test_an_interrupted_caller_leaves_nothing_behind(ending, method):
    code = f"""
import signal, spilljoin
signal.signal(signal.SIGINT, signal.default_int_handler)
report = lambda progress: progress.done and print(flush=True)
spilljoin.sort("-", on="id").{method}memory="64M", tmp_dir=".", progress=report)
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as caller:
        caller.stdin.write(b"id,text\n" + b"1,some text\n" * 500_000)
        caller.stdin.flush()
        caller.stdout.readline()
        caller.send_signal(ending)
        assert caller.wait() == -ending
        wait_until(lambda: not children())
    assert os.listdir() == []


def test_many_frames_in_one_chain_fit_a_small_budget():
    frames = [pd.DataFrame({"k": ["a"], f"v{number}": [number]}).astype("category") for number in range(8)]
    job = sj.join(*frames[:2], on="k")
    for frame in frames[2:]:
        job = job.join(frame, on="k")
    assert job.to_arrow(memory="64M").to_pylist() == [
        {"k": "a"} | {f"v{number}": number for number in range(8)}
    ]
