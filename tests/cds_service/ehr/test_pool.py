"""A call can meet its deadline at any step, and must leave no connection behind."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import pytest

from cds_service.ehr.client import new_http, send
from tests.support.waiting import PATIENCE_SECONDS


@pytest.mark.parametrize("keep_alive", [b"keep-alive", b"close"])
def test_a_call_that_is_cancelled_at_any_step_leaves_no_connection_open(keep_alive):
    connected = set()

    async def answer(reader, writer):
        connected.add(writer)
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                writer.write(b"HTTP/1.1 200 OK\r\nConnection: %s\r\nContent-Length: 2\r\n\r\n{}" % keep_alive)
        connected.remove(writer)

    async def cancel_ever_later():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server, new_http() as http:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            for steps in count(1):
                call = asyncio.create_task(send(http, "GET", url, max_bytes=10))
                for _ in range(steps):
                    await asyncio.sleep(0)
                if call.done():
                    break
                call.cancel()
                await asyncio.wait([call])
                assert call.cancelled()
            assert steps > 5 and call.result().body == b"{}"
            async with asyncio.timeout(PATIENCE_SECONDS):
                while len(connected) > (keep_alive == b"keep-alive"):
                    await asyncio.sleep(0.01)

    with ThreadPoolExecutor() as threads:  # a browser test may have left this thread with a running loop
        threads.submit(asyncio.run, cancel_ever_later()).result()
