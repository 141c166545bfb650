CREATE TABLE IF NOT EXISTS alias_moves (
    `alias` String,
    `number` Int64,
    `snapshot_id` String,
    `rollback` Bool,
    `by` String,
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (alias, number)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS case_decisions (
    `case_id` String,
    `case_version` Int64,
    `sample_id` String,
    `at` DateTime64(6, 'UTC'),
    `state` LowCardinality(String),
    `reason` String,
    `by` String,
    `checks` String CODEC(ZSTD(1)),
    `matches` String CODEC(ZSTD(1)),
    `corpora` Array(String),
    `training_checked` Bool,
    `contaminated` Bool,
    `near` Array(String)
) ENGINE = ReplacingMergeTree()
ORDER BY (case_id, case_version, at)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS cases (
    `case_id` String,
    `case_version` Int64,
    `content_hash` String,
    `sample_id` String,
    `request_id` String,
    `label_id` String,
    `parent_id` String,
    `synthetic` String CODEC(ZSTD(1)),
    `tenant` LowCardinality(String),
    `session_id` String,
    `user_id` String,
    `conversation` String CODEC(ZSTD(1)),
    `expectation` String CODEC(ZSTD(1)),
    `reference` Nullable(String),
    `recording_passed` Bool,
    `unreplayable` LowCardinality(String),
    `slices` Map(String, String),
    `tier` LowCardinality(String),
    `risk` LowCardinality(String),
    `owner` String,
    `review_on` Date32,
    `training_granted` Bool,
    `fingerprints` Array(UInt32),
    `created_at` DateTime64(6, 'UTC'),
    `arrived_at` DateTime64(6, 'UTC'),
    `kept_from` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (case_id, case_version)
TTL toDateTime(kept_from) + INTERVAL 180 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 256;

CREATE TABLE IF NOT EXISTS corpus_passages (
    `passage` Int64,
    `sample_id` LowCardinality(String),
    `case_id` LowCardinality(String),
    `text` String CODEC(ZSTD(2)),
    `text_hash` String,
    `origins` Array(String),
    `fingerprints` Array(UInt32)
) ENGINE = ReplacingMergeTree()
ORDER BY (passage)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 32, min_compress_block_size = 16384;

CREATE TABLE IF NOT EXISTS corpus_postings (
    `passage` Int64,
    `sample_id` LowCardinality(String),
    `case_id` LowCardinality(String),
    `fingerprint` UInt32
) ENGINE = ReplacingMergeTree()
ORDER BY (fingerprint, passage)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 1024, min_compress_block_size = 4096;

CREATE TABLE IF NOT EXISTS corpus_vectors (
    `passage` Int64,
    `sample_id` LowCardinality(String),
    `case_id` LowCardinality(String),
    `start` Int64,
    `end` Int64,
    `vector` String
) ENGINE = ReplacingMergeTree()
ORDER BY (passage, start)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS corpus_versions (
    `serial` Int64,
    `name` String,
    `version` Int64,
    `use` LowCardinality(String),
    `state` LowCardinality(String),
    `purged` Bool,
    `documents` Int64,
    `embedded` Int64,
    `content_hash` String,
    `by` String,
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (serial)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS snapshot_marks (
    `snapshot_id` String,
    `kind` LowCardinality(String),
    `cause` String,
    `reason` String,
    `by` String,
    `at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (snapshot_id, kind, cause)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS snapshot_members (
    `snapshot_id` String,
    `case_id` String,
    `case_version` Int64,
    `content_hash` String,
    `group_id` String,
    `split` LowCardinality(String)
) ENGINE = ReplacingMergeTree()
ORDER BY (snapshot_id, case_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS snapshots (
    `snapshot_id` String,
    `content_hash` String,
    `cases` Int64,
    `manifest` String CODEC(ZSTD(1)),
    `created_at` DateTime64(6, 'UTC'),
    `created_by` String,
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(created_at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (snapshot_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
