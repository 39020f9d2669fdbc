import csv
import os
from functools import cache
from pathlib import Path

HOME = os.environ["HOME_COUNTRY"]


class Undeliverable(Exception):
    pass


@cache
def countries():
    with Path(__file__).with_name("countries.csv").open(encoding="utf-8") as file:
        return {row["code"]: row for row in csv.DictReader(file)}


def find_country(code):
    country = countries().get(code.upper())
    if country is None:
        raise Undeliverable(f"we don't deliver to {code}")
    return country


def zone_of(code):
    country = find_country(code)
    return "home" if country["code"] == HOME else country["zone"]


def country_name(code):
    return find_country(code)["name"].upper()
