import { Link } from "react-router";
import { Availability } from "./Availability";

export function BookCard({ book }) {
  return (
    <article className="card">
      <h2>
        <Link to={`/books/${book.id}`}>{book.title}</Link>
      </h2>
      <p>{book.author}</p>
      <Availability copies={book.copies} />
    </article>
  );
}
