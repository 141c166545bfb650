CREATE TABLE IF NOT EXISTS blind_outputs (
    `output_id` String,
    `case_id` String,
    `sample_id` String,
    `request_id` String,
    `tenant` LowCardinality(String),
    `conversation` String CODEC(ZSTD(1)),
    `rubric` Array(String),
    `created_at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(created_at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (output_id)
TTL toDateTime(created_at) + INTERVAL 180 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 256;

CREATE TABLE IF NOT EXISTS results (
    `run_id` String,
    `case_id` String,
    `config` LowCardinality(String),
    `attempt` Int64,
    `result_id` String,
    `sample_id` String,
    `request_id` String,
    `tenant` LowCardinality(String),
    `status` LowCardinality(String),
    `reason` LowCardinality(String),
    `detail` String,
    `critical` Bool,
    `handoff` Bool,
    `grades` String CODEC(ZSTD(1)),
    `output` String CODEC(ZSTD(1)),
    `attempted_writes` Int64,
    `removed` Array(String),
    `approximate` Bool,
    `reported_model` LowCardinality(String),
    `calls` Int64,
    `input_tokens` Nullable(Int64),
    `output_tokens` Nullable(Int64),
    `cost` Nullable(Float64),
    `latency_ms` Nullable(Float64),
    `first_token_ms` Nullable(Float64),
    `per_token_ms` Nullable(Float64),
    `finished_at` DateTime64(6, 'UTC'),
    `finality` Int64,
    `result_hash` String
) ENGINE = ReplacingMergeTree(finality)
ORDER BY (run_id, case_id, config, attempt)
TTL toDateTime(finished_at) + INTERVAL 180 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 1024;

CREATE TABLE IF NOT EXISTS run_calls (
    `run_id` String,
    `call_hash` String,
    `result_id` String,
    `config` LowCardinality(String),
    `case_id` String,
    `sample_id` String,
    `tenant` LowCardinality(String),
    `completion` String CODEC(ZSTD(1)),
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (run_id, call_hash)
TTL toDateTime(at) + INTERVAL 7 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS run_cases (
    `run_id` String,
    `case_id` String,
    `case_version` Int64,
    `sample_id` String,
    `request_id` String,
    `tenant` LowCardinality(String),
    `group_id` String,
    `parent_id` String,
    `synthetic` String CODEC(ZSTD(1)),
    `slices` Array(String),
    `high_risk` Bool,
    `critical` Bool,
    `weight` Nullable(Float64),
    `attempts` Int64,
    `recorded_latency_ms` Nullable(Int64),
    `recorded_input_tokens` Nullable(Int64),
    `recorded_output_tokens` Nullable(Int64),
    `conversation` String CODEC(ZSTD(1)),
    `expectation` String CODEC(ZSTD(1)),
    `created_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (run_id, case_id)
TTL toDateTime(created_at) + INTERVAL 180 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 256;

CREATE TABLE IF NOT EXISTS run_engines (
    `run_id` String,
    `config` LowCardinality(String),
    `model` LowCardinality(String),
    `fingerprint` String,
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (run_id, config)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS run_status (
    `run_id` String,
    `execution` Int64,
    `state` LowCardinality(String),
    `version` Int64,
    `resumable` Bool,
    `reason` String,
    `worker` String,
    `limits` String CODEC(ZSTD(1)),
    `deadline` DateTime64(6, 'UTC'),
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(version)
ORDER BY (run_id)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS runs (
    `run_id` String,
    `shadow` LowCardinality(String),
    `bulk` Bool,
    `request_hash` String,
    `created_by` String,
    `created_at` DateTime64(6, 'UTC'),
    `manifest` String CODEC(ZSTD(1)),
    `manifest_hash` String,
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(created_at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (run_id)
TTL toDateTime(created_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS shadow_cursors (
    `shadow_id` String,
    `until` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (shadow_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS shadows (
    `shadow_id` String,
    `name` String,
    `engine` String CODEC(ZSTD(1)),
    `share` Float64,
    `max_per_day` Int64,
    `created_by` String,
    `started_at` DateTime64(6, 'UTC'),
    `stopped_at` Nullable(DateTime64(6, 'UTC'))
) ENGINE = ReplacingMergeTree()
ORDER BY (shadow_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
