CREATE TABLE IF NOT EXISTS feedback (
    `feedback_id` String,
    `target` String,
    `app` LowCardinality(String),
    `tenants` Array(String),
    `type` LowCardinality(String),
    `value` Float64,
    `source` LowCardinality(String),
    `confidence` Float64,
    `origin` LowCardinality(String),
    `given_at` DateTime64(6, 'UTC'),
    `arrived_at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(arrived_at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (target, feedback_id)
TTL toDateTime(arrived_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS fragments (
    `trace_key` String,
    `fragment_id` String,
    `origin` LowCardinality(String),
    `arrived_at` DateTime64(6, 'UTC'),
    `fragment` String CODEC(ZSTD(1)) TTL toDateTime(arrived_at) + INTERVAL 7 DAY,
    `findings` Map(String, Int64),
    `removed` Array(String) TTL toDateTime(arrived_at) + INTERVAL 7 DAY,
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(arrived_at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (trace_key, fragment_id)
TTL toDateTime(arrived_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 1024, min_parts_to_merge_at_once = 24, merge_max_block_size = 512;

CREATE TABLE IF NOT EXISTS samples (
    `sample_id` String,
    `request_id` String,
    `trace_key` String,
    `app` LowCardinality(String),
    `tenant` LowCardinality(String),
    `session_id` String,
    `user_id` String,
    `model` LowCardinality(String),
    `prompt_version` LowCardinality(String),
    `language` LowCardinality(String),
    `unreplayable` LowCardinality(String),
    `started_at` DateTime64(6, 'UTC'),
    `arrived_at` DateTime64(6, 'UTC'),
    `frozen_at` DateTime64(6, 'UTC'),
    `content_hash` String,
    `conversation` String CODEC(ZSTD(1)),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(frozen_at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (sample_id)
TTL toDateTime(arrived_at) + INTERVAL 180 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 256;
