import { rows } from "./db.js";
import { Refusal } from "./errors.js";

export async function ratingOf(slug: string): Promise<number | null> {
  const reviews = await rows<{ stars: number }>("select stars from reviews where slug = $1", slug);
  if (reviews.length === 0) return null;
  return Math.round((reviews.reduce((sum, { stars }) => sum + stars, 0) / reviews.length) * 10) / 10;
}

export async function addReview(customerId: number, slug: string, stars: number): Promise<void> {
  const received = await rows(
    "select from orders where customer_id = $1 and status = 'shipped' and lines @> $2",
    customerId,
    JSON.stringify([{ slug }]),
  );
  if (received.length === 0) throw new Refusal(403, "review only what you have received");
  await rows(
    "insert into reviews values ($1, $2, $3) on conflict (customer_id, slug) do update set stars = $3",
    customerId,
    slug,
    stars,
  );
}
