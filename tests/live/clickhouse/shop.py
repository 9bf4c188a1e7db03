"""Data with one of each sort of table that a backup treats differently."""

ODD = '`it\'s "odd" $(x) \\\\ é`'
ODD_NAME = 'it\'s "odd" $(x) \\ é'
TABLES = f"""
CREATE DATABASE shop;
CREATE TABLE shop.orders (
    id UInt64, day Date, note String, twice ALIAS id * 2, tags Nested(k String, v UInt8),
    pair Tuple(a UInt8, `b c` String), doc JSON, maybe Nullable(UInt8),
    INDEX by_note note TYPE bloom_filter, PROJECTION by_day (SELECT day, count() GROUP BY day)
) ENGINE = MergeTree PARTITION BY toYYYYMM(day) ORDER BY (id, maybe) TTL day + INTERVAL 50 YEAR
SETTINGS allow_nullable_key = 1, min_bytes_for_wide_part = 0;
CREATE MATERIALIZED VIEW shop.totals ENGINE = AggregatingMergeTree ORDER BY day
AS SELECT day, uniqExactState(id) AS ids FROM shop.orders GROUP BY day;
CREATE TABLE shop.names (id UInt64, name String) ENGINE = Log;
CREATE DICTIONARY default.lookup (id UInt64, name String) PRIMARY KEY id
SOURCE(CLICKHOUSE(DB 'shop' TABLE 'names')) LAYOUT(FLAT()) LIFETIME(0);
CREATE VIEW shop.recent AS SELECT dictGet('default.lookup', 'name', id) AS name FROM shop.orders;
SET allow_suspicious_low_cardinality_types = 1;
CREATE TABLE default.{ODD} ({ODD} LowCardinality(UInt8), sign Int8, version UInt8)
ENGINE = VersionedCollapsingMergeTree(sign, version) ORDER BY {ODD};
INSERT INTO shop.names SELECT 1, 'one';
INSERT INTO default.{ODD} SELECT 7, 1, 1;
"""
ONE_TABLE = """
CREATE DATABASE shop;
CREATE TABLE shop.orders (id UInt64, day Date, note String) ENGINE = MergeTree ORDER BY id
SETTINGS min_bytes_for_wide_part = 0
"""
ORDERS = 20000
OVERWRITE = ("--allow", "db:overwrite-data")


def add_orders(house, first, count):
    house.sql(
        "INSERT INTO shop.orders (id, day, note) SELECT number, '2026-01-01', "
        f"hex(sipHash128(number)) FROM numbers({first}, {count})"
    )


def stocked(house, tables=ONE_TABLE):
    house.apply().sql(tables)
    add_orders(house, 0, ORDERS)
    return house


def orders(house):
    return int(house.sql("SELECT count() FROM shop.orders"))


def contents(house):
    query = f"""SELECT count() FROM shop.orders; SELECT uniqExactMerge(ids) FROM shop.totals;
        SELECT count() FROM shop.names; SELECT count() FROM default.{ODD}"""
    return list(map(int, house.sql(query).split()))
