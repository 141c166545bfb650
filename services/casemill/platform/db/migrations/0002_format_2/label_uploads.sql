CREATE TABLE IF NOT EXISTS label_uploads (
    `upload_id` String,
    `by` String,
    `at` DateTime64(6, 'UTC'),
    `statuses` Map(String, Int64),
    `gaps` Int64,
    `ahead` Int64,
    `row_statuses` String CODEC(ZSTD(1))
) ENGINE = ReplacingMergeTree
ORDER BY (upload_id)
TTL toDateTime(at) + INTERVAL 30 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
