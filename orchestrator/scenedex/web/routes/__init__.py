"""The routes under /api. Each is a few lines around `Collection`, and its docstring is its OpenAPI description."""
