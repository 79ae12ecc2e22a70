import argparse

from engine.cli.flags import add_flags, parse_flag_values
from engine.settings import SECTIONS, Settings


def parse_settings(*arguments):
    parser = argparse.ArgumentParser()
    for section in SECTIONS:
        add_flags(parser, section)
    return Settings().replace_values(**parse_flag_values(parser.parse_args(arguments), Settings))


def test_repeated_groups_flag_accumulates_values():
    settings = parse_settings("--groups", "a=first,b=first", "--groups", "a=second", "--types", "a=number")
    assert settings.groups == {"a": ("first", "second"), "b": "first"}
    assert settings.types == {"a": "number"}


def test_lambda_is_an_alias_of_lam():
    assert parse_settings("--lambda", "0.25").lam == parse_settings("--lam", "0.25").lam == 0.25
