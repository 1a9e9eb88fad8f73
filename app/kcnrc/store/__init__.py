"""Tables, migrations and encryption, for SQLite and PostgreSQL through one code path."""
