"""Who gets in, and as which tenant."""

import hashlib
import ipaddress
import re
from functools import lru_cache

from starlette.types import Scope

from fitline.errors import Forbidden, Unauthorized, quote
from fitline.settings import Settings, is_loopback

PROBES = ("/healthz", "/readyz", "/v2/health/live", "/v2/health/ready")
_PAGES = re.compile(r"/(?:|docs|openapi\.json|metrics|static/.*)")  # They show no tenant's data.
ANYONE = "default"


def is_public(path: str) -> bool:
    return path in PROBES or _PAGES.fullmatch(path) is not None


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Looking up a hash takes no longer for a key that is nearly right.
        self._tenants = {_hash(key.encode()): tenant for key, tenant in settings.tenants.items()}
        self._identity = settings.identity_header.lower().encode()
        # A page that rebinds its name to 127.0.0.1 gains nothing where it would need a key.
        self._checks_host = bool(settings.hosts) or (
            is_loopback(settings.host) and not self._tenants
        )
        self.is_proxy = lru_cache(1024)(self._is_proxy)
        self._is_ours = lru_cache(1024)(self._names_this_server)

    def tenant(self, scope: Scope, path: str, headers: dict[bytes, bytes]) -> str:
        """Name the caller's tenant, or refuse the caller. A public path may have no tenant."""
        if path in PROBES:
            return ""
        if self._checks_host and not self._is_ours(headers.get(b"host", b"localhost")):
            host = headers[b"host"].decode("latin-1")
            raise Forbidden(
                "foreign_host",
                f"This server does not answer to the Host {quote(host)}. "
                "Call it as localhost, or add the name to FITLINE_ALLOWED_HOSTS.",
            )
        from_browser = b"origin" in headers or b"sec-fetch-site" in headers
        if from_browser and not self._tenants and _cross_site(path, headers):
            raise Forbidden(
                "cross_site",
                "A page from another site may not call this server. Use its own page, or curl.",
            )
        if not self._tenants and not self._identity:
            return ANYONE
        if is_public(path):
            return ""
        return self._by_key(headers) if self._tenants else self._by_gateway(scope, headers)

    def _by_key(self, headers: dict[bytes, bytes]) -> str:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and (tenant := self._tenants.get(_hash(key.strip()))):
            return tenant
        raise Unauthorized("unauthorized", "Send a valid API key, as Authorization: Bearer KEY.")

    def _by_gateway(self, scope: Scope, headers: dict[bytes, bytes]) -> str:
        values = [value for name, value in scope["headers"] if name == self._identity]
        tenant = values[0].decode("latin-1") if len(values) == 1 else ""
        if self.is_proxy(scope["client"][0]) and 0 < len(tenant) <= 255:
            return tenant
        raise Unauthorized(
            "unauthorized",
            f"Call through the gateway: it must set {self._settings.identity_header} once, from "
            "an address in FITLINE_TRUSTED_PROXIES.",
        )

    def _is_proxy(self, peer: str) -> bool:
        address = ipaddress.ip_address(peer)
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self._settings.proxies)

    def _names_this_server(self, host: bytes) -> bool:
        name = re.sub(r":\d*$", "", host.decode("latin-1").lower()).strip("[]")
        return is_loopback(name) or name in self._settings.hosts


def _cross_site(path: str, headers: dict[bytes, bytes]) -> bool:
    if site := headers.get(b"sec-fetch-site"):
        followed_link = headers.get(b"sec-fetch-mode") == b"navigate" and is_public(path)
        return site not in (b"same-origin", b"none") and not followed_link
    origin = headers[b"origin"].partition(b"://")[2]
    return origin not in (headers.get(b"host"), headers.get(b"x-forwarded-host"))


def _hash(key: bytes) -> bytes:
    return hashlib.blake2s(key).digest()
