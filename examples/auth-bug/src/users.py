"""The people who may log in."""

import hashlib
from dataclasses import dataclass


@dataclass(frozen=True)
class User:
    name: str
    salt: bytes
    password_hash: bytes


def hash_password(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(), salt=salt, n=2**12, r=8, p=1)


USERS = {"demo": User("demo", b"demo-salt", hash_password("demo-password", b"demo-salt"))}


def find_user(name: str) -> User | None:
    return USERS.get(name)
