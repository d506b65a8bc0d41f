"""Running a long job: its workers, its progress, its scratch file and its cache."""
