"""The store: SQLite by default, PostgreSQL by URL. `database` opens it; other modules own tables."""
