CREATE TABLE IF NOT EXISTS erasures (
    `erasure_id` String,
    `scope` LowCardinality(String),
    `subject` String,
    `by` String,
    `ordered_at` DateTime64(6, 'UTC'),
    `finished_at` Nullable(DateTime64(6, 'UTC')),
    `removed` Map(String, Int64)
) ENGINE = ReplacingMergeTree()
ORDER BY (erasure_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS tombstones (
    `key` String,
    `kind` LowCardinality(String),
    `erasure_id` String,
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (key, erasure_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
