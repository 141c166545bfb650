"""ClickHouse: connections, how a table is declared, reading and writing rows, and migrations."""
