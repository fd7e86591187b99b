"""A team's PostgreSQL server: finding it, calling it, and its schema. Only this package does."""
