CREATE TABLE IF NOT EXISTS report_cases (
    `report_id` String,
    `case_id` String,
    `sample_id` String,
    `tenant` LowCardinality(String),
    `baseline` Nullable(Float64),
    `candidate` Nullable(Float64),
    `baseline_statuses` Array(String),
    `candidate_statuses` Array(String),
    `critical` Bool,
    `change` LowCardinality(String),
    `created_at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(created_at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (report_id, case_id)
TTL toDateTime(created_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS report_requests (
    `key_hash` String,
    `request_hash` String,
    `report_id` String,
    `at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (key_hash)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS report_signoffs (
    `report_id` String,
    `run_id` String,
    `by` String,
    `at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (report_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS reports (
    `report_id` String,
    `report_hash` String,
    `run_id` String,
    `verdict` LowCardinality(String),
    `comparison` String,
    `checksum` String CODEC(ZSTD(1)),
    `body` String CODEC(ZSTD(1)),
    `created_at` DateTime64(6, 'UTC'),
    `created_by` String,
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(created_at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (report_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
