import { useState } from "react";
import { useSearchParams } from "react-router";
import { useResource } from "../api";
import { BookCard } from "../components/BookCard";
import { Pagination } from "../components/Pagination";
import { SearchBox } from "../components/SearchBox";
import { plural } from "../format";
import "./Catalogue.css";

const PAGE_SIZE = 4;

function matches(book, query) {
  return `${book.title} ${book.author}`.toLowerCase().includes(query.toLowerCase());
}

export default function Catalogue() {
  const [books] = useResource("/books");
  const [parameters, setParameters] = useSearchParams();
  const [page, setPage] = useState(1);
  const query = parameters.get("q") ?? "";
  function search(text) {
    setParameters({ q: text });
    setPage(1);
  }
  if (!books) return null;
  const found = query ? books.filter((book) => matches(book, query)) : books;
  return (
    <>
      <h1>Catalogue</h1>
      <SearchBox initial={query} onSearch={search} />
      <p role="status">{plural(found.length, "book")}</p>
      <div className="shelf">
        {found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map((book) => (
          <BookCard key={book.id} book={book} />
        ))}
      </div>
      <Pagination page={page} pages={Math.ceil(found.length / PAGE_SIZE)} onChange={setPage} />
    </>
  );
}
