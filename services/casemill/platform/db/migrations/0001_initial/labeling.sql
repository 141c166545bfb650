CREATE TABLE IF NOT EXISTS labels (
    `label_id` String,
    `task_id` String,
    `sample_id` String,
    `request_id` String,
    `output_id` String,
    `case_id` String,
    `tenant` LowCardinality(String),
    `annotator` String,
    `source` LowCardinality(String),
    `turn` Int64,
    `revision` Int64,
    `deciding` Bool,
    `guideline_version` LowCardinality(String),
    `label` LowCardinality(String),
    `critical` Bool,
    `codes` Array(String),
    `corrected_answer` String TTL toDateTime(at) + INTERVAL 180 DAY,
    `note` String TTL toDateTime(at) + INTERVAL 180 DAY,
    `checks` String CODEC(ZSTD(1)) TTL toDateTime(at) + INTERVAL 180 DAY,
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (task_id, label_id)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS remote_tasks (
    `server` String,
    `project` Int64,
    `task_id` String,
    `sample_id` String,
    `case_id` String,
    `deleted_at` Nullable(DateTime64(6, 'UTC'))
) ENGINE = ReplacingMergeTree()
ORDER BY (server, project, task_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS task_states (
    `task_id` String,
    `sample_id` String,
    `case_id` String,
    `tenant` LowCardinality(String),
    `version` UInt32,
    `state` LowCardinality(String),
    `resting` LowCardinality(String),
    `holder` String,
    `lease_id` String,
    `expires_at` Nullable(DateTime64(6, 'UTC')),
    `seen_by` Array(String),
    `label_id` String,
    `agreement` LowCardinality(String),
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(version)
ORDER BY (task_id)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS task_transitions (
    `task_id` String,
    `version` Int64,
    `sample_id` String,
    `case_id` String,
    `tenant` LowCardinality(String),
    `state` LowCardinality(String),
    `actor` String,
    `reason` LowCardinality(String),
    `comment` String TTL toDateTime(at) + INTERVAL 180 DAY,
    `guideline_version` LowCardinality(String),
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (task_id, version)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS tasks (
    `task_id` String,
    `sample_id` String,
    `request_id` String,
    `output_id` String,
    `case_id` String,
    `app` LowCardinality(String),
    `tenant` LowCardinality(String),
    `reason` LowCardinality(String),
    `position` Float64,
    `labels_needed` UInt8,
    `guideline_version` LowCardinality(String),
    `created_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(labels_needed)
ORDER BY (task_id)
TTL toDateTime(created_at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS withdrawals (
    `sample_id` String,
    `by` String,
    `at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (sample_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
