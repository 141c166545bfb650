ALTER TABLE alert_deliveries
    ADD COLUMN IF NOT EXISTS `receiver` String,
    ADD COLUMN IF NOT EXISTS `entry` Int64,
    ADD COLUMN IF NOT EXISTS `waiting` Bool,
    ADD COLUMN IF NOT EXISTS `overtaken` Bool,
    ADD COLUMN IF NOT EXISTS `due_at` Nullable(DateTime64(6, 'UTC')),
    ADD COLUMN IF NOT EXISTS `labels` Map(String, String),
    ADD COLUMN IF NOT EXISTS `headline` String,
    MODIFY ORDER BY (alert_id, state, receiver, entry);

CREATE TABLE IF NOT EXISTS alert_receivers (
    `receiver` String,
    `since` DateTime64(6, 'UTC'),
    `problem` String
) ENGINE = ReplacingMergeTree()
ORDER BY (receiver)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
