/** Amounts are whole cents everywhere, and become text only here. */

const SYMBOL = "€";

export function formatMoney(cents: number): string {
  return `${SYMBOL}${(cents / 100).toFixed(2)}`;
}

export function percentOf(cents: number, percent: number): number {
  return Math.round((cents * percent) / 100);
}
