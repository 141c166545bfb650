CREATE TABLE IF NOT EXISTS judge_jobs (
    `job_id` String,
    `kind` LowCardinality(String),
    `judge_id` String,
    `earlier_id` String,
    `run_id` String,
    `source` LowCardinality(String),
    `most` Int64,
    `share` Float64,
    `state` LowCardinality(String),
    `ended` Bool,
    `done` Int64,
    `planned` Int64,
    `problem` String,
    `report` String CODEC(ZSTD(1)),
    `created_by` String,
    `created_at` DateTime64(6, 'UTC'),
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(ended)
ORDER BY (job_id)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS judge_opinions (
    `job_id` LowCardinality(String),
    `subject_id` String,
    `sample_id` String,
    `case_id` String,
    `tenant` LowCardinality(String),
    `verdict` LowCardinality(String),
    `against` LowCardinality(String),
    `grades` String CODEC(ZSTD(1)),
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (job_id, subject_id)
TTL toDateTime(at) + INTERVAL 30 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS judge_scores (
    `frame_id` LowCardinality(String),
    `sample_id` String,
    `stratum` LowCardinality(String),
    `judge_id` LowCardinality(String),
    `passed` Nullable(Bool),
    `app` LowCardinality(String),
    `tenant` LowCardinality(String),
    `model` LowCardinality(String),
    `prompt_version` LowCardinality(String),
    `language` LowCardinality(String),
    `tools` Array(String),
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (frame_id, sample_id)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS judge_verdicts (
    `judge_id` LowCardinality(String),
    `subject_id` String,
    `question_hash` String,
    `sample_id` String,
    `case_id` String,
    `tenant` LowCardinality(String),
    `answer` LowCardinality(String),
    `reason` String,
    `evidence` String,
    `model` LowCardinality(String),
    `tokens` Int64,
    `cost` Float64,
    `paid_by` LowCardinality(String),
    `at` DateTime64(6, 'UTC'),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(at)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (judge_id, subject_id, question_hash)
TTL toDateTime(at) + INTERVAL 30 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS judged_frames (
    `frame_id` String,
    `judge_id` LowCardinality(String),
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (frame_id)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS judges (
    `judge_id` String,
    `name` String,
    `version` Int64,
    `file` String CODEC(ZSTD(1)),
    `rubric` String CODEC(ZSTD(1)),
    `pairwise` String CODEC(ZSTD(1)),
    `added_by` String,
    `added_at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree()
ORDER BY (judge_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
