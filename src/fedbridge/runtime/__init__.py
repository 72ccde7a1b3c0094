"""Infrastructure that every service uses: settings, files, SQLite, child processes, TLS, logs and backups."""
