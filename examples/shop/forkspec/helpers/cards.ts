export const GOOD_CARD = { card: "5555 5555 5555 4444" };
export const MISTYPED_CARD = { card: "5555 5555 5555 4445" };
