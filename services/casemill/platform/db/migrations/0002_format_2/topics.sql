CREATE TABLE IF NOT EXISTS topics (
    `topic_id` String,
    `number` UInt32,
    `embedder` LowCardinality(String),
    `vector` String,
    `words` Array(String),
    `title` String,
    `by_model` Bool,
    `found_at` DateTime64(6, 'UTC'),
    `emerged` Bool
) ENGINE = ReplacingMergeTree()
ORDER BY (topic_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS topic_decisions (
    `topic_id` String,
    `version` UInt32,
    `title` String,
    `into_id` String,
    `by` String,
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (topic_id, version)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS topic_sorters (
    `name` LowCardinality(String),
    `at` DateTime64(6, 'UTC'),
    `vector` String
) ENGINE = ReplacingMergeTree()
ORDER BY (name)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS topic_updates (
    `name` LowCardinality(String),
    `at` DateTime64(6, 'UTC'),
    `sessions` Int64,
    `since` DateTime64(6, 'UTC'),
    `gained` Array(LowCardinality(String)),
    `after_key` Nullable(String)
) ENGINE = ReplacingMergeTree()
ORDER BY (name)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS topic_problems (
    `name` LowCardinality(String),
    `at` DateTime64(6, 'UTC'),
    `error` String
) ENGINE = ReplacingMergeTree()
ORDER BY (name)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
