CREATE TABLE IF NOT EXISTS alert_changes (
    `alert_id` String,
    `state` LowCardinality(String),
    `severity` LowCardinality(String),
    `by` String,
    `why` String,
    `window_end` Nullable(DateTime64(6, 'UTC')),
    `at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (alert_id, state, severity)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS alert_deliveries (
    `alert_id` String,
    `state` LowCardinality(String),
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (alert_id, state)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS alerts (
    `alert_id` String,
    `series` LowCardinality(String),
    `origin` LowCardinality(String),
    `window_start` DateTime64(6, 'UTC'),
    `began_at` DateTime64(6, 'UTC'),
    `judged_until` DateTime64(6, 'UTC'),
    `signal` LowCardinality(String),
    `category` String,
    `slice` Nullable(String),
    `overlaps` Array(String),
    `cause` LowCardinality(String),
    `summary` String,
    `before` String CODEC(ZSTD(1)),
    `after` String CODEC(ZSTD(1)),
    `new_versions` Array(String),
    `words` Array(String),
    `also` String CODEC(ZSTD(1)),
    `written_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(judged_until)
ORDER BY (alert_id)
TTL toDateTime(written_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS drift_imports (
    `closed_at` DateTime64(6, 'UTC'),
    `previous_closed_at` DateTime64(6, 'UTC'),
    `series` LowCardinality(String),
    `window_seconds` Int64,
    `start` DateTime64(6, 'UTC'),
    `end` DateTime64(6, 'UTC'),
    `requests` Int64,
    `undated` Int64
) ENGINE = ReplacingMergeTree()
ORDER BY (closed_at)
TTL toDateTime(closed_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS drift_pins (
    `series` LowCardinality(String),
    `start` Nullable(DateTime64(6, 'UTC')),
    `end` Nullable(DateTime64(6, 'UTC')),
    `by` String,
    `why` String,
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (series, at)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS drift_profiles (
    `series` LowCardinality(String),
    `version` Int64,
    `window_start` DateTime64(6, 'UTC'),
    `position` Int64,
    `requests` Int64,
    `signal` Array(LowCardinality(String)) CODEC(ZSTD(1)),
    `category` Array(LowCardinality(String)) CODEC(ZSTD(1)),
    `slice` Array(LowCardinality(String)) CODEC(ZSTD(1)),
    `trials` Array(Float64) CODEC(ZSTD(1)),
    `total` Array(Float64) CODEC(ZSTD(1)),
    `spread` Array(Float64) CODEC(ZSTD(1)),
    `trials_squared` Array(Float64) CODEC(ZSTD(1)),
    `value` Array(Float32) CODEC(ZSTD(1)),
    `expected` Array(Float32) CODEC(ZSTD(1)),
    `low` Array(Float32) CODEC(ZSTD(1)),
    `high` Array(Float32) CODEC(ZSTD(1)),
    `score` Array(Float32) CODEC(ZSTD(1)),
    `verdict` Array(Int8),
    `written_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (series, version, window_start)
TTL toDateTime(written_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 16;

CREATE TABLE IF NOT EXISTS drift_series (
    `series` LowCardinality(String),
    `origin` LowCardinality(String),
    `window_seconds` Int64,
    `closed_until` DateTime64(6, 'UTC'),
    `windows` Int64,
    `idle_windows` Int64,
    `incidents` String CODEC(ZSTD(1)),
    `written_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(closed_until)
ORDER BY (series)
TTL toDateTime(written_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
