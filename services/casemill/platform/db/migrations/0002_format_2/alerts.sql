ALTER TABLE alerts
    ADD COLUMN IF NOT EXISTS `found_by` LowCardinality(String) AFTER `written_at`,
    ADD COLUMN IF NOT EXISTS `apps` Array(String) AFTER `found_by`,
    ADD COLUMN IF NOT EXISTS `filter` String CODEC(ZSTD(1)) AFTER `apps`,
    ADD COLUMN IF NOT EXISTS `affected` String CODEC(ZSTD(1)) AFTER `filter`,
    ADD COLUMN IF NOT EXISTS `rose` String CODEC(ZSTD(1)) AFTER `affected`,
    ADD COLUMN IF NOT EXISTS `last_seen_at` Nullable(DateTime64(6, 'UTC')) AFTER `rose`;

CREATE TABLE IF NOT EXISTS alert_mutes (
    `mute_id` String,
    `signal` Nullable(String),
    `slices` Array(String),
    `by` String,
    `why` String,
    `at` DateTime64(6, 'UTC'),
    `until` DateTime64(6, 'UTC'),
    `ended_at` Nullable(DateTime64(6, 'UTC')),
    `ended_by` String,
    `unseen` Array(String),
    `version` UInt8
) ENGINE = ReplacingMergeTree(version)
ORDER BY (mute_id)
TTL toDateTime(until) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
