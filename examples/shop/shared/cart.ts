export interface Line {
  slug: string;
  name: string;
  price: number;
  grams: number;
  quantity: number;
}

export interface Cart {
  lines: Line[];
  coupon: string | null;
  subtotal: number;
  discount: number;
}

export function subtotal(lines: Line[]): number {
  return lines.reduce((sum, line) => sum + line.price * line.quantity, 0);
}

export function itemCount(lines: Line[]): number {
  return lines.reduce((sum, line) => sum + line.quantity, 0);
}
