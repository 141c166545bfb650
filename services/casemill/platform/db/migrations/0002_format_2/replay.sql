ALTER TABLE results ADD COLUMN IF NOT EXISTS `earlier_timeouts` Int64 AFTER `result_hash`;

ALTER TABLE run_status ADD COLUMN IF NOT EXISTS `waiting_until` Nullable(DateTime64(6, 'UTC')) AFTER `at`;

ALTER TABLE run_engines ADD COLUMN IF NOT EXISTS `agent_models` Map(String, String) AFTER `at`;

ALTER TABLE runs ADD COLUMN IF NOT EXISTS `case_id` String AFTER `manifest_hash`,
    ADD COLUMN IF NOT EXISTS `sample_id` String AFTER `case_id`;
