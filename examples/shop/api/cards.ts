import { Refusal } from "./errors.js";

const DIGITS = 16;

function luhnSum(digits: string): number {
  let sum = 0;
  for (const [index, digit] of [...digits].reverse().entries()) {
    const value = Number(digit) * (index % 2 === 1 ? 2 : 1);
    sum += value > 9 ? value - 9 : value;
  }
  return sum;
}

/** Gives the last four digits, which is all that the shop keeps. */
export function checkCard(number: string): string {
  const digits = number.replaceAll(" ", "");
  if (digits.length !== DIGITS || luhnSum(digits) % 10 !== 0) throw new Refusal(402, "the card was declined");
  return digits.slice(-4);
}
