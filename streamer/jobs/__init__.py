"""Running a long job: its workers, its progress and its scratch file."""
