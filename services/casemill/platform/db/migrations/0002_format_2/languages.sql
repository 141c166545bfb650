ALTER TABLE case_decisions ADD COLUMN IF NOT EXISTS `all_languages` Bool AFTER `near`;

CREATE TABLE IF NOT EXISTS case_vectors (
    `case_id` String,
    `case_version` Int64,
    `sample_id` String,
    `arrived_at` DateTime64(6, 'UTC'),
    `tongue` LowCardinality(String),
    `vector` String
) ENGINE = ReplacingMergeTree()
ORDER BY (case_id, case_version)
TTL toDateTime(arrived_at) + INTERVAL 180 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS corpus_multilingual_vectors (
    `passage` Int64,
    `sample_id` LowCardinality(String),
    `case_id` LowCardinality(String),
    `start` Int64,
    `end` Int64,
    `vector` String,
    `english` Bool
) ENGINE = ReplacingMergeTree()
ORDER BY (passage, start, end)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS corpus_terms (
    `passage` Int64,
    `sample_id` LowCardinality(String),
    `case_id` LowCardinality(String),
    `term` UInt32,
    `block` UInt8
) ENGINE = ReplacingMergeTree()
ORDER BY (term, passage, block)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144, index_granularity = 1024, min_compress_block_size = 4096;

CREATE TABLE IF NOT EXISTS corpus_coverage (
    `serial` Int64,
    `part` LowCardinality(String),
    `budget` Int64,
    `size` Int64,
    `documents` Int64,
    `until` Int64
) ENGINE = ReplacingMergeTree()
ORDER BY (serial, part)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
