"""Bearer tokens, checked as in CDS Hooks 2.0, "Trusting CDS Clients". No key is ever fetched: `jku` is ignored."""

import json
import time
from pathlib import Path
from typing import Any, NamedTuple

import jwt

from nextscreen.auth.errors import AuthError
from nextscreen.auth.replays import used_tokens
from nextscreen.auth.tls import read_setting
from nextscreen.errors import ConfigError
from nextscreen.site.security import Issuer, JwtSettings

CLOCK_SKEW_SECONDS = 60  # for `iat` and `nbf` only: an expired token gets no grace
LONGEST_LIFE_SECONDS = 3600  # bounds the memory of used tokens; Epic's live for 15 minutes
LONGEST_TOKEN_CHARACTERS = 8192
SHORTEST_RSA_KEY_BITS = 2048
RSA_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
REQUIRED_CLAIMS = ["iss", "aud", "exp", "iat", "jti"]
REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "token_expired",
    jwt.ImmatureSignatureError: "token_not_yet_valid",
    jwt.InvalidAudienceError: "token_audience",
    jwt.InvalidSignatureError: "token_signature",
    jwt.MissingRequiredClaimError: "token_claim_missing",
}


class _Key(NamedTuple):
    by_algorithm: dict[str, jwt.PyJWK]
    tenants: tuple[str, ...]


class TokenChecker:
    """Holds the allowed issuers' keys."""

    def __init__(self, settings: JwtSettings, state_dir: Path) -> None:
        self._base_url = settings.public_url.rstrip("/")
        self._used = used_tokens(state_dir)
        self._keys = {
            (issuer.iss, key_id): key
            for index, issuer in enumerate(settings.issuers)
            for key_id, key in _read_keys(issuer, f"security.jwt.issuers[{index}].key_set").items()
        }

    def caller(self, authorization: str | None, path: str) -> str:
        """Use up the token in an Authorization header, and name its issuer and tenant."""
        scheme, _, token = (authorization or "").partition(" ")
        if scheme.lower() != "bearer":
            raise AuthError("token_missing")
        try:
            claims = self._verified_claims(token.strip(), self._base_url + path)
            self._used.use(claims["iss"], claims["jti"], float(claims["exp"]))
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise AuthError(REASONS.get(type(error), "token_malformed")) from None
        return f"jwt:{claims['iss']}" + (f"#{claims['tenant']}" if "tenant" in claims else "")

    def _verified_claims(self, token: str, audience: str) -> dict[str, Any]:
        if len(token) > LONGEST_TOKEN_CHARACTERS:
            raise AuthError("token_malformed")
        unverified = jwt.decode_complete(token, options={"verify_signature": False})
        if str(unverified["header"].get("typ")).upper() != "JWT":
            raise AuthError("token_malformed")
        key = self._keys.get((unverified["payload"].get("iss"), unverified["header"].get("kid")))
        if key is None:
            raise AuthError("token_issuer_or_key")
        algorithm = str(unverified["header"].get("alg"))
        if algorithm not in key.by_algorithm:
            raise AuthError("token_algorithm")
        claims = jwt.decode(
            token,
            key.by_algorithm[algorithm],
            [algorithm],
            {"require": REQUIRED_CLAIMS},
            audience=audience,
            leeway=CLOCK_SKEW_SECONDS,
        )
        seconds_left = claims["exp"] - time.time()
        if seconds_left <= 0:
            raise AuthError("token_expired")
        if seconds_left > LONGEST_LIFE_SECONDS + CLOCK_SKEW_SECONDS:
            raise AuthError("token_lives_too_long")
        if key.tenants and claims.get("tenant") not in key.tenants:
            raise AuthError("token_tenant")
        return claims


def _read_keys(issuer: Issuer, setting: str) -> dict[str, _Key]:
    try:
        entries = json.loads(read_setting(issuer.key_set, setting))["keys"]
        signing = [entry for entry in entries if entry.get("use", "sig") == "sig"]
        keys = {entry["kid"]: _Key(_public_key(entry, setting), issuer.tenants) for entry in signing}
    except (jwt.PyJWTError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise ConfigError(f'{setting}: expected a JWK Set, {{"keys": [...]}}, in which each key has a kid') from None
    if not keys:
        raise ConfigError(f"{setting}: the key set holds no signing key")
    return keys


def _public_key(entry: dict[str, Any], setting: str) -> dict[str, jwt.PyJWK]:
    """A key under each algorithm that it may sign with. They follow from the key, never from a token."""
    if entry["kty"] not in ("RSA", "EC") or "d" in entry:
        raise ConfigError(f"{setting}: only public RSA and EC keys are allowed, no private key or shared secret")
    key = jwt.PyJWK(entry)
    if entry["kty"] == "RSA" and key.key.key_size < SHORTEST_RSA_KEY_BITS:
        raise ConfigError(f"{setting}: an RSA key needs at least {SHORTEST_RSA_KEY_BITS} bits")
    algorithms = RSA_ALGORITHMS if entry["kty"] == "RSA" and "alg" not in entry else [key.algorithm_name]
    return {algorithm: jwt.PyJWK(entry, algorithm) for algorithm in algorithms}
