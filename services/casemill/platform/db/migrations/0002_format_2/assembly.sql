ALTER TABLE requests ADD COLUMN IF NOT EXISTS `rootless_since` Nullable(DateTime64(6, 'UTC')) AFTER unreplayable;
