-- A line for each table of one server. See `recorded` in data.sh for what the columns are.
-- A name as a JSON string is a quoted name in SQL too.
WITH
    (
        SELECT groupArray(create_table_query) FROM system.tables
        WHERE database IN (OWN_DATABASES) AND engine = 'MaterializedView'
            AND create_table_query LIKE '% REFRESH %'
    ) AS refreshing_views,
    -- The clauses that parts depend on. Lifetimes and disks are left out.
    extract(store.definition, ' ((?:PARTITION BY|PRIMARY KEY|ORDER BY) .*?)(?: TTL | SETTINGS |$)')
        AS sorting,
    extractAll(store.definition, '\\b(?:index_granularity|allow_|enable_block_)\\w* = \\w+')
        AS options,
    store.kind LIKE '%MergeTree' AND sorting != '' AS has_parts,
    store.kind IN ('Log', 'TinyLog', 'StripeLog', 'Memory') AS has_files,
    -- ClickHouse may leave out the rows that such a view writes anew at each refresh.
    arrayExists(text -> position(text, listed.table) > 0, refreshing_views) AS may_be_refreshed
SELECT
    toJSONString(listed.database),
    toJSONString(listed.table),
    listed.kind,
    multiIf(store.kind LIKE 'Replicated%', 'replicated', has_parts OR has_files, 'own', 'none'),
    if(has_parts AND NOT may_be_refreshed, toString(parts.total), 'null'),
    multiIf(
        has_parts,
        concat('(', fields.all, ') ENGINE = MergeTree ', sorting, ' SETTINGS ',
            arrayStringConcat(arrayPushBack(options, 'max_suspicious_broken_parts = 0'), ', ')),
        has_files, concat('(', fields.all, ') ENGINE = ', store.kind),
        '(nothing UInt8) ENGINE = Null'
    ),
    if((has_parts OR has_files) AND fields.readable != '', fields.readable, '0'),
    parts.mark
FROM
(
    -- A materialized view's own table is backed up under the view's name.
    SELECT database, name AS table, engine AS kind, multiIf(
        engine != 'MaterializedView', name,
        empty(uuid), concat('.inner.', name),
        concat('.inner_id.', toString(uuid))
    ) AS holder
    FROM system.tables
    WHERE database IN (OWN_DATABASES) AND NOT match(name, '^\\.(inner|tmp)')
) AS listed
LEFT JOIN
(
    SELECT database, name, engine AS kind, engine_full AS definition FROM system.tables
    WHERE database IN (OWN_DATABASES)
) AS store ON store.database = listed.database AND store.name = listed.holder
LEFT JOIN
(
    SELECT
        database,
        table,
        arrayStringConcat(groupArray(concat(toJSONString(name), ' ', type)), ', ') AS all,
        -- Only the servers have the keys of an encrypted column.
        arrayStringConcat(groupArrayIf(toJSONString(name), compression_codec NOT LIKE '%AES%'), ', ')
            AS readable
    FROM system.columns
    WHERE database IN (OWN_DATABASES) AND default_kind NOT IN ('ALIAS', 'EPHEMERAL')
    GROUP BY database, table
) AS fields ON fields.database = listed.database AND fields.table = listed.holder
LEFT JOIN
(
    SELECT database, table, sum(rows) AS total, sum(cityHash64(name)) AS mark FROM system.parts
    WHERE active AND NOT startsWith(name, 'patch-')
    GROUP BY database, table
) AS parts ON parts.database = listed.database AND parts.table = listed.holder
ORDER BY listed.database, listed.table
