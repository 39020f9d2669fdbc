import { useState } from "react";
import { post } from "../api";
import { plural } from "../format";

const MOST_STARS = 5;

function Stars({ count }) {
  return <span>{"★".repeat(count) + "☆".repeat(MOST_STARS - count)}</span>;
}

function ReviewForm({ book, onSaved }) {
  const [error, setError] = useState("");
  async function submit(event) {
    event.preventDefault();
    const form = new FormData(event.target);
    if (form.get("text").length < 3) return setError("Write a few words");
    await post(`/books/${book.id}/reviews`, { text: form.get("text"), stars: Number(form.get("stars")) });
    onSaved();
  }
  return (
    <form onSubmit={submit}>
      <input name="text" aria-label="Your review" />
      <input name="stars" aria-label="Stars" type="number" min={1} max={MOST_STARS} defaultValue={3} />
      <button type="submit">Publish</button>
      {error && <p role="alert">{error}</p>}
    </form>
  );
}

export function Reviews({ book, onChange }) {
  const [isWriting, setWriting] = useState(false);
  function saved() {
    setWriting(false);
    onChange();
  }
  return (
    <section>
      <h2>{plural(book.reviews.length, "review")}</h2>
      {book.reviews.map(({ text, stars }) => (
        <blockquote key={text}>
          <Stars count={stars} /> {text}
        </blockquote>
      ))}
      {isWriting ? (
        <ReviewForm book={book} onSaved={saved} />
      ) : (
        <button type="button" onClick={() => setWriting(true)}>
          Write a review
        </button>
      )}
    </section>
  );
}
