CREATE TABLE IF NOT EXISTS draws (
    `sample_id` String,
    `draw_id` String,
    `request_id` String,
    `trace_key` String,
    `purpose` LowCardinality(String),
    `source_kind` LowCardinality(String),
    `source_id` String,
    `policy_version` LowCardinality(String),
    `stratum` LowCardinality(String),
    `signals` Array(String),
    `inclusion_probability` Nullable(Float64),
    `random_number` Float64,
    `position` Float64,
    `app` LowCardinality(String),
    `tenant` LowCardinality(String),
    `model` LowCardinality(String),
    `prompt_version` LowCardinality(String),
    `language` LowCardinality(String),
    `tools` Array(String),
    `started_at` DateTime64(6, 'UTC'),
    `drawn_at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(drawn_at))),
    INDEX by_draw draw_id TYPE bloom_filter
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (sample_id, draw_id)
TTL toDateTime(drawn_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS frame_members (
    `frame_id` LowCardinality(String),
    `trace_key` String,
    `request_id` String,
    `sample_id` String,
    `random_number` Float64,
    `signals` Array(String),
    `exclusion` LowCardinality(String),
    `app` LowCardinality(String),
    `tenant` LowCardinality(String),
    `model` LowCardinality(String),
    `prompt_version` LowCardinality(String),
    `language` LowCardinality(String),
    `tools` Array(String),
    `started_at` DateTime64(6, 'UTC'),
    `arrived_at` DateTime64(6, 'UTC'),
    INDEX by_arrival arrived_at TYPE minmax
) ENGINE = ReplacingMergeTree()
ORDER BY (frame_id, toStartOfHour(arrived_at), trace_key)
TTL toDateTime(arrived_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS frame_ratings (
    `frame_id` LowCardinality(String),
    `dimension` LowCardinality(String),
    `value` String,
    `good` Int64,
    `rated` Int64,
    `counted_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (frame_id, dimension, value)
TTL toDateTime(counted_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS frame_slices (
    `frame_id` LowCardinality(String),
    `dimension` LowCardinality(String),
    `value` String,
    `stratum` LowCardinality(String),
    `requests` Int64,
    `cutoff` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (frame_id, dimension, value, stratum)
TTL toDateTime(cutoff) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS frames (
    `frame_id` String,
    `stage` UInt8,
    `origin` LowCardinality(String),
    `kind` LowCardinality(String),
    `window_start` DateTime64(6, 'UTC'),
    `window_end` DateTime64(6, 'UTC'),
    `until` DateTime64(6, 'UTC'),
    `cutoff` DateTime64(6, 'UTC'),
    `policy_version` LowCardinality(String),
    `policy` String CODEC(ZSTD(1)),
    `population` Int64,
    `excluded` Map(String, Int64),
    `drawn` Int64,
    `strata` String CODEC(ZSTD(1))
) ENGINE = ReplacingMergeTree(stage)
ORDER BY (frame_id)
TTL toDateTime(cutoff) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
