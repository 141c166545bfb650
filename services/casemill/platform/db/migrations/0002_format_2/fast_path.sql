CREATE TABLE IF NOT EXISTS drift_fast (
    `judged_until` DateTime64(6, 'UTC'),
    `signals` Int64,
    `series` LowCardinality(String),
    `closed_at` DateTime64(6, 'UTC'),
    `revision` UInt64,
    `detector` String,
    `episodes` String CODEC(ZSTD(1)),
    `written_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(revision)
ORDER BY (series, closed_at)
TTL toDateTime(written_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
