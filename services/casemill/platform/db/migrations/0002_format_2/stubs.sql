ALTER TABLE cases
    ADD COLUMN IF NOT EXISTS `stubs` String CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `shared_stubs` String CODEC(ZSTD(1));

ALTER TABLE run_cases
    ADD COLUMN IF NOT EXISTS `stubs` String CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `shared_stubs` String CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `session_reads` String CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS `lenders` Array(String),
    ADD COLUMN IF NOT EXISTS `loan_id` String;

ALTER TABLE results ADD COLUMN IF NOT EXISTS `loan_id` String;

ALTER TABLE run_calls ADD COLUMN IF NOT EXISTS `loan_id` String;

ALTER TABLE blind_outputs ADD COLUMN IF NOT EXISTS `loan_id` String AFTER `rubric`;

ALTER TABLE judge_verdicts ADD COLUMN IF NOT EXISTS `loan_id` String AFTER `case_id`;
