/** Unquoted YAML values, read as Compose's YAML library reads them and printed as Go prints them. */

const INTEGER = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const TIME = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)|[Tt](\d\d:\d\d:\d\d)(?:Z|([-+]\d\d):(\d\d)))?$/;

export function plainScalar(source: string): { value: string | null; isNumber?: boolean } {
  if (/^(|~|null|Null|NULL)$/.test(source)) return { value: null };
  if (/^(True|TRUE|False|FALSE)$/.test(source)) return { value: source.toLowerCase() };
  const [, day, spaced, zoned, hours, minutes] = TIME.exec(source) ?? [];
  if (day && !Number.isNaN(Date.parse(day))) {
    const zone =
      hours && `${hours}${minutes}` !== "+0000" ? `${hours}${minutes} ${hours}${minutes}` : "+0000 UTC";
    return { value: `${day} ${spaced ?? zoned ?? "00:00:00"} ${zone}` };
  }
  const digits = source.startsWith("_") ? source : source.replaceAll("_", "");
  const [, sign, magnitude] = INTEGER.exec(digits) ?? [];
  if (magnitude) {
    const whole = BigInt(magnitude.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
    if (whole >= -(2n ** 63n) && whole < 2n ** 64n) return { value: String(whole), isNumber: true };
  }
  const isFloat = FLOAT.test(digits) && Number.isFinite(Number(digits));
  return isFloat ? { value: floatText(Number(digits)), isNumber: true } : { value: source };
}

function floatText(number: number): string {
  const [mantissa, exponent] = number.toExponential().split("e");
  const power = Number(exponent);
  if (power >= -4 && power < 6) return String(number);
  return `${mantissa}e${power < 0 ? "-" : "+"}${String(Math.abs(power)).padStart(2, "0")}`;
}
