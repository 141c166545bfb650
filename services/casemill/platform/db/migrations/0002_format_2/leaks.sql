CREATE TABLE IF NOT EXISTS leaks (
    `leak_id` String,
    `state` LowCardinality(String),
    `kind` LowCardinality(String),
    `sample_id` String,
    `flagged_by` String,
    `flagged_at` DateTime64(6, 'UTC'),
    `decided_by` String,
    `decided_at` Nullable(DateTime64(6, 'UTC')),
    `removed_at` Nullable(DateTime64(6, 'UTC')),
    `ordinary` Bool,
    `searched` Nullable(Int64),
    `rows` Map(String, Int64),
    `trace_key` String,
    `phrases` Array(String),
    `tenants` Array(String),
    `version` UInt8,
    `swept_again` Bool
) ENGINE = ReplacingMergeTree(version)
ORDER BY (leak_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS leak_holds (
    `leak_id` String,
    `trace_key` String,
    `sample_id` String,
    `case_id` String,
    `in_sample` Bool,
    `withheld` UInt8,
    `flagged_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(withheld)
ORDER BY (leak_id, trace_key, sample_id, case_id, in_sample)
TTL toDateTime(flagged_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

ALTER TABLE remote_tasks ADD COLUMN IF NOT EXISTS `outdated` Bool;

ALTER TABLE remote_tasks ADD COLUMN IF NOT EXISTS `blanked` Bool;
