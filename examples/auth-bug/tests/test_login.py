import unittest
from http import HTTPStatus

from src.views import post_login


class LoginTest(unittest.TestCase):
    def test_the_right_password_is_let_in(self):
        self.assertEqual(post_login({"name": "demo", "password": "demo-password"}), HTTPStatus.OK)

    def test_a_wrong_password_is_turned_away(self):
        self.assertEqual(post_login({"name": "demo", "password": "guess"}), HTTPStatus.UNAUTHORIZED)

    def test_an_unknown_name_is_turned_away(self):
        self.assertEqual(post_login({"name": "other", "password": "x"}), HTTPStatus.UNAUTHORIZED)
