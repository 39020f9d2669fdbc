"""Prices parcels, and writes their labels and customs forms."""

from flask import Flask, render_template, request

from customs import declaration
from labels import address_name, tracking_number
from rates import days_for, price_for
from zones import Undeliverable, country_name, zone_of

app = Flask(__name__)


@app.get("/health")
def health():
    return "ok"


@app.post("/quote")
def quote():
    parcel = request.get_json()
    zone = zone_of(parcel["country"])
    return {
        "cents": price_for(zone, parcel["grams"], parcel["value"], parcel["express"]),
        "days": days_for(zone, parcel["express"]),
    }


@app.post("/labels")
def label():
    parcel = request.get_json()
    tracking = tracking_number(parcel["order"])
    text = render_template(
        "label.txt",
        name=address_name(parcel["name"]),
        country=country_name(parcel["country"]),
        tracking=tracking,
    )
    return {"tracking": tracking, "label": text}, 201


@app.post("/customs")
def customs():
    parcel = request.get_json()
    if zone_of(parcel["country"]) != "world":
        raise Undeliverable("this parcel needs no customs form")
    return declaration(parcel["lines"])


@app.errorhandler(Undeliverable)
def refuse(error):
    return str(error), 422
