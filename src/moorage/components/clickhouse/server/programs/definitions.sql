-- One line of JSON: the definitions in a backup that may reach another system, and its manifest.
-- Texts in quotes are left out, since they may be credentials. See definitions.py.
WITH
    '\'(?:[^\'\\\\]|\\\\.)*\'' AS literal,
    entries AS (
        SELECT
            _path LIKE '%/@OWN@/.backup' AS is_own,
            arrayJoin(extractAll(body, '<file>(<name>[^<]*\\.sql</name>.*?)</file>')) AS entry,
            extract(entry, '<name>(.*?)<') AS name,
            extract(entry, '<checksum>(.*?)<') AS checksum,
            concat(if(is_own, '@OWN@', '@BASE@'), '/',
                coalesce(nullIf(extract(entry, '<data_file>(.*?)<'), ''), name)) AS stored,
            -- A file that is in the base, or that starts as one there does.
            if(entry LIKE '%<use_base>true<%',
                coalesce(nullIf(extract(entry, '<base_checksum>(.*?)<'), ''), checksum), '') AS start
        FROM s3(moorage_backup, filename = '@FOLDER@/@BOTH@/.backup', format = 'RawBLOB',
            structure = 'body String')
    ),
    files AS (
        SELECT is_own, name, checksum, start, body
        FROM entries
        LEFT JOIN (
            SELECT extract(_path, '/((?:@OWN@|@BASE@)/.*)') AS stored, body
            FROM s3(moorage_backup, filename = '@FOLDER@/@BOTH@/**/*.sql', format = 'RawBLOB',
                structure = 'body String')
        ) AS bodies USING stored
    ),
    definitions AS (
        SELECT DISTINCT
            arrayMap(part -> decodeURLComponent(part),
                splitByChar('/', extract(own.name, 'metadata/(.*)\\.sql'))) AS path,
            concat(base.body, own.body) AS whole,
            replaceRegexpAll(whole, concat('(`(?:[^`\\\\]|\\\\.)*`)|', literal), '\\1') AS bare
        FROM files AS own
        LEFT JOIN (SELECT checksum, any(body) AS body FROM files WHERE NOT is_own GROUP BY checksum)
            AS base ON base.checksum = own.start
        WHERE own.is_own AND match(own.name, '^(shards/\\d+/replicas/\\d+/)?metadata/')
    )
SELECT
    groupArrayIf(
        (
            arrayStringConcat(arrayMap(part -> toJSONString(part), path), '\t'),
            bare,
            extractAll(
                extract(whole, concat(' ENGINE = (?:Buffer|Distributed|Alias)\\(((?:', literal, '(?:, )?){1,3})')),
                literal)
        ),
        NOT match(bare, '^CREATE (VIEW|DICTIONARY) |^CREATE TABLE .* ENGINE = \\w*MergeTree')
    ) AS definitions,
    countIf(match(bare, ' ENGINE = (Replicated|KeeperMap)')) > 0 AS uses_keeper,
    anyIf(arrayStringConcat(path, '.'), NOT startsWith(whole, 'CREATE ')) AS unreadable,
    (
        SELECT JSONExtractRaw(body, 'manifest')
        FROM s3(moorage_backup, filename = '@FOLDER@/@ID@/backup.json', format = 'RawBLOB',
            structure = 'body String')
    ) AS manifest
FROM definitions
FORMAT JSONCompactEachRow
