"""Checks a name and a password."""

import hmac

from src.users import find_user, hash_password


def login(name: str, password: str) -> bool:
    """Tell whether the password is that of the named user."""
    user = find_user(name)
    salt, expected = user.salt, user.password_hash  # type: ignore[union-attr]
    return hmac.compare_digest(expected, hash_password(password, salt))
