CREATE TABLE IF NOT EXISTS writers (
    `writer_id` String,
    `renewal` Int64,
    `service` String,
    `name` String,
    `url` String,
    `until` DateTime64(6, 'UTC'),
    `seconds` Float64
) ENGINE = ReplacingMergeTree(renewal)
ORDER BY (writer_id)
TTL toDateTime(until) + INTERVAL 1 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

ALTER TABLE data_faults ADD COLUMN IF NOT EXISTS `last_at` Nullable(DateTime64(6, 'UTC')) AFTER `at`;

CREATE TABLE IF NOT EXISTS unsent_events (
    `event_id` String,
    `at` DateTime64(6, 'UTC'),
    `topic` LowCardinality(String),
    `payload` String,
    `sent` UInt8
) ENGINE = ReplacingMergeTree(sent)
ORDER BY (event_id)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, min_age_to_force_merge_seconds = 300;
