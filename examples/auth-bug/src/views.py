"""Turns a login form into an HTTP status."""

from http import HTTPStatus

from src import auth


def post_login(form: dict[str, str]) -> HTTPStatus:
    name, password = form.get("name"), form.get("password")
    if name is None or password is None:
        return HTTPStatus.BAD_REQUEST
    return HTTPStatus.OK if auth.login(name, password) else HTTPStatus.UNAUTHORIZED
