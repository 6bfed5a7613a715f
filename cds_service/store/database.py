"""Opening the store, and the thread through which the service uses it."""

import asyncio
import queue
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError, SQLAlchemyError

from cds_service.errors import UserError
from cds_service.files import private
from cds_service.site.settings import Settings
from cds_service.store.prepared import Prepared
from cds_service.store.tables import app_state

if TYPE_CHECKING:
    from alembic.config import Config

T = TypeVar("T")
_Job = tuple[Callable[[Connection], Any], asyncio.Future[Any]]

SQLITE_FILE = "store.sqlite"
_WAIT_SECONDS = 3  # for a lock or a connection
_BATCH = 64
_PROBE_BYTES = 1 << 16  # more than a hook call writes, so that the probe fails first
_PROBE_SECONDS = 1  # anyone may call /readyz, so a probe that passed is good for this long
_FULL_SECONDS = 10
_DISK_FULL = "53100"  # PostgreSQL's SQLSTATE
_MIGRATION_LOCK = 0x6F6E636F  # any number that every replica agrees on
_PRAGMAS = (
    *("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"),
    f"journal_size_limit={64 << 20}",  # or the log would keep the size of its largest transaction
)
_BEGIN = Prepared(text("BEGIN IMMEDIATE"))


class StoreDown(UserError):
    """The store failed. The message names only the kind of failure: a driver's own text quotes rows."""

    exit_code = 1

    def __init__(self, cause: BaseException) -> None:
        fault = cause.orig if isinstance(cause, DBAPIError) else cause
        super().__init__(
            f"the store is unavailable ({getattr(fault, 'sqlite_errorname', type(fault).__name__)})"
        )


class Store:
    def __init__(self, settings: Settings) -> None:
        """Connects, and brings the schema up to date."""
        self.engine = open_engine(settings)
        self._sqlite = self.engine.dialect.name == "sqlite"
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._writer: threading.Thread | None = None
        self._reader: Connection | None = None
        self._writable_until = 0.0
        self._full: tuple[float, BaseException] | None = None  # until when, and what PostgreSQL said
        if self._sqlite:
            # Switching a new file to WAL does not wait for a lock, so workers take turns.
            with private.state_folder(settings.state_dir):
                self._migrate()
        else:
            self._migrate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Finishes the work that is queued."""
        if self._writer:
            self._jobs.put(None)
            self._writer.join(timeout=2 * _WAIT_SECONDS)
            self._writer = None
        if self._reader:
            self._reader.close()
            self._reader = None
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """For commands. It holds up no writer, however long it lasts."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            raise StoreDown(error) from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction, for commands. Keep it short: on SQLite every hook call waits for it."""
        with self.reading() as connection, self._transaction(connection):
            yield connection

    def tidy(self, table: Table) -> None:
        """After many changes. Until PostgreSQL gets round to this itself, it may choose the wrong indexes."""
        if not self._sqlite:
            with suppress(StoreDown), self.reading() as connection:
                outside_a_transaction = connection.execution_options(isolation_level="AUTOCOMMIT")
                outside_a_transaction.exec_driver_sql(
                    f"VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE FALSE) {table.name}"
                )

    async def run(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a transaction, and return once that is on disk. Raises `StoreDown`.

        Work that arrives together shares one commit. If one piece fails the others are run again, so `work`
        must do nothing but use the connection.
        """
        if self._writer is None:
            self._writer = threading.Thread(target=self._serve, name="store", daemon=True)
            self._writer.start()
        loop = asyncio.get_running_loop()
        done: asyncio.Future[T] = loop.create_future()
        self._jobs.put((work, done))
        timer = loop.call_later(_WAIT_SECONDS + 1, lambda: _settle(done, None, StoreDown(TimeoutError())))
        try:
            return await done
        finally:
            timer.cancel()

    async def look_up(self, work: Callable[[Connection], T]) -> T:
        """For one small indexed read. SQLite answers it in less time than a trip to the store's thread takes."""
        if not self._sqlite:
            return await self.run(work)
        try:
            self._reader = self._reader or self.engine.connect()
            return work(self._reader)
        except SQLAlchemyError as error:
            raise StoreDown(error) from None

    async def check_writable(self) -> None:
        """Raises `StoreDown` unless a card could be recorded now. Reading still works on a full disk."""
        now = time.monotonic()
        # PostgreSQL may find room for the probe in one table while another cannot grow.
        if self._full and now < self._full[0]:
            raise StoreDown(self._full[1])
        if now >= self._writable_until:
            await self.run(_probe)
            self._writable_until = now + _PROBE_SECONDS

    def _serve(self) -> None:
        connection: Connection | None = None
        stopping = False
        while not stopping:
            queued = [self._jobs.get()]
            while len(queued) < _BATCH and not self._jobs.empty():
                queued.append(self._jobs.get())
            stopping = None in queued
            if batch := [job for job in queued if job and not job[1].done()]:
                connection = self._commit(connection, batch)
        if connection:
            connection.close()

    def _commit(
        self, connection: Connection | None, batch: list[_Job], retry: bool = True
    ) -> Connection | None:
        results: list[Any] = [None] * len(batch)
        failure: Exception | None = None
        try:
            connection = connection or self.engine.connect()
            with self._transaction(connection):
                results = [work(connection) for work, _ in batch]
        except Exception as error:
            if retry and isinstance(error, DBAPIError) and error.connection_invalidated:
                return self._commit(connection, batch, retry=False)  # the server restarted while we were idle
            if len(batch) > 1 and not isinstance(error, OperationalError | InterfaceError):
                for job in batch:
                    connection = self._commit(connection, [job])
                return connection
            self._writable_until = 0
            if isinstance(error, DBAPIError) and getattr(error.orig, "sqlstate", None) == _DISK_FULL:
                self._full = (time.monotonic() + _FULL_SECONDS, error)
            failure = StoreDown(error) if isinstance(error, SQLAlchemyError) else error
        for (_, done), result in zip(batch, results, strict=True):
            with suppress(RuntimeError):  # its event loop has closed
                done.get_loop().call_soon_threadsafe(_settle, done, result, failure)
        return connection

    @contextmanager
    def _transaction(self, connection: Connection) -> Iterator[None]:
        with connection.begin():
            if self._sqlite:
                # Take the write lock first. A reader that upgrades later fails at once instead of waiting.
                _BEGIN.run(connection, {})
            yield

    def _migrate(self) -> None:
        try:
            with self.reading() as connection:
                if _is_up_to_date(connection):  # so that a short command need not import Alembic
                    return
            self._upgrade()
        except StoreDown as error:
            raise UserError(f"{error}: check {self.engine.url.set(query={})}") from None

    def _upgrade(self) -> None:
        from alembic import command
        from alembic.util import CommandError

        config = alembic_config()
        try:
            with self.reading() as connection:
                if self._sqlite:
                    # SQLite changes a table by replacing it, which must not delete the rows that refer to it.
                    connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
                    connection.commit()
                    connection.detach()  # so that the pool never hands it out again
                with self._transaction(connection):
                    if not self._sqlite:
                        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
                    config.attributes["connection"] = connection
                    command.upgrade(config, "head")
        except CommandError:
            raise UserError("the store was written by a newer version of onco-cds") from None


def _is_up_to_date(connection: Connection) -> bool:
    """Each migration's file is named for its revision."""
    if not inspect(connection).has_table("alembic_version"):
        return False
    latest = max(path.name for path in Path(__file__).with_name("migrations").glob("versions/[0-9]*.py"))
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision == latest.partition("_")[0]


def _probe(connection: Connection) -> None:
    row = {"digest": secrets.token_hex(), "sealed": bytes(_PROBE_BYTES), "expires_at": datetime.now(UTC)}
    connection.execute(app_state.insert(), row)
    connection.execute(app_state.delete().where(app_state.c.digest == row["digest"]))


def _settle(done: asyncio.Future[Any], result: Any, failure: Exception | None) -> None:
    if done.done():
        return
    if failure:
        done.set_exception(failure)
    else:
        done.set_result(result)


def alembic_config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "cds_service.store:migrations")
    return config


def open_engine(settings: Settings) -> Engine:
    if settings.database_url:
        return _postgresql(settings.database_url.get_secret_value())
    with private.state_folder(settings.state_dir) as folder:
        path = private.touch(folder / SQLITE_FILE)  # SQLite gives its log files the same mode
    return _sqlite(path)


def _sqlite(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        hide_parameters=True,
        connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(address: str) -> Engine:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise UserError(
            "database_url must look like postgresql://user:password@host/name; omit it for SQLite"
        )
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            hide_parameters=True,
            pool_pre_ping=True,
            connect_args={"connect_timeout": _WAIT_SECONDS, "tcp_user_timeout": 3000 * _WAIT_SECONDS},
        )
    except ImportError:
        raise UserError(
            "PostgreSQL needs its driver. From the onco-cds source folder, run: pip install '.[postgres]'"
        ) from None
