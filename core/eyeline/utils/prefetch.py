"""Background prefetching, which lets the stages of the analysis pipeline overlap."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

PREFETCH_COUNT = 2


def prefetch_items[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Yield `items`, which must not be None, while a thread computes the next PREFETCH_COUNT."""
    executor = ThreadPoolExecutor(1)
    try:
        futures = deque(executor.submit(next, items, None) for _ in range(PREFETCH_COUNT))
        while (item := futures.popleft().result()) is not None:
            futures.append(executor.submit(next, items, None))
            yield item
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
