import { useNavigate, useParams } from "react-router";
import { post, useResource } from "../api";
import { Availability } from "../components/Availability";
import { Reviews } from "../components/Reviews";
import { useSession } from "../session";
import { NotFound } from "./NotFound";

export default function Book() {
  const { id } = useParams();
  const [book, reload] = useResource(`/books/${id}`);
  const { member } = useSession();
  const navigate = useNavigate();
  async function borrow() {
    if (!member) return navigate("/sign-in");
    await post(`/books/${id}/loans`, { card: member.card });
    navigate("/loans");
  }
  if (book === undefined) return null;
  if (book === null) return <NotFound />;
  return (
    <>
      <h1>{book.title}</h1>
      <p>{`${book.author}, ${book.year}`}</p>
      <Availability copies={book.copies} />
      <button type="button" disabled={book.copies === 0} onClick={borrow}>
        Borrow
      </button>
      <Reviews book={book} onChange={reload} />
    </>
  );
}
