from tests.cli.warm_cache import warm_cache, warm_cache_for_the_module  # noqa: F401
