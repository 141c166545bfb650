CREATE TABLE IF NOT EXISTS release_moves (
    `name` String,
    `number` Int64,
    `state` LowCardinality(String),
    `kind` LowCardinality(String),
    `report_hash` String,
    `by` String,
    `reason` String,
    `overridden` Array(String),
    `override_until` Nullable(DateTime64(6, 'UTC')),
    `other` String,
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (name, number)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS releases (
    `name` String,
    `configuration` String,
    `app` LowCardinality(String),
    `model` LowCardinality(String),
    `prompt_version` LowCardinality(String)
) ENGINE = ReplacingMergeTree()
ORDER BY (name)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
