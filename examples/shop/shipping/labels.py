import unicodedata

from zones import HOME

WEIGHTS = (8, 6, 4, 2, 3, 5, 9, 7)
NAME_WIDTH = 30


def check_digit(serial):
    total = sum(int(digit) * weight for digit, weight in zip(serial, WEIGHTS))
    digit = 11 - total % 11
    return {10: 0, 11: 5}.get(digit, digit)


def tracking_number(order):
    serial = str(order).zfill(8)
    return "CP" + serial + str(check_digit(serial)) + HOME


def address_name(name):
    """Label printers know only ASCII."""
    plain = unicodedata.normalize("NFD", name).encode("ascii", "ignore").decode()
    return plain.upper()[:NAME_WIDTH]
