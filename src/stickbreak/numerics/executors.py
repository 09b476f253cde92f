"""Where independent fits run: on a Dask cluster, or on this machine's cores."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor

_WAIT_SECONDS = 5


@contextlib.contextmanager
def executor_for(scheduler: str | None = None) -> Iterator[Executor]:
    """An executor on the Dask cluster at the address `scheduler`, or else on local threads.

    Threads suffice, since the kernels release the GIL. Work that hasn't started when the block
    ends is cancelled, so that an error or Ctrl-C doesn't wait for the queue.
    """
    if scheduler is None:
        threads = ThreadPoolExecutor(os.cpu_count())
        try:
            yield threads
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError("A scheduler needs Dask: pip install 'stickbreak[dask]'.") from error
    try:
        _greet(scheduler)
        client = Client(scheduler, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, MemoryError) as error:  # another server's reply is read as a huge length
        raise ValueError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, "
            "or leave the address out to use this machine's cores."
        ) from error
    with client:
        yield client.get_executor(pure=False)


def _greet(address: str) -> None:
    """Raise unless a scheduler replies in time. `Client` waits for ever on a silent port."""
    import asyncio

    from distributed import Security, rpc

    async def ask() -> None:
        arguments = Security().get_connection_args("client")
        async with rpc(address, connection_args=arguments) as server:
            kind = (await asyncio.wait_for(server.identity(), _WAIT_SECONDS))["type"]
        if kind in ("Worker", "Nanny"):
            raise ConnectionError(f"{address} is a {kind}.")

    asyncio.run(ask())
