CREATE TABLE IF NOT EXISTS drift_clocks (
    `app` LowCardinality(String),
    `since` DateTime64(6, 'UTC'),
    `until` Nullable(DateTime64(6, 'UTC')),
    `behind_seconds` Int64,
    `bound_seconds` Int64,
    `stopped` Bool
) ENGINE = ReplacingMergeTree()
ORDER BY (app, since)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

ALTER TABLE alert_changes
    ADD COLUMN IF NOT EXISTS `entry` Int64 AFTER `at`,
    MODIFY ORDER BY (alert_id, state, severity, entry);
