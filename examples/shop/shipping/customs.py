import csv
import io

COLUMNS = ("item", "quantity", "kg", "eur")


def declared(line):
    kilos = line["grams"] * line["quantity"] / 1000
    euros = line["price"] * line["quantity"] / 100
    return line["name"], line["quantity"], f"{kilos:.3f}", f"{euros:.2f}"


def declaration(lines):
    form = io.StringIO()
    writer = csv.writer(form, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows(declared(line) for line in lines)
    return form.getvalue()
