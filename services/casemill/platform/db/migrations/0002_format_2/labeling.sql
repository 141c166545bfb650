CREATE TABLE IF NOT EXISTS guidelines (
    `version` String,
    `declared` String,
    `text` String,
    `codes` Array(String),
    `since` DateTime64(6, 'UTC'),
    `descriptions` Map(String, String),
    `by` String,
    `recovered` Bool,
    `settings_version` String,
    `settings_text` String,
    `settings_codes` String,
    `edited` Bool,
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Micro(since)))
) ENGINE = ReplacingMergeTree(precedence)
ORDER BY (version, recovered)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

INSERT INTO guidelines (version, declared, codes, since, recovered)
SELECT guideline_version, guideline_version, arraySort(groupUniqArrayArray(used)), min(at), true
FROM (
    SELECT guideline_version, codes AS used, at FROM labels UNION ALL
    SELECT guideline_version, emptyArrayString() AS used, at FROM task_transitions
)
GROUP BY guideline_version;

ALTER TABLE labels ADD COLUMN IF NOT EXISTS `amends` Bool;

-- Only the lineage tells a revision under a lease from an imported one.
INSERT INTO labels SELECT * REPLACE (true AS amends) FROM labels
WHERE revision > 1 AND label_id IN (
    SELECT made_id FROM lineage
    WHERE step = 'labeling.label' AND made_id IN (SELECT label_id FROM labels WHERE revision > 1)
);

ALTER TABLE task_states ADD COLUMN IF NOT EXISTS `by_queue` Bool;

CREATE TABLE IF NOT EXISTS anchors (
    `task_id` String,
    `sample_id` String,
    `tenant` LowCardinality(String),
    `version` UInt32,
    `state` LowCardinality(String),
    `by` String,
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(version)
ORDER BY (task_id)
TTL toDateTime(at) + INTERVAL 360 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS hidden_tasks (
    `task_id` String,
    `source_id` String,
    `sample_id` String,
    `tenant` LowCardinality(String),
    `kind` LowCardinality(String),
    `annotator` String,
    `version` UInt32,
    `done` Bool,
    `expires_at` Nullable(DateTime64(6, 'UTC')),
    `answer` LowCardinality(String),
    `source` LowCardinality(String),
    `guideline_version` LowCardinality(String),
    `seconds` Nullable(Float64),
    `state` String CODEC(ZSTD(1)),
    `labels` String CODEC(ZSTD(1)),
    `transitions` String CODEC(ZSTD(1)),
    `at` DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(version)
ORDER BY (task_id)
TTL toDateTime(at) + INTERVAL 180 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS queues (
    `name` String,
    `where` Array(String),
    `risk` LowCardinality(String),
    `people` Array(String),
    `width` Float64,
    `revision` UInt32,
    `removed` Bool
) ENGINE = ReplacingMergeTree(revision)
ORDER BY (name)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
