"""Every setting, declared once. Each is a flag of `fitline serve` and a FITLINE_* variable."""

import ipaddress
import re
from functools import cached_property
from typing import Any, Self

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from fitline import container
from fitline.limits import MB, Limits

_CHOOSE_ACCESS = """\
{host} can be reached from other machines, so choose who gets in:
  API keys      FITLINE_API_KEYS=tenant:key,tenant:key
  a gateway     FITLINE_IDENTITY_HEADER=X-Forwarded-User FITLINE_TRUSTED_PROXIES=10.0.0.0/8
  anyone        FITLINE_NO_AUTH=true (or --no-auth)"""

_PROGRAM_BYTES = 256 * MB  # What a worker takes before it does any work.


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _default_port() -> Any:
    return container.port()  # Text, which is validated as a variable's value is.


def _free_memory(workers: int) -> int:
    """The bytes that one worker may use for models and jobs."""
    if limit := container.memory_limit():
        share = limit // workers
    else:  # The machine has other uses too.
        share = min(2560 * MB + _PROGRAM_BYTES, (container.machine_memory() or 2**62) // workers)
    return max(share - _PROGRAM_BYTES, 128 * MB)


def _default_cache(settings: dict[str, Any]) -> int:
    return min(256 * MB, _free_memory(settings["workers"]) // 8)


def _default_budget(settings: dict[str, Any]) -> int:
    """What the cache leaves, less a tenth, because the budget counts estimates."""
    usable = _free_memory(settings["workers"]) * 9 // 10
    return int(max(usable - settings["cache_bytes"], 64 * MB))


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="FITLINE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = Field("127.0.0.1", description="Address to listen on.")
    port: int = Field(
        default_factory=_default_port,
        ge=0,
        le=65535,
        description="Port to listen on. By default PORT, or 8000.",
    )
    workers: int = Field(1, ge=1, description="Server processes.")
    store: SecretStr = Field(
        default_factory=lambda: SecretStr(f"sqlite:///{user_data_path('fitline') / 'models.db'}"),
        description="`memory`, or a SQLite or PostgreSQL URL. By default, a SQLite file in the "
        "user's data folder.",
    )

    api_keys: SecretStr = Field(
        SecretStr(""), description="`tenant:key` pairs, with commas between."
    )
    identity_header: str = Field("", description="Header in which a gateway names the tenant.")
    trusted_proxies: str = Field(
        "127.0.0.1,::1",
        description="Addresses or networks whose identity and X-Forwarded headers are believed.",
    )
    no_auth: bool = Field(False, description="Let anyone in on an address other than loopback.")
    allowed_hosts: str = Field("", description="Host names to answer to, besides loopback ones.")
    root_path: str = Field("", description="Path prefix under which a gateway serves fitline.")

    access_log: bool = Field(True, description="Log each request.")
    keep_alive_seconds: int = Field(
        650,
        gt=0,
        description="Idle time before a connection is closed; keep it above the gateway's.",
    )
    lame_duck_seconds: int = Field(
        0, ge=0, description="Time after SIGTERM in which new requests are still taken."
    )
    drain_seconds: int = Field(60, gt=0, description="Time that running requests then get to end.")
    cache_bytes: int = Field(
        default_factory=_default_cache,
        gt=0,
        description="Models that each worker keeps in memory. By default 256 MiB, or less in a "
        "small container.",
    )

    max_models: int = Field(100_000, gt=0, description="Stored models of one tenant.")
    max_fits: int = Field(4, gt=0, description="Large fits that each worker runs at once.")
    max_queued: int = Field(128, ge=0, description="Calls that may wait for their turn.")
    memory_budget_bytes: int = Field(
        default_factory=_default_budget,
        gt=0,
        description="Estimated memory of all that a worker runs at once. By default it follows "
        "the container's limit, and is 2 GiB without one.",
    )
    upload_timeout_seconds: float = Field(60, gt=0, description="Longest pause in an upload.")
    min_upload_rate: int = Field(
        10_000, gt=0, description="Bytes a second that an upload must average, after that pause."
    )

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_kubernetes_link(cls, port: Any) -> Any:
        return container.port() if "://" in str(port) else port

    @field_validator("root_path")
    @classmethod
    def _one_leading_slash(cls, path: str) -> str:
        return f"/{path.strip('/')}".rstrip("/")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        choices = [each for each in (self.tenants, self.identity_header, self.no_auth) if each]
        if len(choices) > 1:
            raise ValueError("Choose one of api_keys, identity_header and no_auth.")
        if not choices and not is_loopback(self.host):
            raise ValueError(_CHOOSE_ACCESS.format(host=self.host))
        if self.workers > 1 and self.in_memory:
            raise ValueError(
                "Workers cannot share a store in memory. Use --workers 1, "
                "or a SQLite or PostgreSQL store."
            )
        _ = self.proxies  # Parsing them refuses a wrong address now, not at the first request.
        return self

    @property
    def in_memory(self) -> bool:
        url = self.store.get_secret_value()
        return re.fullmatch(r"memory|sqlite(\+\w+)?://(/|/:memory:)?", url) is not None

    @cached_property
    def tenants(self) -> dict[str, str]:
        """The tenant of each API key."""
        text = self.api_keys.get_secret_value()
        rule = "api_keys must be tenant:key,tenant:key, with each key used once."
        tenants: dict[str, str] = {}
        for item in _items(text):
            tenant, _, key = (part.strip() for part in item.partition(":"))
            if not tenant or not key or key in tenants:
                raise ValueError(rule)
            tenants[key] = tenant
        if text and not tenants:
            raise ValueError(rule)
        return tenants

    @property
    def has_several_tenants(self) -> bool:
        return bool(self.identity_header) or len(set(self.tenants.values())) > 1

    @cached_property
    def proxies(self) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
        return [ipaddress.ip_network(item, strict=False) for item in _items(self.trusted_proxies)]

    @cached_property
    def hosts(self) -> frozenset[str]:
        return frozenset(_items(self.allowed_hosts.lower()))
