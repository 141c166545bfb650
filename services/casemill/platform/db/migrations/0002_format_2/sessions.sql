ALTER TABLE requests ADD INDEX IF NOT EXISTS by_session session_id TYPE bloom_filter;
