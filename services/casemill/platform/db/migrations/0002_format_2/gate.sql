CREATE TABLE IF NOT EXISTS report_submissions (
    `report_id` String,
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(at)
ORDER BY (report_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS candidate_choices (
    `choice_id` String,
    `comparison_id` String,
    `snapshot_id` String,
    `chosen` String,
    `candidates` String CODEC(ZSTD(1)),
    `reason` String,
    `blind` Bool,
    `by` String,
    `at` DateTime64(6, 'UTC'),
    `number` Int64,
    `revision` String,
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (comparison_id, number)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
