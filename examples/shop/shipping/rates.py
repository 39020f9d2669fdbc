import math

BASE_CENTS = {"home": 395, "europe": 850, "world": 1600}
STEP_CENTS = {"home": 50, "europe": 150, "world": 400}
DAYS = {"home": 2, "europe": 5, "world": 12}
STEP_GRAMS = 500
PACKAGING_GRAMS = 120
FREE_FROM_CENTS = 5000


def extra_steps(grams):
    return math.ceil((grams + PACKAGING_GRAMS) / STEP_GRAMS) - 1


def express_price(cents):
    return cents * 2 + 100


def price_for(zone, grams, value, express):
    cents = BASE_CENTS[zone] + STEP_CENTS[zone] * extra_steps(grams)
    if express:
        return express_price(cents)
    if zone == "home" and value >= FREE_FROM_CENTS:
        return 0
    return cents


def days_for(zone, express):
    return max(1, DAYS[zone] // 2) if express else DAYS[zone]
