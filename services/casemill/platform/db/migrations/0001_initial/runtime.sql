CREATE TABLE IF NOT EXISTS cursors (
    `step` String,
    `position` UInt64
) ENGINE = ReplacingMergeTree(position)
ORDER BY (step)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS data_faults (
    `kind` LowCardinality(String),
    `subject` String,
    `reason` LowCardinality(String),
    `app` LowCardinality(String),
    `count` Int64,
    `at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (kind, subject, reason)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS dead_letters (
    `step` LowCardinality(String),
    `topic` LowCardinality(String),
    `partition` Int64,
    `offset` Int64,
    `reason` LowCardinality(String),
    `at` DateTime64(6, 'UTC'),
    `closed_as` LowCardinality(String)
) ENGINE = ReplacingMergeTree()
ORDER BY (step, topic, partition, offset)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS installation (
    `name` String,
    `value` String,
    `set_at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(set_at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (name)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS lineage (
    `made_kind` LowCardinality(String),
    `made_id` String,
    `source_kind` LowCardinality(String),
    `source_id` String,
    `request_id` String,
    `sample_id` String,
    `trace_key` String,
    `case_id` String,
    `step` LowCardinality(String),
    `step_version` LowCardinality(String),
    `step_trace_id` String,
    `note` String,
    `at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(at))),
    INDEX by_source source_id TYPE bloom_filter(0.001),
    INDEX by_sample sample_id TYPE bloom_filter(0.001),
    INDEX by_request request_id TYPE bloom_filter(0.001)
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (made_id, source_id, step, sample_id, case_id, note)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, min_parts_to_merge_at_once = 24, merge_max_block_size = 512;

CREATE TABLE IF NOT EXISTS outbox (
    `position` Int64,
    `topic` LowCardinality(String),
    `payload` String,
    `traceparent` String,
    `published_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (position)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, min_parts_to_merge_at_once = 24, merge_max_block_size = 512;
