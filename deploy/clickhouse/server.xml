<clickhouse>
  <!-- These logs would keep queries, their parameters and error texts where erasure does not look. -->
  <query_log remove="1"/>
  <query_thread_log remove="1"/>
  <query_views_log remove="1"/>
  <opentelemetry_span_log remove="1"/>
  <part_log remove="1"/>
  <text_log remove="1"/>
  <error_log remove="1"/>
  <logger>
    <level>fatal</level>
    <!-- The error log's file has a level of its own. -->
    <errorlog_level>fatal</errorlog_level>
  </logger>
  <backups><allowed_path>backups</allowed_path></backups>
</clickhouse>
