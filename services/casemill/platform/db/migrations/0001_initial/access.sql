CREATE TABLE IF NOT EXISTS audit (
    `at` DateTime64(6, 'UTC'),
    `actor` String,
    `role` LowCardinality(String),
    `action` LowCardinality(String),
    `subject` String
) ENGINE = ReplacingMergeTree()
ORDER BY (at, actor, action, subject)
TTL toDateTime(at) + INTERVAL 400 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS tokens (
    `token_hash` String,
    `kind` LowCardinality(String),
    `name` String,
    `role` LowCardinality(String),
    `tenants` Array(String),
    `created_at` DateTime64(6, 'UTC'),
    `expires_at` Nullable(DateTime64(6, 'UTC')),
    `revoked_at` Nullable(DateTime64(6, 'UTC'))
) ENGINE = ReplacingMergeTree()
ORDER BY (token_hash)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 2, cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0, auto_statistics_types = '', max_compress_block_size = 262144;
