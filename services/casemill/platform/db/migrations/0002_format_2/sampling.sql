ALTER TABLE draws ADD COLUMN IF NOT EXISTS `waiting` Bool AFTER drawn_at;
ALTER TABLE draws ADD COLUMN IF NOT EXISTS `trace_version` Int64 AFTER waiting;
ALTER TABLE draws ADD INDEX IF NOT EXISTS by_trace trace_key TYPE bloom_filter;
