"""What a tool is asked to do, in terms that all of them share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Type = Literal["int", "decimal", "text", "time"]


@dataclass(frozen=True)
class Query:
    """An inner join of the inputs on the keys or, with one input, a sort."""

    inputs: list[Path]
    keys: list[str]
    columns: list[list[str]]
    """The column names of each input."""
    output: Path
    tmp: Path
    memory_mib: int
    types: dict[str, Type] = field(default_factory=dict)
    """The columns that a peer may read as something other than text."""
    as_of: tuple[str, str] | None = None
    """The time column of each side."""
    presorted: bool = False
    multiline: bool = False
    """Whether a quoted cell may hold a line end."""

    @property
    def is_sort(self) -> bool:
        return len(self.inputs) == 1

    @property
    def is_parquet(self) -> bool:
        return self.output.suffix == ".parquet"

    @property
    def output_columns(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.columns for name in names))

    def schema(self, index: int) -> dict[str, Type]:
        return {name: self.types.get(name, "text") for name in self.columns[index]}

    def largest_first(self) -> list[int]:
        return sorted(range(len(self.inputs)), key=lambda index: -self.inputs[index].stat().st_size)

    def sql(self, tables: list[str], holds_first: bool = False) -> str:
        """The query over the given table expressions. Most engines hold the last table, not the first."""
        names = [f"t{index}" for index in range(len(tables))]
        owners = {column: names[i] for i in reversed(range(len(names))) for column in self.columns[i]}
        select = ", ".join(f"{owners[column]}.{column} AS {column}" for column in self.output_columns)
        if self.is_sort:
            return f"SELECT {select} FROM {tables[0]} AS t0 ORDER BY {', '.join(self.keys)}"
        first, *rest = [0, 1] if self.as_of else self.largest_first()[:: -1 if holds_first else 1]
        sql = f"SELECT {select} FROM {tables[first]} AS {names[first]}"
        for index in rest:
            terms = [f"{names[first]}.{key} = {names[index]}.{key}" for key in self.keys]
            if self.as_of:
                terms.append(f"t0.{self.as_of[0]} >= t1.{self.as_of[1]}")
            join = "ASOF JOIN" if self.as_of else "JOIN"
            sql += f" {join} {tables[index]} AS {names[index]} ON {' AND '.join(terms)}"
        return sql
