"""Celery workers over Redis. Redis holds nothing that cannot be lost."""
