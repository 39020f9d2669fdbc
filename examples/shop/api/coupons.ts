import { formatMoney, percentOf } from "../shared/money.js";
import { rows } from "./db.js";
import { Refusal } from "./errors.js";

export interface Coupon {
  code: string;
  percent: number | null;
  cents: number | null;
  minimum: number;
  expires: Date;
}

export async function findCoupon(code: string): Promise<Coupon> {
  const [coupon] = await rows<Coupon>("select * from coupons where code = $1", code.toUpperCase());
  if (!coupon) throw new Refusal(404, "no such coupon");
  return coupon;
}

export async function checkCoupon(coupon: Coupon, customerId: number, subtotal: number): Promise<void> {
  if (coupon.expires < new Date()) throw new Refusal(422, "the coupon has expired");
  if (subtotal < coupon.minimum) throw new Refusal(422, `spend ${formatMoney(coupon.minimum)} to use it`);
  const used = await rows(
    "select from orders where customer_id = $1 and coupon = $2",
    customerId,
    coupon.code,
  );
  if (used.length > 0) throw new Refusal(409, "you have used this coupon");
}

export function discountOf(coupon: Coupon, subtotal: number): number {
  if (subtotal < coupon.minimum) return 0;
  if (coupon.percent !== null) return percentOf(subtotal, coupon.percent);
  return Math.min(coupon.cents ?? 0, subtotal);
}
