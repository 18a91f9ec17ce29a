"""Running tasks until each has a result: one recovery loop over two executors."""
