ALTER TABLE labels ADD COLUMN IF NOT EXISTS `wrong_at` Nullable(Int64) AFTER `at`;
