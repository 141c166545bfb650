CREATE TABLE IF NOT EXISTS refused_tokens (
    `hour` DateTime64(6, 'UTC'),
    `cause` LowCardinality(String),
    `token_name` String,
    `process_id` String,
    `count` Int64,
    `last_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(last_at)
ORDER BY (hour, cause, token_name, process_id)
TTL toDateTime(last_at) + INTERVAL 30 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
