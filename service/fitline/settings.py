"""Every setting, declared once. Each is a flag of `fitline serve` and a FITLINE_* variable."""

import ipaddress
import re
from functools import cached_property
from typing import Self

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from fitline.limits import MB, Limits

_CHOOSE_ACCESS = """\
{host} can be reached from other machines, so choose who gets in:
  API keys      FITLINE_API_KEYS=tenant:key,tenant:key
  a gateway     FITLINE_IDENTITY_HEADER=X-Forwarded-User FITLINE_TRUSTED_PROXIES=10.0.0.0/8
  anyone        FITLINE_NO_AUTH=true (or --no-auth)"""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="FITLINE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = Field("127.0.0.1", description="Address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="Port to listen on.")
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
    cache_bytes: int = Field(256 * MB, gt=0, description="Models that each worker keeps in memory.")

    max_models: int = Field(100_000, gt=0, description="Stored models of one tenant.")
    max_fits: int = Field(4, gt=0, description="Fits that each worker runs at once.")
    max_queued: int = Field(128, ge=0, description="Fits that may wait for their turn in a worker.")
    memory_budget_bytes: int = Field(
        2048 * MB, gt=0, description="Estimated memory of all that a worker runs at once."
    )
    upload_timeout_seconds: float = Field(60, gt=0, description="Longest pause in an upload.")
    min_upload_rate: int = Field(
        10_000, gt=0, description="Bytes a second that an upload must average, after that pause."
    )

    @field_validator("root_path")
    @classmethod
    def _one_leading_slash(cls, path: str) -> str:
        return f"/{path.strip('/')}".rstrip("/")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        choices = [bool(self.tenants), bool(self.identity_header), self.no_auth]
        if sum(choices) > 1:
            raise ValueError("Choose one of api_keys, identity_header and no_auth.")
        if not any(choices) and not is_loopback(self.host):
            raise ValueError(_CHOOSE_ACCESS.format(host=self.host))
        if self.workers > 1 and self.in_memory:
            raise ValueError(
                "Workers cannot share a store in memory. Use --workers 1, "
                "or a SQLite or PostgreSQL store."
            )
        _ = self.proxies
        return self

    @property
    def in_memory(self) -> bool:
        url = self.store.get_secret_value()
        return re.fullmatch(r"memory|sqlite(\+\w+)?://(/|/:memory:)?", url) is not None

    @cached_property
    def tenants(self) -> dict[str, str]:
        """By key."""
        text = self.api_keys.get_secret_value()
        pairs = [item.partition(":")[::2] for item in _items(text)]
        tenants = {key.strip(): tenant.strip() for tenant, key in pairs}
        if len(tenants) < max(len(pairs), bool(text)) or not all(map(all, tenants.items())):
            raise ValueError("api_keys must be tenant:key,tenant:key, with each key used once.")
        return tenants

    @cached_property
    def proxies(self) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
        return [ipaddress.ip_network(item, strict=False) for item in _items(self.trusted_proxies)]

    @cached_property
    def hosts(self) -> frozenset[str]:
        return frozenset(_items(self.allowed_hosts.lower()))
