ALTER TABLE results ADD COLUMN IF NOT EXISTS `earlier_timeouts` Int64 AFTER `result_hash`;
