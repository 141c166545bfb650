CREATE TABLE IF NOT EXISTS conversations (
    `trace_key` String,
    `version` UInt32,
    `arrived_at` DateTime64(6, 'UTC'),
    `conversation` String CODEC(ZSTD(1))
) ENGINE = ReplacingMergeTree(version)
ORDER BY (trace_key)
TTL toDateTime(arrived_at) + INTERVAL 7 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 1024, min_parts_to_merge_at_once = 24, merge_max_block_size = 512;

CREATE TABLE IF NOT EXISTS requests (
    `trace_key` String,
    `version` UInt32,
    `retracted` UInt8,
    `app` LowCardinality(String),
    `request_id` String,
    `sample_id` String,
    `trace_id` String,
    `aliases` Array(String),
    `origin` LowCardinality(String),
    `dialect` LowCardinality(String),
    `started_at` DateTime64(6, 'UTC'),
    `arrived_at` DateTime64(6, 'UTC'),
    `session_id` String,
    `user_id` String,
    `tenant` LowCardinality(String),
    `model` LowCardinality(String),
    `prompt_version` LowCardinality(String),
    `language` LowCardinality(String),
    `attributes` Map(String, String),
    `input_tokens` Nullable(Int64),
    `output_tokens` Nullable(Int64),
    `cached_tokens` Nullable(Int64),
    `input_chars` Nullable(Int64),
    `output_chars` Nullable(Int64),
    `latency_ms` Nullable(Float64),
    `first_token_ms` Nullable(Float64),
    `model_calls` Int64,
    `error` Nullable(String),
    `finish_reason` LowCardinality(String),
    `refused` Nullable(Bool),
    `repetitive` Nullable(Bool),
    `json_valid` Nullable(Bool),
    `cited` Nullable(Bool),
    `safety_blocked` Bool,
    `tools` Array(String),
    `failed_tools` Array(String),
    `malformed_tools` Array(String),
    `findings` Map(String, Int64),
    `unreplayable` LowCardinality(String),
    INDEX by_arrival arrived_at TYPE minmax,
    INDEX by_request request_id TYPE bloom_filter,
    INDEX by_sample sample_id TYPE bloom_filter
) ENGINE = ReplacingMergeTree(version, retracted)
ORDER BY (toStartOfHour(started_at), trace_key)
TTL toDateTime(arrived_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
