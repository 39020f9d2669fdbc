import { useState } from "react";

export function SearchBox({ initial, onSearch }) {
  const [text, setText] = useState(initial);
  function submit(event) {
    event.preventDefault();
    onSearch(text.trim());
  }
  return (
    <form onSubmit={submit}>
      <input aria-label="Search" value={text} onChange={(event) => setText(event.target.value)} />
    </form>
  );
}
