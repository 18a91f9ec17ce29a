"""Looking after a store: its status, checks, repairs and compaction."""
