"""Spark SQL's own CSV join. Usage: `spark-submit spark_sql.py QUERY.pickle`."""

import pickle
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from query import Query

TYPES = {"int": "INT", "decimal": "STRING", "text": "STRING", "time": "TIMESTAMP"}


def main() -> None:
    query: Query = pickle.loads(Path(sys.argv[1]).read_bytes())
    spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 8).getOrCreate()
    tables = [f"input{index}" for index in range(len(query.inputs))]
    for index, table in enumerate(tables):
        schema = ", ".join(f"{name} {TYPES[kind]}" for name, kind in query.schema(index).items())
        spark.read.csv(str(query.inputs[index]), schema=schema, header=True).createTempView(table)
    spark.sql(query.sql(tables)).write.csv(str(query.output), header=True)
    spark.stop()


if __name__ == "__main__":
    main()
