"""The rows of the comparison, and the target of each.

The headline runs at full size. Most other rows run at a quarter of it, which is still well over the budget,
so that the whole comparison takes minutes; `--scale 4` brings them to full size.
"""

from dataclasses import dataclass, replace
from typing import Literal

from datasets import Data, generated, in_parts, piped, rewritten, selected, tpch
from tools import SPARK_MASTER

ENGINES = ("clickhouse", "polars", "datafusion", "duckdb")
WITH_AS_OF = ("clickhouse", "polars", "duckdb")
WITH_GNU = (*ENGINES, "gnu")


@dataclass(frozen=True)
class Job:
    data: Data
    options: tuple[str, ...] = ()
    """For spilljoin alone. Relative paths are in a scratch folder."""
    keys: tuple[str, ...] = ("user_id",)
    memory_mib: int = 256
    output: str = "out.csv"
    as_of: tuple[str, str] | None = None
    presorted: bool = False
    multiline: bool = False
    cold_cache: bool = False


@dataclass(frozen=True)
class AgainstPeers:
    name: str
    title: str
    target: float
    """The least speed-up over the fastest peer."""
    job: Job
    peers: tuple[str, ...] = WITH_GNU
    """The likely fastest first, since the others are cut off once they are well behind."""
    all_memory: bool = False
    to_the_end: bool = False
    on_cluster: bool = False

    @property
    def data(self) -> list[Data]:
        return [self.job.data]


@dataclass(frozen=True)
class AgainstItself:
    name: str
    title: str
    figure: Literal["speed-up", "time", "time per byte", "milliseconds", "temp space"]
    target: float
    """The least speed-up; for the other figures, the most."""
    job: Job
    reference: Job | None = None
    same_rows: bool = True

    @property
    def data(self) -> list[Data]:
        return [job.data for job in (self.job, self.reference) if job]


Row = AgainstPeers | AgainstItself

M = 1_000_000
FULL = generated("full", 8 * M, 40 * M)
PLAIN = generated("plain", 2 * M, 10 * M)
GZIP = rewritten("gzip", PLAIN, ".csv.gz", "gzip -1")
BOTH = {"users.csv": "FROM users", "orders.csv": "FROM orders"}


def shaped(name: str, *options: str) -> Data:
    return generated(name, PLAIN.users, PLAIN.orders, *options)


def preset(name: str, *files: str) -> Data:
    return replace(shaped(name, "--preset", name), files=files)


SPLIT_KEY = "SELECT 'region-' || user_id % 40 AS region, user_id // 40 AS account, * EXCLUDE (user_id) FROM"
TWO_COLUMNS = selected(
    "two-columns",
    PLAIN,
    {"users.csv": f"{SPLIT_KEY} users", "orders.csv": f"{SPLIT_KEY} orders"},
    account="int",
)
PROFILES = """SELECT user_id, lower(replace(name, ' ', '.')) || '@example.com' AS email,
    'tier-' || hash(user_id) % 5 AS tier FROM users ORDER BY hash(user_id)"""
THREE = replace(
    selected("three", PLAIN, {"users.csv": "FROM users", "profiles.csv": PROFILES} | BOTH),
    size="{users} ⋈ {users} ⋈ {orders}",
)
# Each account has four rates, one from some moment in each quarter, and orders all through the year.
TIMED_ORDERS = """SELECT (user_id - 1) // 4 AS user_id, order_id, category, price,
    TIMESTAMP '2025-01-01' + to_seconds(hash(order_id) % 31536000) AS placed FROM orders"""
RATES = """SELECT (user_id - 1) // 4 AS user_id,
    TIMESTAMP '2025-01-01' + to_seconds(user_id % 4 * 7884000 + hash(user_id) % 7884000) AS since,
    (hash(address) % 10000 / 100)::DECIMAL(9, 2) AS rate FROM users"""
TIMED = replace(
    selected(
        "timed",
        PLAIN,
        {"orders.csv": TIMED_ORDERS, "rates.csv": RATES},
        placed="time",
        since="time",
        rate="decimal",
    ),
    size="{orders} ⋈ {users}",
)
PARQUET = selected("parquet", PLAIN, {"users.parquet": "FROM users", "orders.parquet": "FROM orders"})
PRODUCTS = preset("product-location", "transactions.txt", "users.txt")
PRODUCTS_CSV = piped(
    "product-location-csv",
    PRODUCTS,
    {
        "transactions.csv": "echo txn,product,user_id,quantity,price; tr ' ' ,",
        "users.csv": "echo user_id,location; tr ' ' ,",
    },
)
CHECKS = (
    *("--summary", "summary.json", "--validate", "1:m", "--max-unmatched", "50%", "--max-rows", str(10**12)),
    *("--left-unmatched", "left.csv", "--right-unmatched", "right.csv", "--rejects", "rejects.csv"),
)
CACHED = Job(GZIP, ("--cache", "cache"))

ROWS: list[Row] = [
    AgainstPeers("int", "integer keys", 4, Job(FULL), to_the_end=True),
    AgainstPeers("all-memory", "integer keys, peers given all memory", 3, Job(FULL), all_memory=True),
    AgainstPeers("uuid", "UUID keys", 4, Job(shaped("uuid", "--keys", "uuid"))),
    AgainstPeers("hot", "30% of orders on one key", 4, Job(shaped("hot", "--hot", "30%"))),
    AgainstPeers("sorted", "already sorted", 4, Job(shaped("sorted", "--sorted"), presorted=True)),
    AgainstPeers("prefix", "URL keys with a long prefix", 3, Job(shaped("prefix", "--keys", "prefix"))),
    AgainstPeers("two-columns", "two-column keys", 3, Job(TWO_COLUMNS, keys=("region", "account")), ENGINES),
    AgainstPeers(
        "quoted", "quoted cells with line ends", 3, Job(shaped("quoted", "--quoted"), multiline=True), ENGINES
    ),
    AgainstPeers("tpch", "TPC-H orders ⋈ lineitem, shuffled", 3, Job(tpch(750_000), keys=("orderkey",))),
    AgainstPeers(
        "lookup",
        "small lookup side, `--order any`",
        3,
        Job(generated("lookup", 100_000, 40 * M), ("--order", "any")),
    ),
    AgainstPeers(
        "small",
        "nearly fits",
        3,
        Job(generated("small", M, 5 * M)),
        (*WITH_GNU, "xsv", "qsv", "miller"),
        to_the_end=True,
    ),
    AgainstPeers(
        "sort", "`sort`", 3, Job(replace(PLAIN, files=("orders.csv",), size="{orders}")), ("duckdb", "gnu")
    ),
    AgainstPeers("gzip", "gzip inputs", 2, Job(GZIP), ENGINES),
    AgainstPeers("zstd", "zstd inputs", 2, Job(rewritten("zstd", PLAIN, ".csv.zst", "zstd -q")), ENGINES),
    AgainstPeers("three-way", "three inputs", 3, Job(THREE), ENGINES),
    AgainstPeers("as-of", "as-of join", 3, Job(TIMED, as_of=("placed", "since")), WITH_AS_OF),
    AgainstPeers("parquet", "Parquet to Parquet", 1.5, Job(PARQUET, output="out.parquet"), ENGINES),
    AgainstPeers(
        "spark",
        f"`--spark {SPARK_MASTER}`",
        2,
        Job(FULL, ("--spark", SPARK_MASTER, "--parts", "2"), output="out"),
        ("spark",),
        on_cluster=True,
    ),
    AgainstItself(
        "threads",
        "two threads against one",
        "speed-up",
        1.7,
        Job(PLAIN, ("--threads", "2")),
        Job(PLAIN, ("--threads", "1")),
    ),
    AgainstItself("16m", "a budget of 16M against 256M", "time", 2, Job(PLAIN, memory_mib=16), Job(PLAIN)),
    AgainstItself(
        "tenfold",
        "ten times the data",
        "time",
        12,
        Job(generated("tenfold", 10 * PLAIN.users, 10 * PLAIN.orders)),
        Job(PLAIN),
        same_rows=False,
    ),
    AgainstItself(
        "customer-orders",
        "`--preset customer-orders` against CSV",
        "time",
        1.2,
        Job(
            preset("customer-orders", "customers.txt", "orders.txt"), ("--preset", "customer-orders"), keys=()
        ),
        Job(PLAIN, ("--how", "left", "--keep-keys")),
        same_rows=False,
    ),
    AgainstItself(
        "product-location",
        "`--preset product-location` against CSV",
        "time",
        1.2,
        Job(PRODUCTS, ("--preset", "product-location"), keys=(), output="out.tsv"),
        Job(PRODUCTS_CSV, ("--how", "left", "--select", "product,location", "--fill", "undefine")),
        same_rows=False,
    ),
    AgainstItself("ten-rows", "a join of ten rows", "milliseconds", 10, Job(generated("ten-rows", 10, 10))),
    AgainstItself("temp-space", "temp space against the input", "temp space", 1.2, Job(FULL)),
    *(
        AgainstItself(data.name, f"{title} against plain CSV", "time per byte", 1.3, Job(data), Job(PLAIN))
        for title, data in [
            ("CRLF", selected("crlf", PLAIN, BOTH, r"(NEW_LINE '\r\n')")),
            ("every field quoted", selected("all-quoted", PLAIN, BOTH, "(FORCE_QUOTE *)")),
            ("TSV to CSV", rewritten("tsv", PLAIN, ".tsv", r"tr , '\t'")),
            ("a folder of 1,000 parts", in_parts("parts", PLAIN)),
        ]
    ),
    AgainstItself(
        "checks", "all checks and reports against none", "time", 1.1, Job(PLAIN, CHECKS), Job(PLAIN)
    ),
    AgainstItself(
        "cache",
        "a warm `--cache` against a cold one, on gzip",
        "speed-up",
        3,
        CACHED,
        replace(CACHED, cold_cache=True),
    ),
]
