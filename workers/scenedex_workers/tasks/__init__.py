"""The task functions. The local pool and Celery both run them through `running.run`."""
