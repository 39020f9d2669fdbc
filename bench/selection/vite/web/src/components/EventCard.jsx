import { post } from "../api";
import { formatDate, plural } from "../format";

export function EventCard({ event, onChange }) {
  async function reserve() {
    await post(`/events/${event.id}/seats`);
    onChange();
  }
  return (
    <article className="event">
      <h2>{event.title}</h2>
      <time>{formatDate(event.date)}</time>
      <p>{event.seats > 0 ? `${plural(event.seats, "seat")} left` : "Fully booked"}</p>
      <button type="button" disabled={event.seats === 0} onClick={reserve}>
        Reserve a seat
      </button>
    </article>
  );
}
