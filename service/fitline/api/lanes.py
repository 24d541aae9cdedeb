"""Who runs now, who waits and who is turned away. Only the event loop's thread comes here."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from fitline.api.budget import Budget
from fitline.errors import Unavailable
from fitline.settings import Settings


@dataclass(eq=False, slots=True)
class Ticket:
    """A claim to a place. `called` is set when its turn comes."""

    places: "Places"
    tenant: str
    called: asyncio.Event = field(default_factory=asyncio.Event)


class Places:
    """`max_fits` places, and a queue for them. Tenants take turns, and none gets all of either."""

    def __init__(self, settings: Settings) -> None:
        self._count, self._queue_length = settings.max_fits, settings.max_queued
        self._count_each, self._queue_length_each = self._count, self._queue_length
        if settings.has_several_tenants:
            self._count_each = _one_tenants_share(self._count)
            self._queue_length_each = _one_tenants_share(self._queue_length)
        self._running: list[Ticket] = []
        self._waiting: list[Ticket] = []

    def claim(self, tenant: str, refusable: bool = True) -> Ticket:
        """Take a place or join the queue. A claim that is not `refusable` joins a full one too."""
        ticket = Ticket(self, tenant)
        self._waiting.append(ticket)
        self._call_next()
        if refusable and not ticket.called.is_set() and self._is_overfull(tenant):
            self._waiting.remove(ticket)
            raise overloaded("max_queued")
        return ticket

    def release(self, ticket: Ticket) -> None:
        """Give up the place, or the wait for one."""
        if ticket in self._running:
            self._running.remove(ticket)
            self._call_next()
        else:
            self._waiting.remove(ticket)

    def _is_overfull(self, tenant: str) -> bool:
        own = [ticket for ticket in self._waiting if ticket.tenant == tenant]
        return len(self._waiting) > self._queue_length or len(own) > self._queue_length_each

    def _call_next(self) -> None:
        """Give a free place to the tenant that holds the fewest, and among those to the first."""
        if not self._waiting or len(self._running) == self._count:
            return
        held = Counter(ticket.tenant for ticket in self._running)
        ticket = min(self._waiting, key=lambda ticket: held[ticket.tenant])
        if held[ticket.tenant] < self._count_each:
            self._waiting.remove(ticket)
            self._running.append(ticket)
            ticket.called.set()


def _one_tenants_share(count: int) -> int:
    return count if count < 2 else 3 * count // 4


class Lane:
    """One kind of work. Its small jobs have places of their own, so large ones never delay them."""

    def __init__(self, name: str, settings: Settings, budget: Budget) -> None:
        self.settings, self.budget = settings, budget
        self.small, self.large = Places(settings), Places(settings)
        # A job that turns out to be large keeps its thread while it waits for a large place.
        most = 2 * settings.max_fits + settings.max_queued
        self.threads = ThreadPoolExecutor(most, f"fitline-{name}")


def overloaded(limit: str) -> Unavailable:
    return Unavailable(
        "overloaded",
        f"The server is at its {limit}. Try again shortly; curl --retry does.",
        {"limit": limit},
    )
